// Evaluates compiled metrics on counts, checks their consistency, and marks the bottleneck.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "metrics/compiled_metrics.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {
namespace {

/// A metric's value before scaling, with the status and the problems of its inputs.
struct Outcome {
  double value = unknown_value;
  Status status = Status::exact;
  Flags flags;
  std::set<std::size_t> missing;  ///< Indices into CompiledMetrics::inputs, like `uncorrected`.
  std::set<std::size_t> uncorrected;
  bool lacks_time = false;
  std::string contradiction;  ///< Why the counts behind the value are inconsistent.

  void combine_with(const Outcome& input) {
    status = weakest(status, input.status);
    flags |= input.flags;
    missing.insert(input.missing.begin(), input.missing.end());
    uncorrected.insert(input.uncorrected.begin(), input.uncorrected.end());
    lacks_time = lacks_time || input.lacks_time;
    if (contradiction.empty()) contradiction = input.contradiction;
  }
};

class Evaluator {
 public:
  Evaluator(const CompiledMetrics& compiled, const EvaluationInput& given)
      : compiled_(compiled), given_(given) {
    for (const PerfMetricsInputs& inputs : compiled.perf_metrics_inputs) check_perf_metrics(inputs);
    outcomes_.reserve(compiled.metrics.size());
    for (const CompiledMetric& entry : compiled.metrics) {
      outcomes_.push_back(evaluate(entry.value, entry.definition->level));
      check_range(*entry.definition, outcomes_.back());
    }
    for (std::size_t index = 0; index < compiled.metrics.size(); ++index) check_tree(index);
  }

  [[nodiscard]] Metric metric(std::size_t index) const {
    const CompiledMetric& entry = compiled_.metrics[index];
    const Outcome& outcome = outcomes_[index];
    Metric metric{.name = entry.definition->name,
                  .definition = entry.definition,
                  .beside = Metric::no_count,
                  .requested = true};
    const double value = outcome.value * entry.definition->scale;
    if (!std::isfinite(value) || !outcome.contradiction.empty()) {
      std::optional<std::string> why = reason(entry, outcome);
      metric.divides_by_zero = !why;
      metric.reason = std::move(why).value_or("its divisor is 0");
      metric.contradicted = std::isfinite(value);
      return metric;
    }
    metric.value = value;
    metric.status = outcome.status;
    metric.flags = outcome.flags;
    metric.uncorrected = names(outcome.uncorrected);
    const Outcome above = entry.threshold ? evaluate(*entry.threshold, 0) : Outcome{};
    if (!std::isnan(above.value) && above.contradiction.empty())
      metric.above_threshold = above.value != 0;
    return metric;
  }

 private:
  void check_perf_metrics(const PerfMetricsInputs& inputs) {
    events::PerfMetricsCounts counts;
    const auto value_of = [&](std::optional<std::size_t> input) -> std::optional<std::uint64_t> {
      const auto event = input ? given_.events[*input] : std::nullopt;
      if (!event) return std::nullopt;
      counts.scaled = counts.scaled || given_.counts[*event].status() == Status::scaled;
      return given_.counts[*event].value();
    };
    counts.slots = value_of(inputs.slots);
    std::ranges::transform(inputs.shares, counts.shares.begin(), value_of);
    const std::string contradiction = counts.contradiction();
    if (contradiction.empty()) return;
    contradicted_[inputs.slots] = contradiction;
    for (const auto& input : inputs.shares) {
      if (input) contradicted_[*input] = contradiction;
    }
  }

  /// Nodes of levels 1 and 2 are fractions of all slots. Deeper nodes are estimates that may
  /// overlap, so they are not checked.
  static void check_range(const Definition& node, Outcome& outcome) {
    constexpr double tolerance = 5;
    const double percent = outcome.value * node.scale;
    if (!node.percent || node.level < 1 || node.level > 2 || !outcome.contradiction.empty()) return;
    if (percent < -tolerance || percent > 100 + tolerance)
      outcome.contradiction = fmt::format("{} comes to {:.0f}% of the whole", node.name, percent);
  }

