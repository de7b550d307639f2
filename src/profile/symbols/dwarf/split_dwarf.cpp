#include "profile/symbols/dwarf/split_dwarf.hpp"

#include <fmt/core.h>

#include "profile/symbols/image.hpp"

namespace perftally::profile {
namespace {

std::string_view dwo_name(Dwarf_Die& skeleton) {
  const std::string_view name = text_of(skeleton, DW_AT_dwo_name);
  return name.empty() ? text_of(skeleton, DW_AT_GNU_dwo_name) : name;
}

std::uint64_t unit_id(Dwarf_Die& unit) {
  std::uint64_t id = 0;
  elfutils().dwarf_cu_info(unit.cu, nullptr, nullptr, nullptr, nullptr, &id, nullptr, nullptr);
  return id;
}

/// Adds the sections that stay in the program: addresses, and ranges before DWARF 5. The skeleton
/// has the unit's offsets in them.
void add_shared_parts(DwarfSections& split, Dwarf_Die& skeleton, const DwarfSections& shared) {
  const auto add = [&](const char* name, std::uint64_t base) {
    const auto whole = shared.find(name);
    if (whole != shared.end() && base <= whole->second.size())
      split[name] = whole->second.substr(base);
  };
  add(".debug_addr", number_of(skeleton, DW_AT_addr_base)
                         .value_or(number_of(skeleton, DW_AT_GNU_addr_base).value_or(0)));
  add(".debug_ranges", number_of(skeleton, DW_AT_GNU_ranges_base).value_or(0));
}

std::optional<SplitUnit> unit_in(const ElfFile& file, DwarfSections sections, Dwarf_Die& skeleton,
                                 const DwarfSections& shared) {
  add_shared_parts(sections, skeleton, shared);
  SplitUnit split{.reader = std::make_unique<DwarfReader>(file, sections)};
  for_each_unit(split.reader->handle(), [&](Dwarf_Die& unit) {
    if (unit_id(unit) == unit_id(skeleton)) split.entry = unit;
  });
  if (split.entry.addr == nullptr) return {};
  return split;
}

/// The section that a column of a package's index refers to. Null for one that we do not read.
const char* section_in_column(std::uint32_t id, bool dwarf_5) {
  if (id == DW_SECT_INFO) return ".debug_info";
  if (id == DW_SECT_ABBREV) return ".debug_abbrev";
  if (id == DW_SECT_STR_OFFSETS) return ".debug_str_offsets";
  return id == DW_SECT_RNGLISTS && dwarf_5 ? ".debug_rnglists" : nullptr;
}

}  // namespace

bool SplitDwarf::is_skeleton(Dwarf_Die& unit) { return !dwo_name(unit).empty(); }

void SplitDwarf::open_package() {
  package_ = ElfFile::open(root_ + program_ + ".dwp");
  if (!package_) package_ = ElfFile::open(root_ + "/usr/lib/debug" + program_ + ".dwp");
  const ElfFile::Section* section = package_ ? package_->debug_section("cu_index") : nullptr;
  if (section == nullptr) return;
  const auto index = package_->unpacked(*section);
  const auto whole = dwarf_sections(*package_, ".dwo");
  if (index && whole) return read_index(*index, *whole);
  package_error_ = index ? whole.error() : index.error();
}

/// The index is a hash table from unit ids to row numbers, followed by tables of offsets and of
/// sizes. Those two have a row for each unit and a column for each section.
void SplitDwarf::read_index(std::string_view index, const DwarfSections& whole) {
  perfdata::FieldReader header = package_->fields(index);
  const bool dwarf_5 = header.u32() != 2;
  const std::uint64_t columns = header.u32();
  const std::uint64_t rows = header.u32();
  const std::uint64_t slots = header.u32();
  constexpr std::uint64_t most_columns = 16;
  if (columns > most_columns) return;
  perfdata::FieldReader ids = package_->fields(header.take(slots * 8));
  perfdata::FieldReader row_numbers = package_->fields(header.take(slots * 4));
  const std::string_view headings = header.take(columns * 4);
  const std::string_view offsets = header.take(rows * columns * 4);
  const std::string_view sizes = header.take(rows * columns * 4);
  for (std::uint64_t slot = 0; slot < slots && !header.overrun(); ++slot) {
    const std::uint64_t id = ids.u64();
    const std::uint64_t row = row_numbers.u32();
    if (row == 0 || row > rows) continue;
    DwarfSections& parts = packaged_[id];
    if (whole.contains(".debug_str")) parts[".debug_str"] = whole.at(".debug_str");
    for (std::uint64_t column = 0; column < columns; ++column) {
      const std::uint64_t cell = ((row - 1) * columns + column) * 4;
      const char* name =
          section_in_column(package_->fields(headings).skip(column * 4).u32(), dwarf_5);
      if (name == nullptr || !whole.contains(name)) continue;
      parts[name] = package_->fields(whole.at(name))
                        .skip(package_->fields(offsets).skip(cell).u32())
                        .take(package_->fields(sizes).skip(cell).u32());
    }
  }
}

/// Tries the build directory, and the program's directory in case both files were moved together.
std::vector<std::string> SplitDwarf::dwo_paths(Dwarf_Die& skeleton) const {
  const std::string_view name = dwo_name(skeleton);
  const std::string compiled = name.starts_with('/')
                                   ? std::string{name}
                                   : fmt::format("{}/{}", text_of(skeleton, DW_AT_comp_dir), name);
  const std::string beside = root_ + program_.substr(0, program_.rfind('/') + 1);
  return {compiled, root_ + compiled, beside + std::string{name},
          beside + std::string{base_name(name)}};
}

Result<SplitUnit> SplitDwarf::find(Dwarf_Die& skeleton, const DwarfSections& shared) {
  if (!std::exchange(searched_, true)) open_package();
  if (const auto parts = packaged_.find(unit_id(skeleton)); parts != packaged_.end()) {
    if (auto split = unit_in(*package_, parts->second, skeleton, shared)) return std::move(*split);
  }
  const std::vector<std::string> paths = dwo_paths(skeleton);
  for (const std::string& path : paths) {
    auto file = ElfFile::open(path);
    if (!file) continue;
    auto sections = dwarf_sections(*file, ".dwo");
    if (!sections) return sections.error();
    // With -fdebug-types-section, each type has a section of this name too.
    for (const ElfFile::Section& section : file->sections()) {
      if (!section.name.ends_with("debug_info.dwo")) continue;
      const auto units = file->unpacked(section);
      if (!units) return units.error();
      (*sections)[".debug_info"] = *units;
      if (auto split = unit_in(*file, *sections, skeleton, shared)) {
        split->file = std::move(file);
        return std::move(*split);
      }
    }
  }
  return package_error_.value_or(
      Error{Errc::not_found, fmt::format("{} is missing, or of another build", paths.front()),
            fmt::format("put it or {}.dwp beside the program", base_name(program_))});
}

}  // namespace perftally::profile
