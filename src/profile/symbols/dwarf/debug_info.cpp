#include "profile/symbols/dwarf/debug_info.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "profile/symbols/dwarf/debug_files.hpp"
#include "profile/symbols/limits.hpp"

namespace perftally::profile {
namespace {

/// Stops when `visit` returns false.
template <class Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
  Dwarf_Die child;
  if (elfutils().dwarf_child(&parent, &child) != 0) return;
  while (visit(child) && elfutils().dwarf_siblingof(&child, &child) == 0) continue;
}

/// Functions can be nested in namespaces and classes, and a lambda in its enclosing function.
template <class Visit>
void for_each_function(Dwarf_Die& parent, const Visit& visit, int depth = 0) {
  if (depth > max_scope_depth) return;
  for_each_child(parent, [&](Dwarf_Die& child) {
    switch (elfutils().dwarf_tag(&child)) {
      case DW_TAG_subprogram:
        visit(child);
        [[fallthrough]];
      case DW_TAG_namespace:
      case DW_TAG_module:
      case DW_TAG_class_type:
      case DW_TAG_structure_type:
      case DW_TAG_union_type:
      case DW_TAG_enumeration_type:  // Rust's enums have methods.
      case DW_TAG_lexical_block:
        for_each_function(child, visit, depth + 1);
        break;
      default:
        break;
    }
    return true;
  });
}

template <class Visit>
void for_each_inlined_call(Dwarf_Die& scope, const Visit& visit, int depth = 0) {
  if (depth > max_scope_depth) return;
  for_each_child(scope, [&](Dwarf_Die& child) {
    const int tag = elfutils().dwarf_tag(&child);
    if (tag == DW_TAG_inlined_subroutine) visit(child);
    if (tag == DW_TAG_inlined_subroutine || tag == DW_TAG_lexical_block)
      for_each_inlined_call(child, visit, depth + 1);
    return true;
  });
}

std::string_view function_name(Dwarf_Die& entry) {
  for (const unsigned name : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name, DW_AT_name}) {
    if (const std::string_view text = text_of(entry, name); !text.empty()) return text;
  }
  return {};
}

/// Identifies the DWARF entry that all copies of a function, inlined or not, refer to.
const void* origin_of(Dwarf_Die entry) {
  for (int step = 0; step < max_scope_depth; ++step) {
    const auto origin = entry_of(entry, DW_AT_abstract_origin);
    if (!origin) break;
    entry = *origin;
  }
  return entry.addr;
}

Error refused_by_libdw() {
  return {Errc::unsupported, fmt::format("libdw says: {}", elfutils().dwarf_errmsg(-1)),
          "build it again with -gdwarf-4 or -gdwarf-5"};
}

}  // namespace

DebugInfo::DebugInfo(const ElfFile& file, const std::string& root, const std::string& program)
    : program_(program), split_(root, program) {
  auto sections = dwarf_sections(file);
  if (!sections) note_read_error("source lines", sections.error());
  if (!sections || sections->empty()) return;
  sections_ = std::move(*sections);
  if (reader_.emplace(file, sections_).handle() != nullptr) open_supplement(file, root);
}

void DebugInfo::open_supplement(const ElfFile& file, const std::string& root) {
  auto found = find_supplement(file, root);
  if (found && !*found) return;
  auto sections = found ? dwarf_sections(**found) : found.error();
  if (!sections) {
    note_read_error("inlined functions", sections.error());
    return;
  }
  supplement_file_ = std::move(*found);
  // A supplement may hold only strings, and libdw rejects such a file unless it has this section.
  sections->try_emplace(".debug_line", "\0", 1);
  if (Dwarf* shared = supplement_.emplace(*supplement_file_, *sections).handle())
    elfutils().dwarf_setalt(handle(), shared);
}

void DebugInfo::note_read_error(std::string_view what, const Error& why) {
  if (!read_error_)
    read_error_ = {why.code, fmt::format("{} of {} are missing: {}", what, program_, why.cause),
                   why.fix};
}

void DebugInfo::add_spans(Dwarf_Die& entry, std::uint64_t split_base, std::vector<Span>& spans) {
  // libdw has not seen a split unit's skeleton, so it assumes a base address of 0 for range lists.
  const bool lacks_base = split_base != 0 && has_attribute(entry, DW_AT_ranges);
  Dwarf_Addr base = 0;
  Dwarf_Addr start = 0;
  Dwarf_Addr end = 0;
  for (std::ptrdiff_t next = 0;
       (next = elfutils().dwarf_ranges(&entry, next, &base, &start, &end)) > 0;) {
    const std::uint64_t shift = lacks_base && base == 0 ? split_base : 0;
    // Linkers give the address 0 to code that they discarded.
    if (start + shift != 0 && start < end) spans.push_back({start + shift, end + shift, entry});
  }
}

