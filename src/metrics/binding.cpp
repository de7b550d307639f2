// Finds the events that a program needs in a list, and says which should count together.
#include <algorithm>
#include <tuple>

#include "metrics/program.hpp"
#include "metrics/topdown.hpp"

namespace perftally::metrics {
namespace {

using events::Encoding;
using events::Event;

bool same_encodings(const Need& need, const Event& event) {
  const auto selector = [](const Encoding& one) {
    return std::tie(one.pmu, one.type, one.config, one.config1, one.config2);
  };
  return !need.encodings.empty() && need.substituted == !event.substitution.empty() &&
         std::ranges::equal(need.encodings, event.encodings, {}, selector, selector);
}

std::string_view without_prefix(std::string_view pmu) {
  return pmu.substr(pmu.starts_with("uncore_") ? 7 : 0);
}

/// A name with no PMU is the sum over all that have it, so it is not one core's or one box's.
bool same_pmu(const Need& need, const EventName& found) {
  const EventName& wanted = need.name;
  if (without_prefix(wanted.pmu) == without_prefix(found.pmu)) return true;
  const auto is_whole = [](const EventName& name) {
    if (name.names_core_pmu()) return !name.names_core_type();
    return name.pmu.empty() || name.pmu.back() < '0' || name.pmu.back() > '9';
  };
  if (!is_whole(found)) return false;
  if (wanted.names_core_pmu() && wanted.pmu != "cpu")
    return need.unambiguous && (found.pmu.empty() || found.pmu == "cpu");
  return is_whole(wanted) && (wanted.pmu.empty() || found.pmu.empty() ||
                              (wanted.names_core_pmu() && found.names_core_pmu()));
}

/// For each need, the events that count the same thing, in whatever modes.
std::vector<std::vector<std::size_t>> candidates_of(const Program& program,
                                                    std::span<const Event> events) {
  std::vector<std::vector<std::size_t>> candidates(program.needs.size());
  for (std::size_t event = 0; event < events.size(); ++event) {
    const EventName name = EventName::parse(events[event].canonical);
    for (std::size_t index = 0; index < candidates.size(); ++index) {
      const Need& need = program.needs[index];
      if ((need.name.key == name.key && same_pmu(need, name)) ||
          same_encodings(need, events[event]))
        candidates[index].push_back(event);
    }
  }
  return candidates;
}

Inputs bind_under(std::string filter, const Program& program, std::span<const Event> events,
                  const std::vector<std::vector<std::size_t>>& candidates) {
  Inputs inputs{.filter = std::move(filter)};
  for (std::size_t index = 0; index < candidates.size(); ++index) {
    const Need& need = program.needs[index];
    const std::string wanted = need.name.filter(inputs.filter);
    const auto found = std::ranges::find_if(candidates[index], [&](std::size_t event) {
      return !need.has_modes || filter_of(events[event]) == wanted;
    });
    inputs.events.push_back(found == candidates[index].end() ? std::nullopt
                                                             : std::optional{*found});
  }
  return inputs;
}

}  // namespace

std::string filter_of(const Event& event) {
  const events::Modifiers& modifiers = event.modifiers;
  return modes_of(event) + (modifiers.guest ? "G" : "") + (modifiers.host ? "H" : "") +
         (modifiers.non_idle ? "I" : "");
}

std::vector<Inputs> bind_events(const Program& program, std::span<const Event> events) {
  const auto candidates = candidates_of(program, events);
  std::vector<std::string> filters{"", "u", "k"};
  for (const Event& event : events) {
    if (std::ranges::count(filters, filter_of(event)) == 0) filters.push_back(filter_of(event));
  }
  std::vector<Inputs> all;
  all.reserve(filters.size());
  for (std::string& filter : filters)
    all.push_back(bind_under(std::move(filter), program, events, candidates));
  const auto fullest = std::ranges::min_element(all, {}, [](const Inputs& inputs) {
    return std::count(inputs.events.begin(), inputs.events.end(), std::nullopt);
  });
  std::rotate(all.begin(), fullest, fullest + 1);

  // A formula may itself name cycles:k, which is then no reason for a set of kernel-mode metrics.
  std::vector<Inputs> distinct;
  std::set<std::size_t> taken;
  for (Inputs& inputs : all) {
    const std::size_t before = taken.size();
    for (const auto& event : inputs.events) {
      if (event) taken.insert(*event);
    }
    if (distinct.empty() || taken.size() > before) distinct.push_back(std::move(inputs));
  }
  return distinct;
}

bool suffice_for_a_metric(const Program& program, const Inputs& inputs) {
  const auto is_met = [&](std::size_t need) {
    return inputs.events[need] || is_correction(program.needs[need].name.key);
  };
  return std::ranges::any_of(program.shown, [&](std::size_t index) {
    const Step& step = program.steps[index];
    return program.follows_modes(step) && std::ranges::all_of(step.needs, is_met);
  });
}

std::vector<events::GroupingHint> wishes_of(const Program& program, BoundEvents events) {
  std::vector<events::GroupingHint> wishes;
  const auto wish = [&](const auto& needs) {
    events::GroupingHint together;
    for (const std::size_t need : needs) {
      if (const auto event = events[need]) together.push_back(*event);
    }
    if (together.size() > 1) wishes.push_back(std::move(together));
  };
  for (const std::size_t index : program.shown) {
    const Step& step = program.steps[index];
    if (step.definition->level <= 1 && !step.avoids_groups) wish(step.needs);
  }
  // Not all that share a divisor fit into its group. Each keeps at least its own events together.
  for (const Step& step : program.steps) {
    std::vector<std::size_t> own;
    for (const auto& [kind, need] : step.value.operands) {
      if (kind != Operand::Kind::need) continue;
      const std::string& key = program.needs[need].name.key;
      if (key != "slots" && key != "cycles") own.push_back(need);
    }
    if (!step.avoids_groups) wish(own);
  }
  for (const std::size_t index : program.shown) {
    const Step& step = program.steps[index];
    if (step.definition->level > 1 && !step.avoids_groups) wish(step.needs);
  }
  return wishes;
}

}  // namespace perftally::metrics
