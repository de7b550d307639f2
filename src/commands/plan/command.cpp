// `perftally plan`: shows how events would be encoded and grouped.
#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "cli/metric_views.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

std::vector<std::string> flags_of(const events::Event& event) {
  Flags flags;
  if (event.proxy) flags |= Flag::proxy;
  if (event.partial) flags |= Flag::partial;
  return names_of(flags);
}

/// "group 1", "groups 1, 3", or why the metric cannot be counted.
std::string placement_of(const metrics::SelectedMetric& metric) {
  if (!metric.unavailable.empty()) return "unavailable: " + metric.unavailable;
  std::vector<std::string> numbers;
  numbers.reserve(metric.groups.size());
  for (const std::size_t group : metric.groups) numbers.push_back(std::to_string(group + 1));
  if (numbers.empty()) return "no counter";
  return (numbers.size() == 1 ? "group " : "groups ") + join(numbers, ", ");
}

std::string encoding_text(const events::Event& event, const events::Encoding& encoding) {
  std::string out = fmt::format("type {}  config {:#x}", encoding.type, encoding.config);
  if (encoding.config1 != 0) out += fmt::format("  config1 {:#x}", encoding.config1);
  if (encoding.config2 != 0) out += fmt::format("  config2 {:#x}", encoding.config2);
  for (const std::string& flag : flags_of(event)) out += "  " + flag;
  return out;
}

std::string plan_text(const events::Plan& plan, const events::Machine& machine,
                      std::span<const metrics::SelectedMetric> metrics) {
  constexpr std::size_t widest_name = 34;
  TextTable table{{{}, {.gap = 3}}};
  for (const events::Event& event : plan.events) table.add({event.name, ""});
  table.columns[0].width = std::min(table.columns[0].width, widest_name);
  const auto line = [&](std::string_view name, std::string_view text) {
    return labelled(table.padded({printable(name), ""}), text);
  };

  std::string out = printable(machine.cpu) + '\n';
  for (std::size_t index = 0; index < plan.groups.size(); ++index) {
    out += fmt::format("\ngroup {} · {}\n", index + 1, plan.groups[index].pmu);
    for (const events::Member& member : plan.groups[index].members) {
      const events::Event& event = plan.events[member.event];
      out += line(event.name, encoding_text(event, member.encoding));
    }
  }
  const char* title = "\nunavailable\n";
  for (const events::Event& event : plan.events) {
    if (!event.unavailable.empty())
      out += std::exchange(title, "") + line(event.name, event.unavailable);
  }
  if (!metrics.empty()) out += "\nmetrics\n";
  table.columns[0].width = widest_name;
  for (const metrics::SelectedMetric& metric : metrics)
    out += line(metric_label(*metric.definition), placement_of(metric));
  return plan.notes.empty() ? out : out + '\n' + perftally::notes_text(plan.notes);
}

Json member_json(const events::Event& event, const events::Encoding& encoding) {
  return {{"event", event.name},
          {"type", encoding.type},
          {"config", fmt::format("{:#x}", encoding.config)},
          {"config1", fmt::format("{:#x}", encoding.config1)},
          {"config2", fmt::format("{:#x}", encoding.config2)},
          {"flags", flags_of(event)}};
}

std::string plan_json(const events::Plan& plan, const events::Machine& machine,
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
    all["metrics"].push_back(selected_metric_json(metric));
    all["metrics"].back()["groups"] = metric.groups;
  }
  return dump(all);
}

}  // namespace

int plan_command(std::span<char*> arguments) {
  EventFlags flags;
  bool json = false;
  const auto operands =
      parse({.command = "plan",
             .summary = "Shows how events would be encoded and grouped. Opens no counter.",
             .flags = {flags.events_flag(), flags.metrics_flag(), flags.cpuid_flag(),
                       flags.event_dir_flag(), json_flag(json)}},
            arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;

  const auto machine = flags.machine();
  if (!machine) return fail(machine.error());
  const auto planned = metrics::plan_measurement(
      {.events = flags.asked_or_default(),
       .metrics = flags.metrics,
       .event_dir = flags.event_dir,
       .formula_context = {.constants = metrics::constants_of_dump(flags.cpuid)},
       .fallback = ""},
      *machine);
  if (!planned) return fail(planned.error());
  const auto selected = metrics::describe(planned->selection, planned->plan);
  return finish(json ? plan_json(planned->plan, *machine, selected)
                     : plan_text(planned->plan, *machine, selected));
}

}  // namespace perftally::tool
