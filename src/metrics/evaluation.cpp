// Runs a program on counts, and finds the bottleneck.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>

#include "base/text.hpp"
#include "metrics/program.hpp"
#include "metrics/topdown.hpp"

namespace perftally::metrics {
namespace {

constexpr const char* zero_divisor = "its divisor is 0";

/// A step's value before its scale, and what went into it.
struct Outcome {
  double value = unknown_value;
  Status status = Status::exact;
  Flags flags;
  std::set<std::size_t> missing;  ///< Needs.
  std::set<std::size_t> uncorrected;
  bool lacks_time = false;
  std::string contradiction;  ///< Why the counts behind the value cannot all be right.

  void take_in(const Outcome& input) {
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
  Evaluator(const Program& program, const Readings& readings)
      : program_(program), readings_(readings) {
    for (const ShareNeeds& needs : program.share_needs) check_shares(needs);
    outcomes_.reserve(program.steps.size());
    for (const Step& step : program.steps) {
      outcomes_.push_back(evaluate(step.value, step.definition->level));
      check_range(*step.definition, outcomes_.back());
    }
    for (std::size_t step = 0; step < program.steps.size(); ++step) check_tree(step);
  }

  [[nodiscard]] Metric metric(std::size_t index) const {
    const Step& step = program_.steps[index];
    const Outcome& outcome = outcomes_[index];
    Metric metric{.name = step.definition->name,
                  .definition = step.definition,
                  .beside = Metric::no_count,
                  .requested = true};
    const double value = outcome.value * step.definition->scale;
    if (!std::isfinite(value) || !outcome.contradiction.empty()) {
      metric.reason = reason(step, outcome);
      metric.contradicted = std::isfinite(value);
      return metric;
    }
    metric.value = value;
    metric.status = outcome.status;
    metric.flags = outcome.flags;
    metric.uncorrected = names(outcome.uncorrected);
    const Outcome above = step.threshold ? evaluate(*step.threshold, 0) : Outcome{};
    if (!std::isnan(above.value) && above.contradiction.empty())
      metric.above_threshold = above.value != 0;
    return metric;
  }

 private:
  void check_shares(const ShareNeeds& needs) {
    events::PerfMetricsCounts counts;
    const auto value_of = [&](std::optional<std::size_t> need) -> std::optional<std::uint64_t> {
      const auto event = need ? readings_.events[*need] : std::nullopt;
      if (!event) return std::nullopt;
      counts.scaled = counts.scaled || readings_.counts[*event].status() == Status::scaled;
      return readings_.counts[*event].value();
    };
    counts.slots = value_of(needs.slots);
    std::ranges::transform(needs.shares, counts.shares.begin(), value_of);
    const std::string contradiction = counts.contradiction();
    if (contradiction.empty()) return;
    contradicted_[needs.slots] = contradiction;
    for (const auto& need : needs.shares) {
      if (need) contradicted_[*need] = contradiction;
    }
  }

  /// Levels 1 and 2 divide the slots. Deeper nodes are estimates, which may well overlap.
  static void check_range(const Definition& node, Outcome& outcome) {
    constexpr double tolerance = 5;
    const double percent = outcome.value * node.scale;
    if (!node.percent || node.level < 1 || node.level > 2 || !outcome.contradiction.empty()) return;
    if (percent < -tolerance || percent > 100 + tolerance)
      outcome.contradiction = fmt::format("{} comes to {:.0f}% of the whole", node.name, percent);
  }

  /// If the step is a tree's `retiring`, checks that tree as a whole.
  void check_tree(std::size_t index) {
    const Definition& node = *program_.steps[index].definition;
    if (node.level != 1 || !node.name.ends_with("retiring")) return;
    if (!outcomes_[index].contradiction.empty()) return;
    const std::string contradiction = nothing_retired(index)
                                          ? "nothing retired, as in a VM that filters these events"
                                          : check_sum(program_.steps[index]);
    for (std::size_t step = 0; step < outcomes_.size(); ++step) {
      const Definition& other = *program_.steps[step].definition;
      if (other.level > 0 && other.pmu == node.pmu && !contradiction.empty())
        outcomes_[step].contradiction = contradiction;
    }
  }

  /// Whatever runs retires something. Only a byte of PERF_METRICS can round that down to 0.
  [[nodiscard]] bool nothing_retired(std::size_t retiring) const {
    return outcomes_[retiring].value == 0 &&
           std::ranges::none_of(program_.steps[retiring].needs, [&](std::size_t need) {
             return program_.needs[need].name.key == events::perf_metrics_events[0];
           });
  }

  /// Where each node has an event of its own, nothing makes them add up. The bounds are wide, since
  /// those events may take turns.
  [[nodiscard]] std::string check_sum(const Step& retiring) const {
    double sum = 0;
    std::size_t nodes = 0;
    for (const std::size_t step : program_.shown) {
      const Definition& node = *program_.steps[step].definition;
      if (node.level != 1 || !node.percent || node.pmu != retiring.definition->pmu) continue;
      sum += outcomes_[step].value * node.scale;
      ++nodes;
    }
    const bool is_whole = retiring.with_siblings && nodes >= events::topdown_level_1_nodes;
    if (!is_whole || std::isnan(sum) || (sum >= 50 && sum <= 150)) return {};
    return fmt::format("level 1 adds up to {:.0f}% of the slots", sum);
  }

  [[nodiscard]] Outcome read(std::size_t need, int level) const {
    const std::string& key = program_.needs[need].name.key;
    const auto event = readings_.events[need];
    if (!event && (level == 1 || level == 2) && is_correction(key))
      return {.value = 0, .flags = Flag::proxy, .uncorrected = {need}};
    const auto value = event ? readings_.counts[*event].value() : std::nullopt;
    if (!value) return {.missing = {need}};
    const Count& count = readings_.counts[*event];
    // perf's formulas take these two in seconds, as they do duration_time.
    const double scale = key == "user_time" || key == "system_time" ? 1e-9 : 1;
    Outcome outcome{static_cast<double>(*value) * scale, count.status(), count.flags()};
    if (const auto found = contradicted_.find(need); found != contradicted_.end())
      outcome.contradiction = found->second;
    return outcome;
  }

  [[nodiscard]] Outcome read(const Operand& operand, int level) const {
    if (operand.kind == Operand::Kind::need) return read(operand.index, level);
    if (operand.kind == Operand::Kind::step) return outcomes_[operand.index];
    if (operand.kind == Operand::Kind::unknown) return {};
    if (!readings_.elapsed_ns) return {.lacks_time = true};
    return {static_cast<double>(*readings_.elapsed_ns) / 1e9, Status::counted};
  }

  [[nodiscard]] Outcome evaluate(const Expression& expression, int level) const {
    Outcome outcome;
    std::vector<double> values;
    for (const Operand& operand : expression.operands) {
      const Outcome input = read(operand, level);
      outcome.take_in(input);
      values.push_back(input.value);
    }
    outcome.value = expression.formula.evaluate(values).value_or(unknown_value);
    return outcome;
  }

  [[nodiscard]] std::vector<std::string> names(const std::set<std::size_t>& needs) const {
    std::vector<std::string> all;
    all.reserve(needs.size());
    for (const std::size_t need : needs) all.push_back(program_.needs[need].name.spelled());
    return all;
  }

  [[nodiscard]] std::string reason(const Step& step, const Outcome& outcome) const {
    if (std::string obstacle = program_.obstacle_to(step); !obstacle.empty()) return obstacle;
    if (!outcome.contradiction.empty()) return "unreliable: " + outcome.contradiction;
    for (const std::size_t need : outcome.missing) {
      if (const auto event = readings_.events[need]) {
        const Count& count = readings_.counts[*event];
        return fmt::format("needs {}: {}", count.event(), count.reason());
      }
    }
    std::vector<std::string> absent = names(outcome.missing);
    if (outcome.lacks_time) absent.emplace_back("duration_time");
    if (absent.empty()) return zero_divisor;
    if (absent.size() <= 2) return "needs " + join(absent, " and ");
    return fmt::format("needs {} and {} more events", absent.front(), absent.size() - 1);
  }

  const Program& program_;
  const Readings& readings_;
  std::map<std::size_t, std::string> contradicted_;  ///< Needs, each with the cause.
  std::vector<Outcome> outcomes_;
};

/// The largest share of lost slots among siblings, unless its threshold says that it is harmless.
Metric* largest_loss(std::span<Metric> metrics, const Definition& sibling) {
  Metric* largest = nullptr;
  for (Metric& metric : metrics) {
    const Definition& node = *metric.definition;
    if (node.pmu != sibling.pmu || node.level != sibling.level || node.parent != sibling.parent ||
        node.name.ends_with("retiring"))
      continue;
    // An unknown share might be the largest. Deep down, 0 / 0 only means that nothing happened.
    if (!metric.value && (node.level <= 2 || metric.reason != zero_divisor)) return nullptr;
    if (!(metric.value > 0)) continue;
    if (largest == nullptr || metric.value > largest->value) largest = &metric;
  }
  return largest != nullptr && largest->above_threshold != false ? largest : nullptr;
}

/// `steps` has the index of each metric's step.
void mark_bottleneck(const Program& program, std::span<const std::size_t> steps,
                     std::span<Metric> metrics) {
  for (std::size_t index = 0; index < metrics.size(); ++index) {
    const Definition& node = *metrics[index].definition;
    const auto is_marked_parent = [&](const Metric& other) {
      return other.bottleneck && other.name == node.parent && other.definition->pmu == node.pmu;
    };
    metrics[index].bottleneck =
        program.steps[steps[index]].with_siblings &&
        (node.level == 1 || std::ranges::any_of(metrics.first(index), is_marked_parent)) &&
        largest_loss(metrics, node) == &metrics[index];
  }
}

}  // namespace

void run_program(const Program& program, const Readings& readings, std::vector<Metric>& metrics) {
  const Evaluator evaluator{program, readings};
  std::vector<std::size_t> steps = program.shown;
  std::erase_if(steps, [&](std::size_t step) {
    return readings.only_by_modes && !program.follows_modes(program.steps[step]);
  });
  for (const std::size_t step : steps) metrics.push_back(evaluator.metric(step));
  mark_bottleneck(program, steps, std::span{metrics}.last(steps.size()));
}

}  // namespace perftally::metrics
