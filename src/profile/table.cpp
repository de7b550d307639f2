#include "profile/table.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "base/text.hpp"

namespace perftally::profile {
namespace {

struct KeyName {
  std::string_view text;
  GroupKey key;
};

// Our names come first, and then perf's. perf's "pid" groups by thread, despite its name.
constexpr KeyName words[] = {
    {"function", GroupKey::function}, {"module", GroupKey::module},   {"line", GroupKey::line},
    {"file", GroupKey::file},         {"address", GroupKey::address}, {"thread", GroupKey::thread},
    {"process", GroupKey::process},   {"command", GroupKey::command}, {"cpu", GroupKey::cpu},
    {"sym", GroupKey::function},      {"symbol", GroupKey::function}, {"dso", GroupKey::module},
    {"srcline", GroupKey::line},      {"srcfile", GroupKey::file},    {"symoff", GroupKey::address},
    {"pid", GroupKey::thread},        {"tid", GroupKey::thread},      {"tgid", GroupKey::process},
    {"comm", GroupKey::command},
};

bool has_any(const GroupKeys& keys, std::initializer_list<GroupKey> wanted) {
  return std::ranges::find_first_of(keys, wanted) != keys.end();
}

}  // namespace

std::string_view name_of(GroupKey key) {
  return std::ranges::find(words, key, &KeyName::key)->text;
}

Result<GroupKeys> parse_keys(std::string_view list) {
  GroupKeys keys;
  for (const std::string_view piece : split(list, ',')) {
    const KeyName* word = std::ranges::find(words, lowercase(trim(piece)), &KeyName::text);
    if (word == std::end(words)) {
      return Error{Errc::invalid_argument, fmt::format("cannot group by '{}'", piece),
                   "use function, module, line, file, address, thread, process, command, cpu"};
    }
    if (!has(keys, word->key)) keys.push_back(word->key);
  }
  return keys;
}

ProfileTableBuilder::ProfileTableBuilder(GroupKeys keys)
    : keys_(std::move(keys)),
      by_owner_(
          has_any(keys_, {GroupKey::thread, GroupKey::process, GroupKey::command, GroupKey::cpu})),
      by_place_(has_any(keys_, {GroupKey::function, GroupKey::module, GroupKey::line,
                                GroupKey::file, GroupKey::address})),
      by_source_(has_any(keys_, {GroupKey::line, GroupKey::file})),
      splits_inlined_(has(keys_, GroupKey::function) && !by_source_ &&
                      !has(keys_, GroupKey::address)) {}

std::uint32_t ProfileTableBuilder::owner_id(const SampleOwner& owner) {
  const bool by_thread = has(keys_, GroupKey::thread);
  const auto [entry, fresh] = owner_ids_.try_emplace(
      {by_thread || has(keys_, GroupKey::process) ? owner.pid : 0, by_thread ? owner.tid : 0,
       has(keys_, GroupKey::command) ? owner.name : nullptr,
       has(keys_, GroupKey::cpu) && owner.cpu ? std::int64_t{*owner.cpu} : -1},
      static_cast<std::uint32_t>(owners_.size()));
  if (fresh) owners_.push_back(owner);
  const std::string* name =
      by_thread || has(keys_, GroupKey::command) ? owner.name : owner.process_name;
  if (name != nullptr) owners_[entry->second].name = name;
  return entry->second;
}

std::uint32_t ProfileTableBuilder::place_id(const CodeSite& site, const Frame& frame) {
  RowPlace place;
  if (has(keys_, GroupKey::address)) {
    place = {.function = site.function, .offset = site.offset};
  } else if (has_any(keys_, {GroupKey::function, GroupKey::line})) {
    place = {.function = frame.function, .inlined = frame.inlined && !by_source_};
  }
  if (by_source_) place.file = frame.file;
  if (has(keys_, GroupKey::line)) place.line = frame.line;
  const bool nameless_file = by_source_ && place.file.empty();
  if (place.function != nullptr || nameless_file || has(keys_, GroupKey::module))
    place.module = site.function->module;

  // A function's clones and inlined copies share their source, so group them by name.
  const bool by_name =
      place.function != nullptr && !place.file.empty() && !has(keys_, GroupKey::address);
  const std::string_view name = by_name ? place.function->name : std::string_view{};
  const void* within = place.function;
  if (within == nullptr || by_name) within = place.module;
  const auto [entry, fresh] =
      place_ids_.try_emplace({within, place.offset, place.line, place.file, name, place.inlined},
                             static_cast<std::uint32_t>(places_.size()));
  if (fresh) places_.push_back(place);
  return entry->second;
}

std::span<const std::uint32_t> ProfileTableBuilder::places_of(const CodeSite& site) {
  return site_places_.ids(site, [&](std::vector<std::uint32_t>& ids) {
    const Frame& own = by_source_ ? site.frames.front() : site.frames.back();
    const std::uint32_t own_place = place_id(site, own);
    ids.push_back(own_place);
    if (has(keys_, GroupKey::address)) return;
    for (const Frame& frame : site.frames) {
      const std::uint32_t place = &frame == &own ? own_place : place_id(site, frame);
      if (place != own_place) ids.push_back(place);
    }
  });
}

std::uint32_t ProfileTableBuilder::cell_of(std::uint32_t owner, std::uint32_t place) {
  // If rows are not split by owner, cell and place numbers are equal: both count up on first use.
  const std::uint32_t cell = by_owner_ ? cell_ids_(owner, place) : place;
  if (cell == cells_.size()) cells_.push_back({.owner = owner, .place = place});
  return cell;
}

void ProfileTableBuilder::add(std::span<const StackEntry> stack, const SampleOwner& owner,
                              std::uint64_t weight) {
  const std::uint32_t whose = by_owner_ ? owner_id(owner) : 0;
  ++samples_;
  for (const StackEntry& call : by_place_ ? stack : stack.first(1)) {
    for (const std::uint32_t place : places_of(*call.site)) {
      Cell& cell = cells_[cell_of(whose, place)];
      if (std::exchange(cell.last_sample, samples_) != samples_) cell.total.add(weight);
    }
  }

  const CodeSite& site = *stack.front().site;
  const std::uint32_t own = cell_of(whose, places_of(site).front());
  cells_[own].self.add(weight);
  if (!splits_inlined_ || site.frames.size() == 1) return;
  const Function* innermost = site.frames.front().function;
  const std::uint32_t part = part_ids_(own, innermost->id);
  if (part == parts_.size()) parts_.emplace_back(own, InlinedPart{innermost});
  parts_[part].second.self.add(weight);
}

ProfileTable ProfileTableBuilder::finish(bool with_callers, RowOrder order) && {
  ProfileTable table{.keys = std::move(keys_), .has_totals = with_callers && by_place_};
  std::vector<std::vector<InlinedPart>> inlined(cells_.size());
  std::ranges::stable_sort(parts_, std::greater{},
                           [](const auto& part) { return part.second.self.weight; });
  for (const auto& [cell, part] : parts_) inlined[cell].push_back(part);

  std::vector<std::uint32_t> ranking(cells_.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  const bool by_total = order == RowOrder::by_total && table.has_totals;
  std::ranges::sort(ranking, std::greater{}, [&](std::uint32_t index) {
    const Cell& cell = cells_[index];
    return std::tuple{by_total ? cell.total.weight : 0, cell.self.weight, cell.total.weight,
                      ~index};
  });
  for (const std::uint32_t index : ranking) {
    const Cell& cell = cells_[index];
    if (cell.self.samples == 0 && !table.has_totals) continue;
    table.rows.push_back({places_[cell.place], by_owner_ ? owners_[cell.owner] : SampleOwner{},
                          cell.self, cell.total, std::move(inlined[index])});
  }
  return table;
}

}  // namespace perftally::profile
