#include "commands/report/grids.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

using profile::GroupKey;
using Kind = Grid::Kind;

constexpr std::size_t max_inlined = 3;
constexpr double min_inlined_percent = 0.5;
constexpr std::size_t max_values = 5;

/// The leading rows that pass the view's limits. `share` returns a row's percentage.
template <class Row, class Share>
std::span<const Row> within_limits(const std::vector<Row>& rows, const ProfileView& view,
                                   Share share) {
  std::size_t count = 0;
  while (count < rows.size() && count < view.max_rows && share(rows[count]) >= view.min_percent)
    ++count;
  return {rows.data(), count};
}

std::string share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{:.2f}%", percent_of(part, whole));
}

std::string address_text(const profile::Function& function, std::uint64_t offset) {
  // If the module's base address is unknown, the offset is the address itself.
  if (!function.known && offset >> 63 != 0) return fmt::format("{:#x}", offset);
  return fmt::format("{}+{:#x}", function.known ? function.name : function.module->name, offset);
}

std::string id_text(std::int32_t id) { return id < 0 ? "-" : std::to_string(id); }

Kind kind_of(GroupKey key) {
  if (key == GroupKey::thread || key == GroupKey::process || key == GroupKey::cpu)
    return Kind::number;
  return key == GroupKey::function || key == GroupKey::address ? Kind::symbol : Kind::text;
}

/// The keys and the columns that they imply, with the numeric ones first.
profile::GroupKeys columns_for(profile::GroupKeys keys) {
  const auto add = [&](GroupKey key) {
    if (!has(keys, key)) keys.push_back(key);
  };
  if (has(keys, GroupKey::thread) || has(keys, GroupKey::process)) add(GroupKey::command);
  if (has(keys, GroupKey::line) && !has(keys, GroupKey::address)) add(GroupKey::function);
  if (!has(keys, GroupKey::line) && (has(keys, GroupKey::function) || has(keys, GroupKey::address)))
    add(GroupKey::module);
  std::stable_partition(keys.begin(), keys.end(),
                        [](GroupKey key) { return kind_of(key) == Kind::number; });
  return keys;
}

std::string cell_text(const profile::ProfileRow& row, GroupKey key) {
  const profile::RowPlace& place = row.place;
  switch (key) {
    case GroupKey::function:
      return place.function->name + (place.inlined ? " (inlined)" : "");
    case GroupKey::module:
      return place.module->name;
    case GroupKey::line:
      if (place.file.empty()) return place.function->known ? "?" : "? in " + place.module->name;
      return fmt::format("{}:{}", place.file.substr(place.file.rfind('/') + 1), place.line);
    case GroupKey::file:
      return place.file.empty() ? "? in " + place.module->name : std::string{place.file};
    case GroupKey::address:
      return address_text(*place.function, place.offset);
    case GroupKey::thread:
      return id_text(row.owner.tid);
    case GroupKey::process:
      return id_text(row.owner.pid);
    case GroupKey::command:
      return *row.owner.name;
    case GroupKey::cpu:
      return row.owner.cpu ? std::to_string(*row.owner.cpu) : "-";
  }
  return {};
}

void add_inlined(Grid& grid, const profile::ProfileRow& row, std::uint64_t whole) {
  const auto column = [&](std::string_view title) {
    return static_cast<std::size_t>(std::ranges::find(grid.columns, title, &Grid::Column::title) -
                                    grid.columns.begin());
  };
  for (const auto& [function, self] :
       std::span{row.inlined}.first(std::min(row.inlined.size(), max_inlined))) {
    if (percent_of(self.weight, whole) < min_inlined_percent) break;
    std::vector<std::string> cells(grid.columns.size());
    cells[column("self")] = share(self.weight, whole);
    cells[column("samples")] = group_digits(self.samples);
    cells[column("function")] = function->name + " (inlined)";
    grid.rows.push_back({std::move(cells), true, function});
  }
}

