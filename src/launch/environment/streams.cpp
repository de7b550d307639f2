#include "launch/environment/streams.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include <algorithm>
#include <array>

namespace perftally::tool {
namespace {

constexpr std::array<std::string_view, 4> stream_names{"pipe", "file", "terminal", "null"};

StreamKind kind_behind(int fd, std::string& terminal_size) {
  struct stat status {};
  fstat(fd, &status);
  if (S_ISREG(status.st_mode)) return StreamKind::file;
  if (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 3)) return StreamKind::null;
  winsize size{};
  if (ioctl(fd, TIOCGWINSZ, &size) != 0) return StreamKind::pipe;
  if (terminal_size.empty()) terminal_size = fmt::format("{}x{}", size.ws_col, size.ws_row);
  return StreamKind::terminal;
}

}  // namespace

std::string_view name_of(StreamKind kind) {
  return stream_names.at(static_cast<std::size_t>(kind));
}

StreamKind stream_kind_named(std::string_view name) {
  const auto* found = std::ranges::find(stream_names, name);
  return static_cast<StreamKind>(found != stream_names.end() ? found - stream_names.begin() : 0);
}

std::string_view phrase_for(StreamKind kind) {
  constexpr std::array<std::string_view, 4> phrases{"a pipe", "a file", "a terminal", "/dev/null"};
  return phrases.at(static_cast<std::size_t>(kind));
}

OutputStreams OutputStreams::of_this_process() {
  OutputStreams streams;
  streams.output = kind_behind(STDOUT_FILENO, streams.terminal_size);
  streams.errors = kind_behind(STDERR_FILENO, streams.terminal_size);
  return streams;
}

}  // namespace perftally::tool
