#include "profile/table.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

namespace perftally::profile {
namespace {

bool has_any(const Keys& keys, std::initializer_list<Key> wanted) {
  return std::ranges::find_first_of(keys, wanted) != keys.end();
}

}  // namespace

TableBuilder::TableBuilder(Keys keys)
    : keys_(std::move(keys)),
      by_owner_(has_any(keys_, {Key::thread, Key::process, Key::command, Key::cpu})),
      by_place_(has_any(keys_, {Key::function, Key::module, Key::line, Key::file, Key::address})),
      by_source_(has_any(keys_, {Key::line, Key::file})),
      splits_inlined_(has(keys_, Key::function) && !by_source_ && !has(keys_, Key::address)) {}

std::uint32_t TableBuilder::owner_id(const Owner& owner) {
  const bool by_thread = has(keys_, Key::thread);
  const auto [entry, fresh] = owner_ids_.try_emplace(
      {by_thread || has(keys_, Key::process) ? owner.pid : 0, by_thread ? owner.tid : 0,
       has(keys_, Key::command) ? owner.name : nullptr,
       has(keys_, Key::cpu) && owner.cpu ? std::int64_t{*owner.cpu} : -1},
      static_cast<std::uint32_t>(owners_.size()));
  if (fresh) owners_.push_back(owner);
  const std::string* name = by_thread || has(keys_, Key::command) ? owner.name : owner.process_name;
  if (name != nullptr) owners_[entry->second].name = name;
  return entry->second;
}

std::uint32_t TableBuilder::place_id(const Site& site, const Frame& frame) {
  RowPlace place;
  if (has(keys_, Key::address)) {
    place = {.function = site.function, .offset = site.offset};
  } else if (has_any(keys_, {Key::function, Key::line})) {
    place = {.function = frame.function, .inlined = frame.inlined && !by_source_};
  }
  if (by_source_) place.file = frame.file;
  if (has(keys_, Key::line)) place.line = frame.line;
  const bool nameless_file = by_source_ && place.file.empty();
  if (place.function != nullptr || nameless_file || has(keys_, Key::module))
    place.module = site.function->module;

  // A function's clones and inlined copies come from the same source, so there its name will do.
  const bool by_name =
      place.function != nullptr && !place.file.empty() && !has(keys_, Key::address);
  const std::string_view name = by_name ? place.function->name : std::string_view{};
  const void* within = place.function;
  if (within == nullptr || by_name) within = place.module;
  const auto [entry, fresh] =
      place_ids_.try_emplace({within, place.offset, place.line, place.file, name, place.inlined},
                             static_cast<std::uint32_t>(places_.size()));
  if (fresh) places_.push_back(place);
  return entry->second;
}

std::span<const std::uint32_t> TableBuilder::places_of(const Site& site) {
  return site_places_.ids(site, [&](std::vector<std::uint32_t>& ids) {
    const Frame& own = by_source_ ? site.frames.front() : site.frames.back();
    const std::uint32_t own_place = place_id(site, own);
    ids.push_back(own_place);
    if (has(keys_, Key::address)) return;
    for (const Frame& frame : site.frames) {
      const std::uint32_t place = &frame == &own ? own_place : place_id(site, frame);
      if (place != own_place) ids.push_back(place);
    }
  });
}

std::uint32_t TableBuilder::cell_of(std::uint32_t owner, std::uint32_t place) {
  // Places are numbered as they come, and each is counted at once: alone they need no index.
  const std::uint32_t cell = by_owner_ ? cell_ids_(owner, place) : place;
  if (cell == cells_.size()) cells_.push_back({.owner = owner, .place = place});
  return cell;
}

void TableBuilder::add(std::span<const Symbolizer::Call> stack, const Owner& owner,
                       std::uint64_t weight) {
  const std::uint32_t whose = by_owner_ ? owner_id(owner) : 0;
  ++samples_;
  for (const Symbolizer::Call& call : by_place_ ? stack : stack.first(1)) {
    for (const std::uint32_t place : places_of(*call.site)) {
      Cell& cell = cells_[cell_of(whose, place)];
      if (std::exchange(cell.last_sample, samples_) != samples_) cell.total.add(weight);
    }
  }

  const Site& site = *stack.front().site;
  const std::uint32_t own = cell_of(whose, places_of(site).front());
  cells_[own].self.add(weight);
  if (!splits_inlined_ || site.frames.size() == 1) return;
  const Function* innermost = site.frames.front().function;
  const std::uint32_t part = part_ids_(own, innermost->id);
  if (part == parts_.size()) parts_.emplace_back(own, InlinedPart{innermost});
  parts_[part].second.self.add(weight);
}

Table TableBuilder::finish(bool with_callers, Order order) && {
  Table table{.keys = std::move(keys_), .has_totals = with_callers && by_place_};
  std::vector<std::vector<InlinedPart>> inlined(cells_.size());
  std::ranges::stable_sort(parts_, std::greater{},
                           [](const auto& part) { return part.second.self.weight; });
  for (const auto& [cell, part] : parts_) inlined[cell].push_back(part);

  std::vector<std::uint32_t> ranking(cells_.size());
  std::iota(ranking.begin(), ranking.end(), 0);
  const bool by_total = order == Order::by_total && table.has_totals;
  std::ranges::sort(ranking, std::greater{}, [&](std::uint32_t index) {
    const Cell& cell = cells_[index];
    return std::tuple{by_total ? cell.total.weight : 0, cell.self.weight, cell.total.weight,
                      ~index};
  });
  for (const std::uint32_t index : ranking) {
    const Cell& cell = cells_[index];
    if (cell.self.samples == 0 && !table.has_totals) continue;
    table.rows.push_back({places_[cell.place], by_owner_ ? owners_[cell.owner] : Owner{}, cell.self,
                          cell.total, std::move(inlined[index])});
  }
  return table;
}

}  // namespace perftally::profile
