#include "metrics/metric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <functional>

#include "base/text.hpp"
#include "events/names/suggest.hpp"
#include "metrics/compiled_metrics.hpp"
#include "os/process_wide.hpp"

namespace perftally::metrics {
namespace {

using events::Event;

constexpr std::string_view elapsed_input = "duration_time";

/// Formulas are parsed on first use: the tool scans all ratios at every start, but most event lists
/// need only a few.
struct LazyFormula {
  std::string first_input;
  std::optional<Formula> formula;
};

struct RatioTable {
  std::vector<Definition> definitions;
  std::vector<LazyFormula> formulas;
};

/// Relies on data/metrics.inc having a space after the first name of each formula.
std::string first_name_in(std::string_view formula) {
  while (formula.front() < 'A') formula.remove_prefix(1);
  std::string name{formula.substr(0, formula.find(' '))};
  std::erase(name, '\\');
  return name;
}

RatioTable& ratio_table() {
  struct RatioRow {
    std::string_view name, formula, caption, perf_caption;
    bool percent = false;
  };
  static constexpr RatioRow rows[] = {
#include "data/metrics.inc"
  };
  const os::ProcessWide<RatioTable> all;
  if (!all->definitions.empty()) return *all;
  all->definitions.reserve(std::size(rows));
  for (const RatioRow& row : rows) {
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
  RatioTable& all = ratio_table();
  return all.formulas[static_cast<std::size_t>(&definition - all.definitions.data())];
}

const Formula& formula_of(const Definition& definition) {
  LazyFormula& entry = entry_of(definition);
  const os::ProcessWide<RatioTable> lock;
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
    return all.size() == 1 && all[0].is_core() ? all[0].pmu : "";
  };
  const bool same_cores =
      core_type(a).empty() || core_type(b).empty() || core_type(a) == core_type(b);
  return modes_of(a) == modes_of(b) && same_cores;
}

/// Finds the event `name` to combine with `first`, preferring one from the same pair of braces.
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

/// The bias (an empty region's count) is only a median, and the start and stop code overlaps with
/// the region in the pipeline. The error that remains must be small compared with the region.
constexpr std::uint64_t least_multiple_of_bias = 10;

/// Compares the bias with the largest count that is not a time: `slots`, or the CPU's equivalent.
bool is_too_short(std::span<const Count> counts) {
  std::uint64_t counted = 0;
  std::uint64_t bias = 0;
  for (const Count& count : counts) {
    const auto raw = count.raw();
    if (!raw || !count.unit().empty() || count.engine() == Engine::soft) continue;
    counted = std::max(counted, *raw - std::min(*raw, count.bias()));
    bias = std::max(bias, count.bias());
  }
  return counted / least_multiple_of_bias < bias;
}

}  // namespace

std::string modes_of(const Event& event) {
  const events::Modifiers& modifiers = event.modifiers;
  return fmt::format("{}{}{}", modifiers.user ? "u" : "", modifiers.kernel ? "k" : "",
                     modifiers.hypervisor ? "h" : "");
}

std::span<const Definition> definitions() { return ratio_table().definitions; }

const Definition* find_ratio(std::string_view name) {
  for (const Definition& ratio : definitions()) {
    if (equal_ignoring_case(ratio.name, trim(name))) return &ratio;
  }
  return nullptr;
}

const Metric* first_beside(std::span<const Metric> metrics, std::size_t count) {
  const auto found = std::ranges::find_if(
      metrics, [&](const Metric& metric) { return metric.beside == count && metric.value; });
  return found == metrics.end() ? nullptr : &*found;
}

MetricSet::MetricSet(std::span<const Event> events, const Selection& selection)
    : compiled_(selection.compiled) {
  for (const Definition& definition : definitions()) {
    const std::string& first_input = entry_of(definition).first_input;
    std::vector<std::string> modes_seen;
    for (const Event& first : events) {
      if (!equal_ignoring_case(first.canonical, first_input)) continue;
      const std::string modes = modes_of(first);
      if (std::ranges::count(modes_seen, modes) > 0) continue;

      const Formula& formula = formula_of(definition);
      BoundRatio ratio{.name = definition.name, .definition = &definition, .formula = &formula};
      if (!modes_seen.empty()) ratio.name += ":" + (modes.empty() ? "ukh" : modes);
      for (const Input& input : formula.inputs()) {
        ratio.events.push_back(find_input(events, first, input.name));
      }
      ratios_.push_back(std::move(ratio));
      modes_seen.push_back(modes);
    }
  }
  if (!selection.ratios.empty()) request(selection.ratios);
  if (!compiled_) return;
  for (EventBinding& binding : bind_events(*compiled_, events)) {
    if (event_bindings_.empty() || suffice_for_a_metric(*compiled_, binding))
      event_bindings_.push_back(std::move(binding));
  }
}

void MetricSet::request(std::string_view metric_names) {
  for (const std::string_view name : split(metric_names, ',')) {
    for (BoundRatio& ratio : ratios_) ratio.requested |= ratio.definition == find_ratio(name);
  }
  std::ranges::stable_sort(ratios_, std::greater{}, &BoundRatio::requested);
}

std::vector<events::GroupingHint> MetricSet::ratio_hints() const {
  std::vector<events::GroupingHint> hints;
  for (const BoundRatio& ratio : ratios_) {
    // task-clock is never multiplexed on its own, but would be in a group with hardware events.
    if (uses(*ratio.formula, "task-clock")) continue;
    events::GroupingHint together;
    for (const auto& event : ratio.events) {
      if (event) together.push_back(*event);
    }
    if (together.size() == ratio.events.size()) hints.push_back(std::move(together));
  }
  return hints;
}

std::vector<events::GroupingHint> MetricSet::cpu_metric_hints() const {
  std::vector<events::GroupingHint> all;
  for (const EventBinding& binding : event_bindings_)
    std::ranges::move(grouping_hints(*compiled_, binding.events), std::back_inserter(all));
  return all;
}

std::size_t MetricSet::events_used() const {
  std::size_t used = 0;
  for (const EventBinding& binding : event_bindings_) {
    for (std::size_t input = 0; input < binding.events.size(); ++input)
      used += binding.events[input] && !compiled_->inputs[input].only_for_checks ? 1 : 0;
  }
  return used;
}

Metric MetricSet::evaluate(const BoundRatio& ratio, std::span<const Count> counts,
                           double elapsed_ns) {
  Metric metric{.name = ratio.name,
                .definition = {std::shared_ptr<void>{}, ratio.definition},  // Never freed.
                .beside = ratio.events.front().value_or(0),
                .requested = ratio.requested};
  Status status = Status::exact;
  std::vector<double> values;
  std::vector<std::string> missing;
  for (std::size_t input = 0; input < ratio.events.size(); ++input) {
    const std::string& name = ratio.formula->inputs()[input].name;
    const auto& event = ratio.events[input];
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

  const auto value = missing.empty() ? ratio.formula->evaluate(values) : std::nullopt;
  if (!missing.empty()) {
    metric.reason = "needs " + join(missing, " and ");
  } else if (!value) {
    metric.reason = "its divisor is 0";
  } else if (*value < 0 || (ratio.definition->percent && *value > 100)) {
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
  for (const BoundRatio& ratio : ratios_) {
    if (elapsed_ns || !uses(*ratio.formula, elapsed_input)) {
      metrics.push_back(evaluate(ratio, counts, static_cast<double>(elapsed_ns.value_or(0))));
    }
  }
  for (const EventBinding& binding : event_bindings_) {
    const auto first = static_cast<std::ptrdiff_t>(metrics.size());
    const bool is_further = &binding != &event_bindings_.front();
    evaluate_metrics(*compiled_, {binding.events, counts, elapsed_ns, is_further}, metrics);
    if (event_bindings_.size() == 1) break;
    for (Metric& metric : std::span{metrics.begin() + first, metrics.end()})
      label_with_modes(metric, binding.filter, is_further);
  }
  return metrics;
}

std::vector<Metric> MetricSet::evaluate_region(std::span<const Count> counts,
                                               std::optional<std::uint64_t> elapsed_ns) const {
  std::vector<Metric> all = evaluate(counts, elapsed_ns);
  if (!is_too_short(counts)) return all;
  for (Metric& metric : all) {
    if (metric.definition->level == 0) continue;
    metric = {.name = metric.name,
              .definition = metric.definition,
              .beside = metric.beside,
              .reason = fmt::format("too short for top-down: less than {} times what its edges "
                                    "cost; fix: put a loop inside the region",
                                    least_multiple_of_bias),
              .requested = metric.requested};
  }
  return all;
}

void use_either_clock(std::span<Event> events) {
  if (std::ranges::count(events, "task-clock", &Event::canonical) > 0) return;
  for (Event& event : events) {
    if (event.canonical == "cpu-clock") event.canonical = "task-clock";
  }
}

Result<std::vector<std::string>> events_for(std::string_view metric_names) {
  std::vector<std::string> needed;
  for (const std::string_view name : split(metric_names, ',')) {
    const Definition* definition = find_ratio(name);
    if (definition == nullptr) {
      std::vector<std::string> known;
      for (const Definition& one : definitions()) known.emplace_back(one.name);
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