  /// Checks a whole top-down tree. To run once for each tree, it acts only on the `retiring` node.
  void check_tree(std::size_t index) {
    const Definition& node = *compiled_.metrics[index].definition;
    if (node.level != 1 || !node.name.ends_with("retiring")) return;
    if (!outcomes_[index].contradiction.empty()) return;
    const std::string contradiction = nothing_retired(index)
                                          ? "nothing retired, as in a VM that filters these events"
                                          : check_sum(compiled_.metrics[index]);
    for (std::size_t other = 0; other < outcomes_.size() && !contradiction.empty(); ++other) {
      const Definition& definition = *compiled_.metrics[other].definition;
      if (definition.level > 0 && definition.pmu == node.pmu)
        outcomes_[other].contradiction = contradiction;
    }
  }

  /// Running code always retires something. Only a PERF_METRICS field can round that down to 0.
  [[nodiscard]] bool nothing_retired(std::size_t retiring) const {
    return outcomes_[retiring].value == 0 &&
           std::ranges::none_of(compiled_.metrics[retiring].inputs, [&](std::size_t input) {
             return compiled_.inputs[input].name.key == events::perf_metrics_events[0];
           });
  }

  /// Some CPUs count each level 1 node with its own event, so nothing forces the nodes to add up to
  /// 100%. The bounds are wide, since those events may be multiplexed.
  [[nodiscard]] std::string check_sum(const CompiledMetric& retiring) const {
    double sum = 0;
    std::size_t nodes = 0;
    for (const std::size_t entry : compiled_.shown) {
      const Definition& node = *compiled_.metrics[entry].definition;
      if (node.level != 1 || !node.percent || node.pmu != retiring.definition->pmu) continue;
      sum += outcomes_[entry].value * node.scale;
      ++nodes;
    }
    const bool is_whole = retiring.with_siblings && nodes >= events::topdown_level_1_nodes;
    if (!is_whole || std::isnan(sum) || (sum >= 50 && sum <= 150)) return {};
    return fmt::format("level 1 adds up to {:.0f}% of the slots", sum);
  }

  [[nodiscard]] Outcome read(std::size_t input, int level) const {
    const std::string& key = compiled_.inputs[input].name.key;
    const auto event = given_.events[input];
    if (!event && (level == 1 || level == 2) && is_correction(key))
      return {.value = 0, .flags = Flag::proxy, .uncorrected = {input}};
    const auto value = event ? given_.counts[*event].value() : std::nullopt;
    if (!value) return {.missing = {input}};
    const Count& count = given_.counts[*event];
    // perf's formulas take these two times in seconds, like duration_time.
    const double scale = key == "user_time" || key == "system_time" ? 1e-9 : 1;
    Outcome outcome{static_cast<double>(*value) * scale, count.status(), count.flags()};
    if (const auto found = contradicted_.find(input); found != contradicted_.end())
      outcome.contradiction = found->second;
    return outcome;
  }

  [[nodiscard]] Outcome read(const Operand& operand, int level) const {
    if (operand.kind == Operand::Kind::event) return read(operand.index, level);
    if (operand.kind == Operand::Kind::metric) return outcomes_[operand.index];
    if (operand.kind == Operand::Kind::unknown) return {};
    if (!given_.elapsed_ns) return {.lacks_time = true};
    return {static_cast<double>(*given_.elapsed_ns) / 1e9, Status::counted};
  }

  [[nodiscard]] Outcome evaluate(const Expression& expression, int level) const {
    Outcome outcome;
    std::vector<double> values;
    for (const Operand& operand : expression.operands) {
      const Outcome input = read(operand, level);
      outcome.combine_with(input);
      values.push_back(input.value);
    }
    outcome.value = expression.formula.evaluate(values).value_or(unknown_value);
    return outcome;
  }

