#include "profile/symbols/elf/go_table.hpp"

#include <algorithm>

#include "profile/symbols/limits.hpp"

namespace perftally::profile {
namespace {

std::uint32_t take_varint(perfdata::FieldReader& fields) {
  std::uint32_t value = 0;
  for (unsigned shift = 0; shift < 32; shift += 7) {
    const std::uint32_t byte = fields.u8();
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) break;
  }
  return value;
}

/// Reads pointers in a file's data. Some linkers store their values only in relocations.
class Pointers {
 public:
  explicit Pointers(const ElfFile& file) : file_(file) {
    const Elfutils& lib = elfutils();
    for (const ElfFile::Section& section : file.sections()) {
      if (section.header.sh_type != SHT_RELA) continue;
      Elf_Data* data = lib.elf_getdata(section.handle, nullptr);
      GElf_Rela entry{};
      for (int index = 0; lib.gelf_getrela(data, index, &entry) != nullptr; ++index) {
        if (GELF_R_SYM(entry.r_info) == 0) relocated_.emplace_back(entry.r_offset, entry.r_addend);
      }
    }
    std::ranges::sort(relocated_);
  }

  [[nodiscard]] std::uint64_t at(std::uint64_t address) const {
    const auto found = std::ranges::lower_bound(relocated_, Relocation{address, 0});
    if (found != relocated_.end() && found->first == address) return found->second;
    return file_.fields(file_.bytes_at(address)).word(file_.word_size());
  }

 private:
  using Relocation = std::pair<std::uint64_t, std::uint64_t>;
  const ElfFile& file_;
  std::vector<Relocation> relocated_;
};

/// The first word-aligned address in these sections for which `test` is true.
template <class Test>
std::optional<std::uint64_t> search_sections(const ElfFile& file,
                                             std::initializer_list<const char*> names, Test test) {
  for (const char* name : names) {
    const std::size_t size = file.contents(name).size();
    const std::uint64_t start = size == 0 ? 0 : file.section(name)->header.sh_addr;
    for (std::size_t offset = 0; offset < size; offset += file.word_size()) {
      if (test(start + offset)) return start + offset;
    }
  }
  return {};
}

}  // namespace

bool GoTable::is_go(const ElfFile& file) {
  return std::ranges::any_of(file.sections(), [](const ElfFile::Section& section) {
    return section.name.ends_with(".gopclntab") || section.name == ".go.buildinfo" ||
           section.name == ".note.go.buildid";
  });
}