Grid table_grid(const profile::ProfileTable& table, const profile::SampleTotals& all,
                const ProfileView& view) {
  std::vector<std::string> names;
  for (const GroupKey key : table.keys) names.emplace_back(name_of(key));
  Grid grid{.title = "By " + join(names, " and "), .columns = {{"self", Kind::share}}};
  if (table.has_totals) grid.columns.push_back({"total", Kind::share});
  grid.columns.push_back({"samples", Kind::number});
  const profile::GroupKeys keys = columns_for(table.keys);
  for (const GroupKey key : keys) grid.columns.push_back({std::string{name_of(key)}, kind_of(key)});

  const auto rows = shown_rows(table, all, view);
  grid.left_out = table.rows.size() - rows.size();
  const bool by_self = view.order == profile::RowOrder::by_self || !table.has_totals;
  for (const profile::ProfileRow& row : rows) {
    std::vector<std::string> cells{share(row.self.weight, all.weight)};
    if (table.has_totals) cells.push_back(share(row.total.weight, all.weight));
    cells.push_back(group_digits(row.self.samples));
    for (const GroupKey key : keys) cells.push_back(cell_text(row, key));
    grid.rows.push_back({std::move(cells), false, row.place.function});
    if (by_self) add_inlined(grid, row, all.weight);
  }
  return grid;
}

/// In hexadecimal, and also in decimal if the value is too small to be an address.
std::string value_text(std::uint64_t value) {
  const auto number = static_cast<std::int64_t>(value);
  const bool plain = number >= INT32_MIN && number <= UINT32_MAX && value > 9;
  return fmt::format("{:#x}", value) + (plain ? fmt::format(" = {}", number) : "");
}

Grid values_grid(const profile::RegisterValues& values, const ProfileView& view) {
  Grid grid{.title = "Values of " + values.name,
            .columns = {{"share", Kind::share},
                        {"samples", Kind::number},
                        {"function, and its values of " + values.name, Kind::symbol},
                        {"module"}}};
  const auto functions = shown_rows(values, view);
  grid.left_out = values.functions.size() - functions.size();
  bool approximate = false;
  for (const auto& [function, samples, held] : functions) {
    grid.rows.push_back({{share(samples, values.samples), group_digits(samples), function->name,
                          function->module->name},
                         false,
                         function});
    for (const auto& one : std::span{held}.first(std::min(held.size(), max_values))) {
      const std::string mark = one.exact() ? "" : "≥";
      approximate = approximate || !one.exact();
      grid.rows.push_back({{mark + share(one.at_least, samples), mark + group_digits(one.at_least),
                            value_text(one.value), ""},
                           true});
    }
  }
  grid.notes.emplace_back("a value's share is of its function's samples");
  if (approximate) {
    grid.notes.push_back(fmt::format(
        "counts with ≥ are approximate: their function has more than {0} different values, so "
        "they may be short by up to 1/{0} of its samples",
        profile::RegisterValuesBuilder::max_values));
  }
  if (values.samples_without > 0) {
    grid.notes.push_back(fmt::format(
        "left out: {} without {}; those in the kernel have it only if recorded with --intr-regs",
        plural(values.samples_without, "sample"), values.name));
  }
  return grid;
}

Grid latency_grid(const std::vector<profile::SourceLatency>& sources) {
  Grid grid{.title = "Memory latency", .columns = {{"time", Kind::share}}};
  for (const char* title : {"samples", "mean", "median", "90%", "99%", "most"})
    grid.columns.push_back({title, Kind::number});
  grid.columns.push_back({"data source"});
  double sum = 0;
  for (const auto& source : sources) sum += source.latency ? source.latency->sum : 0;
  for (const auto& [source, samples, latency] : sources) {
    std::vector<std::string> cells{"-", group_digits(samples), "-", "-", "-", "-", "-", source};
    if (latency) {
      cells = {fmt::format("{:.2f}%", 100 * latency->sum / sum),
               group_digits(samples),
               group_digits(latency->mean, 1),
               group_digits(latency->median),
               group_digits(latency->p90),
               group_digits(latency->p99),
               group_digits(latency->most),
               source};
    }
    grid.rows.push_back({std::move(cells)});
  }
  if (sum > 0) grid.notes.emplace_back("latencies are in cycles; time is a share of their sum");
  return grid;
}

