// Metrics: figures computed from counts, such as instructions per cycle. MetricSet finds the
// metrics that a list of events allows, and evaluates them.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "events/planning/plan.hpp"
#include "metrics/formula.hpp"

namespace perftally::metrics {

/// There are two kinds of metric. A ratio, such as IPC, exists on every machine and is printed
/// beside the count of its first input. A CPU-specific metric, such as a top-down node, must be
/// selected with -M and is printed on its own line.
struct Definition {
  std::string name;
  std::string formula;
  std::string caption;       ///< Printed after a ratio: "per cycle" in "2.41 per cycle".
  std::string perf_caption;  ///< perf's wording of the caption, for -x and -j.
  bool percent = false;      ///< The value is a percentage. A ratio above 100 is rejected.

  // The remaining fields are for CPU-specific metrics.
  double scale = 1;  ///< Converts the formula's value into `unit`.
  std::string unit;
  std::string threshold;  ///< A formula that is true when the value needs attention.
  std::string description;
  std::vector<std::string> groups;
  std::string constraint;  ///< perf's MetricConstraint.
  std::string pmu;         ///< On a hybrid CPU, the type of core that it is for.
  int level = 0;           ///< Its depth in the top-down tree, from 1. 0 outside the tree.
  std::string parent;      ///< Its parent in the tree. Empty at level 1.
  /// If the metric is reported for several sets of modes, the modes of this copy, such as "u".
  std::string modes;
};

/// The definitions of the ratios.
std::span<const Definition> definitions();
/// The ratio of that name in any letter case, or null.
const Definition* find_ratio(std::string_view name);

/// An event's modes (privilege levels) as modifiers, such as "uk". Empty if it counts all.
std::string modes_of(const events::Event& event);

struct Metric {
  static constexpr std::size_t no_count = SIZE_MAX;

  std::string name;
  std::shared_ptr<const Definition> definition;
  std::size_t beside = 0;  ///< The index of the count that it is shown with, or `no_count`.
  std::optional<double> value;
  Status status = Status::unavailable;  ///< The weakest status among its inputs.
  Flags flags;                          ///< The union of its inputs' flags.
  std::string reason;                   ///< Why there is no value.
  bool requested = false;               ///< It was selected by name.

  /// Empty if there is no threshold, or its inputs are missing.
  std::optional<bool> above_threshold;
  bool bottleneck = false;  ///< It is the top-down bottleneck, or an ancestor of it.
  /// Events that the formula uses only as small corrections and that were not counted. They were
  /// taken as 0, and the metric is flagged as a proxy.
  std::vector<std::string> uncorrected;
  bool contradicted = false;     ///< It has no value because its counts are inconsistent.
  bool divides_by_zero = false;  ///< Has all its inputs but no value. CPU-specific metrics only.

  [[nodiscard]] bool has_own_line() const { return beside == no_count; }
  /// The metric's flags, without those that `count` has too.
  [[nodiscard]] Flags flags_beyond(const Count& count) const {
    return Flags{flags.bits() & ~count.flags().bits()};
  }
};

/// The first metric that has a value and is printed beside the count with this index, or null.
const Metric* first_beside(std::span<const Metric> metrics, std::size_t count);

struct CompiledMetrics;

/// What -M selected, compiled for one machine by select() in selection.hpp.
struct Selection {
  std::string ratios;  ///< The names of the selected ratios, comma-separated.
  std::shared_ptr<const CompiledMetrics> compiled;  ///< The CPU-specific metrics, or null.
};

/// Which events supply the inputs of the compiled metrics, for one set of modes.
struct EventBinding {
  std::string filter;  ///< The modifiers assumed for inputs that have none of their own.
  std::vector<std::optional<std::size_t>> events;  ///< For each input, its index in the events.
};

/// The metrics for one list of events. First come the ratios whose first input is in the list, then
/// the selected CPU-specific metrics, parents before children. A metric is repeated for each set of
/// modes that was counted, and the repeats have their modes in their names, as in "ipc:k".
class MetricSet {
 public:
  MetricSet() = default;
  explicit MetricSet(std::span<const events::Event> events, const Selection& selection = {});

  /// Marks the ratios in a comma-separated list as requested, and moves them to the front.
  void request(std::string_view metric_names);

  /// For plan_groups(): the inputs of each ratio, which should share a group.
  [[nodiscard]] std::vector<events::GroupingHint> ratio_hints() const;
  /// Like ratio_hints(), for CPU-specific metrics, most important first. Usually only some fit.
  [[nodiscard]] std::vector<events::GroupingHint> cpu_metric_hints() const;
  /// How many of the events the CPU-specific metrics use.
  [[nodiscard]] std::size_t events_used() const;

  /// `counts` has one count for each event. Ratios that need `elapsed_ns` are omitted without it.
  [[nodiscard]] std::vector<Metric> evaluate(std::span<const Count> counts,
                                             std::optional<std::uint64_t> elapsed_ns = {}) const;

  /// Like evaluate(), for the counts of a region. Top-down metrics are unavailable if the region is
  /// not much longer than the overhead of starting and stopping its counters.
  [[nodiscard]] std::vector<Metric> evaluate_region(
      std::span<const Count> counts, std::optional<std::uint64_t> elapsed_ns = {}) const;

 private:
  struct BoundRatio {
    std::string name;
    const Definition* definition = nullptr;
    const Formula* formula = nullptr;
    std::vector<std::optional<std::size_t>> events;  ///< For each of the formula's inputs.
    bool requested = false;
  };
  static Metric evaluate(const BoundRatio& ratio, std::span<const Count> counts, double elapsed_ns);

  std::vector<BoundRatio> ratios_;
  std::shared_ptr<const CompiledMetrics> compiled_;
  std::vector<EventBinding> event_bindings_;
};

/// If `events` has no task-clock, renames cpu-clock to it, so that the ratios use it as perf's do.
void use_either_clock(std::span<events::Event> events);

/// The events that a comma-separated list of ratios needs, each once.
Result<std::vector<std::string>> events_for(std::string_view metric_names);

}  // namespace perftally::metrics
