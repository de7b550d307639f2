#include "engines/perf/scaling.hpp"

#include <gmock/gmock.h>
#include <rapidcheck.h>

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

TEST(Scaling, WhateverTheReadingsAValueIsPlausible) {
  EXPECT_TRUE(rc::check([](std::array<std::uint64_t, 3> start, std::array<std::int32_t, 3> change) {
    const auto moved = [&](int at) { return start[at] + static_cast<std::uint64_t>(change[at]); };
    const Measurement result =
        between({start[0], start[1], start[2]}, {moved(0), moved(1), moved(2)});
    const bool possible =
        change[0] >= 0 && change[2] > 0 && change[2] <= change[1] && change[1] <= 1'020'000'000;
    RC_ASSERT((result.status != Status::unavailable) == possible);
    if (!possible) return;
    const long double truth = static_cast<long double>(change[0]) * change[1] / change[2];
    RC_ASSERT(std::abs(static_cast<long double>(result.value) - truth) <= 1);
  }));
}

}  // namespace
}  // namespace perftally::perf
