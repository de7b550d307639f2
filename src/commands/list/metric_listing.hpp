// The metrics that `perftally list` shows.
#pragma once

#include "metrics/selection.hpp"

namespace perftally::tool {

struct ListedMetrics {
  std::vector<metrics::SelectedMetric> metrics;  ///< The ratios, and then the CPU's.
  std::vector<std::string> groups;
};

/// Those whose name has `pattern` in it, or that are in the group of that name. As in perf,
/// "metric" is all of the metrics, and "metricgroup" all of the groups.
Result<ListedMetrics> list_metrics(const events::Machine& machine, const std::string& event_dir,
                                   const metrics::FormulaContext& formula_context,
                                   std::string_view pattern);

}  // namespace perftally::tool
