// Implements perf's --control protocol, by which a program or a script turns counting on and off.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

class ControlChannel {
 public:
  /// `specification` is "fifo:CTL[,ACK]" or "fd:CTL[,ACK]".
  static Result<ControlChannel> open(std::string_view specification);

  /// The descriptor to poll for commands. Negative once the other end has closed.
  [[nodiscard]] int descriptor() const { return commands_.get(); }
  /// Carries out and acknowledges the commands that have arrived. Does not block.
  void obey(const std::function<void(bool on)>& set_counting);
  /// The first unknown command, if there was one.
  [[nodiscard]] const std::optional<std::string>& ignored() const { return ignored_; }

 private:
  void receive();
  std::optional<std::string> next();
  void acknowledge();

  os::Descriptor commands_;
  os::Descriptor acknowledgements_;
  std::string received_;
  std::optional<std::string> ignored_;
};

}  // namespace perftally::tool
