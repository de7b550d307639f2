// The interval against worked examples, and its coverage in seeded simulations.

#include "commands/compare/judging/interval.hpp"

#include <gtest/gtest.h>

#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <random>

namespace perftally::tool {
namespace {

using Values = std::vector<std::uint64_t>;

TEST(Interval, StudentsTIsThatOfTheTables) {
  EXPECT_NEAR(student_t(1), 12.706, 0.001);
  EXPECT_NEAR(student_t(9), 2.262, 0.001);
  EXPECT_NEAR(student_t(1000), 1.962, 0.001);
}

TEST(Interval, StudentsTIsBoostsForAnyDegreesOfFreedom) {
  // Welch's test gives fractions, and --max-runs allows a million runs a side.
  for (int step = 0; step < 215; ++step) {
    const double degrees = std::pow(1.07, step);  // Up to 2 million.
    const double expected = quantile(boost::math::students_t{degrees}, 0.975);
    EXPECT_NEAR(student_t(degrees), expected, 1e-7 * expected) << degrees;
  }
}

TEST(Interval, EqualRunsGiveAPoint) {
  const auto interval = interval_of(Values{1000, 1000}, Values{1001, 1001}, Pairing::independent);
  EXPECT_EQ(interval->low, 0.1);
  EXPECT_EQ(interval->high, 0.1);
  EXPECT_FALSE(interval_of(Values{1}, Values{2}, Pairing::independent));
}

TEST(Interval, PairingCancelsDrift) {
  const Values before{100, 200, 400};
  const Values after{110, 220, 440};
  EXPECT_NEAR(interval_of(before, after, Pairing::by_round)->low, 10, 1e-9);
  EXPECT_LT(interval_of(before, after, Pairing::independent)->low, 0);
}

TEST(Interval, AChangeFromOrToZeroIsSureOnlyIfEveryRunShowsIt) {
  const Values zeros{0, 0};
  EXPECT_EQ(interval_of(zeros, zeros, Pairing::by_round)->high, 0);
  EXPECT_TRUE(std::isinf(interval_of(zeros, Values{1, 2}, Pairing::by_round)->low));
  EXPECT_EQ(interval_of(zeros, Values{0, 2}, Pairing::by_round)->low, 0);
  EXPECT_EQ(interval_of(Values{1, 2}, zeros, Pairing::by_round)->high, -100);
  EXPECT_EQ(interval_of(Values{0, 2}, zeros, Pairing::by_round)->high, 0);
}

enum class Noise { normal, lognormal, exponential, drifting };

struct Simulation {
  Noise noise = Noise::normal;
  Pairing pairing = Pairing::by_round;
  double margin = 0;           ///< That rounds_for() aims at.
  std::size_t saved_runs = 0;  ///< If not 0, the baseline has just so many.

  /// The percentage of intervals that hold the true change of 3%.
  [[nodiscard]] double coverage() const {
    constexpr int trials = 4000;
    std::mt19937_64 random{7};
    int covered = 0;
    for (int trial = 0; trial < trials; ++trial) {
      Values before;
      Values after;
      const auto run_until = [&](std::size_t rounds) {
        while (after.size() < rounds) {
          const double load = noise == Noise::drifting ? 1 + 0.05 * draw(random) : 1;
          const auto run = [&](double mean) {
            return static_cast<std::uint64_t>(mean * load * (1 + 0.02 * draw(random)));
          };
          if (saved_runs == 0 || before.size() < saved_runs) before.push_back(run(1e9));
          after.push_back(run(1.03e9));
        }
      };
      run_until(pilot_rounds);
      run_until(rounds_for(before, after, pairing, margin, 40));
      const auto interval = interval_of(before, after, pairing);
      covered += interval->low <= 3 && 3 <= interval->high ? 1 : 0;
    }
    return 100.0 * covered / trials;
  }

  /// With a mean of 0 and a variance of 1.
  double draw(std::mt19937_64& random) const {
    if (noise == Noise::exponential) return std::exponential_distribution{1.0}(random)-1;
    const double normal = std::normal_distribution{0.0, 1.0}(random);
    return noise == Noise::lognormal ? (std::exp(0.75 * normal) - 1.3248) / 1.1512 : normal;
  }
};

TEST(Interval, CoversTheTruth95TimesIn100) {
  const auto expect_coverage = [](const Simulation& simulation) {
    const double coverage = simulation.coverage();
    std::printf("noise %d, pairing %d, margin %g, saved %zu: %.1f%%\n",
                static_cast<int>(simulation.noise), static_cast<int>(simulation.pairing),
                simulation.margin, simulation.saved_runs, coverage);
    EXPECT_NEAR(coverage, 95, 2);
  };
  // The margins stop nearly always at 10 rounds, anywhere between, and always at 40.
  for (const double margin : {10.0, 2.0, 1.4, 0.1}) {
    for (const Noise noise : {Noise::normal, Noise::lognormal, Noise::exponential, Noise::drifting})
      expect_coverage({.noise = noise, .margin = margin});
  }
  for (const Noise noise : {Noise::normal, Noise::lognormal, Noise::exponential})
    expect_coverage({noise, Pairing::independent, 2, 10});
  // Nothing averages the skew out of a single run: that covers 92%, and gets a warning.
  expect_coverage({Noise::normal, Pairing::independent, 2, 1});
}

}  // namespace
}  // namespace perftally::tool
