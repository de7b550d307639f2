// The change between two sets of runs, how sure it is, and how many runs to make.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace perftally::tool {

using Runs = std::span<const std::uint64_t>;

/// In percent of the baseline. A rise from 0 is infinite.
struct Interval {
  double low = 0;
  double high = 0;
};

enum class Pairing {
  independent,
  by_round,  ///< Runs of the same index were made together, so drift that they share cancels.
};

double arithmetic_mean(Runs runs);
bool all_equal(Runs runs);

/// Of the means, in percent. Neither side may be empty, here or below.
double change_of(Runs baseline, Runs candidate);

/// The 95% confidence interval of that change. A side with one run is taken to be as noisy as the
/// other; so there is none if both have one.
std::optional<Interval> interval_of(Runs baseline, Runs candidate, Pairing pairing);

/// The rounds from which rounds_for() judges the noise.
constexpr std::size_t pilot_rounds = 10;

/// How many rounds in all bring the interval within `margin` percent on each side, given the first
/// ones; at most `most`. Ask once: to look again after each round would stop at a lucky moment, and
/// the interval would miss the truth more often than it says.
std::size_t rounds_for(Runs baseline, Runs candidate, Pairing pairing, double margin,
                       std::size_t most);

/// The 97.5th percentile of Student's t.
double student_t(double degrees_of_freedom);

}  // namespace perftally::tool
