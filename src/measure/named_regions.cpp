#include "measure/named_regions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"
#include "counting/count_source.hpp"
#include "engines/soft/events.hpp"

namespace perftally::tool {
namespace {

/// The default events include misses. On the soft engine those would turn on models that nobody
/// asked for, so they are left out.
std::string region_events(const MeasureSetup& setup, Engine engine) {
  if (engine != Engine::soft || !setup.options.default_events) return setup.resolved.list;
  std::vector<std::string> names;
  for (const events::Event& event : setup.resolved.events) {
    if (!soft::is_modelled(event.canonical)) names.push_back(event.name);
  }
  return join(names, ",");
}

ResultSection region_section(const Counts& counts, const ResultSection& total,
                             const metrics::MetricSet& metrics) {
  ResultSection section;
  for (const Count& ours : total.counts) {
    const bool left_out =
        !ours.value() && std::ranges::count(counts, ours.event(), &Count::event) == 0;
    section.counts.push_back(left_out ? ours : counts[ours.event()]);
  }
  section.metrics = metrics.evaluate_region(section.counts);
  for (Count count : counts) {
    if (std::ranges::count(total.counts, count.event(), &Count::event) == 0) {
      section.counts.push_back(std::move(count));
    }
  }
  return section;
}

Counts all_unavailable(const ResultSection& total, const char* reason) {
  std::vector<Count> counts;
  counts.reserve(total.counts.size());
  for (const Count& count : total.counts) counts.emplace_back(count.label(), unavailable(reason));
  return counting::to_counts(std::move(counts));
}

}  // namespace

std::optional<counting::OfferedTable> offer_regions(const MeasureSetup& setup, Engine engine) {
  if (!setup.options.counts_command()) return std::nullopt;
  std::error_code ignored;  // The program may change its directory before it loads the tables.
  auto offered = counting::offer_region_table(
      {region_events(setup, engine), std::filesystem::absolute(setup.options.event_dir, ignored),
       engine});
  return offered ? std::optional{std::move(*offered)} : std::nullopt;
}

void add_regions(RunResult& result, const counting::RegionTable& table,
                 const metrics::MetricSet& metrics) {
  for (RegionCounts& region : table.read(0, std::numeric_limits<std::uint64_t>::max())) {
    if (region.inclusive.size() == 0)
      region.inclusive = region.exclusive =
          all_unavailable(result.total, counting::RegionTable::lost_reason);
    result.regions.push_back(
        {.name = region.name,
         .calls = region.calls,
         .inclusive = region_section(region.inclusive, result.total, metrics),
         .exclusive = region_section(region.exclusive, result.total, metrics)});
  }
}

void note_partial_regions(RunResult& result) {
  const auto is_partial = [](const ResultSection& section) {
    return std::ranges::any_of(section.counts,
                               [](const Count& count) { return count.flags().has(Flag::partial); });
  };
  if (is_partial(result.total)) return;
  constexpr std::size_t most_named = 5;
  std::vector<std::string> names;
  for (const RegionResult& region : result.regions) {
    if (names.size() > most_named || !is_partial(region.inclusive)) continue;
    names.push_back(names.size() < most_named ? fmt::format("'{}'", region.name) : "and others");
  }
  if (names.empty()) return;
  result.note({fmt::format("some work of region {} is not counted, as when it is handed to another "
                           "thread or process, or a call does not end where it began; fix: mark "
                           "regions within the threads that do the work, and end each call",
                           join(names, ", ")),
               NoteKind::uncounted_work});
}

}  // namespace perftally::tool
