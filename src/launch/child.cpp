#include "launch/child.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <thread>

#include "launch/untranslatable.hpp"

namespace perftally::tool {
namespace {

[[noreturn]] void exec_when_released(const Program& program, int input, int channel, rusage& launch,
                                     const ProcessState& state) {
  prctl(PR_SET_PDEATHSIG, SIGTERM);  // If the tool is killed, it cannot forward a signal.
  if (input >= 0) dup2(input, STDIN_FILENO);
  state.restore();
  char go = 0;
  if (TEMP_FAILURE_RETRY(read(channel, &go, 1)) != 1) _exit(exit_own_failure);

  const translator::ExecCheck verdict = program.exec(launch);
  ::send(channel, &verdict, sizeof verdict, MSG_NOSIGNAL);
  if (verdict.kind != translator::ExecCheck::fails) _exit(exit_own_failure);
  _exit(verdict.error == ENOENT ? exit_not_found : exit_not_executable);
}

/// Allocates a rusage in memory that is shared with forked children. Null on failure.
std::shared_ptr<rusage> shared_usage() {
  void* memory =
      mmap(nullptr, sizeof(rusage), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return nullptr;
  return {static_cast<rusage*>(memory), [](rusage* usage) { munmap(usage, sizeof *usage); }};
}

/// Calls waitid without blocking. `si_pid` is 0 if the child's state has not changed.
siginfo_t poll_state(pid_t child, int options) {
  siginfo_t info{};
  waitid(P_PID, static_cast<id_t>(child), &info, options | WNOHANG);
  return info;
}

/// Lets a traced child act on a signal as it would if it were not traced.
void forward_traced_signal(pid_t child, int stop) {
  const long signal = stop & 0xff;
  if (stop >> 8 != PTRACE_EVENT_STOP) {
    ptrace(PTRACE_CONT, child, nullptr, signal);
  } else {
    ptrace(signal == SIGTRAP ? PTRACE_CONT : PTRACE_LISTEN, child, nullptr, nullptr);
  }
}

void await_signal(const ProcessState& state) {
  pollfd signals{.fd = state.signals(), .events = POLLIN};
  poll(&signals, 1, -1);
}

}  // namespace

rusage add_usage(rusage one, const rusage& other, int sign) {
  const auto microseconds = [](const timeval& time) {
    return time.tv_sec * 1'000'000 + time.tv_usec;
  };
  for (const auto time : {&rusage::ru_utime, &rusage::ru_stime}) {
    const long us = std::max(microseconds(one.*time) + sign * microseconds(other.*time), 0L);
    one.*time = {.tv_sec = us / 1'000'000, .tv_usec = us % 1'000'000};
  }
  one.ru_minflt += sign * other.ru_minflt;
  one.ru_majflt += sign * other.ru_majflt;
  one.ru_nvcsw += sign * other.ru_nvcsw;
  one.ru_nivcsw += sign * other.ru_nivcsw;
  return one;
}

Result<Child> Child::fork(const Program& program, int input, const ProcessState& state) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return system_error(errno, "cannot start the command", "raise `ulimit -n`");
  }
  os::Descriptor ours{ends[0]};
  os::Descriptor theirs{ends[1]};
  auto launch = shared_usage();
  if (!launch) return system_error(errno, "cannot start the command", "raise `ulimit -v`");
  const pid_t id = ::fork();
  if (id < 0) return system_error(errno, "cannot start the command", "raise `ulimit -u`");
  if (id == 0) {
    ours.reset();
    exec_when_released(program, input, theirs.get(), *launch, state);
  }
  theirs.reset();  // The signal witness must not inherit the child's end.
  return Child{id, std::move(ours), std::move(launch), program};
}

Child::Child(pid_t id, os::Descriptor channel, std::shared_ptr<rusage> launch,
             const Program& program)
    : id_(id),
      channel_(std::move(channel)),
      launch_(std::move(launch)),
      witness_(std::make_unique<SignalWitness>()),
      program_(program.words.front()),
      under_run_(program.ledger != nullptr && program.ledger->emulates_pmu) {}

