// `perftally metrics`, less its flags and its output.
#pragma once

#include "commands/metrics/counts_file.hpp"
#include "metrics/constants.hpp"
#include "metrics/metric.hpp"

namespace perftally::tool {

struct OfflineOptions {
  std::string file;
  std::string metrics;  ///< Empty: the ratios and the top-down metrics that the counts suffice for.
  std::string cpuid;    ///< A dump or an id. Empty: what the file says, or suggests.
  std::string event_dir;
  metrics::Constants constants;
};

struct EvaluatedPart {
  PartName name;
  std::vector<metrics::Metric> metrics;
};

struct Evaluation {
  std::string cpu;  ///< Whose formulas were used. Empty if only ratios were.
  std::string cpu_id;
  std::vector<EvaluatedPart> parts;
  std::optional<EvaluatedPart> total;
  std::vector<std::string> notes;
  std::size_t notes_on_file = 0;  ///< The first so many say what is wrong with the file.
};

Result<Evaluation> evaluate_file(const OfflineOptions& options);

}  // namespace perftally::tool
