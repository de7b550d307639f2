#include "commands/compare/judging/interval.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>

namespace perftally::tool {
namespace {

constexpr double endless = std::numeric_limits<double>::infinity();

/// The uncertainty of log(candidate's mean / baseline's mean), by the delta method.
struct Uncertainty {
  double variance = 0;
  double degrees_of_freedom = 0;

  [[nodiscard]] double margin() const {
    return variance > 0 ? student_t(degrees_of_freedom) * std::sqrt(variance) : 0;
  }
};

double number_of(RunValues runs) { return static_cast<double>(runs.size()); }

double deviation(std::uint64_t value, double mean) { return static_cast<double>(value) / mean - 1; }

Uncertainty uncertainty_of(RunValues runs) {
  const double mean = arithmetic_mean(runs);
  const double n = number_of(runs);
  double squares = 0;
  for (const std::uint64_t value : runs) squares += std::pow(deviation(value, mean), 2);
  return {squares / (n - 1) / n, n - 1};
}

Uncertainty paired(RunValues baseline, RunValues candidate) {
  const double before = arithmetic_mean(baseline);
  const double after = arithmetic_mean(candidate);
  const double n = number_of(baseline);
  double squares = 0;
  for (std::size_t run = 0; run < baseline.size(); ++run)
    squares += std::pow(deviation(candidate[run], after) - deviation(baseline[run], before), 2);
  return {squares / (n - 1) / n, n - 1};
}

Uncertainty welch(RunValues baseline, RunValues candidate) {
  const Uncertainty a = uncertainty_of(baseline);
  const Uncertainty b = uncertainty_of(candidate);
  const double sum = a.variance + b.variance;
  if (sum == 0) return {};
  return {sum, 1 / (std::pow(a.variance / sum, 2) / a.degrees_of_freedom +
                    std::pow(b.variance / sum, 2) / b.degrees_of_freedom)};
}

Uncertainty against_one_run(RunValues many) {
  const Uncertainty own = uncertainty_of(many);
  return {own.variance * (1 + number_of(many)), own.degrees_of_freedom};
}

Uncertainty uncertainty_of(RunValues baseline, RunValues candidate, Pairing pairing) {
  if (baseline.size() == 1) return against_one_run(candidate);
  if (candidate.size() == 1) return against_one_run(baseline);
  return pairing == Pairing::by_round && baseline.size() == candidate.size()
             ? paired(baseline, candidate)
             : welch(baseline, candidate);
}

bool never_zero(RunValues runs) { return std::ranges::count(runs, 0U) == 0; }

/// The hypergeometric function 2F1(a, 1; c; x). Its series converges quickly for x <= 1/2.
double hypergeometric(double a, double c, double x) {
  double sum = 1;
  double term = 1;
  for (int n = 0; term > 1e-17 * sum; ++n) sum += term *= x * (a + n) / (c + n);
  return sum;
}

}  // namespace

// Boost.Math has this quantile, and the tests compare with it. But Boost 1.74 sets up its tables
// and <iostream> before main(), which would add 7% to the instructions of every start of the tool.
double student_t(double degrees_of_freedom) {
  const double n = degrees_of_freedom;
  const double peak = 1 / (std::sqrt(n) * std::beta(0.5, n / 2));
  // Newton's method on the upper tail, which is convex: from below, it rises steadily to the root.
  double t = 1.95;
  double step = t;
  while (step > 1e-9 * t) {
    const double density = peak * std::exp(-(n + 1) / 2 * std::log1p(t * t / n));
    const double x = t * t / (n + t * t);
    // The incomplete beta function as a series (DLMF 8.17.8), from whichever end is nearer.
    const double tail = x <= 0.5 ? 0.5 - t * density * hypergeometric((n + 1) / 2, 1.5, x)
                                 : t * density / n * hypergeometric((n + 1) / 2, n / 2 + 1, 1 - x);
    step = (tail - 0.025) / density;
    t += step;
  }
  return t;
}

double arithmetic_mean(RunValues runs) {
  // Sum the differences from the first run, so that equal runs give exactly their value.
  const auto first = static_cast<double>(runs.front());
  double excess = 0;
  for (const std::uint64_t value : runs) excess += static_cast<double>(value) - first;
  return first + excess / number_of(runs);
}

bool all_equal(RunValues runs) {
  return std::ranges::adjacent_find(runs, std::not_equal_to{}) == runs.end();
}

double change_of(RunValues baseline, RunValues candidate) {
  const double before = arithmetic_mean(baseline);
  const double after = arithmetic_mean(candidate);
  if (before == 0) return after == 0 ? 0 : endless;
  return 100 * (after - before) / before;
}

std::optional<ConfidenceInterval> interval_of(RunValues baseline, RunValues candidate,
                                              Pairing pairing) {
  if (baseline.size() == 1 && candidate.size() == 1) return std::nullopt;
  const double change = change_of(baseline, candidate);
  // A change from or to 0 has no ratio. It counts as certain only if every run shows it.
  if (change == endless) return ConfidenceInterval{never_zero(candidate) ? endless : 0, endless};
  if (arithmetic_mean(candidate) == 0)
    return ConfidenceInterval{change, never_zero(baseline) ? change : 0};

  const double margin = uncertainty_of(baseline, candidate, pairing).margin();
  return ConfidenceInterval{change + (100 + change) * std::expm1(-margin),
                            change + (100 + change) * std::expm1(margin)};
}

std::size_t rounds_for(RunValues baseline, RunValues candidate, Pairing pairing, double margin,
                       std::size_t most) {
  const std::size_t made = std::max(baseline.size(), candidate.size());
  if (made < 2 || arithmetic_mean(baseline) == 0 || arithmetic_mean(candidate) == 0) return made;
  const double now = 100 * uncertainty_of(baseline, candidate, pairing).margin();
  if (now <= margin) return made;
  const double needed = std::ceil(static_cast<double>(made) * std::pow(now / margin, 2));
  return needed < static_cast<double>(most) ? static_cast<std::size_t>(needed) : most;
}

}  // namespace perftally::tool
