#include <fmt/core.h>

#include "commands/stat/views/views.hpp"

namespace perftally::tool {

std::string CountRow::name() const {
  return region != nullptr ? fmt::format("{}/{}", region->name, count().event()) : count().event();
}

std::string CountRow::thread() const {
  return section->thread ? fmt::format("{}-{}", section->thread->name, section->thread->id) : "";
}

double CountRow::percent_running() const {
  const Count& counted = count();
  if (!counted.value()) return 0;
  if (counted.running_ns() >= counted.enabled_ns()) return 100;
  // An estimate must not be rounded up to look like a count.
  return std::min(99.99, 100 * static_cast<double>(counted.running_ns()) /
                             static_cast<double>(counted.enabled_ns()));
}

bool CountRow::ends_section() const {
  for (std::size_t later = index + 1; later < section->counts.size(); ++later) {
    if (section->has(later)) return false;
  }
  return true;
}

std::string CountRow::caption_of(const metrics::Metric& metric) const {
  const metrics::Definition& definition = *metric.definition;
  return fmt::format("{}{}{}{}{}", definition.unit, definition.unit.empty() ? "" : "  ",
                     region != nullptr ? region->name + '/' : "", metric.name,
                     definition.pmu.empty() ? "" : " (" + definition.pmu + ')');
}

std::vector<CountRow> rows_of(std::span<const ResultSection> sections) {
  std::vector<CountRow> rows;
  for (const ResultSection& section : sections) {
    for (std::size_t index = 0; index < section.counts.size(); ++index) {
      if (section.has(index)) rows.push_back({&section, index});
    }
  }
  return rows;
}

std::vector<CountRow> final_rows_of(const RunResult& result, bool had_intervals) {
  std::vector<CountRow> rows;
  if (!had_intervals)
    rows = result.parts().empty() ? rows_of({&result.total, 1}) : rows_of(result.parts());
  for (const RegionResult& region : result.regions) {
    for (std::size_t index = 0; index < region.inclusive.counts.size(); ++index) {
      rows.push_back({&region.inclusive, index, &region});
    }
  }
  return rows;
}

}  // namespace perftally::tool
