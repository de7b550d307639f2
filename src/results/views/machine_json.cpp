#include <fmt/core.h>

#include "results/views/json.hpp"
#include "results/views/machine_views.hpp"

namespace perftally::tool {
namespace {

Json member_json(const events::Event& event, const events::Encoding& encoding) {
  return {{"event", event.name},
          {"type", encoding.type},
          {"config", fmt::format("{:#x}", encoding.config)},
          {"config1", fmt::format("{:#x}", encoding.config1)},
          {"config2", fmt::format("{:#x}", encoding.config2)},
          {"flags", flags_of(event)}};
}

Json metric_json(const metrics::SelectedMetric& metric) {
  const metrics::Definition& definition = *metric.definition;
  Json json{{"name", definition.name}, {"unit", definition.unit}, {"events", metric.events}};
  add_tree_position(json, definition);
  if (!metric.unavailable.empty()) json["unavailable"] = metric.unavailable;
  return json;
}

}  // namespace

std::string as_json(std::span<const ListedEvent> events, const ListedMetrics& metrics) {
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
    metric_list.push_back(metric_json(metric));
    metric_list.back()["description"] = metric.definition->description;
    metric_list.back()["formula"] = metric.definition->formula;
  }
  return dump({{"events", std::move(list)},
               {"metrics", std::move(metric_list)},
               {"metric_groups", metrics.groups}});
}

std::string as_json(const events::Plan& plan, const events::Machine& machine,
                    std::span<const metrics::SelectedMetric> metrics) {
  Json groups = Json::array();
  for (const events::Group& group : plan.groups) {
    Json members = Json::array();
    for (const events::Member& member : group.members) {
      members.push_back(member_json(plan.events[member.event], member.encoding));
    }
    groups.push_back({{"pmu", group.pmu}, {"events", std::move(members)}});
  }
  Json unavailable = Json::array();
  for (const events::Event& event : plan.events) {
    if (event.unavailable.empty()) continue;
    unavailable.push_back({{"event", event.name}, {"reason", event.unavailable}});
  }
  Json all{{"cpu", machine.cpu},
           {"groups", std::move(groups)},
           {"unavailable", std::move(unavailable)},
           {"notes", plan.notes}};
  for (const metrics::SelectedMetric& metric : metrics) {
    all["metrics"].push_back(metric_json(metric));
    all["metrics"].back()["groups"] = metric.groups;
  }
  return dump(all);
}

std::string as_json(const Findings& findings) {
  Json checks = Json::array();
  for (const Finding& check : findings.checks) {
    checks.push_back({{"name", check.name},
                      {"status", to_string(check.verdict)},
                      {"detail", check.detail},
                      {"fix", check.fix}});
  }
  Json all{{"machine", machine_json(findings.machine)}, {"checks", std::move(checks)}};
  if (!findings.works_now.empty()) all["works_now"] = findings.works_now;
  return dump(all);
}

}  // namespace perftally::tool