DebugInfo::Span* DebugInfo::find(std::vector<Span>& spans, std::uint64_t address) {
  const auto after = std::ranges::upper_bound(spans, address, {}, &Span::start);
  return after != spans.begin() && address < (after - 1)->end ? &*(after - 1) : nullptr;
}

/// Builds our own address index: dwarf_addrdie needs .debug_aranges, which clang does not write.
void DebugInfo::index_units() {
  bool any = false;
  for_each_unit(handle(), [&](Dwarf_Die& entry) {
    any = true;
    add_spans(entry, 0, unit_spans_);
  });
  if (!any && sections_.contains(".debug_info")) {
    note_read_error("source lines",
                    {Errc::unsupported, "its .debug_info is damaged, or newer than DWARF 5",
                     refused_by_libdw().fix});
  }
  // The linker keeps one copy of an inline function, but all its units claim it. Prefer the first.
  std::ranges::stable_sort(unit_spans_, {}, &Span::start);
  const auto covers = [](const Span& a, const Span& b) { return a.end >= b.end; };
  unit_spans_.erase(std::unique(unit_spans_.begin(), unit_spans_.end(), covers), unit_spans_.end());
}

DebugInfo::Unit& DebugInfo::unit_of(Dwarf_Die& entry) {
  const auto [known, added] = units_.try_emplace(entry.cu);
  Unit& unit = known->second;
  if (!added) return unit;
  unit.with_lines = unit.with_functions = entry;
  unit.directory = text_of(entry, DW_AT_comp_dir);
  if (!SplitDwarf::is_skeleton(entry)) return unit;
  if (auto split = split_.find(entry, sections_)) {
    unit.split = std::move(*split);
    unit.with_functions = unit.split.entry;
    if (has_attribute(entry, DW_AT_low_pc)) elfutils().dwarf_lowpc(&entry, &unit.split_base);
  } else {
    note_read_error("inlined functions", split.error());
  }
  return unit;
}

DebugInfo::Unit* DebugInfo::unit_at(std::uint64_t address) {
  if (!std::exchange(indexed_, true)) index_units();
  Span* span = find(unit_spans_, address);
  return span == nullptr ? nullptr : &unit_of(span->entry);
}

DebugInfo::Span* DebugInfo::function_in(Unit& unit, std::uint64_t address) {
  if (!unit.functions) {
    std::vector<Span>& spans = unit.functions.emplace();
    for_each_function(unit.with_functions,
                      [&](Dwarf_Die& function) { add_spans(function, unit.split_base, spans); });
    std::ranges::stable_sort(spans, {}, &Span::start);
  }
  return find(*unit.functions, address);
}

/// Adds the inlined calls under `scope` that contain the address, outermost first.
bool DebugInfo::add_inlined_calls(const Unit& unit, Dwarf_Die& scope, std::uint64_t address,
                                  std::vector<Dwarf_Die>& calls, int depth) {
  bool found = false;
  std::vector<Span> spans;
  for_each_child(scope, [&](Dwarf_Die& child) {
    const int tag = elfutils().dwarf_tag(&child);
    const bool call = tag == DW_TAG_inlined_subroutine;
    if (!call && tag != DW_TAG_lexical_block) return true;
    spans.clear();
    add_spans(child, unit.split_base, spans);
    found = std::ranges::any_of(
        spans, [&](const Span& span) { return span.start <= address && address < span.end; });
    if (found && call) calls.push_back(child);
    // A lexical block may have no address ranges even though its children do.
    const bool enter = found || (!call && spans.empty());
    if (enter && depth < max_scope_depth)
      found |= add_inlined_calls(unit, child, address, calls, depth + 1);
    return !found;
  });
  return found;
}

std::string_view DebugInfo::full_path(const Unit& unit, const char* file) {
  if (file == nullptr) return {};
  // libdw has already prefixed some names with the unit's directory.
  if (*file == '/' || unit.directory.empty() ||
      (unit.directory[0] != '/' && std::string_view{file}.starts_with(unit.directory)))
    return file;
  std::string& path = paths_[file];
  if (path.empty()) path.append(unit.directory).append("/").append(file);
  return path;
}

