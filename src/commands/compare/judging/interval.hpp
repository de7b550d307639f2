// Statistics for two sets of runs: the change, its confidence interval, and how many runs to make.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace perftally::tool {

using RunValues = std::span<const std::uint64_t>;

/// The bounds of a change, in percent of the baseline. A rise from 0 is infinite.
struct ConfidenceInterval {
  double low = 0;
  double high = 0;
};

enum class Pairing {
  independent,
  by_round,  ///< Runs with the same index were made back to back, so shared drift cancels.
};

double arithmetic_mean(RunValues runs);
bool all_equal(RunValues runs);

/// The change of the mean, in percent. Here and below, neither side may be empty.
double change_of(RunValues baseline, RunValues candidate);

/// The 95% confidence interval of change_of(). A side with a single run is assumed to be as noisy
/// as the other side. If both have a single run, there is no interval.
std::optional<ConfidenceInterval> interval_of(RunValues baseline, RunValues candidate,
                                              Pairing pairing);

/// How many rounds to make before calling rounds_for(). A round is one run of each command.
constexpr std::size_t pilot_rounds = 10;

/// Estimates from the pilot rounds how many rounds in all, up to `most`, will narrow the interval
/// to `margin` percent on each side. Call it only once. Checking again after each round would stop
/// at a lucky moment, and the interval would miss the true value more than 5% of the time.
std::size_t rounds_for(RunValues baseline, RunValues candidate, Pairing pairing, double margin,
                       std::size_t most);

/// The 97.5th percentile of Student's t distribution, for at least 1 degree of freedom.
double student_t(double degrees_of_freedom);

}  // namespace perftally::tool
