// Matches the inputs of compiled metrics with a list of events, and says which events to group.
#include <algorithm>
#include <tuple>

#include "metrics/compiled_metrics.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {
namespace {

using events::Encoding;
using events::Event;

bool same_encodings(const InputEvent& input, const Event& event) {
  const auto selector = [](const Encoding& one) {
    return std::tie(one.pmu, one.type, one.config, one.config1, one.config2);
  };
  return !input.encodings.empty() && input.substituted == !event.substitution.empty() &&
         std::ranges::equal(input.encodings, event.encodings, {}, selector, selector);
}

std::string_view without_prefix(std::string_view pmu) {
  return pmu.substr(pmu.starts_with("uncore_") ? 7 : 0);
}

/// A name without a PMU means the sum over all PMUs that have the event, so it does not match a
/// name for one type of core or one uncore instance.
bool same_pmu(const InputEvent& input, const EventName& found) {
  const EventName& wanted = input.name;
  if (without_prefix(wanted.pmu) == without_prefix(found.pmu)) return true;
  const auto is_whole = [](const EventName& name) {
    if (name.names_core_pmu()) return !name.names_core_type();
    return name.pmu.empty() || name.pmu.back() < '0' || name.pmu.back() > '9';
  };
  if (!is_whole(found)) return false;
  if (wanted.names_core_pmu() && wanted.pmu != "cpu")
    return input.unambiguous && (found.pmu.empty() || found.pmu == "cpu");
  return is_whole(wanted) && (wanted.pmu.empty() || found.pmu.empty() ||
                              (wanted.names_core_pmu() && found.names_core_pmu()));
}

/// For each input, the indices of the events that count the same thing in any modes.
std::vector<std::vector<std::size_t>> candidates_of(const CompiledMetrics& compiled,
                                                    std::span<const Event> events) {
  std::vector<std::vector<std::size_t>> candidates(compiled.inputs.size());
  for (std::size_t event = 0; event < events.size(); ++event) {
    const EventName name = EventName::parse(events[event].canonical);
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      const InputEvent& input = compiled.inputs[index];
      if ((input.name.key == name.key && same_pmu(input, name)) ||
          same_encodings(input, events[event]))
        candidates[index].push_back(event);
    }
  }
  return candidates;
}

EventBinding bind_under(std::string filter, const CompiledMetrics& compiled,
                        std::span<const Event> events,
                        const std::vector<std::vector<std::size_t>>& candidates) {
  EventBinding binding{.filter = std::move(filter)};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const InputEvent& input = compiled.inputs[index];
    const std::string wanted = input.name.filter(binding.filter);
    const auto found = std::ranges::find_if(candidates[index], [&](std::size_t event) {
      return !input.has_modes || filter_of(events[event]) == wanted;
    });
    binding.events.push_back(found == candidates[index].end() ? std::nullopt
                                                              : std::optional{*found});
  }
  return binding;
}

}  // namespace

std::string filter_of(const Event& event) {
  const events::Modifiers& modifiers = event.modifiers;
  return modes_of(event) + (modifiers.guest ? "G" : "") + (modifiers.host ? "H" : "") +
         (modifiers.non_idle ? "I" : "");
}

std::vector<EventBinding> bind_events(const CompiledMetrics& compiled,
                                      std::span<const Event> events) {
  const auto candidates = candidates_of(compiled, events);
  std::vector<std::string> filters{"", "u", "k"};
  for (const Event& event : events) {
    if (std::ranges::count(filters, filter_of(event)) == 0) filters.push_back(filter_of(event));
  }
  std::vector<EventBinding> all;
  all.reserve(filters.size());
  for (std::string& filter : filters)
    all.push_back(bind_under(std::move(filter), compiled, events, candidates));
  const auto fullest = std::ranges::min_element(all, {}, [](const EventBinding& binding) {
    return std::count(binding.events.begin(), binding.events.end(), std::nullopt);
  });
  std::rotate(all.begin(), fullest, fullest + 1);

  // Keep a binding only if it uses an event that no earlier binding does. A formula may name
  // cycles:k itself, which is no reason to report all metrics for kernel mode.
  std::vector<EventBinding> distinct;
  std::set<std::size_t> taken;
  for (EventBinding& binding : all) {
    const std::size_t before = taken.size();
    for (const auto& event : binding.events) {
      if (event) taken.insert(*event);
    }
    if (distinct.empty() || taken.size() > before) distinct.push_back(std::move(binding));
  }
  return distinct;
}

bool suffice_for_a_metric(const CompiledMetrics& compiled, const EventBinding& binding) {
  const auto is_met = [&](std::size_t input) {
    return binding.events[input] || is_correction(compiled.inputs[input].name.key);
  };
  return std::ranges::any_of(compiled.shown, [&](std::size_t index) {
    const CompiledMetric& metric = compiled.metrics[index];
    return compiled.follows_modes(metric) && std::ranges::all_of(metric.inputs, is_met);
  });
}

std::vector<events::GroupingHint> grouping_hints(const CompiledMetrics& compiled,
                                                 BoundEvents events) {
  std::vector<events::GroupingHint> hints;
  const auto add_hint = [&](const auto& inputs) {
    events::GroupingHint together;
    for (const std::size_t input : inputs) {
      if (const auto event = events[input]) together.push_back(*event);
    }
    if (together.size() > 1) hints.push_back(std::move(together));
  };
  for (const std::size_t index : compiled.shown) {
    const CompiledMetric& metric = compiled.metrics[index];
    if (metric.definition->level <= 1 && !metric.avoids_groups) add_hint(metric.inputs);
  }
  // Many metrics divide by slots or cycles, and cannot all share a group with that event. Keep at
  // least each metric's other events together.
  for (const CompiledMetric& metric : compiled.metrics) {
    std::vector<std::size_t> own;
    for (const auto& [kind, input] : metric.value.operands) {
      if (kind != Operand::Kind::event) continue;
      const std::string& key = compiled.inputs[input].name.key;
      if (key != "slots" && key != "cycles") own.push_back(input);
    }
    if (!metric.avoids_groups) add_hint(own);
  }
  for (const std::size_t index : compiled.shown) {
    const CompiledMetric& metric = compiled.metrics[index];
    if (metric.definition->level > 1 && !metric.avoids_groups) add_hint(metric.inputs);
  }
  return hints;
}

}  // namespace perftally::metrics
