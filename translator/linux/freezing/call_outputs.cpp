#include "translator/linux/freezing/call_outputs.hpp"

#include <linux/futex.h>
#include <linux/sockios.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>

namespace perftally::translator {
namespace {

constexpr std::uint8_t bits(auto... indices) { return (0 | ... | (1 << indices)); }

constexpr CallOutputs objects(auto... indices) { return {CallOutputs::direct, bits(indices...)}; }
constexpr CallOutputs indirect(auto... indices) {
  return {CallOutputs::indirect, bits(indices...)};
}
constexpr CallOutputs array(int index, std::uint8_t count, std::uint8_t element_size = 1,
                            std::uint8_t objects = 0) {
  return {CallOutputs::direct, objects, bits(index), count, element_size};
}

/// The calls that language runtimes commonly make, by number. All others are `unknown`.
constexpr auto known_calls = [] {
  std::array<CallOutputs, 512> calls{};
  const auto set = [&calls](CallOutputs outputs, std::initializer_list<int> numbers) {
    for (const int number : numbers) {
      if (number >= 0) calls[static_cast<std::size_t>(number)] = outputs;
    }
  };
  // clang-format off
  set(objects(), {old_call::access, old_call::alarm, SYS_bind, SYS_brk, SYS_chdir, old_call::chmod,
      old_call::chown, SYS_chroot, SYS_close, SYS_close_range, SYS_connect, old_call::creat,
      SYS_dup, old_call::dup2, SYS_dup3, old_call::epoll_create, SYS_epoll_create1, SYS_epoll_ctl,
      old_call::eventfd, SYS_eventfd2, SYS_execve, SYS_execveat, SYS_exit_group, SYS_faccessat,
      SYS_faccessat2, SYS_fadvise64, SYS_fallocate, SYS_fchdir, SYS_fchmod, SYS_fchmodat,
      SYS_fchown, SYS_fchownat, SYS_fdatasync, SYS_flock, SYS_fremovexattr, SYS_fsetxattr,
      SYS_fsync, SYS_ftruncate, SYS_getegid, SYS_geteuid, SYS_getgid, SYS_getpgid,
      old_call::getpgrp, SYS_getpid, SYS_getppid, SYS_getpriority, SYS_getsid, SYS_gettid,
      SYS_getuid, SYS_inotify_add_watch, old_call::inotify_init, SYS_inotify_init1,
      SYS_inotify_rm_watch, SYS_kill, old_call::lchown, old_call::link, SYS_linkat, SYS_listen,
      SYS_lseek, SYS_mbind, SYS_membarrier, SYS_memfd_create, old_call::mkdir, SYS_mkdirat,
      old_call::mknod, SYS_mknodat, SYS_mlock, SYS_mlock2, SYS_mlockall, SYS_mmap, SYS_mprotect,
      SYS_mremap, SYS_msync, SYS_munlock, SYS_munlockall, SYS_munmap, old_call::open, SYS_openat,
      SYS_openat2, old_call::pause, SYS_personality, SYS_pidfd_open, SYS_pidfd_send_signal,
      SYS_pkey_alloc, SYS_pkey_free, SYS_pkey_mprotect, SYS_pwrite64, SYS_pwritev, SYS_pwritev2,
      SYS_readahead, SYS_removexattr, old_call::rename, SYS_renameat, SYS_renameat2,
      old_call::rmdir, SYS_rseq, SYS_rt_sigqueueinfo, SYS_rt_sigreturn, SYS_rt_sigsuspend,
      SYS_rt_tgsigqueueinfo, SYS_sched_get_priority_max, SYS_sched_get_priority_min,
      SYS_sched_getscheduler, SYS_sched_setaffinity, SYS_sched_setparam, SYS_sched_setscheduler,
      SYS_sched_yield, SYS_sendmsg, SYS_sendto, SYS_set_mempolicy, SYS_set_robust_list,
      SYS_set_tid_address, SYS_setgid, SYS_setgroups, SYS_setpgid, SYS_setpriority, SYS_setregid,
      SYS_setresgid, SYS_setresuid, SYS_setreuid, SYS_setrlimit, SYS_setsid, SYS_setuid,
      SYS_setxattr, SYS_shmat, SYS_shmdt, SYS_shmget, SYS_shutdown, old_call::signalfd,
      SYS_signalfd4, SYS_socket, old_call::symlink, SYS_symlinkat, SYS_sync, SYS_sync_file_range,
      SYS_syncfs, SYS_tee, SYS_tgkill, SYS_timer_delete, SYS_timer_getoverrun, SYS_timerfd_create,
      SYS_tkill, SYS_truncate, SYS_umask, old_call::unlink, SYS_unlinkat, old_call::utime,
      SYS_utimensat, old_call::utimes, SYS_write, SYS_writev});
  set(objects(0), {old_call::pipe, SYS_pipe2, SYS_rt_sigpending, SYS_sysinfo, old_call::time,
      SYS_times, SYS_uname});
  set(objects(1), {old_call::arch_prctl, SYS_clock_getres, SYS_clock_gettime, SYS_fstat,
      SYS_fstatfs, SYS_getitimer, SYS_getrlimit, SYS_getrusage, old_call::lstat, SYS_nanosleep,
      SYS_prctl, SYS_rt_sigtimedwait, SYS_sched_getattr, SYS_sched_getparam,
      SYS_sched_rr_get_interval, SYS_sigaltstack, old_call::stat, SYS_statfs, SYS_timer_gettime,
      SYS_timerfd_gettime});
  set(objects(2), {SYS_fcntl, SYS_newfstatat, SYS_rt_sigprocmask, SYS_sendfile, SYS_setitimer,
      SYS_shmctl, SYS_timer_create});
  set(objects(3), {SYS_clock_nanosleep, SYS_prlimit64, SYS_socketpair, SYS_timer_settime,
      SYS_timerfd_settime});
  set(objects(4), {SYS_statx});
  set(objects(0, 1), {SYS_capget, SYS_get_mempolicy, SYS_getcpu, SYS_gettimeofday});
  set(objects(0, 1, 2), {SYS_getresgid, SYS_getresuid});
  set(objects(1, 2), {SYS_accept, SYS_accept4, SYS_get_robust_list, SYS_getpeername,
      SYS_getsockname});
  set(objects(1, 3), {SYS_copy_file_range, SYS_splice, SYS_wait4});
  set(objects(2, 4), {SYS_waitid});
  set(indirect(3, 4), {SYS_getsockopt});
  set(array(0, 1), {SYS_getcwd, SYS_getrandom});
  set(array(1, 2), {SYS_flistxattr, old_call::getdents, SYS_getdents64, SYS_listxattr,
      SYS_llistxattr, SYS_pread64, SYS_read, old_call::readlink});
  set(array(2, 1), {SYS_sched_getaffinity});
  set(array(2, 3), {SYS_fgetxattr, SYS_getxattr, SYS_lgetxattr, SYS_readlinkat});
  set(array(1, 0, sizeof(gid_t)), {SYS_getgroups});
  set(array(0, 1, sizeof(pollfd)), {old_call::poll});
  set(array(0, 1, sizeof(pollfd), bits(2)), {SYS_ppoll});
  set(array(1, 2, sizeof(epoll_event)), {SYS_epoll_pwait, SYS_epoll_pwait2, old_call::epoll_wait});
  set(array(1, 2, sizeof(mmsghdr)), {SYS_sendmmsg});
  set(array(1, 2, 1, bits(4, 5)), {SYS_recvfrom});
  set({CallOutputs::direct, bits(4), bits(1, 2, 3), 0, 1}, {SYS_pselect6, old_call::select});
  set(indirect(), {SYS_clone, SYS_clone3, SYS_exit, old_call::fork, SYS_preadv, SYS_preadv2,
      SYS_readv, old_call::vfork});
  set(indirect(1), {SYS_recvmsg});
  set(indirect(2), {SYS_rt_sigaction});
  // clang-format on
  return calls;
}();

/// Even a wait fails on a read-only anonymous page, unless the futex is private.
CallOutputs outputs_of_futex(int operation) {
  switch (operation & FUTEX_CMD_MASK) {
    case FUTEX_WAIT:
    case FUTEX_WAKE:
    case FUTEX_WAIT_BITSET:
    case FUTEX_WAKE_BITSET:
      return objects(0);
    default:
      return objects(0, 4);
  }
}

/// A driver may write anywhere, or pin pages for a device. Terminals, pipes and sockets do not.
CallOutputs outputs_of_ioctl(unsigned request) {
  if (request == SIOCGIFCONF) return indirect(2);
  const bool asks_about_interface = request >= SIOCGIFNAME && request <= SIOCGIFINDEX;
  return asks_about_interface || _IOC_TYPE(request) == _IOC_TYPE(TCGETS) ? objects(2)
                                                                         : CallOutputs{};
}

/// Some options register memory for the kernel to write to later, as that of AF_XDP does.
CallOutputs outputs_of_setsockopt(int level) {
  return level == SOL_XDP ? CallOutputs{} : objects();
}

}  // namespace

CallOutputs outputs_of(const SystemCall& call) {
  constexpr int populate_for_writing = 23;  // MADV_POPULATE_WRITE
  switch (call.number) {
    case SYS_futex:
      return outputs_of_futex(call.integer(1));
    case SYS_ioctl:
      return outputs_of_ioctl(static_cast<unsigned>(call.arguments[1]));
    case SYS_setsockopt:
      return outputs_of_setsockopt(call.integer(1));
    case SYS_madvise:
      return call.integer(2) == populate_for_writing ? array(0, 1) : objects();
    default:
      const auto number = static_cast<std::size_t>(call.number);
      return number < known_calls.size() ? known_calls[number] : CallOutputs{};
  }
}

}  // namespace perftally::translator
