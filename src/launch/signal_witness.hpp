// Tells a signal that was sent to our whole process group from one that was sent to us alone.
//
// The kernel does not say which it was. So an idle process of ours stays in the group with all
// signals blocked: one that is pending there has reached the command too.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "os/descriptor.hpp"

namespace perftally::tool {

class SignalWitness {
 public:
  /// If the process cannot be started, no signal is ever seen.
  SignalWitness() { start(); }
  SignalWitness(const SignalWitness&) = delete;
  SignalWitness& operator=(const SignalWitness&) = delete;
  ~SignalWitness();

  /// Whether the group was sent `signal` since this was last asked.
  bool saw(int signal);
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  void start();

  pid_t id_ = -1;
  os::Descriptor lifeline_;  ///< The witness ends when this is closed.
  std::uint64_t seen_ = 0;   ///< Bit N-1 is signal N.
};

}  // namespace perftally::tool
