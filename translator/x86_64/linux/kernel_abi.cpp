#include "translator/x86_64/linux/kernel_abi.hpp"

#include <asm/perf_regs.h>
#include <cpuid.h>

#include <algorithm>
#include <cerrno>

#include "translator/core/dispatch.hpp"
#include "translator/support/memory.hpp"
#include "translator/x86_64/linux/core_pmu.hpp"
#include "translator/x86_64/recovery.hpp"
#include "translator/x86_64/segments.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

constexpr Word user_code_segment = 0x33;
constexpr Word user_data_segment = 0x2b;
/// The bits of an event select that the kernel sets itself: user, kernel, interrupt and enable.
constexpr Word kernel_select_bits = 0x53'0000;

/// The first word of the vendor's name. Cached, because CPUID is slow in a VM.
unsigned vendor() {
  static unsigned name;
  if (name == 0) __get_cpuid_max(0, &name);
  return name;
}

}  // namespace

bool is_intel() { return vendor() == signature_INTEL_ebx; }

CallResult make_architecture_call(Thread& thread, const SystemCall& call) {
  if (call.number != SYS_arch_prctl) return {};
  const Address argument = call.arguments[1];
  constexpr int enable_shadow_stack = 0x5001;
  constexpr Address end_of_user_space = 0x7ffffffff000;
  switch (call.integer(0)) {
    case ARCH_SET_GS:
      if (argument >= end_of_user_space) return -EPERM;
      set_program_gs(thread, argument);
      return 0;
    case ARCH_GET_GS:
      if (!writable(argument, sizeof(Address))) return -EFAULT;
      *pointer<Address>(argument) = thread.cpu.program_gs;
      return 0;
    case enable_shadow_stack:  // Translated returns are jumps, which a shadow stack would reject.
      return -EOPNOTSUPP;
    default:
      return {};
  }
}

bool is_harmless_legacy_call(const Thread& thread) {
  for (const Thread* other = first_thread(); other != nullptr; other = other->next) {
    if (other != &thread && other->in_use != 0) return false;
  }
  // In i386's numbering: exit, read, write, open, close, time, getpid, writev, exit_group.
  constexpr int harmless[] = {1, 3, 4, 5, 6, 13, 20, 146, 252};
  return std::ranges::count(harmless, thread.context.system_call_number()) != 0;
}

Address stack_pointer_in(ucontext_t& frame) { return register_in(frame, rsp); }

void prepare_handler(Thread& thread, Address handler, siginfo_t& info, ucontext_t& frame) {
  Word* const registers = thread.context.registers;
  for (unsigned name = rax; name <= r15; ++name)
    registers[name] = register_in(frame, static_cast<Register>(name));
  registers[rax] = 0;
  registers[rdi] = static_cast<Word>(info.si_signo);
  registers[rsi] = address_of(&info);
  registers[rdx] = address_of(&frame);
  registers[rsp] = address_of(&frame) - sizeof(Address);
  thread.context.flags = flags_in(frame) & ~(direction_flag | trap_flag);
  thread.context.pc = handler;
  thread.signal_stack = address_of(frame.uc_stack.ss_sp);
  thread.signal_stack_size = frame.uc_stack.ss_size;
}

void return_from_handler(Thread& thread) {
  const Address frame = thread.context.stack_pointer();
  // The kernel will kill the program.
  if (!readable(frame, offsetof(ucontext_t, uc_sigmask))) return pass_to_kernel(thread);
  auto& context = *pointer<ucontext_t>(frame);
  if ((flags_in(context) & trap_flag) != 0 ||
      (context.uc_mcontext.gregs[REG_CSGSFS] & 0xffff) != user_code_segment) {
    postpone_system_call(thread);
    fall_back_to_native(thread, NativeReason::odd_instruction);
  }
  thread.context.pc = pc_in(context);
  thread.deferred = 0;  // The frame has the mask to go back to.
  pc_in(context) = address_of(after_sigreturn);
  return_from_signal(frame);
}

void pmu::finish_counter_read(Context& context, Word value) {
  context.registers[rax] = value & 0xffffffff;
  context.registers[rdx] = value >> 32;
  // rdpmc is 0f 33, and no prefix is 0f.
  while (*pointer<std::uint8_t>(context.pc) != 0x0f) ++context.pc;
  context.pc += 2;
}

Word pmu::sampled_register(const Context& context, unsigned number) {
  constexpr Register low[] = {rax, rbx, rcx, rdx, rsi, rdi, rbp, rsp};
  if (number <= PERF_REG_X86_SP) return context.registers[low[number]];
  if (number == PERF_REG_X86_IP) return context.pc;
  if (number == PERF_REG_X86_FLAGS) return context.flags;
  if (number == PERF_REG_X86_CS) return user_code_segment;
  if (number == PERF_REG_X86_SS) return user_data_segment;
  const bool is_high = number >= PERF_REG_X86_R8 && number <= PERF_REG_X86_R15;
  return is_high ? context.registers[r8 + number - PERF_REG_X86_R8] : 0;
}

// Knows only the codes that mean the same on all of a vendor's cores.
std::optional<Event> pmu::source_of_raw_event(Word config) {
  if (!is_intel() && vendor() != signature_AMD_ebx) return std::nullopt;
  config &= ~kernel_select_bits;
  if (config == 0xc0) return instructions;
  if (config == (is_intel() ? 0xc4 : 0xc2)) return branches;
  if (config == (is_intel() ? 0xc5 : 0xc3)) return branch_misses;
  return std::nullopt;
}

bool pmu::is_raw_cycles(Word config) {
  return (config & ~kernel_select_bits) == (vendor() == signature_AMD_ebx ? 0x76 : 0x3c);
}

}  // namespace perftally::translator
