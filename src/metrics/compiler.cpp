// Compiles the selected metrics for one machine: folds constants and looks up each name.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/names/builtin.hpp"
#include "events/planning/uncountable.hpp"
#include "metrics/compiled_metrics.hpp"

namespace perftally::metrics {
namespace {

/// Guesses whether an event without encodings is a core event.
bool seems_core(const EventName& name, const std::optional<events::Event>& event) {
  if (event && event->missing_pmu == events::MissingPmu::named) return false;
  return (name.pmu.empty() || name.names_core_pmu()) && !name.key.starts_with("unc_") &&
         name.key != "tsc" && name.key != "user_time" && name.key != "system_time";
}

class Compiler {
 public:
  Compiler(const MetricLibrary& library, const FormulaContext& formula_context)
      : library_(library),
        machine_(library.machine()),
        formula_context_(formula_context),
        cores_(events::core_types(machine_)) {}

  Result<CompiledMetrics> run(std::span<const SharedDefinition> shown) && {
    for (const SharedDefinition& definition : shown) {
      const auto metric = index_of_metric(definition);
      PERFTALLY_TRY(metric);
      compiled_.shown.push_back(*metric);
      compiled_.metrics[*metric].with_siblings = has_siblings(*definition, shown);
    }
    // Compile thresholds last: a threshold may refer to its own metric, or to that metric's users.
    for (const std::size_t index : compiled_.shown) {
      const Definition& definition = *compiled_.metrics[index].definition;
      if (definition.threshold.empty() || definition.formula.empty()) continue;
      auto threshold = expression(definition.threshold, definition);
      PERFTALLY_TRY(threshold);
      compiled_.metrics[index].threshold = std::move(*threshold);
    }
    // Iterate by index, since the loop appends to `inputs`.
    for (std::size_t needed = 0, used = compiled_.inputs.size(); needed < used; ++needed)
      add_cross_checks(needed);
    return std::move(compiled_);
  }

 private:
  [[nodiscard]] bool has_siblings(const Definition& node,
                                  std::span<const SharedDefinition> shown) const {
    return std::ranges::all_of(library_.definitions(), [&](const SharedDefinition& other) {
      return other->level != node.level || other->pmu != node.pmu || other->parent != node.parent ||
             std::ranges::count(shown, other) > 0;
    });
  }

  [[nodiscard]] const events::CorePmu& core_of(const Definition& definition) const {
    const auto found = std::ranges::find(cores_, definition.pmu, &events::CorePmu::name);
    return found != cores_.end() ? *found : cores_.front();
  }

  [[nodiscard]] std::string why_not_known(std::string_view name) const {
    if (machine_.core_pmus.empty()) return std::string{machine_.no_pmu_reason()};
    if (machine_.core_pmus.front().only_architectural()) return why_only_architectural(machine_);
    if (name == "slots" || name.starts_with("topdown-")) {
      return fmt::format("the kernel offers no {} event here{}", name,
                         machine_.under_hypervisor ? ", as in most VMs" : "");
    }
    return fmt::format("this machine has no event {}", name);
  }

  /// Why this CPU has no formula for a top-down metric that others have.
  [[nodiscard]] std::string why_no_formula() const {
    if (machine_.core_pmus.empty()) return std::string{machine_.no_pmu_reason()};
    const events::CorePmu& core = machine_.core_pmus.front();
    if (core.only_architectural()) return why_only_architectural(machine_);
    if (machine_.vendor == events::Vendor::amd && !core.microarchitecture.empty()) {
      return library_.find("", "retiring")
                 ? "AMD's top-down has no such metric"
                 : "this CPU has no events that count pipeline slots: AMD's came with Zen 4";
    }
    if (events::lists_word("westmere silvermont knightslanding goldmont goldmontplus",
                           core.microarchitecture))
      return "the tables of Intel and Linux have no top-down metrics for this CPU";
    if (library_.catalog().has_tables()) return "not built in for this CPU, nor in these tables";
    return "not built in for this CPU; fix: give its tables with --event-dir";
  }

