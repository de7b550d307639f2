// The library changes neither the program that it is part of, nor what the tool counts of that.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using ::testing::Ge;
using ::testing::Le;

class Undisturbed : public Tool, public ::testing::WithParamInterface<const char*> {
 protected:
  void expect_ok(const std::string& name) {
    const Ran ran = sh("soft_undisturbed " + name + " " + GetParam());
    EXPECT_EQ(ran.out, "ok\n") << ran;
  }
};

TEST_P(Undisturbed, NoCallIsACancellationPoint) { expect_ok("deferred"); }
TEST_P(Undisturbed, AThreadMayBeCancelledAsynchronously) { expect_ok("asynchronous"); }
TEST_P(Undisturbed, ErrnoDlerrorAndTheSignalMaskAreKept) { expect_ok("state"); }
TEST_P(Undisturbed, AProgramMayCloseAllDescriptorsAndOpenItsOwn) { expect_ok("descriptors"); }
TEST_P(Undisturbed, ASignalHandlerMayHaveARegion) { expect_ok("signals"); }
TEST_P(Undisturbed, AChildMayBeForkedWhileAnotherThreadSetsUp) {
  for (int round = 0; round < 5; ++round) expect_ok("forks");
}

INSTANTIATE_TEST_SUITE_P(, Undisturbed, ::testing::Values("perf", "soft"),
                         [](const auto& engine) { return engine.param; });

class Marked : public Tool {
 protected:
  /// What is left of a region's two edges: the instructions before and after the pauses.
  static constexpr int edges = 160;

  std::int64_t total(const std::string& arguments) {
    const json saved = stat("--engine soft --repeatable -e instructions " + arguments);
    EXPECT_EQ(row(saved, "instructions")["flags"], json::array());
    return value(saved, "instructions");
  }
};

TEST_F(Marked, OurWorkIsLeftOutOfTheSoftTotal) {
  const std::int64_t none = total("soft_marked r000 t0");
  EXPECT_THAT(total("soft_marked r001 t0") - none, AllOf(Ge(100), Le(4000)));
  // A thread's set-up and clean-up, and reading the totals. libc frees its caches afterwards.
  EXPECT_THAT(total("soft_marked r001 t1 l") - none, AllOf(Ge(200), Le(20'000)));
  EXPECT_THAT(total("soft_marked r101 t0") - total("soft_marked r001 t0"),
              AllOf(Ge(100 * 100), Le(100 * (100 + edges))));
}

TEST_F(Marked, OurWorkIsLeftOutOfAFunctionAndOfEnclosingCounters) {
  EXPECT_THAT(total("--only-in marked soft_marked r1"), AllOf(Ge(100), Le(3000)));
  if (has_pmu()) GTEST_SKIP() << "Counters do not choose the soft engine here";
  EXPECT_THAT(std::stol(sh("soft_marked c1").out), AllOf(Ge(100), Le(4000)));
}

TEST_F(Marked, OurWorkMakesATotalOfThePerfEnginePerturbed) {
  SKIP_UNLESS_COUNTING();
  const auto flags = [&](const std::string& steps) {
    return row(stat("--engine perf -e page-faults soft_marked " + steps), "page-faults")["flags"];
  };
  EXPECT_EQ(flags("r0"), json::array());
  EXPECT_EQ(flags("r1"), json::array({"perturbed"}));
}

TEST_F(Marked, RegionsCountOnlyWhileTheToolDoes) {
  const Ran ran =
      sh("mkfifo ctl ack && perftally stat --save saved --engine soft -e instructions -D -1 "
         "--control fifo:ctl,ack sh -c 'soft_marked r5 \\( e r3 d \\) r7 8>ctl 9<ack'");
  ASSERT_EQ(ran.status, 0) << ran;
  const json work = find(load()["regions"], "name", "work");
  EXPECT_EQ(work["calls"], 3);
  EXPECT_NEAR(value(work, "instructions"), 300, 9);
  EXPECT_EQ(row(work, "instructions")["flags"], json::array());
  EXPECT_THAT(row(find(load()["regions"], "name", "outer"), "instructions")["flags"].dump(),
              HasSubstr("partial"));
}

TEST_F(Marked, AProgramThatHasChangedUserStillReportsItsRegions) {
  if (sh("soft_marked u54321").status != 0) GTEST_SKIP() << "cannot change user";
  for (const std::string engine : {"soft", "perf"}) {
    const json saved = stat("--engine " + engine + " -e instructions,faults soft_marked u54321 r2");
    EXPECT_EQ(find(saved["regions"], "name", "work")["calls"], 2) << engine;
  }
}

TEST_F(Marked, SoDoesOneInNamespacesOfItsOwn) {
  const std::string sandbox = "unshare --pid --net --fork --mount-proc ";
  if (sh(sandbox + "true").status != 0) GTEST_SKIP() << "cannot make namespaces";
  const json saved = stat("--engine soft -e instructions " + sandbox + "soft_marked r2");
  EXPECT_EQ(find(saved["regions"], "name", "work")["calls"], 2);
}

TEST_F(Marked, SoDoesAnOrphan) {
  const json saved = stat("--engine soft -e instructions sh -c 'soft_marked o w50 r2 | cat'");
  EXPECT_EQ(find(saved["regions"], "name", "work")["calls"], 2);
}

TEST_F(Marked, AHundredThousandNamesAreKept) {
  const Ran ran =
      sh("perftally stat --engine perf -x, -o out -e cs:u,cycles:k,branches:k,faults "
         "soft_marked n100000 && grep -c faults out");
  EXPECT_GE(std::stol(ran.out), 100'001) << ran;
}

TEST_F(Marked, ValgrindHasNothingToSayAndTheCountsSayWhyTheyAreMissing) {
  const Ran ran = sh("valgrind -q --leak-check=full --error-exitcode=1 soft_marked r2 t2 c1 l");
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(ran.err, "");
  EXPECT_THAT(ran.out, HasSubstr("runs under Valgrind"));
}

}  // namespace
}  // namespace perftally::testing
