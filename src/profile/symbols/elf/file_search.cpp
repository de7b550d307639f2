#include "profile/symbols/elf/file_search.hpp"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

namespace perftally::profile {
namespace {

constexpr std::size_t recorded_id_size = 20;

/// ".build-id/ab/cdef", for the id as it is and without what may be filling.
std::vector<std::string> names_of(std::string_view build_id) {
  std::vector<std::string> names;
  for (const std::size_t size : {build_id.size(), std::size_t{16}, std::size_t{8}}) {
    if (size < 2 || size > build_id.size() || !only_zeros(build_id.substr(size))) continue;
    std::string hex;
    for (const char byte : build_id.substr(0, size))
      hex += fmt::format("{:02x}", static_cast<unsigned char>(byte));
    names.push_back(".build-id/" + hex.insert(2, 1, '/'));
  }
  return names;
}

std::string cache_directory() {
  if (const char* directory = std::getenv("PERF_BUILDID_DIR")) return directory;
  const char* home = std::getenv("HOME");
  return home == nullptr ? "" : std::string{home} + "/.debug";
}

utsname this_machine() {
  utsname machine{};
  uname(&machine);
  return machine;
}

}  // namespace

os::Descriptor open_regular(const std::string& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  // The flags and the second look are for a file that was swapped meanwhile.
  os::Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!file || fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  return file;
}

os::Descriptor open_stored(const std::string& path) {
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

std::string_view build_id_in(std::string_view notes, std::size_t alignment) {
  const auto aligned = [&](std::size_t size) { return (size + alignment - 1) & ~(alignment - 1); };
  Elf64_Nhdr note{};
  while (notes.size() >= sizeof note) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t contents = aligned(sizeof note + note.n_namesz);
    if (contents + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID &&
        notes.substr(sizeof note, note.n_namesz) == std::string_view{"GNU\0", 4})
      return notes.substr(contents, note.n_descsz);
    notes.remove_prefix(std::min(aligned(contents + note.n_descsz), notes.size()));
  }
  return {};
}

bool only_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

bool same_build(std::string_view recorded, std::string_view found) {
  if (recorded.size() == recorded_id_size) found = found.substr(0, recorded_id_size);
  return !found.empty() && recorded.starts_with(found) && only_zeros(recorded.substr(found.size()));
}

std::string_view recorded_build_id(const perfdata::Recording& recording, std::string_view path) {
  for (const perfdata::BuildId& id : recording.build_ids) {
    if (id.path == path && !only_zeros(id.bytes)) return id.bytes;
  }
  return {};
}

std::vector<std::string> paths_in_cache(std::string_view build_id, std::string_view kind) {
  const std::string directory = cache_directory();
  if (directory.empty()) return {};
  std::vector<std::string> paths = names_of(build_id);
  for (std::string& path : paths) path = fmt::format("{}/{}/{}", directory, path, kind);
  return paths;
}

std::vector<std::string> debug_paths_by_id(const std::string& root, std::string_view build_id) {
  std::vector<std::string> paths = paths_in_cache(build_id, "debug");
  for (const std::string& name : names_of(build_id)) {
    if (!root.empty()) paths.push_back(fmt::format("{}/usr/lib/debug/{}.debug", root, name));
    paths.push_back(fmt::format("/usr/lib/debug/{}.debug", name));
  }
  return paths;
}

std::vector<std::string> debug_paths_by_link(const std::string& root, const std::string& path,
                                             std::string_view link) {
  const std::string directory = path.substr(0, path.rfind('/'));
  return {fmt::format("{}{}/{}", root, directory, link),
          fmt::format("{}{}/.debug/{}", root, directory, link),
          fmt::format("{}/usr/lib/debug{}/{}", root, directory, link)};
}

bool recorded_on_this_host(const perfdata::Recording& recording) {
  if (recording.host.empty()) return recorded_on_this_release(recording);
  return recording.host == this_machine().nodename;
}

bool recorded_before(const perfdata::Recording& recording, const std::string& path) {
  struct stat status {};
  return recording.written && stat(path.c_str(), &status) == 0 &&
         status.st_mtime > *recording.written;
}

bool recorded_on_this_release(const perfdata::Recording& recording) {
  const utsname machine = this_machine();
  return (recording.kernel.empty() || recording.kernel == machine.release) &&
         (recording.arch.empty() || recording.arch == machine.machine);
}

}  // namespace perftally::profile