  /// If the input is a PERF_METRICS event, adds `slots` and the level 1 events as a cross-check.
  void add_cross_checks(std::size_t index) {
    const InputEvent needed = compiled_.inputs[index];
    if (machine_.vendor != events::Vendor::intel || needed.encodings.size() != 1) return;
    const auto byte = events::perf_metrics_field(needed.encodings.front());
    if (!byte) return;
    const auto sibling = [&](std::string_view name) {
      const EventName wanted{.pmu = machine_.hybrid() ? needed.encodings.front().pmu : "",
                             .name = std::string{name},
                             .modifiers = needed.name.modifiers};
      const std::size_t known = compiled_.inputs.size();
      const std::size_t found = index_of_event(wanted.spelled(), {});
      if (found == known) compiled_.inputs.back().only_for_checks = true;
      return found;
    };
    const std::size_t slots = sibling("slots");
    auto set = std::ranges::find(compiled_.perf_metrics_inputs, slots, &PerfMetricsInputs::slots);
    if (set == compiled_.perf_metrics_inputs.end()) {
      set = compiled_.perf_metrics_inputs.insert(set, {.slots = slots});
      for (unsigned one = 0; one < events::topdown_level_1_nodes; ++one)
        set->shares[one] = sibling(events::perf_metrics_events[one]);
    }
    set->shares[*byte] = index;
  }

  /// Whether the event's generic alias exists on several types of core. For example, only E-cores
  /// have CPU_CLK_UNHALTED.CORE, but its alias `cycles` is the sum over all types.
  [[nodiscard]] bool has_shared_alias(const EventName& name) const {
    if (!machine_.hybrid()) return false;
    const auto alias = library_.catalog().find(name.key.substr(0, name.key.find(',')));
    return alias && alias->encodings.size() > 1;
  }

  /// `user` is the metric whose formula names the event. The event inherits its type of core.
  [[nodiscard]] InputEvent look_up(std::string_view text, const Definition& user) const {
    InputEvent needed{.name = EventName::parse(text)};
    EventName& name = needed.name;
    EventName bare = name;
    if (bare.names_core_pmu() && !bare.name.empty()) bare.pmu.clear();
    auto event = library_.catalog().find(bare.spelled());
    const bool known = event && !event->encodings.empty();
    needed.has_modes = known ? event->encodings.front().is_core() : seems_core(name, event);
    if (needed.has_modes && !machine_.hybrid()) {
      name.pmu = name.terms.empty() ? "" : "cpu";
    } else if (needed.has_modes && !name.names_core_type() && !user.pmu.empty()) {
      name.pmu = user.pmu;
    }
    needed.unambiguous =
        !needed.has_modes || !known || (event->encodings.size() == 1 && !has_shared_alias(name));
    if (name.pmu != bare.pmu) event = library_.catalog().find(name.spelled());

    if (event) needed.encodings = event->encodings;
    needed.substituted = event && !event->substitution.empty();
    // A built-in event is not marked unavailable, since the soft engine may count it.
    if (formula_context_.offline || events::find_builtin(machine_, name.name)) return needed;
    needed.unavailable = event ? event->unavailable : why_not_known(bare.spelled());
    return needed;
  }

  std::size_t index_of_event(const std::string& text, const Definition& user) {
    const auto [entry, is_new] = event_by_text_.try_emplace({user.pmu, text});
    if (!is_new) return entry->second;
    InputEvent needed = look_up(text, user);
    const auto same = std::ranges::find_if(compiled_.inputs, [&](const InputEvent& other) {
      return other.name.key == needed.name.key && other.name.pmu == needed.name.pmu &&
             other.name.filter() == needed.name.filter();
    });
    entry->second = static_cast<std::size_t>(same - compiled_.inputs.begin());
    if (same == compiled_.inputs.end()) compiled_.inputs.push_back(std::move(needed));
    return entry->second;
  }

  [[nodiscard]] std::optional<double> constant(const Input& input, const Definition& user) const {
    if (input.kind == Input::Kind::name) return std::nullopt;
    if (input.kind == Input::Kind::literal)
      return literal(input.name, machine_, core_of(user), formula_context_);
    const auto given = formula_context_.constants.find(lowercase(input.text()));
    if (given != formula_context_.constants.end()) return given->second;
    if (input.kind == Input::Kind::cpu_id) return has_id(machine_, core_of(user), input.name);
    const std::size_t sources = look_up(input.name, user).encodings.size();
    if (input.kind == Input::Kind::has_event) return sources > 0;
    return sources > 0 ? std::optional{static_cast<double>(sources)} : std::nullopt;
  }

  Result<Operand> operand(const Input& input, const Definition& user) {
    if (input.kind != Input::Kind::name) return Operand{};
    if (input.name == "duration_time") return Operand{Operand::Kind::elapsed};
    const SharedDefinition used = library_.find(user.pmu, input.name);
    // A table may give a metric the name of its event.
    const bool is_event = used.get() == &user && !in_progress_.empty() &&
                          library_.catalog().find(input.name).has_value();
    if (!used || is_event) return Operand{Operand::Kind::event, index_of_event(input.name, user)};
    const auto index = index_of_metric(used);
    PERFTALLY_TRY(index);
    return Operand{Operand::Kind::metric, *index};
  }

