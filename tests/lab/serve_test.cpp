// The exporter on real counters, under Debian's Prometheus.

#include "lab/lab.hpp"

namespace perftally::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;

TEST(LabServe, PrometheusFindsASecondPerSecondOnEachCpuAndOddCgroupsOnBothEngines) {
#ifndef __x86_64__
  GTEST_SKIP() << "the guest borrows the host's Prometheus";
#endif
  const Facts facts{lab(R"sh(--arch x86_64 --smp 2 --build "$BUILD" --add "$G/serve.sh" \
      --add "$SOURCE/tests/commands/serve/helpers.sh" \
      --add "$("$SOURCE/scripts/unpack" prometheus)/usr/bin/prometheus")sh",
                        ". ./serve.sh")};
  for (const std::string engine : {"perf", "bpf"}) {
    EXPECT_EQ(facts[engine + "_answered"], 200);
    EXPECT_LE(facts[engine + "_more_kib"], 128) << engine;
    EXPECT_LE(facts[engine + "_more_descriptors"], 1) << engine;  // The last client's.
  }
  EXPECT_EQ(facts["nobody_at_0"], 0) << "refusals";
  EXPECT_EQ(facts["nobody_at_3"], 1);
  EXPECT_EQ(facts["prometheus_pages"], 1);
  for (const std::string name : {R"(odd\\"\})", R"(odd\\\\x2d)", "odd�ff", "odd�fe"}) {
    EXPECT_THAT(facts.text("busy_cgroups"),
                ContainsRegex('"' + name + R"("\},"value":\[[0-9.]+,"2")"));
  }
  EXPECT_THAT(facts.text("unavailable"), HasSubstr(",\"2\"]"));
}

}  // namespace
}  // namespace perftally::testing
