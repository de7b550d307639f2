// The logic of `perftally metrics`: evaluates metrics on the counts in a file.
#pragma once

#include <string>

#include "commands/metrics/counts_file.hpp"
#include "metrics/constants.hpp"
#include "metrics/metric.hpp"

namespace perftally::tool {

struct OfflineOptions {
  std::string file;
  std::string metrics;  ///< Empty: every ratio and top-down metric that the counts allow.
  std::string cpuid;    ///< A CPUID dump's path, or a CPU id. Empty: inferred from the file.
  std::string event_dir;
  metrics::Constants constants;
};

struct MetricsSection {
  SectionKey name;
  std::vector<metrics::Metric> metrics;
};

struct FileMetrics {
  std::string cpu;  ///< The CPU whose formulas were used. Empty if there are only ratios.
  std::string cpu_id;
  std::vector<MetricsSection> sections;
  std::optional<MetricsSection> total;
  std::vector<std::string> notes;
  std::size_t notes_on_file = 0;  ///< This many notes, at the front, are about flaws in the file.
};

Result<FileMetrics> evaluate_file(const OfflineOptions& options);

std::string as_text(const FileMetrics& evaluation);
/// Writes each metric in the same form as a saved result does.
std::string as_json(const FileMetrics& evaluation);

}  // namespace perftally::tool
