#include "commands/compare/judging/interval.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace perftally::tool {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

/// Of the logarithm of the ratio of the means, by the delta method.
struct Uncertainty {
  double variance = 0;
  double degrees_of_freedom = 0;

  [[nodiscard]] double margin() const {
    return variance > 0 ? student_t(degrees_of_freedom) * std::sqrt(variance) : 0;
  }
};

double number_of(Runs runs) { return static_cast<double>(runs.size()); }

double deviation(std::uint64_t value, double mean) { return static_cast<double>(value) / mean - 1; }

Uncertainty uncertainty_of(Runs runs) {
  const double mean = arithmetic_mean(runs);
  const double n = number_of(runs);
  double squares = 0;
  for (const std::uint64_t value : runs) squares += std::pow(deviation(value, mean), 2);
  return {squares / (n - 1) / n, n - 1};
}

Uncertainty paired(Runs baseline, Runs candidate) {
  const double before = arithmetic_mean(baseline);
  const double after = arithmetic_mean(candidate);
  const double n = number_of(baseline);
  double squares = 0;
  for (std::size_t run = 0; run < baseline.size(); ++run)
    squares += std::pow(deviation(candidate[run], after) - deviation(baseline[run], before), 2);
  return {squares / (n - 1) / n, n - 1};
}

Uncertainty welch(Runs baseline, Runs candidate) {
  const Uncertainty a = uncertainty_of(baseline);
  const Uncertainty b = uncertainty_of(candidate);
  const double sum = a.variance + b.variance;
  if (sum == 0) return {};
  return {sum, 1 / (std::pow(a.variance / sum, 2) / a.degrees_of_freedom +
                    std::pow(b.variance / sum, 2) / b.degrees_of_freedom)};
}

Uncertainty against_one_run(Runs many) {
  const Uncertainty own = uncertainty_of(many);
  return {own.variance * (1 + number_of(many)), own.degrees_of_freedom};
}

Uncertainty uncertainty_of(Runs baseline, Runs candidate, Pairing pairing) {
  if (baseline.size() == 1) return against_one_run(candidate);
  if (candidate.size() == 1) return against_one_run(baseline);
  return pairing == Pairing::by_round && baseline.size() == candidate.size()
             ? paired(baseline, candidate)
             : welch(baseline, candidate);
}

bool never_zero(Runs runs) { return std::ranges::count(runs, 0U) == 0; }

}  // namespace

double arithmetic_mean(Runs runs) {
  // From the first, so that equal runs give just their value however large it is.
  const auto first = static_cast<double>(runs.front());
  double excess = 0;
  for (const std::uint64_t value : runs) excess += static_cast<double>(value) - first;
  return first + excess / number_of(runs);
}

bool all_equal(Runs runs) {
  return std::ranges::adjacent_find(runs, std::not_equal_to{}) == runs.end();
}

double change_of(Runs baseline, Runs candidate) {
  const double before = arithmetic_mean(baseline);
  const double after = arithmetic_mean(candidate);
  if (before == 0) return after == 0 ? 0 : endless;
  return 100 * (after - before) / before;
}

std::optional<Interval> interval_of(Runs baseline, Runs candidate, Pairing pairing) {
  if (baseline.size() == 1 && candidate.size() == 1) return std::nullopt;
  const double change = change_of(baseline, candidate);
  // No ratio says how sure a change from or to nothing is.
  if (change == endless) return Interval{never_zero(candidate) ? endless : 0, endless};
  if (arithmetic_mean(candidate) == 0) return Interval{change, never_zero(baseline) ? change : 0};

  const double margin = uncertainty_of(baseline, candidate, pairing).margin();
  return Interval{change + (100 + change) * std::expm1(-margin),
                  change + (100 + change) * std::expm1(margin)};
}

std::size_t rounds_for(Runs baseline, Runs candidate, Pairing pairing, double margin,
                       std::size_t most) {
  const std::size_t made = std::max(baseline.size(), candidate.size());
  if (made < 2 || arithmetic_mean(baseline) == 0 || arithmetic_mean(candidate) == 0) return made;
  const double now = 100 * uncertainty_of(baseline, candidate, pairing).margin();
  if (now <= margin) return made;
  const double needed = std::ceil(static_cast<double>(made) * std::pow(now / margin, 2));
  return needed < static_cast<double>(most) ? static_cast<std::size_t>(needed) : most;
}

}  // namespace perftally::tool
