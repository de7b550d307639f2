// A line that shows how far long work has come, and then goes away.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace perftally::tool {

/// Silent unless `fd` is a terminal that we are in the foreground of, and the work outlasts
/// `patience`.
class ProgressLine {
 public:
  using Clock = std::chrono::steady_clock;

  explicit ProgressLine(std::string activity, int fd = STDERR_FILENO,
                        Clock::duration patience = std::chrono::milliseconds{500});
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() { clear(); }

  /// Cheap enough to call often. With a `total` of 0, `done` is shown as bytes.
  void update(std::uint64_t done, std::uint64_t total);
  /// Makes room for other output.
  void clear();

 private:
  void write(const std::string& line);

  std::string activity_;
  int fd_;
  bool on_terminal_;
  Clock::time_point start_ = Clock::now();
  Clock::time_point due_;
  std::size_t columns_ = 0;
};

/// Whether what goes to `fd` may appear on a terminal, as through a pager. A progress line would
/// then write over it.
bool may_reach_terminal(int fd);

}  // namespace perftally::tool
