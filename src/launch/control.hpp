// perf's --control protocol, by which a program or a script turns counting on and off.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::tool {

class Control {
 public:
  /// "fifo:CTL[,ACK]" or "fd:CTL[,ACK]".
  static Result<Control> open(std::string_view specification);

  /// To poll. Negative once the other end is closed for good.
  [[nodiscard]] int descriptor() const { return commands_.get(); }
  /// Carries out the commands that have arrived, and answers each. Does not wait.
  void obey(const std::function<void(bool on)>& set_counting);
  /// The first command that meant nothing to us.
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
