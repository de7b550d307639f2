// A launched command. It waits before exec, so that counters can be set to start exactly there.
// It is never traced past its exec, so it may be a debugger itself.
#pragma once

#include <sys/resource.h>
#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "launch/process_state.hpp"
#include "launch/program.hpp"
#include "launch/signal_witness.hpp"

namespace perftally::tool {

constexpr int exit_own_failure = 125;
constexpr int exit_not_executable = 126;
constexpr int exit_not_found = 127;

struct Ending {
  int status = 0;  ///< As a shell gives it: 128+N for signal N.
  rusage usage{};  ///< From just before its exec.
};

class Child {
 public:
  /// `input` becomes its standard input, unless it is negative.
  static Result<Child> fork(const Program& program, int input, const ProcessState& state);

  Child(Child&& other) noexcept;
  Child& operator=(Child&&) = delete;
  /// Kills it if it has not ended.
  ~Child();

  [[nodiscard]] pid_t id() const { return id_; }
  /// Has it stop once more, when exec has loaded the program. This traces it until then.
  Result<void> stop_at_exec();
  [[nodiscard]] bool stops_at_exec() const { return traced_; }
  /// Lets it go on to that stop. Returns when it is there and off its CPU, or has ended.
  void run_to_exec(ProcessState& state);
  /// Lets it go on from where it waits.
  void release();
  [[nodiscard]] bool released() const { return released_; }
  /// Waits until exec has succeeded or failed, or a signal has come.
  void await_exec(const ProcessState& state) const;
  void send(int signal) const;
  /// Whether a signal to the tool was sent to it as well. Ask once for each.
  [[nodiscard]] bool has_had(const Interruption& interruption) const;
  /// Passes on the requests to stop that the tool has received, unless it has had them too.
  void forward_interruptions(ProcessState& state) const;

  /// Whether this child of ours is the command, or was started for its sake.
  [[nodiscard]] bool owns(pid_t process) const {
    return process == id_ || process == witness_->id();
  }

  /// Does not reap it.
  [[nodiscard]] bool has_ended() const;
  /// Empty while it runs.
  const std::optional<Ending>& poll();
  Ending wait(ProcessState& state);
  /// Once it has ended: why exec failed, if it did.
  [[nodiscard]] std::optional<Error> launch_failure() const;

 private:
  Child(pid_t id, os::Descriptor channel, std::shared_ptr<rusage> launch, const Program& program);

  pid_t id_;
  os::Descriptor channel_;          ///< Carries the release one way, and why exec failed the other.
  std::shared_ptr<rusage> launch_;  ///< What our code used in the child, which writes it here.
  std::unique_ptr<SignalWitness> witness_;
  std::string program_;
  bool under_run_;
  std::optional<Ending> ending_;
  bool traced_ = false;
  bool released_ = false;
};

}  // namespace perftally::tool
