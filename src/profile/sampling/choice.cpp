#include "profile/sampling/choice.hpp"

#include <fmt/core.h>
#include <linux/perf_event.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/catalog.hpp"
#include "events/names/syntax.hpp"

namespace perftally::sampling {
namespace {

using events::Event;
using events::PmuKind;

/// The event parser accepts the modifier S but discards it, because counting does not need it.
bool has_modifier_s(std::string_view letters) {
  events::Modifiers ignored;
  return letters.find('S') != std::string_view::npos &&
         events::add_modifiers(ignored, trim(letters), {});
}

bool asks_for_counts(const Event& event, std::string_view list) {
  const std::size_t mark = event.spelling.find_last_of(":/");
  if (mark != std::string::npos && has_modifier_s(event.spelling.substr(mark + 1))) return true;
  const std::vector<std::string_view> after_braces = split(list, '}');
  if (!event.group || *event.group + 1 >= after_braces.size()) return false;
  const std::string_view suffix = trim(split(after_braces[*event.group + 1], ',').front());
  return suffix.starts_with(':') && has_modifier_s(suffix.substr(1));
}

bool has_kind(const Event& event, PmuKind kind) {
  return !event.encodings.empty() && event.encodings.front().kind == kind;
}

bool is_hardware(const Event& event) {
  return has_kind(event, PmuKind::core) || event.missing_pmu == events::MissingPmu::core;
}

void become_clock(Event& event) {
  event.modifiers.precise = 0;
  event.modifiers.max_precise = false;
  event.missing_pmu = events::MissingPmu::none;
  event.canonical = "cpu-clock";
  event.name = event.counted_as(event.modifiers);
  event.encodings = {
      {.pmu = "software", .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_CPU_CLOCK}};
}

/// Drops hardware events. Unless a clock leads a group, the first hardware leader becomes
/// cpu-clock.
void do_without_pmu(ChosenEvents& choice, const SamplingRequest& request, std::string_view reason) {
  bool has_clock = std::ranges::any_of(choice.groups, [](const ChosenGroup& group) {
    return std::ranges::any_of(group.members.front().encodings, is_clock);
  });
  std::vector<std::string> excluded;
  for (ChosenGroup& group : choice.groups) {
    if (Event& leader = group.members.front(); !has_clock && is_hardware(leader)) {
      const bool has_period = request.period != 0 || leader.period;
      choice.notes.push_back(fmt::format("cpu-clock is sampled in place of {}{}: {}", leader.name,
                                         has_period ? ", so the period is in nanoseconds" : "",
                                         reason));
      become_clock(leader);
      has_clock = true;
    }
    std::erase_if(group.members, [&](const Event& event) {
      if (is_hardware(event)) excluded.push_back(event.name);
      return is_hardware(event);
    });
  }
  std::erase_if(choice.groups, [](const ChosenGroup& group) { return group.members.empty(); });
  if (excluded.empty()) return;
  choice.notes.push_back(fmt::format("{} cannot be sampled: {}", join(excluded, ", "), reason));
}

Result<void> check_samplable(const Event& event) {
  const auto refusal = [&](std::string_view why, const char* fix) {
    return Error{Errc::unsupported, fmt::format("cannot sample {}: {}", event.name, why), fix};
  };
  if (event.encodings.empty()) return refusal(event.unavailable, "see `perftally list`");
  if (has_kind(event, PmuKind::uncore)) {
    return refusal("its PMU counts for a whole package", "count it with `perftally stat -a`");
  }
  return {};
}

}  // namespace

bool is_clock(const events::Encoding& encoding) {
  return encoding.type == PERF_TYPE_SOFTWARE && (encoding.config == PERF_COUNT_SW_CPU_CLOCK ||
                                                 encoding.config == PERF_COUNT_SW_TASK_CLOCK);
}

Result<ChosenEvents> choose_events(const SamplingRequest& request, const events::Machine& machine,
                                   std::string_view no_pmu) {
  const std::string list = request.events.empty() ? "cycles" : request.events;
  const auto catalog = events::Catalog::open(machine, {request.event_dir});
  PERFTALLY_TRY(catalog);
  auto resolved = catalog->resolve(list);
  PERFTALLY_TRY(resolved);

  ChosenEvents choice;
  for (Event& event : *resolved) {
    const bool continues = event.group && !choice.groups.empty() &&
                           choice.groups.back().members[0].group == event.group;
    ChosenGroup& group = continues ? choice.groups.back() : choice.groups.emplace_back();
    group.reads |= asks_for_counts(event, list);
    group.members.push_back(std::move(event));
  }
  if (!no_pmu.empty()) do_without_pmu(choice, request, no_pmu);
  for (const ChosenGroup& group : choice.groups) {
    for (const Event& event : group.members) PERFTALLY_TRY(check_samplable(event));
  }
  return choice;
}

}  // namespace perftally::sampling
