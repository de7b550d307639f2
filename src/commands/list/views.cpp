#include <fmt/core.h>

#include <algorithm>

#include "cli/metric_views.hpp"
#include "commands/list/list.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

std::string described(const std::string& name, std::string_view description) {
  const TextTable table{{{.width = 26}, {.gap = 3}}};
  return labelled(table.padded({name, ""}), trim(description));
}

std::string bracketed(const std::string& reason) {
  return reason.empty() ? "" : fmt::format(" [{}]", reason);
}

const char* soft_mark(std::span<const Engine> engines) {
  if (std::ranges::count(engines, Engine::soft) == 0) return "";
  return engines.size() == 1 ? " [soft]" : " [perf, soft]";
}

/// Lists the events of one source. If all are unavailable for one reason, the heading gives it.
std::string source_text(std::span<const ListedEvent> events) {
  const std::string& common = events.front().unavailable;
  const bool all_alike =
      std::ranges::count(events, common, &ListedEvent::unavailable) == std::ssize(events);
  std::string out = events.front().listing.source + (all_alike ? bracketed(common) : "") + '\n';
  for (const auto& [listing, unavailable, engines] : events) {
    out += described(
        printable(listing.name),
        listing.description + (all_alike ? "" : bracketed(unavailable)) + soft_mark(engines));
  }
  return out;
}

std::string metrics_text(std::span<const metrics::SelectedMetric> metrics) {
  std::string out = "metrics, for -M\n";
  for (const auto& [definition, events, unavailable, groups] : metrics) {
    // Vendors' descriptions run to a paragraph, so show only the first sentence.
    const std::string& description = definition->description;
    out += described(metric_label(*definition),
                     description.substr(0, description.find(". ")) + bracketed(unavailable));
  }
  return out;
}

}  // namespace

std::string listing_text(std::span<const ListedEvent> events, const ListedMetrics& metrics) {
  std::vector<std::string> blocks;
  while (!events.empty()) {
    const ListedEvent& first = events.front();
    const auto end = std::ranges::find_if(
        events, [&](const auto& event) { return event.listing.source != first.listing.source; });
    blocks.push_back(source_text({events.begin(), end}));
    events = {end, events.end()};
  }
  if (!metrics.metrics.empty()) blocks.push_back(metrics_text(metrics.metrics));
  if (!metrics.groups.empty())
    blocks.push_back(labelled("metric groups\n  ", join(metrics.groups, " ")));
  return join(blocks, "\n");
}

std::string listing_json(std::span<const ListedEvent> events, const ListedMetrics& metrics) {
  Json list = Json::array();
  for (const auto& [listing, unavailable, engines] : events) {
    list.push_back(
        {{"name", listing.name}, {"source", listing.source}, {"description", listing.description}});
    if (!unavailable.empty()) list.back()["unavailable"] = unavailable;
    Json& names = list.back()["engines"] = Json::array();
    for (const Engine engine : engines) names.push_back(to_string(engine));
  }
  Json metric_list = Json::array();
  for (const metrics::SelectedMetric& metric : metrics.metrics) {
    metric_list.push_back(selected_metric_json(metric));
    metric_list.back()["description"] = metric.definition->description;
    metric_list.back()["formula"] = metric.definition->formula;
  }
  return dump({{"events", std::move(list)},
               {"metrics", std::move(metric_list)},
               {"metric_groups", metrics.groups}});
}

}  // namespace perftally::tool
