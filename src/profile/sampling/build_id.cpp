#include "profile/sampling/build_id.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "os/descriptor.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::sampling {
namespace {

constexpr std::size_t most_note_bytes = std::size_t{64} << 10;
constexpr std::size_t longest_build_id = 20;  // What perf.data has room for.

std::string find_in(std::string_view notes) {
  const auto aligned = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (Elf64_Nhdr note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value_at = sizeof note + aligned(note.n_namesz);
    if (value_at + note.n_descsz > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID && notes.substr(sizeof note).starts_with("GNU")) {
      return std::string{notes.substr(value_at, note.n_descsz).substr(0, longest_build_id)};
    }
    notes.remove_prefix(std::min(notes.size(), value_at + aligned(note.n_descsz)));
  }
  return {};
}

bool read_at(int fd, void* to, std::size_t size, std::uint64_t offset) {
  return pread(fd, to, size, static_cast<off_t>(offset)) == static_cast<ssize_t>(size);
}

template <class FileHeader, class Segment>
std::string find_in_segments(int fd) {
  FileHeader header{};
  if (!read_at(fd, &header, sizeof header, 0)) return {};
  Segment segment{};
  for (std::size_t index = 0; index < header.e_phnum; ++index) {
    if (!read_at(fd, &segment, sizeof segment, header.e_phoff + index * sizeof segment)) break;
    if (segment.p_type != PT_NOTE) continue;
    std::string notes(std::min<std::size_t>(segment.p_filesz, most_note_bytes), '\0');
    if (!read_at(fd, notes.data(), notes.size(), segment.p_offset)) continue;
    if (std::string id = find_in(notes); !id.empty()) return id;
  }
  return {};
}

}  // namespace

std::string build_id_of(const std::string& path) {
  struct stat status {};  // Opening a mapped device could act on it.
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
  const os::Descriptor file{open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  unsigned char mark[EI_NIDENT];
  if (!read_at(file.get(), mark, sizeof mark, 0) || std::memcmp(mark, ELFMAG, SELFMAG) != 0) {
    return {};
  }
  return mark[EI_CLASS] == ELFCLASS32 ? find_in_segments<Elf32_Ehdr, Elf32_Phdr>(file.get())
                                      : find_in_segments<Elf64_Ehdr, Elf64_Phdr>(file.get());
}

std::string build_id_in_notes(const std::string& path) {
  const auto notes = os::read_file(path, most_note_bytes);
  return notes ? find_in(*notes) : std::string{};
}

}  // namespace perftally::sampling