std::uint64_t all_taken(const std::vector<profile::HotBranch>& branches) {
  std::uint64_t taken = 0;
  for (const auto& branch : branches) taken += branch.taken;
  return taken;
}

Grid branches_grid(const std::vector<profile::HotBranch>& branches, const ProfileView& view) {
  Grid grid{.title = "Branches",
            .columns = {{"share", Kind::share},
                        {"taken", Kind::number},
                        {"mispred", Kind::number},
                        {"branch from", Kind::symbol},
                        {"to", Kind::symbol}}};
  const auto rows = shown_rows(branches, view);
  grid.left_out = branches.size() - rows.size();
  const std::uint64_t taken = all_taken(branches);
  for (const profile::HotBranch& branch : rows) {
    grid.rows.push_back({{share(branch.taken, taken), group_digits(branch.taken),
                          share(branch.mispredicted, branch.with_prediction),
                          address_text(*branch.from->function, branch.from->offset),
                          address_text(*branch.to->function, branch.to->offset)}});
  }
  return grid;
}

}  // namespace

double percent_of(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? 0 : 100 * static_cast<double>(part) / static_cast<double>(whole);
}

std::span<const profile::ProfileRow> shown_rows(const profile::ProfileTable& table,
                                                const profile::SampleTotals& all,
                                                const ProfileView& view) {
  const bool by_total = view.order == profile::RowOrder::by_total && table.has_totals;
  return within_limits(table.rows, view, [&](const profile::ProfileRow& row) {
    return percent_of(by_total ? row.total.weight : row.self.weight, all.weight);
  });
}

std::span<const profile::FunctionValues> shown_rows(const profile::RegisterValues& values,
                                                    const ProfileView& view) {
  return within_limits(values.functions, view,
                       [&](const auto& row) { return percent_of(row.samples, values.samples); });
}

std::span<const profile::HotBranch> shown_rows(const std::vector<profile::HotBranch>& branches,
                                               const ProfileView& view) {
  const std::uint64_t taken = all_taken(branches);
  return within_limits(branches, view,
                       [&](const auto& row) { return percent_of(row.taken, taken); });
}

std::vector<Grid> grids_of(const profile::EventProfile& event, const ProfileView& view) {
  std::vector<Grid> grids;
  grids.reserve(event.tables.size() + 3);
  for (const auto& table : event.tables) grids.push_back(table_grid(table, event.all, view));
  if (event.values) grids.push_back(values_grid(*event.values, view));
  if (!event.latencies.empty()) grids.push_back(latency_grid(event.latencies));
  if (!event.branches.empty()) grids.push_back(branches_grid(event.branches, view));
  return grids;
}

std::vector<std::string> headline_parts(const profile::Profile& profile) {
  std::vector<std::string> parts{plural(profile.summary.samples, "sample")};
  if (profile.span_ns.value_or(0) > 0) parts.back() += " in " + duration(*profile.span_ns);
  if (profile.summary.lost > 0) parts.push_back(group_digits(profile.summary.lost) + " lost");
  if (profile.summary.throttles > 0) parts.emplace_back("throttled");
  if (profile.summary.cut_off) parts.emplace_back("cut off");
  return parts;
}

std::vector<std::string> headline_parts(const profile::EventProfile& event) {
  return {plural(event.all.samples, "sample"),
          event.nanoseconds ? duration(event.all.weight) : plural(event.all.weight, "event")};
}

std::string command_text(const perfdata::Recording& recording) {
  if (recording.command_line.empty()) return {};
  return join(recording.command_line, " ").substr(recording.command_line.front().rfind('/') + 1);
}

}  // namespace perftally::tool
