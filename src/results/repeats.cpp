#include "results/repeats.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <perftally/measurement_sum.hpp>

#include "base/count.hpp"
#include "metrics/statistics.hpp"
#include "results/function_sums.hpp"

namespace perftally::tool {
namespace {

/// The same section in each run. Null for a run that lacked the section's cgroup, CPU or region.
using OverRuns = std::vector<const ResultSection*>;

Count average_count(const OverRuns& present, std::size_t event, Flags flags) {
  MeasurementSum sum;
  sum.add_flags(flags);
  for (const ResultSection* run : present) {
    const Count& count = run->counts[event];
    if (!count.value()) return count;  // The mean of the other runs could be biased.
    sum.add(count.measurement());
  }
  return {present.front()->counts[event].label(), sum.mean()};
}

/// `elapsed_ns` is empty for a region's section.
ResultSection average_section(const OverRuns& series, const metrics::MetricSet& metrics,
                              std::optional<std::uint64_t> elapsed_ns) {
  OverRuns present = series;
  const Flags flags = std::erase(present, nullptr) > 0 ? Flags{Flag::partial} : Flags{};
  ResultSection mean = *present.front();
  // A program may add its own events to a region, and different ones in each run. Keep only the
  // leading events that all runs share.
  for (const ResultSection* run : present) {
    mean.counts.erase(
        std::ranges::mismatch(mean.counts, run->counts, {}, &Count::event, &Count::event).in1,
        mean.counts.end());
  }
  for (std::size_t event = 0; event < mean.counts.size(); ++event) {
    mean.counts[event] = average_count(present, event, flags);
    auto& values = mean.runs.emplace_back();
    for (const ResultSection* run : series)
      values.push_back(run != nullptr ? run->counts[event].value() : std::nullopt);
  }
  if (elapsed_ns) {
    mean.derive_metrics(metrics, elapsed_ns);
  } else {
    mean.metrics = metrics.evaluate_region(mean.counts);
  }
  return mean;
}

/// The sections of each cgroup and place, in the order in which they first appear.
std::vector<OverRuns> series_by_place(std::span<const RunResult> runs) {
  std::vector<OverRuns> all;
  std::map<std::pair<std::string, CpuPlace>, std::size_t> index;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const ResultSection& section : runs[run].places) {
      const auto [entry, is_new] = index.try_emplace({section.cgroup, section.place}, all.size());
      if (is_new) all.emplace_back(runs.size());
      all[entry->second][run] = &section;
    }
  }
  return all;
}

/// Keeps the regions in the order in which they first appear.
void average_regions(RunResult& mean, std::span<const RunResult> runs,
                     const metrics::MetricSet& metrics) {
  struct Series {
    std::string name;
    std::vector<std::uint64_t> calls;
    OverRuns inclusive;
    OverRuns exclusive;
  };
  std::vector<Series> all;
  std::map<std::string_view, std::size_t> index;
  for (std::size_t run = 0; run < runs.size(); ++run) {
    for (const RegionResult& region : runs[run].regions) {
      const auto [entry, is_new] = index.try_emplace(region.name, all.size());
      if (is_new) all.push_back({region.name, {}, OverRuns(runs.size()), OverRuns(runs.size())});
      Series& series = all[entry->second];
      series.calls.push_back(region.calls);
      series.inclusive[run] = &region.inclusive;
      series.exclusive[run] = &region.exclusive;
    }
  }
  for (const Series& series : all) {
    mean.regions.push_back({series.name, metrics::rounded_mean(series.calls),
                            average_section(series.inclusive, metrics, std::nullopt),
                            average_section(series.exclusive, metrics, std::nullopt)});
    if (series.calls.size() < runs.size())
      mean.note(Note{"a region that only some runs entered has the mean of those, and is partial",
                     NoteKind::uncounted_work});
  }
}

}  // namespace

RunResult average(std::span<const RunResult> runs, const metrics::MetricSet& metrics) {
  std::vector<std::uint64_t> elapsed;
  OverRuns totals;
  for (const RunResult& run : runs) {
    elapsed.push_back(run.elapsed_ns);
    totals.push_back(&run.total);
  }
  RunResult result{.cpus = runs.front().cpus,
                   .elapsed_ns = metrics::rounded_mean(elapsed),
                   .runs = runs.size(),
                   .controls = runs.front().controls,
                   .user_space_only = runs.front().user_space_only,
                   .translated = std::ranges::any_of(runs, &RunResult::translated)};
  result.total = average_section(totals, metrics, result.elapsed_ns);
  for (const OverRuns& series : series_by_place(runs))
    result.places.push_back(average_section(series, metrics, result.elapsed_ns));
  average_regions(result, runs, metrics);
  average_functions(result, runs);

  for (const RunResult& run : runs) {
    for (const Note& note : run.notes) result.note(note);
    std::ranges::copy(run.only_in_runs, std::back_inserter(result.only_in_runs));
    if (!run.controls.cut_short.empty()) result.controls.cut_short = run.controls.cut_short;
  }
  const auto failed = [](const RunResult& run) { return run.exit_status != 0; };
  if (const auto first = std::ranges::find_if(runs, failed); first != runs.end()) {
    result.exit_status = first->exit_status;
    result.note(fmt::format("{} of {} runs did not exit with 0; the first was run {}",
                            std::ranges::count_if(runs, failed), runs.size(),
                            first - runs.begin() + 1));
  }
  return result;
}

}  // namespace perftally::tool
