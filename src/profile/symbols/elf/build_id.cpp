#include "profile/symbols/elf/build_id.hpp"

#include <elf.h>
#include <fmt/core.h>

#include <algorithm>

#include "perfdata/field_reader.hpp"
#include "profile/symbols/elf/file_access.hpp"

namespace perftally::profile {
namespace {

using perfdata::ByteOrder;

constexpr std::size_t max_note_bytes = std::size_t{64} << 10;

std::string find_id_note(perfdata::FieldReader notes, std::uint64_t alignment) {
  while (!notes.rest().empty()) {
    const std::uint64_t name_size = notes.u32();
    const std::uint64_t size = notes.u32();
    const std::uint32_t type = notes.u32();
    const std::string_view name = notes.take(name_size);
    const std::string_view value = notes.skip(-(12 + name_size) % alignment).take(size);
    if (type == NT_GNU_BUILD_ID && name == std::string_view{"GNU\0", 4}) return std::string{value};
    notes.skip(-size % alignment);
  }
  return {};
}

}  // namespace

std::string build_id_in_notes(std::string_view notes) {
  return find_id_note({notes, ByteOrder::little}, 4);
}

std::string build_id_in_segments(
    const std::function<std::string(std::uint64_t, std::size_t)>& read) {
  const std::string header = read(0, sizeof(Elf64_Ehdr));
  if (header.size() < EI_NIDENT || !header.starts_with(ELFMAG)) return {};
  const std::size_t word = header[EI_CLASS] == ELFCLASS32 ? 4 : 8;
  const ByteOrder order = header[EI_DATA] == ELFDATA2MSB ? ByteOrder::big : ByteOrder::little;
  perfdata::FieldReader fields{header, order};
  const std::uint64_t table = fields.skip(24 + word).word(word);  // e_phoff
  const std::size_t entry_size = fields.skip(word + 6).u16();     // e_phentsize
  for (std::size_t index = 0, count = fields.u16(); index < count; ++index) {
    const std::string entry = read(table + index * entry_size, sizeof(Elf64_Phdr));
    if (entry.empty()) break;
    perfdata::FieldReader segment{entry, order};
    if (segment.u32() != PT_NOTE) continue;
    const std::uint64_t offset = segment.skip(word - 4).word(word);           // p_offset
    const std::uint64_t size = segment.skip(2 * word).word(word);             // p_filesz
    const std::uint64_t alignment = segment.skip(8).word(word) == 8 ? 8 : 4;  // p_align
    const std::string notes = read(offset, std::min(size, max_note_bytes));
    if (std::string id = find_id_note({notes, order}, alignment); !id.empty()) return id;
  }
  return {};
}

std::string build_id_of_file(const std::string& path) {
  const os::Descriptor file = open_regular(path);
  return build_id_in_segments(
      [&](std::uint64_t offset, std::size_t size) { return read_at(file, offset, size); });
}

std::string build_id_of_kernel(const os::FileTree& machine, std::string_view module) {
  const std::string path = module.empty()
                               ? "/sys/kernel/notes"
                               : fmt::format("/sys/module/{}/notes/.note.gnu.build-id", module);
  const auto notes = os::read_file(machine.locate(path), max_note_bytes);
  return notes ? build_id_in_notes(*notes) : "";
}

bool only_zeros(std::string_view bytes) {
  return bytes.find_first_not_of('\0') == std::string_view::npos;
}

bool same_build(std::string_view recorded, std::string_view found) {
  constexpr std::size_t longest_recorded = 20;
  if (recorded.size() == longest_recorded) found = found.substr(0, longest_recorded);
  return !found.empty() && recorded.starts_with(found) && only_zeros(recorded.substr(found.size()));
}

}  // namespace perftally::profile
