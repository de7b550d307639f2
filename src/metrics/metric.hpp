// Figures derived from counts, such as instructions per cycle.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "events/plan.hpp"
#include "metrics/formula.hpp"

namespace perftally::metrics {

struct Definition {
  std::string_view name;
  std::string_view formula;
  std::string_view caption;       ///< Follows the figure in text: "2.41 per cycle".
  std::string_view perf_caption;  ///< The same in perf's words, for -x and -j.
  bool percent = false;           ///< A share of a whole, so at most 100.
};

std::span<const Definition> definitions();

/// The modes that an event counts in, as modifiers; empty for all of them.
std::string modes_of(const events::Event& event);

struct Metric {
  std::string name;
  const Definition* definition = nullptr;
  std::size_t beside = 0;  ///< The index of the count that it is shown with.
  std::optional<double> value;
  Status status = Status::unavailable;  ///< The weakest of its inputs'.
  Flags flags;                          ///< All of its inputs'.
  std::string reason;
  bool requested = false;  ///< It was asked for by name.

  /// The flags that it has from its other inputs.
  [[nodiscard]] Flags flags_beyond(const Count& count) const {
    return Flags{flags.bits() & ~count.flags().bits()};
  }
};

/// The first metric with a value that belongs beside a count, or null.
const Metric* first_beside(std::span<const Metric> metrics, std::size_t count);

/// The metrics of one list of events: each whose first input is in the list.
class MetricSet {
 public:
  MetricSet() = default;
  explicit MetricSet(std::span<const events::Event> events);

  /// Marks the metrics of a comma-separated list, and puts them first.
  void request(std::string_view metric_names);

  /// The events that should count together, for the planner.
  [[nodiscard]] std::vector<events::Affinity> affinities() const;
  /// `counts` go with the events. Without `elapsed_ns`, metrics that need it are left out.
  [[nodiscard]] std::vector<Metric> evaluate(std::span<const Count> counts,
                                             std::optional<std::uint64_t> elapsed_ns = {}) const;

 private:
  struct Binding {
    std::string name;
    const Definition* definition = nullptr;
    Formula formula;
    std::vector<std::optional<std::size_t>> events;  ///< For each of the formula's inputs.
    bool requested = false;
  };
  static Metric evaluate(const Binding& binding, std::span<const Count> counts, double elapsed_ns);

  std::vector<Binding> bindings_;
};

/// The events that a comma-separated list of metric names needs, each once.
Result<std::vector<std::string>> events_for(std::string_view metric_names);

}  // namespace perftally::metrics
