// A seccomp filter judges the translator's system calls as well as the program's. So we try each
// filter on our own calls before it is installed, and the program goes native if the filter would
// break them. We never change a filter: nothing that it forbids becomes possible.

#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <algorithm>
#include <ctime>

#include "translator/core/dispatch.hpp"
#include "translator/core/reuse/reuse.hpp"
#include "translator/linux/classic_bpf.hpp"
#include "translator/linux/system_calls.hpp"
#include "translator/support/memory.hpp"
#include "translator/x86_64/linux/kernel_abi.hpp"

namespace perftally::translator {
namespace {

/// A call that we make, with typical arguments.
struct OwnCall {
  /// The harshest action that the filter may take on this call.
  enum Tolerance : std::uint8_t {
    must_succeed,
    may_fail,
    may_kill,  ///< Made only for the program. Anything but a trap: we cannot forward SIGSYS.
  };

  int number;
  Tolerance tolerance;
  int arguments[4] = {};
};
using enum OwnCall::Tolerance;

constexpr int file = 3;
constexpr int data = PROT_READ | PROT_WRITE;
constexpr int anonymous = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

constexpr OwnCall to_run[] = {
    {set_thread_base_call, must_succeed, {set_thread_base_request}},
    {SYS_futex, must_succeed, {0, FUTEX_WAIT_PRIVATE}},
    {SYS_futex, must_succeed, {0, FUTEX_WAKE}},
    {SYS_getpid, must_succeed},
    {SYS_gettid, must_succeed},
    {SYS_mmap, must_succeed, {0, page_size, data, anonymous}},
    {SYS_mremap, must_succeed, {0, 0, page_size, MREMAP_MAYMOVE | MREMAP_FIXED}},
    {SYS_munmap, must_succeed},
    {SYS_rt_sigaction, must_succeed, {SIGSEGV}},
    {SYS_rt_sigprocmask, must_succeed, {-1}},
    {SYS_rt_sigprocmask, must_succeed, {SIG_BLOCK}},
    {SYS_rt_sigreturn, must_succeed},
    {SYS_rt_tgsigqueueinfo, must_succeed},
    {SYS_brk, may_fail},
    {SYS_close, may_fail, {file}},
    {SYS_faccessat, may_fail},
    {SYS_fcntl, may_fail, {file, F_GETFL}},
    {SYS_fstat, may_fail, {file}},
    {SYS_fstatfs, may_fail, {file}},
    {SYS_futex, may_fail, {0, FUTEX_TRYLOCK_PI_PRIVATE}},
    {SYS_getppid, may_fail},
    {SYS_getsockopt, may_fail, {file}},
    {SYS_lseek, may_fail, {file}},
    {SYS_madvise, may_fail, {0, 0, MADV_DONTNEED}},
    {SYS_mprotect, may_fail},
    {SYS_nanosleep, may_fail},
    {SYS_newfstatat, may_fail, {AT_FDCWD}},
    {SYS_openat, may_fail, {AT_FDCWD, 0, O_RDONLY | O_CLOEXEC}},
    {SYS_prctl, may_fail, {PR_GET_NAME}},
    {SYS_pread64, may_fail, {file}},
    {SYS_prlimit64, may_fail, {0, RLIMIT_AS}},
    {SYS_read, may_fail, {file}},
    {SYS_readlinkat, may_fail, {AT_FDCWD}},
    {SYS_rseq, may_fail},
    {SYS_sched_yield, may_fail},
    {SYS_tgkill, may_fail},
    {SYS_clone, may_kill},
    {SYS_clone3, may_kill},
    {SYS_exit, may_kill},
    {SYS_exit_group, may_kill},
    {old_call::fork, may_kill},
    {SYS_mmap, may_kill, {0, page_size, PROT_READ | PROT_EXEC, MAP_PRIVATE}},
    {SYS_mprotect, may_kill, {0, page_size, PROT_READ | PROT_EXEC}},
    {SYS_shmat, may_kill},
    {SYS_mlockall, may_kill},
    {SYS_setrlimit, may_kill},
    {old_call::vfork, may_kill},
};

constexpr OwnCall to_count_by_function[] = {{SYS_clock_gettime, may_fail, {CLOCK_MONOTONIC}}};

constexpr OwnCall to_exec[] = {
    {SYS_execve, must_succeed},  // Otherwise our execveat would bypass the filter.
    {SYS_execveat, must_succeed, {file, 0, 0, 0}},
    {SYS_close, must_succeed, {file}},
    {SYS_fcntl, must_succeed, {file, F_DUPFD_CLOEXEC}},
    {SYS_fcntl, must_succeed, {file, F_SETFD}},
    {SYS_fstat, must_succeed, {file}},
    {SYS_mmap, must_succeed, {0, page_size, data, MAP_SHARED}},
    {SYS_mmap, must_succeed, {0, page_size, data | PROT_EXEC, anonymous}},
    {SYS_newfstatat, must_succeed, {AT_FDCWD}},
    {SYS_faccessat, must_succeed, {AT_FDCWD}},
    {SYS_openat, must_succeed, {AT_FDCWD, 0, O_RDWR | O_CLOEXEC}},
    {SYS_pipe2, must_succeed},
    {SYS_pread64, must_succeed, {file}},
    {SYS_read, must_succeed, {file}},
    {SYS_write, must_succeed, {file}},
    {SYS_faccessat2, may_fail},
    {SYS_fgetxattr, may_fail},
    {SYS_getegid, may_fail},
    {SYS_geteuid, may_fail},
    {SYS_prctl, may_fail, {PR_SET_MM}},
    {SYS_prctl, may_fail, {PR_SET_NAME}},
};

constexpr OwnCall to_open_sandbox_files[] = {
    {SYS_getresgid, may_fail},
    {SYS_getresuid, may_fail},
    {SYS_memfd_create, may_fail},
    {SYS_sendfile, may_fail, {file, file}},
};

bool tolerates(const OwnCall& call, std::uint32_t action) {
  if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG) return true;
  if (call.tolerance == may_kill) return action != SECCOMP_RET_TRAP;
  return call.tolerance == may_fail && action == SECCOMP_RET_ERRNO;
}

bool allows(std::span<const sock_filter> filter, std::span<const OwnCall> calls) {
  for (const OwnCall& call : calls) {
    seccomp_data input{.nr = call.number, .arch = audit_architecture};
    for (int index = 0; index < 4; ++index)
      input.args[index] = static_cast<Word>(call.arguments[index]);
    if (!tolerates(call, run_filter(filter, input) & SECCOMP_RET_ACTION_FULL)) return false;
  }
  return true;
}

/// Such a filter would see the address of our system call instruction, not the program's.
bool reads_instruction_pointer(std::span<const sock_filter> filter) {
  return std::ranges::any_of(filter, [](const sock_filter& step) {
    return step.code == (BPF_LD | BPF_W | BPF_ABS) &&
           step.k - offsetof(seccomp_data, instruction_pointer) < sizeof(Word);
  });
}

/// The filter in the sock_fprog at `address`. Empty if the kernel will refuse it.
std::span<const sock_filter> filter_at(Address address) {
  if (!readable(address, sizeof(sock_fprog))) return {};
  const sock_fprog program = *pointer<sock_fprog>(address);
  if (!readable(address_of(program.filter), program.len * sizeof(sock_filter))) return {};
  return {program.filter, program.len};
}

[[noreturn]] void install_natively(Thread& thread, bool in_all_threads) {
  postpone_system_call(thread);
  if (in_all_threads) stop_translating(thread, NativeReason::filtered);
  fall_back_to_native(thread, NativeReason::filtered);
}

}  // namespace

void check_filter(Thread& thread, const SystemCall& call) {
  const bool by_prctl = call.number == SYS_prctl;
  const int mode = call.integer(by_prctl ? 1 : 0);
  const Word flags = by_prctl ? 0 : call.arguments[1];
  // libseccomp asks for strict mode with a flag, to learn from the error that the call exists.
  if (mode == (by_prctl ? SECCOMP_MODE_STRICT : SECCOMP_SET_MODE_STRICT) && flags == 0)
    install_natively(thread, false);
  if (mode != (by_prctl ? SECCOMP_MODE_FILTER : SECCOMP_SET_MODE_FILTER)) return;

  const std::span<const sock_filter> filter = filter_at(call.arguments[2]);
  if (filter.empty()) return;
  stop_reuse();
  if (reads_instruction_pointer(filter) || !allows(filter, to_run) ||
      (process.needs.reads_clock && !allows(filter, to_count_by_function))) {
    install_natively(thread, (flags & SECCOMP_FILTER_FLAG_TSYNC) != 0);
  }
  if (!allows(filter, to_exec)) process.history.filter_forbids_exec = true;
  if (!allows(filter, to_open_sandbox_files)) process.history.filter_forbids_sandbox_files = true;
}

}  // namespace perftally::translator
