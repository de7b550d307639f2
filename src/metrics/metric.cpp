#include "metrics/metric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "events/names/suggest.hpp"
#include "metrics/program.hpp"
#include "os/process_wide.hpp"

namespace perftally::metrics {
namespace {

using events::Event;

constexpr std::string_view elapsed_input = "duration_time";

/// Every start of the tool binds the table, and most lists of events need few of its formulas.
struct LazyFormula {
  std::string first_input;
  std::optional<Formula> formula;
};

struct Ratios {
  std::vector<Definition> definitions;
  std::vector<LazyFormula> formulas;
};

/// In the table, a space follows the first name.
std::string first_name_in(std::string_view formula) {
  while (formula.front() < 'A') formula.remove_prefix(1);
  std::string name{formula.substr(0, formula.find(' '))};
  std::erase(name, '\\');
  return name;
}

Ratios& ratios() {
  struct Row {
    std::string_view name, formula, caption, perf_caption;
    bool percent = false;
  };
  static constexpr Row rows[] = {
#include "data/metrics.inc"
  };
  const os::ProcessWide<Ratios> all;
  if (!all->definitions.empty()) return *all;
  all->definitions.reserve(std::size(rows));
  for (const Row& row : rows) {
    all->definitions.push_back({.name = std::string{row.name},
                                .formula = std::string{row.formula},
                                .caption = std::string{row.caption},
                                .perf_caption = std::string{row.perf_caption},
                                .percent = row.percent,
                                .unit = row.percent ? "%" : ""});
    all->formulas.push_back({.first_input = first_name_in(row.formula)});
  }
  return *all;
}

LazyFormula& entry_of(const Definition& definition) {
  Ratios& all = ratios();
  return all.formulas[static_cast<std::size_t>(&definition - all.definitions.data())];
}

const Formula& formula_of(const Definition& definition) {
  LazyFormula& entry = entry_of(definition);
  const os::ProcessWide<Ratios> lock;
  if (!entry.formula) entry.formula = Formula::parse(definition.formula).value();
  return *entry.formula;
}

bool uses(const Formula& formula, std::string_view name) {
  return std::ranges::count(formula.inputs(), name, &Input::name) > 0;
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

void label_with_modes(Metric& metric, const std::string& filter, bool renames) {
  auto definition = std::make_shared<Definition>(*metric.definition);
  definition->modes = filter.empty() ? "ukh" : filter;
  if (renames) metric.name += ':' + definition->modes;
  if (renames && !definition->parent.empty()) definition->parent += ':' + definition->modes;
  metric.definition = std::move(definition);
}

}  // namespace

std::string modes_of(const Event& event) {
  const events::Modifiers& modifiers = event.modifiers;
  return fmt::format("{}{}{}", modifiers.user ? "u" : "", modifiers.kernel ? "k" : "",
                     modifiers.hypervisor ? "h" : "");
}

std::span<const Definition> definitions() { return ratios().definitions; }

const Metric* first_beside(std::span<const Metric> metrics, std::size_t count) {
  const auto found = std::ranges::find_if(
      metrics, [&](const Metric& metric) { return metric.beside == count && metric.value; });
  return found == metrics.end() ? nullptr : &*found;
}

MetricSet::MetricSet(std::span<const Event> events, const Selection& selection)
    : program_(selection.program) {
  for (const Definition& definition : definitions()) {
    const std::string& first_input = entry_of(definition).first_input;
    std::vector<std::string> modes_seen;
    for (const Event& first : events) {
      if (!equal_ignoring_case(first.canonical, first_input)) continue;
      const std::string modes = modes_of(first);
      if (std::ranges::count(modes_seen, modes) > 0) continue;

      const Formula& formula = formula_of(definition);
      Binding binding{.name = definition.name, .definition = &definition, .formula = &formula};
      if (!modes_seen.empty()) binding.name += ":" + (modes.empty() ? "ukh" : modes);
      for (const Input& input : formula.inputs()) {
        binding.events.push_back(find_input(events, first, input.name));
      }
      bindings_.push_back(std::move(binding));
      modes_seen.push_back(modes);
    }
  }
  if (!selection.ratios.empty()) request(selection.ratios);
  if (!program_) return;
  for (Inputs& inputs : bind_events(*program_, events)) {
    if (program_inputs_.empty() || suffice_for_a_metric(*program_, inputs))
      program_inputs_.push_back(std::move(inputs));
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

std::vector<events::GroupingHint> MetricSet::ratio_hints() const {
  std::vector<events::GroupingHint> affinities;
  for (const Binding& binding : bindings_) {
    // A clock never has to take turns, and would have to in a group with hardware events.
    if (uses(*binding.formula, "task-clock")) continue;
    events::GroupingHint together;
    for (const auto& event : binding.events) {
      if (event) together.push_back(*event);
    }
    if (together.size() == binding.events.size()) affinities.push_back(std::move(together));
  }
  return affinities;
}

std::vector<events::GroupingHint> MetricSet::cpu_metric_hints() const {
  std::vector<events::GroupingHint> all;
  for (const Inputs& inputs : program_inputs_)
    std::ranges::move(wishes_of(*program_, inputs.events), std::back_inserter(all));
  return all;
}

std::size_t MetricSet::events_used() const {
  std::size_t used = 0;
  for (const Inputs& inputs : program_inputs_) {
    for (std::size_t need = 0; need < inputs.events.size(); ++need)
      used += inputs.events[need] && !program_->needs[need].only_checks ? 1 : 0;
  }
  return used;
}

Metric MetricSet::evaluate(const Binding& binding, std::span<const Count> counts,
                           double elapsed_ns) {
  Metric metric{.name = binding.name,
                .definition = {std::shared_ptr<void>{}, binding.definition},  // Never freed.
                .beside = binding.events.front().value_or(0),
                .requested = binding.requested};
  Status status = Status::exact;
  std::vector<double> values;
  std::vector<std::string> missing;
  for (std::size_t input = 0; input < binding.events.size(); ++input) {
    const std::string& name = binding.formula->inputs()[input].name;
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

  const auto value = missing.empty() ? binding.formula->evaluate(values) : std::nullopt;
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
    if (elapsed_ns || !uses(*binding.formula, elapsed_input)) {
      metrics.push_back(evaluate(binding, counts, static_cast<double>(elapsed_ns.value_or(0))));
    }
  }
  for (const Inputs& inputs : program_inputs_) {
    const auto first = static_cast<std::ptrdiff_t>(metrics.size());
    const bool is_further = &inputs != &program_inputs_.front();
    run_program(*program_, {inputs.events, counts, elapsed_ns, is_further}, metrics);
    if (program_inputs_.size() == 1) break;
    for (Metric& metric : std::span{metrics.begin() + first, metrics.end()})
      label_with_modes(metric, inputs.filter, is_further);
  }
  return metrics;
}

Result<std::vector<std::string>> events_for(std::string_view metric_names) {
  const std::span<const Definition> table = definitions();
  std::vector<std::string> needed;
  for (const std::string_view name : split(metric_names, ',')) {
    const auto definition = std::ranges::find_if(
        table, [&](const Definition& one) { return equal_ignoring_case(one.name, trim(name)); });
    if (definition == table.end()) {
      std::vector<std::string> known;
      for (const Definition& one : table) known.emplace_back(one.name);
      return Error{.code = Errc::invalid_argument,
                   .cause = fmt::format("unknown metric '{}'", trim(name)),
                   .fix = events::suggest(trim(name), known, "choose from " + join(known, ", "))};
    }
    for (const auto& [kind, input] : formula_of(*definition).inputs()) {
      if (input != elapsed_input && std::ranges::count(needed, input) == 0) needed.push_back(input);
    }
  }
  return needed;
}

}  // namespace perftally::metrics
