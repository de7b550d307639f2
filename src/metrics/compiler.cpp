#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/names/builtin.hpp"
#include "events/planning/obstacles.hpp"
#include "metrics/program.hpp"

namespace perftally::metrics {
namespace {

bool is_core(const events::Encoding& encoding) { return encoding.kind == events::PmuKind::core; }

/// For an event that has no encoding here. The tables say so if it is that of an absent uncore PMU.
bool seems_core(const EventName& name, const std::optional<events::Event>& event) {
  if (event && event->unavailable.starts_with("this machine has no ")) return false;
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

  Result<Program> run(std::span<const SharedDefinition> shown) && {
    for (const SharedDefinition& definition : shown) {
      const auto step = step_for(definition);
      PERFTALLY_TRY(step);
      program_.shown.push_back(*step);
      program_.steps[*step].with_siblings = has_siblings(*definition, shown);
    }
    // A threshold may use its own metric, and others that use that one.
    for (const std::size_t index : program_.shown) {
      const Definition& definition = *program_.steps[index].definition;
      if (definition.threshold.empty() || definition.formula.empty()) continue;
      auto threshold = expression(definition.threshold, definition);
      PERFTALLY_TRY(threshold);
      program_.steps[index].threshold = std::move(*threshold);
    }
    // By index, since the needs grow.
    for (std::size_t need = 0, used = program_.needs.size(); need < used; ++need) check_share(need);
    return std::move(program_);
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

  /// If a need is a top-down share, adds those by which it can be checked.
  void check_share(std::size_t index) {
    const Need need = program_.needs[index];
    if (machine_.vendor != events::Vendor::intel || need.encodings.size() != 1) return;
    const auto byte = events::perf_metrics_field(need.encodings.front());
    if (!byte) return;
    const auto sibling = [&](std::string_view name) {
      const EventName wanted{.pmu = machine_.hybrid() ? need.encodings.front().pmu : "",
                             .name = std::string{name},
                             .modifiers = need.name.modifiers};
      const std::size_t known = program_.needs.size();
      const std::size_t found = need_for(wanted.spelled(), {});
      if (found == known) program_.needs.back().only_checks = true;
      return found;
    };
    const std::size_t slots = sibling("slots");
    auto set = std::ranges::find(program_.share_needs, slots, &ShareNeeds::slots);
    if (set == program_.share_needs.end()) {
      set = program_.share_needs.insert(set, {.slots = slots});
      for (unsigned one = 0; one < events::topdown_level_1_nodes; ++one)
        set->shares[one] = sibling(events::perf_metrics_events[one]);
    }
    set->shares[*byte] = index;
  }

  /// Only E-cores have CPU_CLK_UNHALTED.CORE, but as `cycles` it is the sum over both types.
  [[nodiscard]] bool has_shared_alias(const EventName& name) const {
    if (!machine_.hybrid()) return false;
    const auto alias = library_.catalog().find(name.key.substr(0, name.key.find(',')));
    return alias && alias->encodings.size() > 1;
  }

  /// A metric of one type of core means that core's events.
  [[nodiscard]] Need look_up(std::string_view text, const Definition& user) const {
    Need need{.name = EventName::parse(text)};
    EventName& name = need.name;
    EventName bare = name;
    if (bare.names_core_pmu() && !bare.name.empty()) bare.pmu.clear();
    auto event = library_.catalog().find(bare.spelled());
    const bool known = event && !event->encodings.empty();
    need.has_modes = known ? is_core(event->encodings.front()) : seems_core(name, event);
    if (need.has_modes && !machine_.hybrid()) {
      name.pmu = name.terms.empty() ? "" : "cpu";
    } else if (need.has_modes && !name.names_core_type() && !user.pmu.empty()) {
      name.pmu = user.pmu;
    }
    need.unambiguous =
        !need.has_modes || !known || (event->encodings.size() == 1 && !has_shared_alias(name));
    if (name.pmu != bare.pmu) event = library_.catalog().find(name.spelled());

    if (event) need.encodings = event->encodings;
    need.substituted = event && !event->substitution.empty();
    // Another engine may count an event of our own that the PMU cannot.
    if (formula_context_.offline || events::find_builtin(machine_, name.name)) return need;
    need.obstacle = event ? event->unavailable : why_not_known(bare.spelled());
    return need;
  }

  std::size_t need_for(const std::string& text, const Definition& user) {
    const auto [entry, is_new] = need_by_text_.try_emplace({user.pmu, text});
    if (!is_new) return entry->second;
    Need need = look_up(text, user);
    const auto same = std::ranges::find_if(program_.needs, [&](const Need& other) {
      return other.name.key == need.name.key && other.name.pmu == need.name.pmu &&
             other.name.filter() == need.name.filter();
    });
    entry->second = static_cast<std::size_t>(same - program_.needs.begin());
    if (same == program_.needs.end()) program_.needs.push_back(std::move(need));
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
    const SharedDefinition metric = library_.find(user.pmu, input.name);
    // A table may give a metric the name of its event.
    const bool is_event =
        metric.get() == &user && !open_.empty() && library_.catalog().find(input.name).has_value();
    if (!metric || is_event) return Operand{Operand::Kind::need, need_for(input.name, user)};
    const auto step = step_for(metric);
    PERFTALLY_TRY(step);
    return Operand{Operand::Kind::step, *step};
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

  void gather_inputs(Step& step) const {
    for (std::size_t input = 0; input < step.value.operands.size(); ++input) {
      const auto [kind, index] = step.value.operands[input];
      if (kind == Operand::Kind::need) step.needs.insert(index);
      if (kind == Operand::Kind::step) {
        const Step& used = program_.steps[index];
        step.needs.insert(used.needs.begin(), used.needs.end());
        if (step.obstacle.empty()) step.obstacle = used.obstacle;
      }
      if (kind != Operand::Kind::unknown) continue;
      const std::string name = step.value.formula.inputs()[input].text();
      step.obstacle = fmt::format("needs {}, which is not known here", name);
      if (formula_context_.offline)
        step.obstacle += fmt::format("; fix: --constant '{}=VALUE'", name);
    }
  }

  [[nodiscard]] Result<void> check_nesting(const Definition& definition) const {
    if (std::ranges::count(open_, &definition) > 0) {
      std::vector<std::string> names;
      for (auto one = std::ranges::find(open_, &definition); one != open_.end(); ++one)
        names.push_back((*one)->name);
      names.push_back(definition.name);
      return events::malformed("a metric is defined by itself: " + printable(join(names, " uses ")),
                               "mend the table, so that one of them is made of events");
    }
    if (open_.size() < max_reference_depth) return {};
    return events::malformed(
        fmt::format("the metrics that {} uses nest too deeply", printable(open_.front()->name)),
        fmt::format("chain at most {} metrics", max_reference_depth));
  }

  Result<std::size_t> step_for(const SharedDefinition& definition) {
    if (const auto done = step_by_definition_.find(definition.get());
        done != step_by_definition_.end())
      return done->second;
    Step step{.definition = definition, .avoids_groups = avoids_groups(*definition)};
    if (definition->formula.empty()) {
      step.obstacle = why_no_formula();
    } else {
      PERFTALLY_TRY(check_nesting(*definition));
      open_.push_back(definition.get());
      auto value = expression(definition->formula, *definition);
      open_.pop_back();
      PERFTALLY_TRY(value);
      step.value = std::move(*value);
      gather_inputs(step);
    }
    program_.steps.push_back(std::move(step));
    return step_by_definition_[definition.get()] = program_.steps.size() - 1;
  }

  const MetricLibrary& library_;
  const events::Machine& machine_;
  const FormulaContext& formula_context_;
  std::vector<events::CorePmu> cores_;
  Program program_;
  std::map<const Definition*, std::size_t> step_by_definition_;
  std::map<std::pair<std::string, std::string>, std::size_t> need_by_text_;
  std::vector<const Definition*> open_;  ///< Those that are being compiled, outermost first.
};

}  // namespace

std::string Program::obstacle_to(const Step& step) const {
  for (const std::size_t need : step.needs) {
    if (!needs[need].obstacle.empty()) return needs[need].obstacle;
  }
  return step.obstacle;
}

bool Program::follows_modes(const Step& step) const {
  return std::ranges::any_of(step.needs,
                             [&](std::size_t need) { return needs[need].follows_modes(); });
}

Result<Program> compile(std::span<const SharedDefinition> shown, const MetricLibrary& library,
                        const FormulaContext& formula_context) {
  return Compiler{library, formula_context}.run(shown);
}

}  // namespace perftally::metrics
