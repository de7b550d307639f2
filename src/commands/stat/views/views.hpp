// The output formats of `perftally stat`: text, CSV, JSON lines and Callgrind's.
#pragma once

#include <span>

#include "results/run_result.hpp"

namespace perftally::tool {

/// One count of a ResultSection. The CSV and JSON lines formats write a line for each.
struct CountRow {
  const ResultSection* section = nullptr;
  std::size_t index = 0;                 ///< Into the section's counts.
  const RegionResult* region = nullptr;  ///< Null unless the section is a region's.

  [[nodiscard]] const Count& count() const { return section->counts[index]; }
  /// "EVENT", or "REGION/EVENT".
  [[nodiscard]] std::string name() const;
  /// "NAME-TID", as perf writes it.
  [[nodiscard]] std::string thread() const;
  [[nodiscard]] double percent_running() const;
  /// Whether this is the section's last row. Metrics not shown beside a count are written after it.
  [[nodiscard]] bool ends_section() const;
  /// The unit and name of a metric as perf writes them: "%  tma_retiring".
  [[nodiscard]] std::string caption_of(const metrics::Metric& metric) const;
};

std::vector<CountRow> rows_of(std::span<const ResultSection> sections);
/// The rows to write when the run has ended. As in perf, the total is left out if the counts are
/// split by thread, CPU, core, socket, cgroup or interval.
std::vector<CountRow> final_rows_of(const RunResult& result, bool had_intervals);

/// The columns that `stat -x` writes. They depend only on the command line, so every line of a run
/// has the same columns.
struct CsvFormat {
  std::string separator = ",";
  bool interval = false;
  bool thread = false;
  bool spread = false;
  std::optional<double> per;
  Grouping grouping = Grouping::all;
  bool cgroup = false;
};

std::string as_text(const RunResult& result);
std::string interval_text(std::span<const ResultSection> sections, std::optional<double> per);
std::string csv(std::span<const CountRow> rows, const CsvFormat& format);
std::string json_lines(std::span<const CountRow> rows, std::optional<double> per);
/// The counts by function, for KCachegrind and callgrind_annotate.
std::string callgrind(const RunResult& result);

}  // namespace perftally::tool
