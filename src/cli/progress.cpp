#include "cli/progress.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {
namespace {

constexpr std::chrono::milliseconds pause{100};

std::string extent_text(std::uint64_t done, std::uint64_t total, double seconds) {
  if (total == 0) return group_digits(done / 1'000'000) + " MB";
  constexpr std::size_t bar_width = 24;
  const double share = std::min(static_cast<double>(done) / static_cast<double>(total), 1.0);
  std::string text = fmt::format("[{:<{}}] {:3.0f}%",
                                 std::string(static_cast<std::size_t>(share * bar_width), '#'),
                                 bar_width, std::floor(100 * share));
  if (share >= 0.02) text += fmt::format(", {:.0f} s left", std::ceil(seconds / share - seconds));
  return text;
}

bool in_background(int fd) {
  const pid_t foreground = tcgetpgrp(fd);
  return foreground > 0 && foreground != getpgrp();
}

}  // namespace

ProgressLine::ProgressLine(std::string activity, int fd, Clock::duration patience)
    : activity_(std::move(activity)),
      fd_(fd),
      on_terminal_(isatty(fd) != 0),
      due_(start_ + patience) {}

void ProgressLine::update(std::uint64_t done, std::uint64_t total) {
  if (!on_terminal_) return;
  const Clock::time_point now = Clock::now();
  if (now < due_) return;
  due_ = now + pause;
  if (in_background(fd_)) return;
  const std::chrono::duration<double> elapsed = now - start_;
  write(activity_ + ' ' + extent_text(done, total, elapsed.count()));
}

void ProgressLine::clear() {
  if (columns_ > 0) write("");
}

void ProgressLine::write(const std::string& line) {
  // Spaces erase the previous line on any terminal; an escape sequence might not.
  const std::string text = fmt::format("\r{:<{}}\r", line, std::max(columns_, line.size()));
  columns_ = line.size();
  on_terminal_ = os::write_all(fd_, text, "the progress").has_value();
}

bool may_reach_terminal(int fd) {
  struct stat status {};
  return isatty(fd) != 0 || fstat(fd, &status) != 0 || S_ISFIFO(status.st_mode) ||
         S_ISSOCK(status.st_mode);
}

}  // namespace perftally::tool
