#include <perftally/measurement_sum.hpp>

#include <gtest/gtest.h>

#include "base/count.hpp"

namespace perftally {
namespace {

MeasurementSum sum_of(std::initializer_list<Measurement> parts) {
  MeasurementSum sum;
  for (const Measurement& part : parts) sum.add(part);
  return sum;
}

TEST(MeasurementSum, AddsEveryNumberAndKeepsTheWeakestStatusAndAllFlags) {
  const Measurement total = sum_of({{Status::scaled, {}, 1, 2, 3, 4, 5},
                                    {Status::exact, Flag::proxy, 10, 20, 30, 40, 50}})
                                .total();
  EXPECT_EQ(total.status, Status::scaled);
  EXPECT_EQ(total.flags, Flag::proxy);
  std::uint64_t expected = 0;
  for (const auto number : measured_numbers) EXPECT_EQ(total.*number, expected += 11);
}

TEST(MeasurementSum, AMissingPartIsNeverTakenForZero) {
  const MeasurementSum some = sum_of({unavailable("first"), {Status::counted, {}, 7}});
  EXPECT_EQ(some.total().flags, Flag::partial);
  EXPECT_EQ(some.mean().value, 7);
  EXPECT_EQ(some.first_missing().value().reason, "first");

  const Measurement none = sum_of({unavailable("first"), unavailable("second")}).total();
  EXPECT_EQ(none.status, Status::unavailable);
  EXPECT_EQ(none.reason, "first");
  EXPECT_EQ(MeasurementSum{}.mean().status, Status::unavailable);
}

TEST(MeasurementSum, AValueThatOverflowsHasAMeanButNoTotal) {
  const MeasurementSum sum =
      sum_of({{Status::exact, {}, UINT64_MAX}, {Status::exact, {}, UINT64_MAX - 1}});
  EXPECT_TRUE(sum.overflowed());
  EXPECT_EQ(sum.total().status, Status::unavailable);
  EXPECT_EQ(sum.mean().value, UINT64_MAX);

  const Measurement long_running{.status = Status::counted, .value = 1, .enabled_ns = UINT64_MAX};
  EXPECT_EQ(sum_of({long_running, long_running}).total().enabled_ns, UINT64_MAX);
}

}  // namespace
}  // namespace perftally