std::optional<GoTable> GoTable::find(const ElfFile& file) {
  if (!is_go(file)) return {};
  GoTable table{file};
  // An external linker merges the table of a position-independent file into .data.rel.ro.
  const auto header =
      search_sections(file, {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"},
                      [&table](std::uint64_t address) { return table.read_header(address); });
  if (!header) return {};
  if (table.has_offsets()) table.read_module_data(*header);
  if (file.bytes_at(table.entry_of(0)).empty() || (table.has_offsets() && table.text_ == 0))
    return {};
  return table;
}

perfdata::FieldReader GoTable::at(std::string_view part, std::uint64_t offset) const {
  return file_->fields(part).skip(offset);
}

bool GoTable::read_header(std::uint64_t address) {
  const std::string_view whole = file_->bytes_at(address);
  perfdata::FieldReader header = at(whole, 0);
  layout_ = static_cast<Layout>(header.u32());
  if (layout_ != Layout::go_1_2 && layout_ != Layout::go_1_16 && layout_ != Layout::go_1_18 &&
      layout_ != Layout::go_1_20)
    return false;
  if (header.u16() != 0) return false;
  instruction_size_ = header.u8();
  if (instruction_size_ == 0 || instruction_size_ > 4 || header.u8() != file_->word_size())
    return false;
  count_ = word(header);
  if (count_ == 0 || count_ > whole.size() / 8) return false;
  if (layout_ == Layout::go_1_2) {
    index_ = header.rest();
    functions_ = names_ = files_ = values_ = whole;
    units_ = at(whole, index_row(count_).skip(file_->word_size()).u32()).rest();
  } else {
    word(header);  // The number of files.
    if (has_offsets()) text_ = word(header);
    for (std::string_view* part : {&names_, &units_, &files_, &values_, &functions_})
      *part = at(whole, word(header)).rest();
    index_ = functions_;
  }
  return !index_row(count_).overrun() && entry_of(0) < entry_of(count_);
}

/// The runtime's moduledata starts with a pointer to the table. It holds the start of the code,
/// which the table itself may lack, and the address of the functions' auxiliary data.
void GoTable::read_module_data(std::uint64_t header) {
  const Pointers pointers{*file_};
  const auto field = [&](std::uint64_t module, std::uint64_t number) {
    return pointers.at(module + number * file_->word_size());
  };
  const std::uint64_t names =
      header + static_cast<std::uint64_t>(names_.data() - file_->bytes_at(header).data());
  const auto module =
      search_sections(*file_, {".go.module", ".noptrdata", ".data"}, [&](std::uint64_t address) {
        return field(address, 0) == header && field(address, 1) == names;
      });
  if (!module) return;
  constexpr std::uint64_t text = 22;
  text_ = field(*module, text);
  const std::uint64_t gofunc = layout_ == Layout::go_1_18 ? 38 : 40;
  // Check the fields before gofunc, in case a Go release has moved it.
  const std::uint64_t types = field(*module, gofunc - 3);
  const std::uint64_t types_end = field(*module, gofunc - 2);
  const std::uint64_t read_only_data = field(*module, gofunc - 1);
  if (types < types_end && read_only_data <= types && read_only_data < field(*module, gofunc))
    function_data_ = file_->bytes_at(field(*module, gofunc));
}

/// Row `count_` has only the end of the last function.
perfdata::FieldReader GoTable::index_row(std::uint64_t number) const {
  return at(index_, number * 2 * (has_offsets() ? 4 : file_->word_size()));
}

std::uint64_t GoTable::entry_of(std::uint64_t number) const {
  perfdata::FieldReader row = index_row(number);
  return has_offsets() ? text_ + row.u32() : word(row);
}

GoTable::Function GoTable::function(std::uint64_t number) const {
  const unsigned entry_size = has_offsets() ? 4 : file_->word_size();
  perfdata::FieldReader row = index_row(number).skip(entry_size);
  perfdata::FieldReader fields = at(functions_, has_offsets() ? row.u32() : word(row));
  Function function{.entry = entry_of(number), .name = fields.skip(entry_size).u32()};
  function.files = fields.skip(12).u32();  // After args, deferreturn and pcsp.
  function.lines = fields.u32();
  const std::uint64_t tables = fields.u32();
  if (layout_ != Layout::go_1_2) function.unit = fields.u32();
  if (function_data_.empty()) return function;

  // Skip the start line (since Go 1.20) and three bytes of flags.
  const std::uint64_t data = fields.skip(layout_ == Layout::go_1_20 ? 7 : 3).u8();
  constexpr std::uint64_t index_table = 2;  // PCDATA_InlTreeIndex
  constexpr std::uint64_t tree_data = 3;    // FUNCDATA_InlTree
  if (tables <= index_table || data <= tree_data) return function;
  function.inline_indexes = at(fields.rest(), index_table * 4).u32();
  const std::uint32_t tree = fields.skip((tables + tree_data) * 4).u32();
  if (tree != UINT32_MAX) function.inline_tree = tree;
  return function;
}

void GoTable::add_symbols(std::vector<Symbol>& symbols) const {
  for (std::uint64_t number = 0; number < count_; ++number) {
    const Function found = function(number);
    const std::string_view name = at(names_, found.name).text();
    if (!name.empty() && found.entry < entry_of(number + 1))
      symbols.push_back({.start = found.entry, .end = entry_of(number + 1), .name = name.data()});
  }
}

/// Looks up `offset`, which is relative to the function's entry, in a pc-value table. The table
/// lists pairs: a change of the value, and the number of instructions that the value holds for.
std::optional<std::uint32_t> GoTable::value_at(std::uint32_t table, std::uint64_t offset) const {
  if (table == 0) return {};
  perfdata::FieldReader pairs = at(values_, table);
  constexpr std::uint32_t none = UINT32_MAX;
  std::uint32_t value = none;
  for (std::uint64_t end = 0; end <= offset;) {
    const std::uint32_t change = take_varint(pairs);
    if (pairs.overrun() || (change == 0 && end != 0)) return {};
    value += (change & 1) != 0 ? ~(change >> 1) : change >> 1;
    end += std::uint64_t{take_varint(pairs)} * instruction_size_;
  }
  return value == none ? std::nullopt : std::optional{value};
}

SourceFrame GoTable::line_at(const Function& function, std::uint64_t offset) const {
  const auto file = value_at(function.files, offset);
  const auto line = value_at(function.lines, offset);
  if (!file || !line) return {};
  const std::uint32_t name = at(units_, (std::uint64_t{function.unit} + *file) * 4).u32();
  return {.file = at(files_, name).text(), .line = *line};
}

std::vector<SourceFrame> GoTable::frames(std::uint64_t address, bool inlines) const {
  if (address < entry_of(0) || address >= entry_of(count_)) return {};
  std::uint64_t number = 0;
  for (std::uint64_t end = count_; end - number > 1;) {
    const std::uint64_t middle = (number + end) / 2;
    (entry_of(middle) <= address ? number : end) = middle;
  }
  const Function outer = function(number);
  std::uint64_t offset = address - outer.entry;
  std::vector<SourceFrame> frames{line_at(outer, offset)};
  while (outer.inline_tree && frames.size() <= max_scope_depth) {
    const auto index = value_at(outer.inline_indexes, offset);
    if (!index) break;
    // The runtime's inlinedCall ends with the callee's name, the offset of an instruction that has
    // the call's line, and (since Go 1.20) a line number.
    const bool is_new = layout_ == Layout::go_1_20;
    perfdata::FieldReader call =
        at(function_data_, *outer.inline_tree + std::uint64_t{*index} * (is_new ? 16 : 20));
    frames.back().inlined_function = at(names_, call.skip(is_new ? 4 : 12).u32()).text();
    offset = call.u32();
    frames.push_back(line_at(outer, offset));
  }
  if (!inlines) frames.erase(frames.begin(), frames.end() - 1);
  return frames;
}

}  // namespace perftally::profile
