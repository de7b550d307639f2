#include "engines/soft/events.hpp"

#include <fmt/core.h>
#include <linux/hw_breakpoint.h>

#include <algorithm>
#include <array>
#include <span>

namespace perftally::soft {
namespace {

using events::PmuKind;

/// In the order of translator::Event.
constexpr std::array<std::string_view, translator::event_count> names{
    "instructions", "branches",      "conditional-branches", "loads",
    "stores",       "atomics",       "l1d-misses",           "llc-misses",
    "dtlb-misses",  "branch-misses", "dTLB-store-misses"};

/// The nearest model for each of perf's names. It is only suggested, since the meanings differ.
constexpr std::pair<std::string_view, translator::Event> nearest_models[] = {
    {"cache-misses", translator::llc_misses},
    {"LLC-load-misses", translator::llc_misses},
    {"L1-dcache-load-misses", translator::l1d_misses},
    {"dTLB-load-misses", translator::dtlb_misses}};

std::optional<translator::Event> by_name(const events::Event& event) {
  const auto* found = std::ranges::find(names, event.canonical);
  if (found == names.end()) return std::nullopt;
  return static_cast<translator::Event>(found - names.begin());
}

bool includes_only_user_mode(const events::Modifiers& modifiers) {
  return !modifiers.kernel && !modifiers.hypervisor && (modifiers.host || !modifiers.guest);
}

/// An execution breakpoint would read 0, because a copy of the code runs at another address.
bool watches_execution(const events::Encoding& encoding) {
  return encoding.kind == PmuKind::breakpoint && (encoding.breakpoint_type & HW_BREAKPOINT_X) != 0;
}

bool is_tool_event(const events::Event& event) {
  return event.encodings.empty() && event.canonical.ends_with("_time");
}

}  // namespace

bool is_modelled(std::string_view name) {
  const auto modelled = std::span{names}.subspan(translator::exact_count);
  return std::ranges::find(modelled, name.substr(0, name.find(':'))) != modelled.end();
}

std::optional<translator::Event> tally_index(const events::Event& event) {
  if (event.by_default && is_modelled(event.canonical)) return std::nullopt;
  return includes_only_user_mode(event.modifiers) ? by_name(event) : std::nullopt;
}

bool counts_any(std::span<const events::Event> events) {
  return std::ranges::any_of(events,
                             [](const auto& event) { return tally_index(event).has_value(); });
}

unsigned models_of(std::span<const events::Event> events) {
  unsigned all = 0;
  for (const events::Event& event : events) {
    if (const auto index = tally_index(event)) all |= 1U << *index;
  }
  return all & translator::modelled_events;
}

bool stays_with_kernel(const events::Event& event) {
  if (event.encodings.empty()) return is_tool_event(event);
  return std::ranges::none_of(event.encodings, [](const events::Encoding& encoding) {
    return encoding.kind == PmuKind::core || watches_execution(encoding);
  });
}

std::string why_uncounted(const events::Event& event) {
  if (event.by_default && is_modelled(event.canonical))
    return "modelled only when asked for; fix: -e " + event.canonical;
  if (by_name(event)) return "the soft engine counts user mode only; fix: use :u, or no modifier";
  for (const auto& [perfs, ours] : nearest_models) {
    if (event.canonical == perfs)
      return fmt::format("the soft engine cannot count it; fix: it models {}", names[ours]);
  }
  if (event.encodings.empty()) return event.unavailable;
  if (std::ranges::any_of(event.encodings, watches_execution))
    return "the soft engine runs code at other addresses; fix: use --engine perf";
  return "the soft engine cannot count it; fix: use --engine perf";
}

std::shared_ptr<const EventLabel> label_of(const events::Event& event) {
  return std::make_shared<const EventLabel>(EventLabel{
      .event = event.name, .counted_as = event.counted_as({.user = true}), .engine = Engine::soft});
}

CountedEvent counted(events::Event event) {
  auto label = label_of(event);
  event.encodings.clear();
  event.modifiers = {.user = true};  // Metrics check that their inputs count the same modes.
  return {.label = std::move(label), .event = std::move(event)};
}

}  // namespace perftally::soft
