#include "metrics/metric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"

namespace perftally::metrics {
namespace {

using events::Event;

constexpr Definition table[] = {
#include "data/metrics.inc"
};

constexpr std::string_view elapsed_input = "duration_time";

/// Parsed once: every plan and every run binds the whole table.
const Formula& formula_of(const Definition& definition) {
  // Never destroyed, since counters may be opened while the program exits.
  static const auto* const formulas = [] {
    auto* parsed = new std::vector<Formula>;
    for (const Definition& one : table) parsed->push_back(Formula::parse(one.formula).value());
    return parsed;
  }();
  return (*formulas)[static_cast<std::size_t>(&definition - table)];
}

/// A ratio of counts from different modes or types of core would mean nothing.
bool comparable(const Event& a, const Event& b) {
  const auto core_type = [](const Event& event) {
    const auto& all = event.encodings;
    return all.size() == 1 && all[0].kind == events::PmuKind::core ? all[0].pmu : "";
  };
  const bool same_cores =
      core_type(a).empty() || core_type(b).empty() || core_type(a) == core_type(b);
  return modes_of(a) == modes_of(b) && same_cores;
}

/// The input `name` for a metric of `first`, from its own braces if it is there.
std::optional<std::size_t> find_input(std::span<const Event> events, const Event& first,
                                      std::string_view name) {
  std::optional<std::size_t> found;
  for (std::size_t index = 0; index < events.size(); ++index) {
    const Event& event = events[index];
    if (!equal_ignoring_case(event.canonical, name) || !comparable(first, event)) continue;
    if (event.group == first.group) return index;
    if (!found) found = index;
  }
  return found;
}

}  // namespace

std::string modes_of(const Event& event) {
  const events::Modifiers& modifiers = event.modifiers;
  return fmt::format("{}{}{}", modifiers.user ? "u" : "", modifiers.kernel ? "k" : "",
                     modifiers.hypervisor ? "h" : "");
}

std::span<const Definition> definitions() { return table; }

const Metric* first_beside(std::span<const Metric> metrics, std::size_t count) {
  const auto found = std::ranges::find_if(
      metrics, [&](const Metric& metric) { return metric.beside == count && metric.value; });
  return found == metrics.end() ? nullptr : &*found;
}

MetricSet::MetricSet(std::span<const Event> events) {
  for (const Definition& definition : table) {
    const Formula& formula = formula_of(definition);
    std::vector<std::string> modes_seen;
    for (const Event& first : events) {
      if (!equal_ignoring_case(first.canonical, formula.inputs().front())) continue;
      const std::string modes = modes_of(first);
      if (std::ranges::count(modes_seen, modes) > 0) continue;

      Binding binding{
          .name = std::string{definition.name}, .definition = &definition, .formula = formula};
      if (!modes_seen.empty()) binding.name += ":" + (modes.empty() ? "ukh" : modes);
      for (const std::string& input : formula.inputs()) {
        binding.events.push_back(find_input(events, first, input));
      }
      bindings_.push_back(std::move(binding));
      modes_seen.push_back(modes);
    }
  }
}

void MetricSet::request(std::string_view metric_names) {
  for (const std::string_view name : split(metric_names, ',')) {
    for (Binding& binding : bindings_) {
      if (equal_ignoring_case(binding.definition->name, trim(name))) binding.requested = true;
    }
  }
  std::ranges::stable_sort(bindings_, std::greater{}, &Binding::requested);
}

std::vector<events::Affinity> MetricSet::affinities() const {
  std::vector<events::Affinity> affinities;
  for (const Binding& binding : bindings_) {
    // A clock never has to take turns, and would have to in a group with hardware events.
    if (std::ranges::count(binding.formula.inputs(), "task-clock") > 0) continue;
    events::Affinity together;
    for (const auto& event : binding.events) {
      if (event) together.push_back(*event);
    }
    if (together.size() == binding.events.size()) affinities.push_back(std::move(together));
  }
  return affinities;
}

Metric MetricSet::evaluate(const Binding& binding, std::span<const Count> counts,
                           double elapsed_ns) {
  Metric metric{.name = binding.name,
                .definition = binding.definition,
                .beside = binding.events.front().value_or(0),
                .requested = binding.requested};
  Status status = Status::exact;
  std::vector<double> values;
  std::vector<std::string> missing;
  for (std::size_t input = 0; input < binding.events.size(); ++input) {
    const std::string& name = binding.formula.inputs()[input];
    const auto& event = binding.events[input];
    if (name == elapsed_input) {
      values.push_back(elapsed_ns);
    } else if (const auto value = event ? counts[*event].value() : std::nullopt) {
      values.push_back(static_cast<double>(*value));
      status = weakest(status, counts[*event].status());
      metric.flags |= counts[*event].flags();
    } else {
      missing.push_back(name);
    }
  }

  const auto value = missing.empty() ? binding.formula.evaluate(values) : std::nullopt;
  if (!missing.empty()) {
    metric.reason = "needs " + join(missing, " and ");
  } else if (!value) {
    metric.reason = "its divisor is 0";
  } else if (*value < 0 || (binding.definition->percent && *value > 100)) {
    metric.reason = "unreliable: a part was counted as more than its whole";
  } else {
    metric.value = value;
    metric.status = status;
  }
  return metric;
}

std::vector<Metric> MetricSet::evaluate(std::span<const Count> counts,
                                        std::optional<std::uint64_t> elapsed_ns) const {
  std::vector<Metric> metrics;
  for (const Binding& binding : bindings_) {
    if (elapsed_ns || std::ranges::count(binding.formula.inputs(), elapsed_input) == 0) {
      metrics.push_back(evaluate(binding, counts, static_cast<double>(elapsed_ns.value_or(0))));
    }
  }
  return metrics;
}

Result<std::vector<std::string>> events_for(std::string_view metric_names) {
  std::vector<std::string> needed;
  for (const std::string_view name : split(metric_names, ',')) {
    const auto* definition = std::ranges::find_if(
        table, [&](const Definition& one) { return equal_ignoring_case(one.name, trim(name)); });
    if (definition == std::end(table)) {
      std::vector<std::string> known;
      for (const Definition& one : table) known.emplace_back(one.name);
      return Error{.code = Errc::invalid_argument,
                   .cause = fmt::format("unknown metric '{}'", trim(name)),
                   .fix = "choose from " + join(known, ", ")};
    }
    for (const std::string& input : formula_of(*definition).inputs()) {
      if (input != elapsed_input && std::ranges::count(needed, input) == 0) needed.push_back(input);
    }
  }
  return needed;
}

}  // namespace perftally::metrics
