// perf's --control protocol, by which a program or a script turns counting on and off.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"
#include "os/descriptor.hpp"

namespace perftally::run {

class Control {
 public:
  /// "fifo:CTL[,ACK]" or "fd:CTL[,ACK]".
  static Result<Control> open(std::string_view specification);

  /// To poll. Negative once the other end is closed for good.
  [[nodiscard]] int descriptor() const { return commands_.get(); }
  /// Takes in what has arrived. Call it when descriptor() is ready.
  void receive();
  /// The next command that has been received.
  std::optional<std::string> next();
  void acknowledge();

 private:
  os::Descriptor commands_;
  os::Descriptor acknowledgements_;
  std::string received_;
};

}  // namespace perftally::run
