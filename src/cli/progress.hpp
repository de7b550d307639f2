// A progress bar for the terminal, which erases itself when the work is done.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <string>

namespace perftally::tool {

/// Shows nothing unless `fd` is a terminal, we are in its foreground, and the work has taken longer
/// than `patience`.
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
  /// Erases the line, so that other output can be written.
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

/// Whether output to `fd` may end up on a terminal, for example through a pager. A progress line
/// would then overwrite that output.
bool may_reach_terminal(int fd);

}  // namespace perftally::tool
