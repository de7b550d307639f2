// A report as a flat list of rows, for the formats that have one line for each count.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "results/run_result.hpp"

namespace perftally::tool {

struct Row {
  const ResultSection* section = nullptr;
  std::size_t index = 0;
  const RegionResult* region = nullptr;

  [[nodiscard]] const Count& count() const { return section->counts[index]; }
  /// "EVENT", or "REGION/EVENT".
  [[nodiscard]] std::string name() const;
  /// "NAME-TID", as perf writes it.
  [[nodiscard]] std::string thread() const;
  /// On how many CPUs of its core or socket it was counted. Empty in other rows.
  [[nodiscard]] std::optional<std::size_t> cpu_count() const;
  [[nodiscard]] double percent_running() const;
  /// Whether the lines of its section's own metrics follow it.
  [[nodiscard]] bool ends_section() const;
  /// In perf's words: "%  tma_retiring".
  [[nodiscard]] std::string caption_of(const metrics::Metric& metric) const;
};

std::vector<Row> rows_of(std::span<const ResultSection> sections);
/// As in perf, the total is left out when it has been given by thread, place or interval.
std::vector<Row> final_rows_of(const RunResult& result, bool had_intervals);

}  // namespace perftally::tool
