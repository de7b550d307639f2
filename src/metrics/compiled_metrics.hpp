// The CPU-specific metrics that -M selected, in three stages. compile() folds constants into the
// formulas and looks up their names. bind_events() matches their input events with a list of
// events. evaluate_metrics() computes them from that list's counts.
//
// The "modes" of an event are its modifiers u, k and h (user, kernel and hypervisor mode).
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "events/perf_metrics.hpp"
#include "metrics/constants.hpp"
#include "metrics/event_name.hpp"
#include "metrics/library.hpp"

namespace perftally::metrics {

/// An event that a formula uses.
struct InputEvent {
  EventName name;
  std::vector<events::Encoding> encodings;  ///< Empty if the machine does not know the event.
  /// Whether a count that names no PMU may match. False if several core types have the event.
  bool unambiguous = true;
  bool has_modes = true;         ///< A core event, whose count depends on its modes.
  std::string unavailable;       ///< Why the machine cannot count the event.
  bool substituted = false;      ///< The encodings are those of a proxy: see Event::substitution.
  bool only_for_checks = false;  ///< No formula uses it; it only cross-checks other counts.

  /// Whether the event is counted in the measurement's modes, because the formula gives no modes.
  [[nodiscard]] bool follows_modes() const { return has_modes && name.filter().empty(); }
};

/// Indices into CompiledMetrics::inputs: Intel's `slots`, and the PERF_METRICS events that must add
/// up to it.
struct PerfMetricsInputs {
  std::size_t slots = 0;
  std::array<std::optional<std::size_t>, events::perf_metrics_events.size()> shares;
};

/// Where the value of a name in a formula comes from.
struct Operand {
  enum class Kind : std::uint8_t { event, metric, elapsed, unknown };
  Kind kind = Kind::unknown;
  std::size_t index = 0;  ///< Into CompiledMetrics::inputs or CompiledMetrics::metrics.
};

struct Expression {
  Formula formula;
  std::vector<Operand> operands;  ///< For each of the formula's inputs.
};

struct CompiledMetric {
  SharedDefinition definition;
  Expression value;
  std::optional<Expression> threshold;
  std::set<std::size_t> inputs;  ///< The events that it uses, directly or through other metrics.
  std::string unavailable;       ///< Why it can have no value, whatever is counted.
  /// The metric's MetricConstraint says that its events do not fit in one group.
  bool avoids_groups = false;
  bool with_siblings = false;  ///< All of its siblings in the top-down tree are shown too.
};

struct CompiledMetrics {
  std::vector<InputEvent> inputs;
  std::vector<CompiledMetric> metrics;  ///< Each comes after the metrics that its formula uses.
  std::vector<std::size_t> shown;       ///< Indices of the selected metrics, in tree order.
  std::vector<PerfMetricsInputs> perf_metrics_inputs;

  /// Whether the metric's value depends on the modes of the measurement.
  [[nodiscard]] bool follows_modes(const CompiledMetric& metric) const;
  /// Why the machine cannot measure the metric. Empty if no reason is known.
  [[nodiscard]] std::string why_unavailable(const CompiledMetric& metric) const;
};

/// The longest chain of metrics that use one another.
constexpr std::size_t max_reference_depth = 64;

/// Fails on a formula that is malformed or recursive. A definition with an empty formula is a
/// metric that this CPU lacks, and compiles as unavailable.
Result<CompiledMetrics> compile(std::span<const SharedDefinition> shown,
                                const MetricLibrary& library,
                                const FormulaContext& formula_context);

/// For each of CompiledMetrics::inputs, the index of the matching event in the event list, if any.
using BoundEvents = std::span<const std::optional<std::size_t>>;

/// The modifiers that restrict what an event counts: its modes, and G, H and I.
std::string filter_of(const events::Event& event);

/// Returns a binding for each set of modes in `events`. The first binding matches the most inputs.
/// A later binding is kept only if it uses an event that no earlier binding uses.
std::vector<EventBinding> bind_events(const CompiledMetrics& compiled,
                                      std::span<const events::Event> events);
/// Whether the binding has all the inputs of some metric that depends on the modes.
bool suffice_for_a_metric(const CompiledMetrics& compiled, const EventBinding& binding);
/// The events that should share a group, most important first.
std::vector<events::GroupingHint> grouping_hints(const CompiledMetrics& compiled,
                                                 BoundEvents events);

struct EvaluationInput {
  BoundEvents events;
  std::span<const Count> counts;
  std::optional<std::uint64_t> elapsed_ns;
  bool only_by_modes = false;  ///< Skip the metrics that do not depend on the modes.
};

/// Appends a Metric for each of `compiled.shown`.
void evaluate_metrics(const CompiledMetrics& compiled, const EvaluationInput& given,
                      std::vector<Metric>& metrics);

}  // namespace perftally::metrics
