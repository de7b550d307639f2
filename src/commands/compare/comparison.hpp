// The result of `perftally compare`, which every renderer starts from.
#pragma once

#include "commands/compare/judging/interval.hpp"
#include "commands/compare/side.hpp"

namespace perftally::tool {

enum class Direction { same, fewer, more, unclear, unavailable };

/// Worst last.
enum class Gate { none, passed, inconclusive, exceeded };

struct Change {
  RunSeries baseline;
  RunSeries candidate;
  double percent = 0;                ///< Unless the direction is `unavailable`.
  std::optional<Interval> interval;  ///< Empty if the noise is not known.
  bool exact = false;                ///< Each side gave the same in every run.
  Direction direction = Direction::unavailable;
  std::optional<double> limit;
  Gate gate = Gate::none;
  std::optional<Error> doubt;  ///< Why the gate is inconclusive, whatever the interval says.

  [[nodiscard]] const Quantity& quantity() const { return baseline.quantity; }
  [[nodiscard]] bool has(Flag flag) const {
    return baseline.flags.has(flag) || candidate.flags.has(flag);
  }
};

struct FunctionChange {
  std::string name;
  std::string module;
  std::optional<double> baseline;  ///< Empty on a side where it did not run.
  std::optional<double> candidate;

  [[nodiscard]] double difference() const { return candidate.value_or(0) - baseline.value_or(0); }
};

/// One candidate against the baseline.
struct Contrast {
  std::size_t side = 0;
  std::vector<Change> changes;            ///< The whole program's, and then each region's.
  std::string function_event;             ///< Empty unless both sides have counts by function.
  std::vector<FunctionChange> functions;  ///< All that moved, the farthest first.
};

struct Comparison {
  std::vector<Side> sides;  ///< The baseline first.
  std::vector<Contrast> contrasts;
  std::vector<Error> warnings;
  std::vector<std::string> notes;
  Gate gate = Gate::none;  ///< The worst.
};

}  // namespace perftally::tool
