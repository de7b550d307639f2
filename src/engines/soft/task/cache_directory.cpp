#include "engines/soft/task/cache_directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <vector>

#include "base/text.hpp"
#include "os/files/file_tree.hpp"
#include "os/files/output_file.hpp"
#include "translator/abi/saved_code.hpp"

namespace perftally::soft {
namespace {

using translator::BatchHeader;

/// This file has one byte for each `usage_unit` bytes in the cache, so that no run has to list the
/// directory to learn its size. Runs append to it, which needs no lock.
constexpr const char* usage_file = "perftally-usage";
constexpr std::uint64_t usage_unit = 4096;

std::uint64_t usage_of(std::uint64_t bytes) { return (bytes + usage_unit - 1) / usage_unit; }

std::string variable_text(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

/// Under sudo the environment may name another user's directories, where root must leave nothing.
/// A directory that root owns, such as /tmp, is nobody's home.
bool lies_with_another_user(std::filesystem::path path) {
  struct stat status {};
  while (stat(path.c_str(), &status) != 0 && path.has_relative_path()) path = path.parent_path();
  return status.st_uid != geteuid() && status.st_uid != 0;
}

/// Empty if there is to be no cache.
std::filesystem::path cache_path() {
  if (const std::string chosen = variable_text("PERFTALLY_CACHE"); !chosen.empty())
    return chosen == "off" ? "" : chosen;
  std::filesystem::path base = variable_text("XDG_CACHE_HOME");
  if (!base.is_absolute()) {
    const std::filesystem::path home = variable_text("HOME");
    if (access(home.c_str(), F_OK) != 0) return {};
    base = home / ".cache";
  }
  return lies_with_another_user(base) ? "" : base / "perftally";
}

void make_private_directories(const std::filesystem::path& path) {
  std::filesystem::path so_far;
  for (const auto& part : path) mkdir((so_far /= part).c_str(), S_IRWXU);
}

/// All zeros unless the file is the user's alone.
struct stat status_if_private(const os::Descriptor& file) {
  struct stat status {};
  if (fstat(file.get(), &status) != 0 || !translator::is_private_to(geteuid(), status)) return {};
  return status;
}

bool is_cache_file_name(std::string_view name) {
  constexpr std::string_view suffix = BatchHeader::file_suffix;
  return name.ends_with(suffix) && parse_unsigned(name.substr(0, name.size() - suffix.size()), 16);
}

}  // namespace

std::optional<CacheDirectory> CacheDirectory::open() {
  const std::filesystem::path path = cache_path();
  if (path.empty()) return std::nullopt;
  if (access(path.c_str(), F_OK) != 0) make_private_directories(path);
  os::Descriptor directory{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  if (!S_ISDIR(status_if_private(directory).st_mode)) return std::nullopt;
  return CacheDirectory{std::move(directory)};
}

os::Descriptor CacheDirectory::open_file(const std::string& name, int flags) const {
  flags |= O_WRONLY | O_APPEND | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
  return os::Descriptor{openat(descriptor(), name.c_str(), flags, S_IRUSR | S_IWUSR)};
}

void CacheDirectory::make_room(std::uint64_t bytes) const {
  const os::Descriptor usage = open_file(usage_file, O_CREAT);
  const auto units = static_cast<std::uint64_t>(status_if_private(usage).st_size);
  if (units == 0 || units + usage_of(bytes) > usage_of(most_bytes)) {
    // Leave a quarter free, so that the next runs need not trim again.
    const std::uint64_t goal = most_bytes / 4 * 3;
    const std::uint64_t left = trim_to(goal - std::min(goal, bytes));
    if (ftruncate(usage.get(), static_cast<off_t>(usage_of(left))) != 0) return;
  }
  static_cast<void>(os::write_all(usage.get(), std::string(usage_of(bytes), '\0'), usage_file));
}

std::uint64_t CacheDirectory::trim_to(std::uint64_t bytes) const {
  struct Listed {
    std::time_t used;
    std::uint64_t size;
    std::string name;
  };
  std::vector<Listed> files;
  std::uint64_t total = 0;
  for (std::string& name : os::FileTree{}.list(fmt::format("/proc/self/fd/{}", descriptor()))) {
    struct stat status {};
    if (!is_cache_file_name(name) ||
        fstatat(descriptor(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
      continue;
    const std::uint64_t size = usage_of(static_cast<std::uint64_t>(status.st_size)) * usage_unit;
    files.push_back({std::max(status.st_atime, status.st_mtime), size, std::move(name)});
    total += size;
  }
  std::ranges::sort(files, {}, &Listed::used);
  for (const Listed& file : files) {
    if (total > bytes && unlinkat(descriptor(), file.name.c_str(), 0) == 0) total -= file.size;
  }
  return total;
}

os::Descriptor CacheDirectory::extend(std::uint64_t key, std::uint32_t intact_bytes) const {
  const std::string name = fmt::format("{:x}{}", key, BatchHeader::file_suffix);
  if (intact_bytes != 0) {
    os::Descriptor file = open_file(name, 0);
    const off_t size = status_if_private(file).st_size;
    if (size == intact_bytes || (size > intact_bytes && ftruncate(file.get(), intact_bytes) == 0))
      return file;
  }
  unlinkat(descriptor(), name.c_str(), 0);
  return open_file(name, O_CREAT | O_EXCL);
}

}  // namespace perftally::soft
