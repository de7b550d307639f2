#include "launch/signal_witness.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <array>
#include <cerrno>

#include "base/text.hpp"
#include "os/process_info.hpp"
#include "os/signals_blocked.hpp"

namespace perftally::tool {
namespace {

/// The body of the witness. `pkill -f perftally` and `pidof` must not find it, or their signal
/// would look like a signal to the group. So it executes cat, unless the command ends within 20 ms.
[[noreturn]] void stand_by(int lifeline) {
  constexpr int short_command_ms = 20;
  prctl(PR_SET_NAME, "signal-witness");
  dup2(lifeline, STDIN_FILENO);
  closefrom(STDERR_FILENO + 1);  // Some descriptors hold locks that must end with the tool.
  pollfd closed{.fd = STDIN_FILENO, .events = POLLIN};
  if (poll(&closed, 1, short_command_ms) == 0) {
    std::array<char*, 1> no_variables{};
    // cat would give up, and say so, if our own output were closed.
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execle("/bin/cat", "cat", nullptr, no_variables.data());
    poll(&closed, 1, -1);
  }
  _exit(0);
}

void dismiss(pid_t witness) {
  if (witness <= 0) return;
  kill(witness, SIGKILL);
  TEMP_FAILURE_RETRY(waitpid(witness, nullptr, 0));
}

std::uint64_t pending_signals(pid_t process) {
  return parse_unsigned(os::status_field({}, std::to_string(process), "ShdPnd:"), 16).value_or(0);
}

}  // namespace

SignalWitness::~SignalWitness() { dismiss(id_); }

void SignalWitness::start() {
  id_ = -1;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return;
  const os::Descriptor theirs{ends[0]};
  lifeline_ = os::Descriptor{ends[1]};
  const os::SignalsBlocked blocked;
  id_ = fork();
  if (id_ != 0) return;
  lifeline_.reset();
  stand_by(theirs.get());
}

bool SignalWitness::saw(int signal) {
  // The kernel signals a group's newest process first, so the witness has it before we do.
  if (const std::uint64_t pending = pending_signals(id_); pending != 0) {
    seen_ |= pending;
    dismiss(id_);  // Replacing the witness is the only way to clear its signals.
    start();
  }
  const std::uint64_t bit = std::uint64_t{1} << (signal - 1);
  return (std::exchange(seen_, seen_ & ~bit) & bit) != 0;
}

}  // namespace perftally::tool
