// The child process that runs the measured command. It waits before exec, so that counters can be
// set to start exactly there. It is never traced past its exec, so it may be a debugger itself.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>

#include "launch/process_state.hpp"
#include "launch/program.hpp"
#include "launch/signal_witness.hpp"

namespace perftally::tool {

constexpr int exit_own_failure = 125;
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

struct Ending {
  int status = 0;  ///< As a shell reports it: 128+N for signal N.
  rusage usage{};  ///< Resources used from just before the exec.
};

/// Returns `one + sign * other` for the CPU times, page faults and context switches.
rusage add_usage(rusage one, const rusage& other, int sign);

class Child {
 public:
  /// Forks the child, which waits. `input` becomes its standard input, unless it is negative.
  static Result<Child> fork(const Program& program, int input, const ProcessState& state);

  Child(Child&& other) noexcept = default;
  Child& operator=(Child&&) = delete;
  /// Kills the child if it has not ended.
  ~Child();

  [[nodiscard]] pid_t id() const { return id_; }
  /// Makes the child stop again once exec has loaded the program. It is ptraced until then.
  Result<void> stop_at_exec();
  [[nodiscard]] bool stops_at_exec() const { return traced_; }
  /// Runs the child to its stop at exec. Returns once it is stopped and off its CPU, or has ended.
  void run_to_exec(ProcessState& state);
  /// Lets the waiting child continue.
  void release();
  [[nodiscard]] bool released() const { return released_; }
  /// Waits until exec has succeeded or failed, or a signal has come.
  void await_exec(const ProcessState& state) const;
  void send(int signal) const;
  /// Whether a signal that the tool received reached the child too. Call once for each signal.
  [[nodiscard]] bool also_received(const Interruption& interruption) const;
  /// Forwards signals such as SIGTERM that the tool received, unless the child received them too.
  void forward_interruptions(ProcessState& state) const;

  /// Whether `process` is the command or its signal witness.
  [[nodiscard]] bool owns(pid_t process) const {
    return process == id_ || process == witness_->id();
  }

  /// Does not reap the child.
  [[nodiscard]] bool has_ended() const;
  /// Reaps the child if it has ended. Empty while it runs.
  const std::optional<Ending>& poll();
  Ending wait(ProcessState& state);
  /// Why exec failed, if it did. Call this after the child has ended.
  [[nodiscard]] std::optional<Error> launch_failure() const;

 private:
  Child(pid_t id, os::Descriptor channel, std::shared_ptr<rusage> launch, const Program& program);

  pid_t id_;
  os::Descriptor channel_;          ///< A socket: we release the child; it reports a failed exec.
  std::shared_ptr<rusage> launch_;  ///< Shared memory: the child's usage before its exec.
  std::unique_ptr<SignalWitness> witness_;
  std::string program_;
  bool under_run_;
  std::optional<Ending> ending_;
  bool traced_ = false;
  bool released_ = false;
};

}  // namespace perftally::tool