  Result<Expression> expression(const std::string& text, const Definition& user) {
    const auto formula = Formula::parse(text);
    if (!formula) {
      return events::malformed(fmt::format("{}: {}", printable(user.name), formula.error().cause),
                               formula.error().fix);
    }
    Expression result{formula->folded([&](const Input& input) { return constant(input, user); })};
    for (const Input& input : result.formula.inputs()) {
      const auto source = operand(input, user);
      PERFTALLY_TRY(source);
      result.operands.push_back(*source);
    }
    return result;
  }

  [[nodiscard]] bool avoids_groups(const Definition& definition) const {
    const std::string& constraint = definition.constraint;
    if (constraint == "NO_GROUP_EVENTS_SMT")
      return literal("smt_on", machine_, core_of(definition), formula_context_) != 0;
    return constraint == "NO_GROUP_EVENTS" ||
           (machine_.nmi_watchdog &&
            (constraint == "NO_GROUP_EVENTS_NMI" || constraint == "NO_NMI_WATCHDOG"));
  }

  void gather_inputs(CompiledMetric& metric) const {
    for (std::size_t input = 0; input < metric.value.operands.size(); ++input) {
      const auto [kind, index] = metric.value.operands[input];
      if (kind == Operand::Kind::event) metric.inputs.insert(index);
      if (kind == Operand::Kind::metric) {
        const CompiledMetric& used = compiled_.metrics[index];
        metric.inputs.insert(used.inputs.begin(), used.inputs.end());
        if (metric.unavailable.empty()) metric.unavailable = used.unavailable;
      }
      if (kind != Operand::Kind::unknown) continue;
      const std::string name = metric.value.formula.inputs()[input].text();
      metric.unavailable = fmt::format("needs {}, which is not known here", name);
      if (formula_context_.offline)
        metric.unavailable += fmt::format("; fix: --constant '{}=VALUE'", name);
    }
  }

  [[nodiscard]] Result<void> check_nesting(const Definition& definition) const {
    if (std::ranges::count(in_progress_, &definition) > 0) {
      std::vector<std::string> names;
      for (auto one = std::ranges::find(in_progress_, &definition); one != in_progress_.end();
           ++one)
        names.push_back((*one)->name);
      names.push_back(definition.name);
      return events::malformed("a metric is defined by itself: " + printable(join(names, " uses ")),
                               "mend the table, so that one of them is made of events");
    }
    if (in_progress_.size() < max_reference_depth) return {};
    return events::malformed(fmt::format("the metrics that {} uses nest too deeply",
                                         printable(in_progress_.front()->name)),
                             fmt::format("chain at most {} metrics", max_reference_depth));
  }

  Result<std::size_t> index_of_metric(const SharedDefinition& definition) {
    if (const auto done = metric_by_definition_.find(definition.get());
        done != metric_by_definition_.end())
      return done->second;
    CompiledMetric metric{.definition = definition, .avoids_groups = avoids_groups(*definition)};
    if (definition->formula.empty()) {
      metric.unavailable = why_no_formula();
    } else {
      PERFTALLY_TRY(check_nesting(*definition));
      in_progress_.push_back(definition.get());
      auto value = expression(definition->formula, *definition);
      in_progress_.pop_back();
      PERFTALLY_TRY(value);
      metric.value = std::move(*value);
      gather_inputs(metric);
    }
    compiled_.metrics.push_back(std::move(metric));
    return metric_by_definition_[definition.get()] = compiled_.metrics.size() - 1;
  }

  const MetricLibrary& library_;
  const events::Machine& machine_;
  const FormulaContext& formula_context_;
  std::vector<events::CorePmu> cores_;
  CompiledMetrics compiled_;
  std::map<const Definition*, std::size_t> metric_by_definition_;
  std::map<std::pair<std::string, std::string>, std::size_t> event_by_text_;
  std::vector<const Definition*> in_progress_;  ///< The metrics being compiled, outermost first.
};

}  // namespace

std::string CompiledMetrics::why_unavailable(const CompiledMetric& metric) const {
  for (const std::size_t needed : metric.inputs) {
    if (!inputs[needed].unavailable.empty()) return inputs[needed].unavailable;
  }
  return metric.unavailable;
}

bool CompiledMetrics::follows_modes(const CompiledMetric& metric) const {
  return std::ranges::any_of(metric.inputs,
                             [&](std::size_t needed) { return inputs[needed].follows_modes(); });
}

Result<CompiledMetrics> compile(std::span<const SharedDefinition> shown,
                                const MetricLibrary& library,
                                const FormulaContext& formula_context) {
  return Compiler{library, formula_context}.run(shown);
}

}  // namespace perftally::metrics
