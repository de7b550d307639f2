#include "profile/symbols/elf/file_image.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "os/process_wide.hpp"
#include "profile/symbols/demangle.hpp"
#include "profile/symbols/dwarf/debug_files.hpp"
#include "profile/symbols/elf/elf_symbols.hpp"
#include "profile/symbols/range_map.hpp"

namespace perftally::profile {

FileImage::FileImage(RecordedFiles& files, const std::string& path, std::string build_id)
    : Image(path, std::string{base_name(path)}), files_(files), build_id_(std::move(build_id)) {}

void FileImage::open(ElfFile::Access access, const std::string& location) {
  if (std::exchange(opened_, true)) return;
  RecordedFiles::Opened opened =
      files_.open(location.empty() ? path() : location, build_id_, access);
  file_ = std::move(opened.file);
  set_problem(opened.problem);
}

/// Reads the symbols on first use. Returns false if the file could not be opened.
bool FileImage::load() {
  if (std::exchange(loaded_, true)) return file_ != nullptr;
  open();
  if (!file_) return false;
  if (file_->debug_section("info") == nullptr || file_->section(".symtab") == nullptr)
    debug_file_ = find_debug_file(*file_, files_.root(), path_on_disk(path()));
  if (with_dwarf().debug_section("info") == nullptr || with_dwarf().section(".symtab") == nullptr)
    go_table_ = GoTable::find(*file_);
  symbols_ = SymbolTable{read_symbols()};
  folding_.emplace(*file_, symbols_, [this]() -> DebugInfo& { return debug_info(); });
  return true;
}

std::optional<std::uint64_t> FileImage::address_of(std::uint64_t position) {
  return load() ? file_->address_of(position) : std::nullopt;
}

bool FileImage::add_mini_debug_symbols(std::vector<Symbol>& symbols) {
  if (!mini_debug_file_) {
    auto unpacked = file_->mini_debug_file();
    if (unpacked) {
      mini_debug_file_ = std::move(*unpacked);
    } else {
      symbols_error_ = unpacked.error();
    }
  }
  return mini_debug_file_ && add_symbols(*mini_debug_file_, ".symtab", symbols);
}

std::vector<Symbol> FileImage::read_symbols() {
  std::vector<Symbol> symbols;
  bool whole = (debug_file_ && add_symbols(*debug_file_, ".symtab", symbols)) ||
               add_symbols(*file_, ".symtab", symbols);
  if (!whole) {
    if (go_table_) {
      go_table_->add_symbols(symbols);
    } else if (GoTable::is_go(*file_)) {
      symbols_error_ = {Errc::unsupported,
                        fmt::format("Go's table of functions in {} has an unknown layout", path()),
                        "link it without -ldflags=-s"};
    }
    add_symbols(*file_, ".dynsym", symbols);
    whole = add_mini_debug_symbols(symbols);
  }
  // The kernel always strips its vDSO, so a warning would not help the user.
  if (!whole && path() != vdso_path) set_problem(SymbolProblem::stripped);
  add_plt_symbols(*file_, symbols, plt_names_);
  return symbols;
}

/// Code that several folded functions share is given all of their names.
std::string FileImage::all_names_of(const Symbol& symbol) {
  std::vector<std::string> names;
  for (const std::string_view name : folding_->functions_at(symbol.start))
    names.push_back(demangle(name));
  return names.empty() ? symbol.name : any_of_names(names);
}

/// Telling libc's aliases from folded functions takes all of its DWARF, and 75 ms. `compare` and
/// `stat -r` would pay that for every run, so the answers are kept for the life of the process.
std::string FileImage::remembered_names_of(const Symbol& symbol) {
  using Key = std::tuple<std::string, std::string, std::uint64_t>;
  using Names = os::ProcessWide<std::map<Key, std::string>>;
  const Key key{debug_file_->path(), std::string{file_->build_id()}, symbol.start};
  if (const Names known; known->contains(key)) return known->at(key);
  const std::string names = all_names_of(symbol);
  return Names { } -> try_emplace(key, names).first->second; }

std::string_view FileImage::name_of(const Symbol& symbol) {
  if (symbols_.names_at(symbol.start).empty()) return symbol.name;
  const auto [entry, is_new] = shared_names_.try_emplace(symbol.start);
  if (!is_new) return entry->second;
  const bool identified = debug_file_ && !file_->build_id().empty();
  entry->second = identified ? remembered_names_of(symbol) : all_names_of(symbol);
  return entry->second;
}

std::optional<SymbolMatch> FileImage::symbol(std::uint64_t position) {
  const auto address = address_of(position);
  const Symbol* found = address ? symbols_.find(*address) : nullptr;
  if (found == nullptr) return {};
  return SymbolMatch{name_of(*found), *address - found->start};
}

std::uint64_t FileImage::next_boundary(std::uint64_t position) {
  const auto address = address_of(position);
  return end_of(position, address ? symbols_.next_boundary(*address) - *address : 1);
}

DebugInfo& FileImage::debug_info() {
  if (!debug_info_) debug_info_.emplace(with_dwarf(), files_.root(), path_on_disk(path()));
  return *debug_info_;
}

std::vector<SourceFrame> FileImage::source(std::uint64_t position, bool inlines) {
  const auto address = address_of(position);
  if (!address) return {};
  std::vector<SourceFrame> frames = debug_info().frames(*address, inlines);
  if (frames.empty() && go_table_) frames = go_table_->frames(*address, inlines);
  if (frames.empty() && problem() == SymbolProblem::none && !debug_file_ &&
      !debug_link(*file_).empty() && debug_info().handle() == nullptr)
    set_problem(SymbolProblem::no_debug_file);
  return frames;
}

const FrameRule* FileImage::frame_rule(std::uint64_t position) {
  const auto address = address_of(position);
  if (!address) return nullptr;
  if (!rules_) rules_.emplace(*file_);
  const FrameRule* rule = rules_->from_eh_frame(*address);
  if (rule == nullptr && with_dwarf().debug_section("frame") != nullptr)
    rule = rules_->from_debug_frame(debug_info().handle(), *address);
  return rule != nullptr ? rule : &frame_pointer_rule();
}

std::string_view FileImage::code(std::uint64_t position, std::uint64_t size) {
  const auto address = address_of(position);
  return address ? file_->fields(file_->bytes_at(*address)).take(size) : std::string_view{};
}

std::optional<Error> FileImage::read_error() const {
  return symbols_error_ || !debug_info_ ? symbols_error_ : debug_info_->read_error();
}

std::vector<Definition> FileImage::definitions() {
  std::vector<Definition> found;
  for (const Symbol& symbol : load() ? read_symbols() : std::vector<Symbol>{}) {
    if (const auto position = file_->offset_of(symbol.start))
      found.push_back({symbol.name, *position, symbol.is_ifunc});
  }
  return found;
}

std::vector<std::string_view> FileImage::folded_at(std::uint64_t position) {
  const auto address = address_of(position);
  if (!address) return {};
  std::vector<std::string_view> names = folding_->functions_at(*address);
  std::ranges::copy(folding_->forwarding_pairs(*address), std::back_inserter(names));
  return names;
}

/// GCC can split a function into a head, which it inlines, and the rest, NAME.part.N. So a call to
/// NAME.part.N from another function reveals an inlined head, even without DWARF.
std::vector<std::uint64_t> FileImage::calls_from_inlined_heads(
    std::span<const std::uint64_t> addresses) {
  const auto name_at = [this](std::uint64_t address) -> std::string_view {
    const Symbol* symbol = symbols_.find(address);
    return symbol != nullptr ? symbol->name : "";
  };
  std::unordered_set<std::uint64_t> rests;
  for (const std::uint64_t address : addresses) {
    if (name_at(address).find(".part.") != std::string_view::npos) rests.insert(address);
  }
  std::vector<std::uint64_t> calls;
  for (const auto& [rest, references] : x86::references_to(*file_, rests)) {
    for (const std::uint64_t call : references.calls) {
      if (source_function(name_at(call)) != source_function(name_at(rest))) calls.push_back(call);
    }
  }
  return calls;
}

std::vector<std::uint64_t> FileImage::inlined_copies(std::span<const std::uint64_t> entries,
                                                     const SymbolFilter& is_wanted) {
  // Decompressing the debug files of system libraries would slow every run.
  if (!load() ||
      (entries.empty() && debug_file_ && debug_file_->path().starts_with("/usr/lib/debug")))
    return {};
  std::vector<std::uint64_t> addresses(entries.size());
  std::ranges::transform(entries, addresses.begin(),
                         [this](std::uint64_t entry) { return address_of(entry).value_or(0); });
  std::vector<std::uint64_t> copies = debug_info().inlined_copies(addresses, is_wanted);
  std::ranges::copy(calls_from_inlined_heads(addresses), std::back_inserter(copies));
  std::vector<std::uint64_t> positions;
  for (const std::uint64_t address : copies) {
    // Copies inside functions that the linker discarded have addresses where there is no code.
    const auto position =
        symbols_.find(address) != nullptr ? file_->offset_of(address) : std::nullopt;
    if (position) positions.push_back(*position);
  }
  return positions;
}

}  // namespace perftally::profile
