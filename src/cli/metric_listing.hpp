// Finds the metrics that match a pattern, for `perftally list` and for shell completion.
#pragma once

#include "metrics/selection.hpp"

namespace perftally::tool {

struct ListedMetrics {
  std::vector<metrics::SelectedMetric> metrics;  ///< The built-in ratios, then the CPU's own.
  std::vector<std::string> groups;
};

/// The metrics whose name contains `pattern`, or that are in a group of that name. As in perf,
/// "metric" matches all metrics, and "metricgroup" all groups.
Result<ListedMetrics> list_metrics(const events::Machine& machine, const std::string& event_dir,
                                   const metrics::FormulaContext& formula_context,
                                   std::string_view pattern);

}  // namespace perftally::tool
