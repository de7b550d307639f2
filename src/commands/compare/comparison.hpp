// The result of `perftally compare`, from which all its output formats are written.
#pragma once

#include "commands/compare/judging/interval.hpp"
#include "commands/compare/running/rounds.hpp"

namespace perftally::tool {

/// How the candidate's count relates to the baseline's. It is `unclear` if noise could explain it.
enum class Direction { same, fewer, more, unclear, unavailable };

/// The verdict on a limit of --fail-above, ordered from best to worst. `none`: there is no limit.
enum class Gate { none, passed, inconclusive, exceeded };

/// How one quantity changed from the baseline to a candidate.
struct CountChange {
  RunSeries baseline;
  RunSeries candidate;
  double percent = 0;                          ///< Meaningless if the direction is `unavailable`.
  std::optional<ConfidenceInterval> interval;  ///< Empty if the noise is unknown.
  bool exact = false;                          ///< On each side, all runs gave the same value.
  Direction direction = Direction::unavailable;
  std::optional<double> limit;  ///< In percent.
  Gate gate = Gate::none;
  std::optional<Error> doubt;  ///< Why the gate is inconclusive, whatever the interval says.

  [[nodiscard]] const Quantity& quantity() const { return baseline.quantity; }
  /// Whether either side has the flag.
  [[nodiscard]] bool has(Flag flag) const {
    return baseline.flags.has(flag) || candidate.flags.has(flag);
  }
};

/// One function's mean count on both sides.
struct FunctionChange {
  std::string name;
  std::string module;
  std::optional<double> baseline;  ///< Empty on a side where the function did not run.
  std::optional<double> candidate;

  [[nodiscard]] double difference() const { return candidate.value_or(0) - baseline.value_or(0); }
};

/// How one candidate differs from the baseline.
struct CandidateResult {
  std::size_t side = 0;                   ///< The candidate's index in Comparison::sides.
  std::vector<CountChange> changes;       ///< First for the whole program, then for each region.
  std::string function_event;             ///< Empty unless both sides have counts by function.
  std::vector<FunctionChange> functions;  ///< Only those whose `function_event` count changed.
};

struct Comparison {
  std::vector<Side> sides;  ///< The baseline comes first.
  std::vector<CandidateResult> candidates;
  std::vector<Error> warnings;
  std::vector<std::string> notes;
  Gate gate = Gate::none;  ///< The worst verdict on any limit.
};

/// Loads the saved results, runs the commands, and judges each candidate.
Result<Comparison> compare(const CompareOptions& options, const RunProgress& on_progress);

}  // namespace perftally::tool