  [[nodiscard]] std::vector<std::string> names(const std::set<std::size_t>& inputs) const {
    std::vector<std::string> all;
    all.reserve(inputs.size());
    for (const std::size_t input : inputs) all.push_back(compiled_.inputs[input].name.spelled());
    return all;
  }

  /// Why a metric has no value. Empty if no input is missing, which means that it divided by zero.
  [[nodiscard]] std::optional<std::string> reason(const CompiledMetric& entry,
                                                  const Outcome& outcome) const {
    if (std::string unavailable = compiled_.why_unavailable(entry); !unavailable.empty())
      return unavailable;
    if (!outcome.contradiction.empty()) return "unreliable: " + outcome.contradiction;
    for (const std::size_t input : outcome.missing) {
      if (const auto event = given_.events[input]) {
        const Count& count = given_.counts[*event];
        return fmt::format("needs {}: {}", count.event(), count.reason());
      }
    }
    std::vector<std::string> absent = names(outcome.missing);
    if (outcome.lacks_time) absent.emplace_back("duration_time");
    if (absent.empty()) return std::nullopt;
    if (absent.size() <= 2) return "needs " + join(absent, " and ");
    return fmt::format("needs {} and {} more events", absent.front(), absent.size() - 1);
  }

  const CompiledMetrics& compiled_;
  const EvaluationInput& given_;
  std::map<std::size_t, std::string> contradicted_;  ///< For each inconsistent input, the reason.
  std::vector<Outcome> outcomes_;
};

/// The node among `sibling` and its siblings that loses the most slots. Null if that is unknown, or
/// if the node is below its threshold.
Metric* largest_loss(std::span<Metric> metrics, const Definition& sibling) {
  Metric* largest = nullptr;
  for (Metric& metric : metrics) {
    const Definition& node = *metric.definition;
    if (node.pmu != sibling.pmu || node.level != sibling.level || node.parent != sibling.parent ||
        node.name.ends_with("retiring"))
      continue;
    // A node without a value might be the largest. But at levels deeper than 2, 0 / 0 only means
    // that nothing happened.
    if (!metric.value && (node.level <= 2 || !metric.divides_by_zero)) return nullptr;
    if (!(metric.value > 0)) continue;
    if (largest == nullptr || metric.value > largest->value) largest = &metric;
  }
  return largest != nullptr && largest->above_threshold != false ? largest : nullptr;
}

/// `indices` has the index of each of `metrics` in `compiled.metrics`.
void mark_bottleneck(const CompiledMetrics& compiled, std::span<const std::size_t> indices,
                     std::span<Metric> metrics) {
  for (std::size_t index = 0; index < metrics.size(); ++index) {
    const Definition& node = *metrics[index].definition;
    const auto is_marked_parent = [&](const Metric& other) {
      return other.bottleneck && other.name == node.parent && other.definition->pmu == node.pmu;
    };
    metrics[index].bottleneck =
        compiled.metrics[indices[index]].with_siblings &&
        (node.level == 1 || std::ranges::any_of(metrics.first(index), is_marked_parent)) &&
        largest_loss(metrics, node) == &metrics[index];
  }
}

}  // namespace

void evaluate_metrics(const CompiledMetrics& compiled, const EvaluationInput& given,
                      std::vector<Metric>& metrics) {
  const Evaluator evaluator{compiled, given};
  std::vector<std::size_t> indices = compiled.shown;
  std::erase_if(indices, [&](std::size_t entry) {
    return given.only_by_modes && !compiled.follows_modes(compiled.metrics[entry]);
  });
  for (const std::size_t entry : indices) metrics.push_back(evaluator.metric(entry));
  mark_bottleneck(compiled, indices, std::span{metrics}.last(indices.size()));
}

}  // namespace perftally::metrics
