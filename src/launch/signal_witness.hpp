// Finds out whether a signal was sent to our whole process group, or to the tool alone.
//
// The kernel does not say which. So we keep an idle process, the witness, in the group with all
// signals blocked. A signal that is pending in the witness has reached the command too.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "os/descriptor.hpp"

namespace perftally::tool {

class SignalWitness {
 public:
  /// Starts the witness. If that fails, saw() always returns false.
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
