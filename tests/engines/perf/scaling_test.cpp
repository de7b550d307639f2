#include "engines/usage.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <sstream>

namespace perftally::perf {
namespace {

using ::testing::HasSubstr;
constexpr std::uint64_t second = 1'000'000'000;

Measurement between(const Reading& begin, const Reading& end, std::uint64_t cpu_time_ns = second) {
  return conclude(usage_between(begin, end, cpu_time_ns), 0, {});
}

TEST(Scaling, ACounterThatAlwaysRanIsCounted) {
  const Measurement result = between({10, 5, 5}, {110, 25, 25});
  EXPECT_EQ(result.status, Status::counted);
  EXPECT_EQ(result.value, 100);
}

TEST(Scaling, DoesNotOverflowInTheMultiplication) {
  const std::uint64_t raw = std::uint64_t{1} << 60;
  const Measurement result = between({}, {raw, 3000 * second, 1000 * second}, 3000 * second);
  EXPECT_EQ(result.status, Status::scaled);
  EXPECT_EQ(result.value, 3 * raw);
  EXPECT_EQ(result.raw, raw);
  EXPECT_EQ(result.running_ns, 1000 * second);
}

TEST(Scaling, AnEstimateBeyond64BitsIsUnavailable) {
  EXPECT_THAT(between({}, {std::uint64_t{1} << 62, 1000, 1}).reason, HasSubstr("64 bits"));
}

TEST(Scaling, EachIntervalIsScaledByItsOwnTimes) {
  EXPECT_EQ(between({}, {100, 10, 1}).value, 1000);
  const Measurement second_interval = between({100, 10, 1}, {101, 20, 11});
  EXPECT_EQ(second_interval.value, 1);
  EXPECT_EQ(second_interval.status, Status::counted);
}

TEST(Scaling, TheReadingThatMadePerfPrintQuintillionsIsUnavailable) {
  const Measurement result =
      between({}, {25459040, 18446744069443110306U, 182116355}, second / 10 * 8);
  EXPECT_EQ(result.status, Status::unavailable);
  EXPECT_THAT(result.reason, HasSubstr("impossible times"));
}

TEST(Scaling, EachImpossibleTimeIsCaught) {
  EXPECT_THAT(between({0, 9, 1}, {5, 8, 2}).reason, HasSubstr("backwards"));
  EXPECT_THAT(between({0, 9, 5}, {5, 19, 4}).reason, HasSubstr("backwards"));
  EXPECT_THAT(between({6, 9, 5}, {5, 19, 6}).reason, HasSubstr("backwards"));
  EXPECT_THAT(between({}, {5, 10, 11}).reason, HasSubstr("longer than it was enabled"));
  EXPECT_THAT(between({}, {5, 2 * second, 1}).reason, HasSubstr("time that passed"));
  EXPECT_EQ(between({}, {5, 2 * second, 2 * second}, 2 * second).status, Status::counted);
}

TEST(Scaling, NoRunningTimeIsAStatusAndNeverZero) {
  EXPECT_THAT(between({}, {0, 1000, 0}).reason, HasSubstr("never scheduled"));
  EXPECT_THAT(between({}, {}).reason, HasSubstr("did not run"));
  EXPECT_EQ(between({}, {0, 1000, 0}).status, Status::unavailable);
}

TEST(Scaling, TheBiasGoesBeforeScalingAndNeverWraps) {
  const Measurement scaled = conclude({120, 200, 100}, 20, {});
  EXPECT_EQ(scaled.value, 200);
  EXPECT_EQ(scaled.raw, 120);
  EXPECT_EQ(scaled.bias, 20);
  EXPECT_EQ(conclude({19, 1, 1}, 20, {}).value, 0);
}

TEST(Scaling, TimesThatWrapAreStillRight) {
  const std::uint64_t near_end = ~std::uint64_t{0} - 49;
  EXPECT_EQ(between({near_end, near_end, near_end}, {50, 150, 50}).value, 200);
}

TEST(Scaling, ASliverOfATurnIsNotScaledUp) {
  constexpr std::uint64_t interval = 10'000'000;
  const Measurement sliver = between({}, {2'000, interval, 1'000});
  EXPECT_EQ(sliver.status, Status::unavailable);
  EXPECT_THAT(sliver.reason, HasSubstr("too briefly"));
  EXPECT_EQ(sliver.running_ns, 1'000);
  EXPECT_EQ(between({}, {100'000, interval, 100'000}).value, interval);
  // A cgroup that hardly ran is no sliver, and nor is the sum of a region's short entries.
  EXPECT_EQ(between({}, {900, 1'000, 1'000}).status, Status::counted);
  EXPECT_EQ(between({}, {80'000, 120'000, 80'000}).value, 120'000);
  EXPECT_EQ(conclude({1'000, interval, 1'000}, 0, {}, 0).value, interval);
}

TEST(Scaling, AValueThatNoCpuCouldReachIsUnavailable) {
  const EventTraits traits{.limit_per_ns = 128};
  const Usage lost_wrap{std::uint64_t{1} << 32, 10'000'000, 10'000'000};
  EXPECT_EQ(checked(lost_wrap, second, traits).fault, Fault::too_fast);
  EXPECT_THAT(conclude(lost_wrap, 0, traits).reason, HasSubstr("no CPU could reach"));
  EXPECT_EQ(conclude({lost_wrap.raw, second, second}, 0, traits).value, lost_wrap.raw);
}

TEST(Scaling, ChecksAgainWhatItIsGivenToScale) {
  EXPECT_THAT(conclude({5, 10, 11}, 0, {}).reason, HasSubstr("longer than it was enabled"));
  EXPECT_THAT(conclude({5, -second, second}, 0, {}).reason, HasSubstr("backwards"));
  EXPECT_THAT(conclude({-second, second, second}, 0, {}).reason, HasSubstr("backwards"));
}

/// With a fixed seed, so that a failure can be had again.
template <class Property>
void expect_always(const Property& property) {
  const auto result = rc::detail::checkTestable(
      property, rc::detail::TestMetadata{}, rc::detail::TestParams{.seed = 5, .maxSuccess = 500});
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  EXPECT_TRUE(result.template is<rc::detail::SuccessResult>()) << report.str();
}

std::uint64_t below(std::uint64_t end) {
  return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange<std::uint64_t>(0, end));
}

TEST(Scaling, WhateverTheReadingsAValueIsPlausible) {
  expect_always([](std::array<std::uint64_t, 3> start, std::array<std::int32_t, 3> change) {
    const auto moved = [&](int at) { return start[at] + static_cast<std::uint64_t>(change[at]); };
    const Measurement result =
        between({start[0], start[1], start[2]}, {moved(0), moved(1), moved(2)});
    const bool possible =
        change[0] >= 0 && change[2] > 0 && change[2] <= change[1] && change[1] <= 1'020'000'000;
    const bool sliver =
        possible && change[2] < 100'000 && change[1] > std::max(100'000, 2 * change[2]);
    RC_ASSERT((result.status != Status::unavailable) == (possible && !sliver));
    if (result.status == Status::unavailable) return;
    const long double truth = static_cast<long double>(change[0]) * change[1] / change[2];
    RC_ASSERT(std::abs(static_cast<long double>(result.value) - truth) <= 1);
  });
}

TEST(Scaling, WhereverTheTotalsWrapNothingIsLost) {
  expect_always([] {
    const Reading step{below(second), second, shortest_turn_ns + below(second / 2)};
    const Reading begin{-below(step.value + 1), -below(second), -below(step.running_ns)};
    const Measurement result = between(begin, {begin.value + step.value, begin.enabled_ns + second,
                                               begin.running_ns + step.running_ns});
    RC_ASSERT(result.status == Status::scaled);
    RC_ASSERT(result.value == between({}, step).value);
  });
}

TEST(Scaling, ATotalThatJumpsSpoilsOneIntervalAndNeverGivesAHugeNumber) {
  expect_always([] {
    constexpr std::uint64_t interval = 10'000'000;
    const EventTraits traits{.limit_per_ns = 128};
    Reading before{-below(9 * interval), -below(9 * interval), -below(9 * interval)};
    const std::uint64_t spoiled = below(8);
    for (std::uint64_t at = 0; at < 8; ++at) {
      const std::uint64_t ran = shortest_turn_ns + below(interval - shortest_turn_ns);
      Reading now{before.value + ran, before.enabled_ns + interval, before.running_ns + ran};
      if (at == spoiled) {
        const std::uint64_t jump = std::uint64_t{1} << (32 + below(31));
        const std::array totals{&now.value, &now.enabled_ns, &now.running_ns};
        *totals.at(below(3)) += below(2) == 0 ? jump : -jump;
      }
      const Measurement result = conclude(usage_between(before, now, interval, traits), 0, traits);
      RC_ASSERT((result.status == Status::unavailable) == (at == spoiled));
      if (at != spoiled) RC_ASSERT(result.value == interval);
      before = now;
    }
  });
}

}  // namespace
}  // namespace perftally::perf
