#include "engines/soft/ledger/address_map_reader.hpp"

#include <algorithm>
#include <climits>
#include <cstddef>

namespace perftally::soft {
namespace {

using translator::AddressMap;
using translator::BlockDescriptions;

/// Items of an array that starts `array` bytes into a chunk. Empty if they cannot be read.
template <class Item>
std::vector<Item> read_items(const LedgerFile& file, std::uint32_t chunk, std::size_t array,
                             std::size_t first, std::size_t count) {
  std::vector<Item> items(count);
  if (!file.read(chunk, array + first * sizeof(Item), std::as_writable_bytes(std::span{items})))
    items.clear();
  return items;
}

/// Like read_items(), for an array of the address map, which starts in chunk 0.
template <class Item>
auto read_map(const LedgerFile& file, std::size_t array, std::size_t first, std::size_t count = 1) {
  return read_items<Item>(file, 0, array, first, count);
}

std::string read_text(const LedgerFile& file, std::uint32_t start) {
  return text_in(read_map<char>(file, offsetof(AddressMap, text), start, PATH_MAX));
}

}  // namespace

bool add_passes(BlockRunCounts& passes, BlockIndex& index, const LedgerFile& file,
                std::uint32_t table, const LedgerFile::CounterRun& slots) {
  std::size_t begin = 0;
  std::size_t end = slots.counters.size();
  while (begin < end && slots.counters[begin] == 0) ++begin;
  while (begin < end && slots.counters[end - 1] == 0) --end;
  if (begin == end) return true;

  const auto firsts = read_items<std::uint32_t>(
      file, table + 1, offsetof(BlockDescriptions, first_word), slots.first + begin, end - begin);
  if (firsts.empty() || !std::ranges::is_sorted(firsts) ||
      firsts.back() >= BlockDescriptions::most_words)
    return false;
  const auto marks = read_items<std::uint16_t>(
      file, table + 1, offsetof(BlockDescriptions, words), firsts.front(),
      firsts.back() - firsts.front() + translator::DescriptionWord::most_per_block);
  if (marks.empty()) return false;
  for (std::size_t slot = begin; slot < end; ++slot) {
    const auto description = std::span{marks}.subspan(firsts[slot - begin] - firsts.front());
    if (slots.counters[slot] != 0 &&
        !index.add(passes, slots.counters[slot], description, slots.weights[slot]))
      return false;
  }
  return true;
}

bool add_singles(BlockRunCounts& passes, translator::EventCounts& total, BlockIndex& index,
                 const LedgerFile& file) {
  const auto used = read_map<std::uint32_t>(file, offsetof(AddressMap, counters_used), 0);
  if (used.empty()) return false;
  const auto singles = read_map<translator::InstructionCounter>(
      file, offsetof(AddressMap, counters), 0,
      std::min<std::size_t>(std::size_t{used[0]} + AddressMap::overflow_counters,
                            AddressMap::most_counters));
  for (const translator::InstructionCounter& single : singles) {
    if (single.passes == 0) continue;
    index.add(passes, single);
    total.add_to_each(single.passes, single.events & translator::DescriptionWord::all_events);
  }
  return !singles.empty();
}

std::optional<CodeModule> read_module(const LedgerFile& file, std::uint32_t index) {
  const auto modules = read_map<translator::Module>(file, offsetof(AddressMap, modules), index);
  if (modules.empty() || modules[0].path == 0) return std::nullopt;
  if (modules[0].stamp.size < 0) return std::nullopt;
  if (const std::uint32_t outer = modules[0].file; outer != 0) {
    // A file cannot lie inside another file. Callers would recurse along such a chain.
    const auto files = read_map<translator::Module>(file, offsetof(AddressMap, modules), outer);
    if (outer >= index || files.empty() || files[0].file != 0) return std::nullopt;
  }
  return CodeModule{read_text(file, modules[0].path), modules[0]};
}

CodeGenerator read_generator(const LedgerFile& file, std::uint32_t index) {
  const auto generators =
      read_map<translator::JitProcess>(file, offsetof(AddressMap, jit_processes), index);
  if (generators.empty()) return {};
  CodeGenerator generator{.record = generators[0]};
  for (const std::uint32_t start : generator.record.jitdumps) {
    if (start != 0) generator.jitdumps.push_back(read_text(file, start));
  }
  return generator;
}

std::vector<translator::JitWindow> read_sightings(const LedgerFile& file) {
  const auto last = read_map<std::uint32_t>(file, offsetof(AddressMap, last_jit_window), 0);
  if (last.empty()) return {};
  return read_map<translator::JitWindow>(file, offsetof(AddressMap, jit_windows), 0,
                                         std::min(last[0], AddressMap::most_jit_windows - 1) + 1);
}

}  // namespace perftally::soft
