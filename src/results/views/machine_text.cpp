#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "counting/count_table.hpp"
#include "results/views/machine_views.hpp"
#include "results/views/text_result.hpp"

namespace perftally::tool {
namespace {

/// `left`, padded to `width`, and then `right` wrapped beside it.
std::string two_columns(std::string_view left, std::size_t width, std::string_view right) {
  if (right.empty()) return fmt::format("{}\n", left);
  const std::string beside = counting::wrap(printable(right), width + 3);
  if (left.size() > width) return fmt::format("{}\n{:{}}   {}\n", left, "", width, beside);
  return fmt::format("{:<{}}   {}\n", left, width, beside);
}

std::string bracketed(const std::string& reason) {
  return reason.empty() ? "" : fmt::format(" [{}]", reason);
}

const char* soft_mark(std::span<const Engine> engines) {
  if (std::ranges::count(engines, Engine::soft) == 0) return "";
  return engines.size() == 1 ? " [soft]" : " [perf, soft]";
}

/// The events of one source. What holds for all of them is said once.
std::string source_text(std::span<const ListedEvent> events) {
  const std::string& common = events.front().unavailable;
  const bool all_alike =
      std::ranges::count(events, common, &ListedEvent::unavailable) == std::ssize(events);
  std::string out = events.front().listing.source + (all_alike ? bracketed(common) : "") + '\n';
  for (const auto& [listing, unavailable, engines] : events) {
    out += two_columns(
        "  " + printable(listing.name), 28,
        trim(listing.description + (all_alike ? "" : bracketed(unavailable)) + soft_mark(engines)));
  }
  return out;
}

std::string label_of(const metrics::Definition& metric) {
  return "  " + printable(metric.pmu.empty() ? metric.name : metric.name + " (" + metric.pmu + ')');
}

std::string metrics_text(std::span<const metrics::SelectedMetric> metrics) {
  std::string out = "metrics, for -M\n";
  for (const auto& [definition, events, unavailable, groups] : metrics) {
    // Vendors go on for a paragraph.
    const std::string& description = definition->description;
    out +=
        two_columns(label_of(*definition), 28,
                    trim(description.substr(0, description.find(". ")) + bracketed(unavailable)));
  }
  return out;
}

/// "group 1", "groups 1, 3", or why it cannot be counted.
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

}  // namespace

std::string_view to_string(Verdict verdict) {
  if (verdict == Verdict::skip) return "skip";
  return verdict == Verdict::ok ? "ok" : "no";
}

std::vector<std::string> flags_of(const events::Event& event) {
  Flags flags;
  if (event.proxy) flags |= Flag::proxy;
  if (event.partial) flags |= Flag::partial;
  return names_of(flags);
}

std::string as_text(std::span<const ListedEvent> events, const ListedMetrics& metrics) {
  std::vector<std::string> blocks;
  while (!events.empty()) {
    const ListedEvent& first = events.front();
    const auto end = std::ranges::find_if(
        events, [&](const auto& event) { return event.listing.source != first.listing.source; });
    blocks.push_back(source_text({events.begin(), end}));
    events = {end, events.end()};
  }
  if (!metrics.metrics.empty()) blocks.push_back(metrics_text(metrics.metrics));
  if (!metrics.groups.empty()) {
    blocks.push_back(fmt::format("metric groups\n  {}\n",
                                 counting::wrap(printable(join(metrics.groups, " ")), 2)));
  }
  return join(blocks, "\n");
}

std::string as_text(const events::Plan& plan, const events::Machine& machine,
                    std::span<const metrics::SelectedMetric> metrics) {
  std::size_t width = 0;
  for (const events::Event& event : plan.events) width = std::max(width, event.name.size() + 2);
  width = std::min<std::size_t>(width, 36);

  std::string out = printable(machine.cpu) + '\n';
  for (std::size_t index = 0; index < plan.groups.size(); ++index) {
    out += fmt::format("\ngroup {} · {}\n", index + 1, plan.groups[index].pmu);
    for (const events::Member& member : plan.groups[index].members) {
      const events::Event& event = plan.events[member.event];
      out +=
          two_columns("  " + printable(event.name), width, encoding_text(event, member.encoding));
    }
  }
  const char* title = "\nunavailable\n";
  for (const events::Event& event : plan.events) {
    if (event.unavailable.empty()) continue;
    out += std::exchange(title, "") +
           two_columns("  " + printable(event.name), width, event.unavailable);
  }
  if (!metrics.empty()) out += "\nmetrics\n";
  for (const metrics::SelectedMetric& metric : metrics)
    out += two_columns(label_of(*metric.definition), 36, placement_of(metric));
  return plan.notes.empty() ? out : out + '\n' + notes_text(plan.notes);
}

std::string as_text(const Findings& findings) {
  std::size_t width = 0;
  for (const Finding& check : findings.checks) width = std::max(width, check.name.size() + 8);

  const MachineSummary& machine = findings.machine;
  std::string out =
      fmt::format("{} · {} · Linux {}\n\n", printable(machine.cpu), machine.arch, machine.kernel);
  for (const Finding& check : findings.checks) {
    out += two_columns(fmt::format("  {:<6}{}", to_string(check.verdict), check.name), width,
                       check.detail);
    if (!check.fix.empty()) out += fmt::format("        fix: {}\n", counting::wrap(check.fix, 13));
  }
  if (!findings.works_now.empty()) out += fmt::format("\nWorks now: {}\n", findings.works_now);
  return out;
}

}  // namespace perftally::tool
