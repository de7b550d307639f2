#include "os/files/draft.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <cerrno>
#include <cstdio>

namespace perftally::os {
namespace {

/// The directory of `path` with its final slash. Empty for the working directory.
std::string directory_part(const std::string& path) { return path.substr(0, path.rfind('/') + 1); }

std::string path_in_proc(const Descriptor& file) {
  return fmt::format("/proc/self/fd/{}", file.get());
}

}  // namespace

Draft::~Draft() {
  if (file_ && !hidden_name_.empty()) unlink(hidden_name_.c_str());
}

template <class Make>
int Draft::take_hidden_name(Make make) {
  for (int attempt = 0;; ++attempt) {
    std::string name =
        fmt::format("{}.perftally-{}-{}", directory_part(destination_), getpid(), attempt);
    if (make(name)) {
      hidden_name_ = std::move(name);
      return 0;
    }
    if (errno != EEXIST) return errno;
  }
}

int Draft::create(mode_t mode) {
  const std::string directory = directory_part(destination_) + '.';
  file_ = Descriptor{open(directory.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode)};
  // Naming an O_TMPFILE file later needs /proc, unless we are root.
  if (file_ && access(path_in_proc(file_).c_str(), F_OK) == 0) return 0;
  file_.reset();
  return take_hidden_name([&](const std::string& name) {
    file_ = Descriptor{open(name.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
    return static_cast<bool>(file_);
  });
}

int Draft::commit() {
  if (hidden_name_.empty()) {
    if (link_as(destination_)) return 0;
    // A link cannot replace a file. A rename can, but it needs a name to start from.
    const int error = take_hidden_name([&](const std::string& name) { return link_as(name); });
    if (error != 0) return error;
  }
  if (rename(hidden_name_.c_str(), destination_.c_str()) != 0) return errno;
  hidden_name_.clear();
  return 0;
}

bool Draft::link_as(const std::string& name) const {
  return linkat(AT_FDCWD, path_in_proc(file_).c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) ==
         0;
}

}  // namespace perftally::os
