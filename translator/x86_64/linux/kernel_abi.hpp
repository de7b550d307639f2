// The parts of Linux's interface that differ between architectures, for linux/.
#pragma once

#include <asm/hwcap2.h>
#include <asm/prctl.h>
#include <elf.h>
#include <linux/audit.h>

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

inline constexpr unsigned elf_machine = EM_X86_64;
inline constexpr unsigned compat_elf_machine = EM_386;
inline constexpr unsigned audit_architecture = AUDIT_ARCH_X86_64;
// The system call with which a thread points its base register at its Thread.
inline constexpr int set_thread_base_call = SYS_arch_prctl;
inline constexpr int set_thread_base_request = ARCH_SET_GS;

/// `bits` is the value of AT_HWCAP2 in the auxiliary vector.
inline void note_cpu_features(Word bits) { process.has_fsgsbase = (bits & HWCAP2_FSGSBASE) != 0; }

/// Handles the system calls that only this architecture has.
CallResult make_architecture_call(Thread& thread, const SystemCall& call);

Address stack_pointer_in(ucontext_t& frame);
/// Gives the thread the registers with which the kernel would have started the signal handler.
void prepare_handler(Thread& thread, Address handler, siginfo_t& info, ucontext_t& frame);
/// Performs the program's rt_sigreturn. The caller must have called hold_signals().
void return_from_handler(Thread& thread);

bool is_intel();

}  // namespace perftally::translator
