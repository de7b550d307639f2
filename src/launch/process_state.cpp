#include "launch/process_state.hpp"

#include <fcntl.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include <cerrno>

#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

/// glibc takes this signal over when it starts its first thread, and hides it from sigaction().
constexpr int setxid_signal = 33;
constexpr std::size_t kernel_mask_size = 8;

}  // namespace

Result<ProcessState> ProcessState::take_over() {
  ProcessState state;
  getrlimit(RLIMIT_NOFILE, &state.original_descriptor_limit_);
  const rlim_t most = state.original_descriptor_limit_.rlim_max;
  const rlimit raised{.rlim_cur = most, .rlim_max = most};
  setrlimit(RLIMIT_NOFILE, &raised);

  // If our parent ignored SIGCHLD, the kernel would throw the command's status away.
  const struct sigaction default_action {};
  sigaction(SIGCHLD, &default_action, &state.original_child_action_);
  syscall(SYS_rt_sigaction, setxid_signal, nullptr, &state.original_setxid_action_,
          kernel_mask_size);

  sigset_t watched;
  sigemptyset(&watched);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT}) sigaddset(&watched, signal);
  struct sigaction on_hangup {};
  sigaction(SIGHUP, nullptr, &on_hangup);
  if (on_hangup.sa_handler != SIG_IGN) sigaddset(&watched, SIGHUP);  // Not under nohup.

  // With these two blocked, a write fails instead, and we live to reap the command.
  sigset_t blocked = watched;
  for (const int signal : {SIGPIPE, SIGXFSZ}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, &state.original_mask_);
  state.signals_ = os::Descriptor{signalfd(-1, &watched, SFD_CLOEXEC | SFD_NONBLOCK)};
  if (!state.signals_) return system_error(errno, "cannot watch for signals", "raise `ulimit -n`");
  return state;
}

void ProcessState::restore() const {
  setrlimit(RLIMIT_NOFILE, &original_descriptor_limit_);
  sigaction(SIGCHLD, &original_child_action_, nullptr);
  syscall(SYS_rt_sigaction, setxid_signal, &original_setxid_action_, nullptr, kernel_mask_size);
  sigprocmask(SIG_SETMASK, &original_mask_, nullptr);
}

os::Descriptor ProcessState::open_input(const std::string& path) const {
  sigset_t ours;
  sigprocmask(SIG_SETMASK, os::is_stream(path) ? &original_mask_ : nullptr, &ours);
  os::Descriptor input{open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  sigprocmask(SIG_SETMASK, &ours, nullptr);
  return input;
}

void ProcessState::die_of_interrupt() {
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  sigprocmask(SIG_UNBLOCK, &interrupt, nullptr);
  raise(SIGINT);
}

void ProcessState::discard(int signal) {
  sigset_t one;
  sigemptyset(&one);
  sigaddset(&one, signal);
  const timespec at_once{};
  sigtimedwait(&one, nullptr, &at_once);
}

std::optional<Interruption> ProcessState::next_interruption() {
  signalfd_siginfo info{};
  while (read(signals_.get(), &info, sizeof info) == sizeof info) {
    if (info.ssi_signo == SIGCHLD) continue;
    interrupted_by_ = static_cast<int>(info.ssi_signo);
    if (interrupted_by_ == SIGINT && info.ssi_code == SI_KERNEL) keyboard_interrupt_ = true;
    // A hangup may go to the session's leader alone.
    return Interruption{.signal = interrupted_by_,
                        .sent_to_all = info.ssi_code == SI_KERNEL && interrupted_by_ != SIGHUP};
  }
  return std::nullopt;
}

}  // namespace perftally::tool
