// How one run's work lay inside and outside the function of --only-in.
#pragma once

#include <cstdint>

namespace perftally::tool {

/// Lets `compare` tell a function that does less from one whose work has moved out of it.
struct OnlyInRun {
  std::uint64_t calls = 0;   ///< Not counting recursive ones.
  std::uint64_t inside = 0;  ///< Instructions, like `outside`.
  std::uint64_t outside = 0;
  bool other_tasks = false;  ///< A thread or process was started outside the function.
  bool debug_info = false;   ///< It has some, so inlined copies would have been noticed.
};

}  // namespace perftally::tool
