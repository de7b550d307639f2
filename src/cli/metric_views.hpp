// How `list` and `plan` both show a metric.
#pragma once

#include "base/text.hpp"
#include "metrics/selection.hpp"
#include "results/views/json.hpp"

namespace perftally::tool {

/// The metric's name, and its PMU if it is for one core type.
inline std::string metric_label(const metrics::Definition& metric) {
  return printable(metric.pmu.empty() ? metric.name : metric.name + " (" + metric.pmu + ')');
}

inline Json selected_metric_json(const metrics::SelectedMetric& metric) {
  const metrics::Definition& definition = *metric.definition;
  Json json{{"name", definition.name}, {"unit", definition.unit}, {"events", metric.events}};
  add_tree_position(json, definition);
  if (!metric.unavailable.empty()) json["unavailable"] = metric.unavailable;
  return json;
}

}  // namespace perftally::tool
