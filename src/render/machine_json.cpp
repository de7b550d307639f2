#include <fmt/core.h>

#include "render/json.hpp"
#include "render/machine_views.hpp"

namespace perftally::render {
namespace {

Json member_json(const events::Event& event, const events::Encoding& encoding) {
  return {{"event", event.name},
          {"type", encoding.type},
          {"config", fmt::format("{:#x}", encoding.config)},
          {"config1", fmt::format("{:#x}", encoding.config1)},
          {"config2", fmt::format("{:#x}", encoding.config2)},
          {"flags", flags_of(event)}};
}

}  // namespace

std::string json(std::span<const run::ListedEvent> events) {
  Json list = Json::array();
  for (const auto& [listing, unavailable, engines] : events) {
    list.push_back(
        {{"name", listing.name}, {"source", listing.source}, {"description", listing.description}});
    if (!unavailable.empty()) list.back()["unavailable"] = unavailable;
    Json& names = list.back()["engines"] = Json::array();
    for (const Engine engine : engines) names.push_back(to_string(engine));
  }
  return dump({{"events", std::move(list)}});
}

std::string json(const events::Plan& plan, const events::Machine& machine) {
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
  return dump({{"cpu", machine.cpu},
               {"groups", std::move(groups)},
               {"unavailable", std::move(unavailable)},
               {"notes", plan.notes}});
}

std::string json(const run::Findings& findings) {
  Json checks = Json::array();
  for (const run::Finding& check : findings.checks) {
    checks.push_back({{"name", check.name},
                      {"status", to_string(check.verdict)},
                      {"detail", check.detail},
                      {"fix", check.fix}});
  }
  Json all{{"machine", machine_json(findings.machine)}, {"checks", std::move(checks)}};
  if (!findings.works_now.empty()) all["works_now"] = findings.works_now;
  return dump(all);
}

}  // namespace perftally::render
