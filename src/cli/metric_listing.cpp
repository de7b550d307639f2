#include "cli/metric_listing.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "events/names/tracepoints.hpp"

namespace perftally::tool {

Result<ListedMetrics> list_metrics(const events::Machine& machine, const std::string& event_dir,
                                   const metrics::FormulaContext& formula_context,
                                   std::string_view pattern) {
  const auto library = metrics::MetricLibrary::open(machine, event_dir);
  PERFTALLY_TRY(library);
  const std::string part = lowercase(pattern);
  const bool wants_all = part == "metric" || part == "metrics";
  const auto matches = [&](std::string_view name) {
    return wants_all || lowercase(name).find(part) != std::string::npos ||
           events::matches_glob(part, name);
  };

  ListedMetrics listed{.groups = metrics::group_names(*library)};
  if (!part.starts_with("metricgroup"))
    std::erase_if(listed.groups, [&](const std::string& name) { return !matches(name); });
  for (metrics::Definition ratio : metrics::definitions()) {
    if (!matches(ratio.name)) continue;
    ratio.description = ratio.formula;
    std::erase(ratio.description, '\\');
    auto events = metrics::events_for(ratio.name).value();
    listed.metrics.push_back(
        {std::make_shared<const metrics::Definition>(std::move(ratio)), std::move(events)});
  }

  const auto members = metrics::select(pattern, *library, formula_context);
  const auto of_group = metrics::describe(members ? *members : metrics::Selection{});
  for (const metrics::SharedDefinition& definition : library->definitions()) {
    const auto own = &metrics::SelectedMetric::definition;
    if (!matches(definition->name) && std::ranges::count(of_group, definition, own) == 0) continue;
    // Select one metric at a time, so that a bad formula does not hide the others.
    const auto selection = metrics::select(definition->name, *library, formula_context);
    if (!selection) listed.metrics.push_back({definition, {}, selection.error().cause});
    for (auto& metric : metrics::describe(selection ? *selection : metrics::Selection{})) {
      if (metric.definition == definition) listed.metrics.push_back(std::move(metric));
    }
  }
  return listed;
}

}  // namespace perftally::tool
