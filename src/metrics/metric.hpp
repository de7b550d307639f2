// Figures derived from counts, such as instructions per cycle.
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

/// Either a ratio, which every machine has and which is shown beside its first input, or a metric
/// of one CPU, which has to be asked for and has a line of its own.
struct Definition {
  std::string name;
  std::string formula;
  std::string caption;       ///< Follows a ratio in text: "2.41 per cycle".
  std::string perf_caption;  ///< The same in perf's words, for -x and -j.
  bool percent = false;      ///< A share of a whole. A ratio is then at most 100.

  // The rest is for the metrics of a CPU.
  double scale = 1;  ///< Times the formula, it gives the value in `unit`.
  std::string unit;
  std::string threshold;  ///< A formula that is true when the figure deserves a look.
  std::string description;
  std::vector<std::string> groups;
  std::string constraint;  ///< perf's MetricConstraint.
  std::string pmu;         ///< On a hybrid CPU, the type of core that it is for.
  int level = 0;           ///< In the top-down tree, from 1. Otherwise 0.
  std::string parent;      ///< In that tree, below level 1.
  /// Where it is given for several sets of modes: this one's, as modifiers.
  std::string modes;
};

/// The ratios.
std::span<const Definition> definitions();

/// The modes that an event counts in, as modifiers; empty for all of them.
std::string modes_of(const events::Event& event);

struct Metric {
  static constexpr std::size_t no_count = SIZE_MAX;

  std::string name;
  std::shared_ptr<const Definition> definition;
  std::size_t beside = 0;  ///< The index of the count that it is shown with, or `no_count`.
  std::optional<double> value;
  Status status = Status::unavailable;  ///< The weakest of its inputs'.
  Flags flags;                          ///< All of its inputs'.
  std::string reason;
  bool requested = false;  ///< It was asked for by name.

  std::optional<bool> above_threshold;  ///< Empty without a threshold, or without its inputs.
  bool bottleneck = false;              ///< It is on the way from level 1 to the bottleneck.
  /// Correcting events that were not counted. It is then the plain share, and a `proxy`.
  std::vector<std::string> uncorrected;
  bool contradicted = false;  ///< It has no value because its counts cannot all be right.

  [[nodiscard]] bool has_own_line() const { return beside == no_count; }
  /// The flags that it has from its other inputs.
  [[nodiscard]] Flags flags_beyond(const Count& count) const {
    return Flags{flags.bits() & ~count.flags().bits()};
  }
};

/// The first metric with a value that belongs beside a count, or null.
const Metric* first_beside(std::span<const Metric> metrics, std::size_t count);

struct Program;

/// What -M asked for, compiled for one machine. `select` in selection.hpp makes one.
struct Selection {
  std::string ratios;                      ///< Their names, with commas between.
  std::shared_ptr<const Program> program;  ///< The CPU's metrics. Null when there are none.
};

/// The events that a program's inputs stand for in one set of modes.
struct Inputs {
  std::string filter;  ///< The modes of those that name none, as modifiers.
  std::vector<std::optional<std::size_t>> events;  ///< For each that the program needs.
};

/// The metrics of one list of events: each ratio whose first input is in the list, and after them
/// the CPU's metrics that were selected, each parent before its children. Those are given for each
/// set of modes that was counted. As with ratios, the later ones have their modes in their names.
class MetricSet {
 public:
  MetricSet() = default;
  explicit MetricSet(std::span<const events::Event> events, const Selection& selection = {});

  /// Marks the ratios of a comma-separated list, and puts them first.
  void request(std::string_view metric_names);

  /// The inputs of each ratio, which should count together, for the planner.
  [[nodiscard]] std::vector<events::GroupingHint> ratio_hints() const;
  /// The same for the CPU's metrics, of which not all can be granted. The most wanted come first.
  [[nodiscard]] std::vector<events::GroupingHint> cpu_metric_hints() const;
  /// How many of the events the CPU's metrics use.
  [[nodiscard]] std::size_t events_used() const;

  /// `counts` go with the events. Without `elapsed_ns`, ratios that need it are left out.
  [[nodiscard]] std::vector<Metric> evaluate(std::span<const Count> counts,
                                             std::optional<std::uint64_t> elapsed_ns = {}) const;

 private:
  struct Binding {
    std::string name;
    const Definition* definition = nullptr;
    const Formula* formula = nullptr;
    std::vector<std::optional<std::size_t>> events;  ///< For each of the formula's inputs.
    bool requested = false;
  };
  static Metric evaluate(const Binding& binding, std::span<const Count> counts, double elapsed_ns);

  std::vector<Binding> bindings_;
  std::shared_ptr<const Program> program_;
  std::vector<Inputs> program_inputs_;
};

/// The events that a comma-separated list of ratios needs, each once.
Result<std::vector<std::string>> events_for(std::string_view metric_names);

}  // namespace perftally::metrics
