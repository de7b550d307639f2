#include "profile/symbols/elf/file_access.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include <cstring>

namespace perftally::profile {

os::Descriptor open_regular(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // The flags and the fstat() guard against the file being replaced after the stat().
  os::Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

os::Descriptor open_on_disk(const std::string& path) {
  struct statfs system {};
  if (statfs(path.c_str(), &system) != 0) return {};
  for (const long type : {PROC_SUPER_MAGIC, SYSFS_MAGIC, DEBUGFS_MAGIC, TRACEFS_MAGIC}) {
    if (system.f_type == type) return {};
  }
  return open_regular(path);
}

std::uint64_t size_of(const os::Descriptor& file) {
  struct stat status {};
  return fstat(file.get(), &status) == 0 ? static_cast<std::uint64_t>(status.st_size) : 0;
}

std::string read_at(const os::Descriptor& file, std::uint64_t offset, std::size_t size) {
  std::string bytes(size, '\0');
  const ssize_t got = pread(file.get(), bytes.data(), size, static_cast<off_t>(offset));
  bytes.resize(got > 0 ? static_cast<std::size_t>(got) : 0);
  return bytes;
}

void read_lines(const os::Descriptor& file,
                const std::function<void(std::string_view, std::uint64_t)>& take) {
  std::uint64_t total = 0;
  std::string buffer(std::size_t{1} << 16, '\0');
  std::size_t held = 0;
  bool overlong = false;
  for (;;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), &buffer[held], buffer.size() - held));
    if (got <= 0) break;
    total += static_cast<std::uint64_t>(got);
    std::string_view rest{buffer.data(), held + static_cast<std::size_t>(got)};
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;) {
      if (!std::exchange(overlong, false)) take(rest.substr(0, end), total - rest.size() + end + 1);
      rest.remove_prefix(end + 1);
    }
    overlong = overlong || rest.size() == buffer.size();
    held = overlong ? 0 : rest.size();
    std::memmove(buffer.data(), rest.data(), held);
  }
  if (held > 0) take({buffer.data(), held}, total);
}

}  // namespace perftally::profile
