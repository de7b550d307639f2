#include "os/files/offered_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <cerrno>

#include "os/process_info.hpp"

namespace perftally::os {
namespace {

Descriptor open_if_memory_file(const std::string& path, std::string_view name) {
  std::array<char, 64> link{};
  if (readlink(path.c_str(), link.data(), link.size() - 1) < 0 ||
      link.data() != fmt::format("/memfd:{} (deleted)", name)) {
    return {};
  }
  return Descriptor{open(path.c_str(), O_RDWR | O_CLOEXEC)};
}

}  // namespace

Result<Descriptor> create_memory_file(const char* name, std::size_t size) {
  Descriptor file{memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  if (!file || ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    return system_error(errno, fmt::format("cannot make the memory file {}", name));
  }
  return file;
}

std::size_t file_size_limit() {
  rlimit limit{};
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

Descriptor open_memory_file_of(pid_t process, std::string_view name, int guess) {
  const std::string directory = fmt::format("/proc/{}/fd/", process);
  if (auto file = open_if_memory_file(directory + std::to_string(guess), name)) return file;
  for (const std::string& number : FileTree{}.list(directory)) {
    if (auto file = open_if_memory_file(directory + number, name)) return file;
  }
  return {};
}

Descriptor open_from_ancestor(Descriptor (*open_of)(pid_t ancestor)) {
  const FileTree files;
  for (pid_t ancestor = getppid(); ancestor > 0;) {
    const auto status = thread_status(files, ancestor);
    // An ancestor that /proc does not show may still be the tool.
    if (!status) return open_of(ancestor);
    if (status->name == offering_name) {
      if (auto file = open_of(ancestor)) return file;
    }
    ancestor = status->parent;
  }
  return {};
}

}  // namespace perftally::os
