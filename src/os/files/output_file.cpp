#include "os/files/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>

#include <cerrno>
#include <climits>
#include <filesystem>

#include "base/text.hpp"
#include "os/files/draft.hpp"

namespace perftally::os {
namespace {

namespace fs = std::filesystem;

std::optional<int> own_descriptor(std::string_view path) {
  if (path == "/dev/stdout") return STDOUT_FILENO;
  if (path == "/dev/stderr") return STDERR_FILENO;
  for (const std::string_view directory : {"/dev/fd/", "/proc/self/fd/"}) {
    const auto number = path.starts_with(directory)
                            ? parse_unsigned(path.substr(directory.size()), 10)
                            : std::nullopt;
    if (number && *number <= INT_MAX) return static_cast<int>(*number);
  }
  return std::nullopt;
}

std::string stale_name(const fs::path& destination) { return destination.string() + ".stale"; }

/// Checks that the destination may be replaced, and creates the draft with the old file's mode.
/// Returns 0 or errno.
int create_successor(Draft& draft) {
  const fs::path destination = draft.destination();
  struct stat old {};
  const bool replaces = stat(destination.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) return errno;
  if (S_ISDIR(old.st_mode) || !destination.has_filename()) return EISDIR;
  if (replaces && access(destination.c_str(), W_OK) != 0) return errno;
  if (const int error = draft.create(0666)) return error;
  if (replaces || stat(stale_name(destination).c_str(), &old) == 0)
    fchmod(draft.descriptor(), old.st_mode & 0777);
  return 0;
}

}  // namespace

std::string destination_of(const std::string& link) {
  fs::path path = link;
  std::error_code error;
  for (int hops = 0; hops < 40 && fs::is_symlink(path, error); ++hops) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path resolved = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? path : resolved;
}

Error cannot_write(int errno_value, std::string_view name) {
  const char* fix = "choose a file in a directory that exists and that you may write to";
  if (errno_value == ENOSPC || errno_value == EDQUOT || errno_value == EFBIG) {
    fix = "make room, or choose another place";
  }
  return system_error(errno_value, fmt::format("cannot write {}", name),
                      errno_value == EPIPE ? "" : fix);
}

bool is_stream(const std::string& path) {
  if (path.starts_with("/dev/std") || path.starts_with("/dev/fd/") || path.starts_with("/proc/")) {
    return true;
  }
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode) && !S_ISDIR(status.st_mode);
}

Descriptor open_to_append(const std::string& path) {
  // Duplicate our own descriptor: a reopened file has its own offset, and writes would overlap.
  if (const auto fd = own_descriptor(path)) return Descriptor{fcntl(*fd, F_DUPFD_CLOEXEC, 3)};
  return Descriptor{open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666)};
}

Result<void> write_all(int fd, std::string_view text, std::string_view name) {
  while (!text.empty()) {
    const ssize_t written = TEMP_FAILURE_RETRY(write(fd, text.data(), text.size()));
    // The command shares our stderr, and may have made it non-blocking.
    if (written < 0 && errno == EAGAIN) {
      pollfd writable{.fd = fd, .events = POLLOUT};
      poll(&writable, 1, -1);
      continue;
    }
    if (written < 0) return cannot_write(errno, name);
    text.remove_prefix(static_cast<std::size_t>(written));
  }
  return {};
}

Result<void> check_replaceable(const std::string& path) {
  if (is_stream(path)) {
    const auto fd = own_descriptor(path);
    if (fd ? fcntl(*fd, F_GETFD) < 0 : access(path.c_str(), W_OK) != 0)
      return cannot_write(errno, path);
    return {};
  }
  Draft draft{destination_of(path)};
  if (const int error = create_successor(draft)) return cannot_write(error, path);
  return {};
}

Result<void> replace_file(const std::string& path, std::string_view text) {
  if (is_stream(path)) {
    const Descriptor stream = open_to_append(path);
    if (!stream) return cannot_write(errno, path);
    return write_all(stream.get(), text, path);
  }
  Draft draft{destination_of(path)};
  if (const int error = create_successor(draft)) return cannot_write(error, path);
  PERFTALLY_TRY(write_all(draft.descriptor(), text, path));
  if (fsync(draft.descriptor()) != 0) return cannot_write(errno, path);
  if (const int error = draft.commit()) return cannot_write(error, path);
  unlink(stale_name(destination_of(path)).c_str());
  return {};
}

std::optional<std::string> set_aside(const std::string& path) {
  if (path.empty() || is_stream(path)) return std::nullopt;
  const fs::path destination = destination_of(path);
  std::string stale = stale_name(destination);
  std::error_code missing;
  if (!fs::is_regular_file(destination, missing) || access(destination.c_str(), W_OK) != 0 ||
      rename(destination.c_str(), stale.c_str()) != 0)
    return std::nullopt;
  return stale;
}

bool same_file(const std::string& a, const std::string& b) {
  if (a.empty() || b.empty() || is_stream(a) || is_stream(b)) return false;
  std::error_code ignored;
  return fs::equivalent(a, b, ignored) || destination_of(a) == destination_of(b);
}

}  // namespace perftally::os