Child::~Child() {
  if (witness_ == nullptr || ending_) return;  // A moved-from Child has no witness.
  kill(id_, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(id_, nullptr, 0));
}

Result<void> Child::stop_at_exec() {
  traced_ = ptrace(PTRACE_SEIZE, id_, nullptr, long{PTRACE_O_TRACEEXEC}) == 0;
  if (traced_) return {};
  return system_error(errno, "the command cannot be stopped at its exec",
                      "allow ptrace, and do not trace perftally's children");
}

void Child::run_to_exec(ProcessState& state) {
  ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  for (;;) {
    forward_interruptions(state);
    const siginfo_t change = poll_state(id_, WEXITED | WNOWAIT);
    if (change.si_pid == 0) {
      await_signal(state);
    } else if (change.si_code != CLD_TRAPPED) {
      return;
    } else if (change.si_status >> 8 == PTRACE_EVENT_EXEC) {
      break;
    } else {
      poll_state(id_, WSTOPPED);
      forward_traced_signal(id_, change.si_status);
    }
  }
  // The stop is reported before the child has left its CPU. Any ptrace request waits for that.
  unsigned long unused = 0;
  ptrace(PTRACE_GETEVENTMSG, id_, nullptr, &unused);
}

void Child::release() {
  released_ = true;
  if (std::exchange(traced_, false)) {
    ptrace(PTRACE_DETACH, id_, nullptr, nullptr);
  } else {
    ::send(channel_.get(), "", 1, MSG_NOSIGNAL);
  }
}

void Child::await_exec(const ProcessState& state) const {
  std::array<pollfd, 2> sources{
      {{.fd = channel_.get(), .events = POLLIN}, {.fd = state.signals(), .events = POLLIN}}};
  ::poll(sources.data(), sources.size(), -1);
}

void Child::send(int signal) const {
  if (ending_) return;
  kill(id_, signal);
  kill(id_, SIGCONT);  // A stopped command would not handle the signal.
}

bool Child::also_received(const Interruption& interruption) const {
  bool sent_to_group = witness_->saw(interruption.signal) || interruption.sent_to_all;
  if (!sent_to_group) {
    // Look again: `timeout` signals us before the group, and systemd each process in turn.
    std::this_thread::sleep_for(std::chrono::milliseconds{20});
    sent_to_group = witness_->saw(interruption.signal);
  }
  if (sent_to_group) ProcessState::discard(interruption.signal);
  return sent_to_group && getpgid(id_) == getpgrp();
}

void Child::forward_interruptions(ProcessState& state) const {
  while (const auto interruption = state.next_interruption()) {
    if (!also_received(*interruption)) send(interruption->signal);
  }
}

bool Child::has_ended() const {
  if (ending_) return true;
  const siginfo_t change = poll_state(id_, WEXITED | WNOWAIT);
  return change.si_pid != 0 && change.si_code != CLD_TRAPPED;
}

const std::optional<Ending>& Child::poll() {
  int status = 0;
  rusage usage{};
  if (!ending_ && wait4(id_, &status, WNOHANG, &usage) == id_) {
    ending_ = {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
               add_usage(usage, *launch_, -1)};
  }
  return ending_;
}

Ending Child::wait(ProcessState& state) {
  for (;;) {
    forward_interruptions(state);
    if (const auto& ending = poll()) return *ending;
    await_signal(state);
  }
}

std::optional<Error> Child::launch_failure() const {
  translator::ExecCheck verdict{};
  if (recv(channel_.get(), &verdict, sizeof verdict, MSG_DONTWAIT | MSG_PEEK) != sizeof verdict)
    return std::nullopt;
  if (verdict.kind == translator::ExecCheck::untranslatable)
    return untranslatable_error(verdict, under_run_);
  const int cause = verdict.error;
  const char* fix = "check that it is a program, and that you may execute it";
  if (cause == ENOENT) {
    fix = program_.find(' ') != std::string::npos
              ? "give the command and its arguments as separate words, or use sh -c"
              : "check its name and PATH; a script's #! line, or a program's dynamic loader, must "
                "name a file that exists";
  }
  return system_error(cause, fmt::format("cannot run '{}'", program_), fix);
}

}  // namespace perftally::tool
