// The self-check through real system calls: on this machine's PMU, or else on that of `run`.

#include <filesystem>

#include "engines/perf_event/probe.hpp"
#include "engines/perf_event/self_check.hpp"
#include "events/fixtures.hpp"
#include "support/shell.hpp"

namespace perftally::perf {
namespace {

TEST(RealSelfCheck, PassesWhereInstructionsAreCounted) {
  SKIP_UNLESS_COUNTING();
  events::Machine machine = events::Machine::host();
  if (machine.core_pmus.empty()) {
    if (machine.arch != "x86_64") GTEST_SKIP() << "no core PMU exposed";
    const testing::Ran ran =
        testing::shell({}, fmt::format("perftally run -- '{}' --gtest_filter='RealSelfCheck.*'",
                                       std::filesystem::read_symlink("/proc/self/exe").string()));
    EXPECT_THAT(ran.out, ::testing::HasSubstr("[  PASSED  ] 1 test")) << ran;
    return;
  }
  if (machine.hybrid()) GTEST_SKIP() << "the thread could change its type of core";
  machine.emulated_pmu = false;
  const auto encodings = events::fixtures::one(machine, "instructions").encodings;
  EXPECT_EQ(perf_event::why_miscounted(encodings.at(0), os::Kernel::host(), machine), "");
  const auto counts =
      perf_event::Probe{encodings, os::Kernel::host(), true}.count(perf_event::run_known_loop);
  ASSERT_TRUE(counts && counts->front());
  EXPECT_GE(counts->front(), perf_event::known_loop_instructions);
  EXPECT_LT(counts->front(), perf_event::known_loop_instructions + 1000);
}

}  // namespace
}  // namespace perftally::perf