SourceFrame DebugInfo::line_at(Unit& unit, std::uint64_t address) {
  const Elfutils& lib = elfutils();
  Dwarf_Lines* table = nullptr;
  if (std::size_t rows = 0; lib.dwarf_getsrclines(&unit.with_lines, &table, &rows) != 0) {
    note_read_error("source lines", refused_by_libdw());
    return {};
  }
  Dwarf_Line* row = lib.dwarf_getsrc_die(&unit.with_lines, address);
  int line = 0;  // Line 0 is code that belongs to no line.
  if (lib.dwarf_lineno(row, &line) != 0 || line <= 0) return {};
  return {.file = full_path(unit, lib.dwarf_linesrc(row, nullptr, nullptr)),
          .line = static_cast<std::uint32_t>(line)};
}

SourceFrame DebugInfo::call_site(Unit& unit, Dwarf_Die& inlined) {
  const Elfutils& lib = elfutils();
  const auto file = number_of(inlined, DW_AT_call_file);
  const auto line = static_cast<std::uint32_t>(number_of(inlined, DW_AT_call_line).value_or(0));
  Dwarf_Files* files = nullptr;
  if (!file || line == 0 || lib.dwarf_getsrcfiles(&unit.with_lines, &files, nullptr) != 0)
    return {};
  return {.file = full_path(unit, lib.dwarf_filesrc(files, *file, nullptr, nullptr)), .line = line};
}

std::vector<SourceFrame> DebugInfo::frames(std::uint64_t address, bool inlines) {
  Unit* unit = unit_at(address);
  if (unit == nullptr) return {};
  std::vector<SourceFrame> frames{line_at(*unit, address)};
  std::vector<Dwarf_Die> calls;
  if (Span* function = function_in(*unit, address))
    add_inlined_calls(*unit, function->entry, address, calls, 0);
  for (; !calls.empty(); calls.pop_back()) {
    frames.back().inlined_function = function_name(calls.back());
    frames.push_back(call_site(*unit, calls.back()));
  }
  if (!inlines) frames.erase(frames.begin(), frames.end() - 1);
  return frames;
}

bool DebugInfo::has_function_at(std::uint64_t address) {
  Unit* unit = unit_at(address);
  return unit != nullptr && function_in(*unit, address) != nullptr;
}

bool DebugInfo::is_assembly_at(std::uint64_t address) {
  Unit* unit = unit_at(address);
  return unit != nullptr &&
         number_of(unit->with_functions, DW_AT_language) == DW_LANG_Mips_Assembler;
}

bool DebugInfo::defines(std::string_view symbol) {
  if (!defined_) {
    defined_.emplace();
    for_each_unit(handle(), [this](Dwarf_Die& unit) {
      for_each_function(unit_of(unit).with_functions, [this](Dwarf_Die& function) {
        if (!has_attribute(function, DW_AT_declaration)) defined_->insert(function_name(function));
      });
    });
  }
  return defined_->contains(symbol);
}

std::vector<std::uint64_t> DebugInfo::inlined_copies(std::span<const std::uint64_t> entries,
                                                     const SymbolFilter& is_wanted) {
  // GCC's DWARF has no linkage name for static C++ functions, so find those by their addresses.
  std::unordered_map<const void*, bool> wanted;
  for (const std::uint64_t address : entries) {
    Unit* unit = unit_at(address);
    if (Span* function = unit != nullptr ? function_in(*unit, address) : nullptr)
      wanted[origin_of(function->entry)] = true;
  }
  const auto is_copy = [&](Dwarf_Die& entry) {
    const auto [verdict, is_new] = wanted.try_emplace(origin_of(entry));
    if (is_new) verdict->second = is_wanted(function_name(entry));
    return verdict->second;
  };
  std::vector<Span> copies;
  for_each_unit(handle(), [&](Dwarf_Die& entry) {
    Unit& unit = unit_of(entry);
    for_each_function(unit.with_functions, [&](Dwarf_Die& caller) {
      const bool has_code =
          has_attribute(caller, DW_AT_low_pc) || has_attribute(caller, DW_AT_ranges);
      if (!has_code || is_copy(caller)) return;
      for_each_inlined_call(caller, [&](Dwarf_Die& call) {
        if (is_copy(call)) add_spans(call, unit.split_base, copies);
      });
    });
  });
  std::vector<std::uint64_t> starts(copies.size());
  std::ranges::transform(copies, starts.begin(), &Span::start);
  return starts;
}

}  // namespace perftally::profile
