// The library on the soft engine: the scenarios run in optimised programs, and are judged here.

#include "soft_library.hpp"

namespace perftally::testing {
namespace {

constexpr const char* known_answers =
    "bare 0 0 0 0 0 0\n"
    "bare 1 0 0 0 0 0\n"
    "bare 1000 0 0 0 0 0\n"
    "measure 0 0 0 0 0 0\n"
    "measure 1000 0 0 0 0 0\n"
    "mixed 501 200 100 200 100 100\n";

TEST_F(SoftLibrary, AnEmptyRegionReadsZeroAndNopsReadTheirNumber) {
  expect_both_ways("exact", known_answers);
}

TEST_F(SoftLibrary, SoDoTheyInAProgramWhoseFilesHaveDifferentFlags) {
  EXPECT_EQ(output_of("soft_mixed_flags"), "12 12\n");
}

TEST_F(SoftLibrary, WithoutOptimisationAShortCountIsExactOrFlagged) {
  EXPECT_EQ(output_of("soft_mixed_flags edges"), "flagged flagged 10 flagged ");
}

TEST_F(SoftLibrary, ADebuggersBreakpointInsideARegionIsHitAndVoidsTheCount) {
  const std::string output = output_of(
      "gdb -nx -batch -ex 'break ten_nops' -ex run -ex continue -ex continue soft_mixed_flags");
  EXPECT_THAT(output, AllOf(HasSubstr("Breakpoint 1"), Not(HasSubstr("SIGTRAP")),
                            HasSubstr("none none\n")));
}

TEST_F(SoftLibrary, SoDoTheyInC) {
  const std::string answers =
      "bare 0 0 0 0 0 0\nbare 1000 0 0 0 0 0\n"
      "measure 0 0 0 0 0 0\nmeasure 1000 0 0 0 0 0\nnamed 7\n";
  EXPECT_EQ(output_of("soft_exact_c"), answers);
  EXPECT_EQ(output_of(launcher + std::string{"soft_exact_c"}), answers);
}

TEST_F(SoftLibrary, AThreadsModelsStayWarmBetweenItsRegions) {
  expect_both_ways("misses", "256 0 768 1024 ");
}

TEST_F(SoftLibrary, IsChosenAndWorksWherePerfEventOpenIsDenied) {
  const std::string denied = "subject filtered " + std::to_string(EPERM) + " soft_scenarios ";
  EXPECT_EQ(output_of(denied + "exact"), known_answers);
  EXPECT_THAT(output_of(denied + "automatic"), HasSubstr("instructions:u soft/exact"));
}

TEST_F(SoftLibrary, IsChosenWhereThereIsNoPmuAndSaysSo) {
  if (has_pmu()) GTEST_SKIP() << "this machine has a PMU";
  for (const std::string& output : {normally("automatic"), launched("automatic")}) {
    EXPECT_THAT(output, ::testing::MatchesRegex(
                            "instructions:u soft/exact perf/unavailable perf/unavailable\n"
                            "(this (VM|machine) exposes no PMU|no hardware event opens here), "
                            "so the soft engine counts, in user mode\n"));
  }
}

TEST_F(SoftLibrary, KernelCountsOfTranslatedCodeArePerturbed) {
  SKIP_UNLESS_COUNTING();
  const std::string together =
      "both perf/counted(perturbed) soft/exact perf/counted(perturbed)\n"
      "inside perf/counted(perturbed)\naround perf/counted(perturbed)\n";
  EXPECT_EQ(normally("beside_the_kernel"), together + "apart perf/counted\n");
  EXPECT_EQ(launched("beside_the_kernel"), together + "apart perf/counted(perturbed)\n");
}

TEST_F(SoftLibrary, SeesAnotherLibraryAtTheSameAddress) {
  expect_both_ways("plugins", "plugin 10\nplugin 20\nplugin 10\n");
}

TEST_F(SoftLibrary, SeesOneThatAnotherThreadLoadedWhileAnOuterRegionWasOpen) {
  expect_both_ways("plugins_of_another_thread", "plugin 10\nplugin 20\n");
}

TEST_F(SoftLibrary, SeesCodeThatWasRewrittenBetweenRegions) {
  expect_both_ways("generated_code", "code 30\ncode 5\ncode 60\ncode 30\ncode 5\ncode 60\n");
}

TEST_F(SoftLibrary, CountsAHandlerThatWasInstalledEarlierAndLeavesItInPlace) {
  expect_both_ways("earlier_handler", "handled 107\n");
}

TEST_F(SoftLibrary, MayBeUsedInASignalHandler) {
  expect_both_ways("from_a_handler", "handler 10\ninterrupted soft/exact(perturbed)\nhandler 10\n");
}

TEST_F(SoftLibrary, AnExceptionMayStayInsideARegionOrLeaveIt) {
  expect_both_ways("exceptions", "caught soft/exact\nafterwards 10\n");
}

TEST_F(SoftLibrary, ALongJumpMayStayInsideARegionOrLeaveIt) {
  expect_both_ways("long_jumps", "landed soft/exact\nafterwards 10\nstopped soft/unavailable\n");
}

TEST_F(SoftLibrary, AForkLeavesTheParentExactAndTheChildFreeToCount) {
  expect_both_ways("forks",
                   "child unavailable: the counters were opened before a fork; open new ones\n"
                   "child soft/exact\nchild 10\nparent 3(partial)\nsystem soft/exact(partial)\n");
}

TEST_F(SoftLibrary, RegionsMayNestOverlapBeginAgainOrBeDestroyed) {
  expect_both_ways("nested",
                   "outer soft/exact(perturbed)\ninner 10\n"
                   "overlapping soft/exact(perturbed)\noverlapping soft/exact(perturbed)\n"
                   "reused soft/unavailable\ninner 10\nrestarted 3\n");
}

TEST_F(SoftLibrary, AThreadBornInsideARegionMakesItPartial) {
  expect_both_ways("thread_born", "parent soft/exact(partial)\nborn 10\nafterwards 10\n");
}

TEST_F(SoftLibrary, ThreadsCountAtOnce) { expect_both_ways("threads_at_once", "right 200\n"); }

TEST_F(SoftLibrary, AThreadMayEndInsideARegion) {
  expect_both_ways("thread_exits_inside", "destroying soft/exact\nafterwards 10\n");
}

TEST_F(SoftLibrary, AThreadThatIsCancelledInsideARegionRunsItsDestructors) {
  expect_both_ways("cancelled_inside", "destroyed inside\ndestroyed outside\n");
}

TEST_F(SoftLibrary, CountsAfterTheFirstThreadHasEnded) {
  expect_both_ways("first_thread_ends",
                   "clock soft/exact\nloop 2000001\nsignal soft/exact\nhandled 2\n");
}

TEST_F(SoftLibrary, AHandlerThatAnotherThreadInstallsMeanwhileIsCounted) {
  // It is partial for having waited for that thread.
  expect_both_ways("handler_of_another_thread", "with it soft/exact(partial)\n");
}

TEST_F(SoftLibrary, ProcessScopeNeedsTheLauncher) {
  EXPECT_THAT(normally("process_scope"),
              ContainsRegex("^process unavailable: .*fix: .*perftally stat --engine soft"));
  EXPECT_EQ(launched("process_scope"),
            "millions 4\nthreads soft/exact\nalone 10\nchild soft/exact(partial)\n"
            "bare soft/exact(perturbed)\nafter a lapse 10(partial)\n");
}

TEST_F(SoftLibrary, CodeThatCannotBeTranslatedGivesAReasonAndNoNumber) {
  EXPECT_THAT(normally("untranslatable"),
              ::testing::MatchesRegex("lapsed unavailable: [^\n]*cannot be translated[^\n]*\n"
                                      "afterwards 10\nattached again soft/unavailable\n"
                                      "lapsed soft/unavailable\nlater soft/exact\n"));
  EXPECT_THAT(launched("untranslatable"), ::testing::StartsWith("lapsed unavailable: "));
}

TEST_F(SoftLibrary, VectorRegistersLiveAcrossTheEdges) {
  expect_both_ways("vectors", "vectors soft/exact\n");
}

TEST_F(SoftLibrary, NamedRegionsAreExact) {
  expect_both_ways("named_regions",
                   "outer 202 0\nouter 2 0\nempty 0 0\nempty 0 0\ninner 200 0\ninner 200 0\n");
}

TEST_F(SoftLibrary, NamedRegionsSurviveExceptionsThreadsAndForks) {
  expect_both_ways("troubled_regions",
                   "child 101\nthrown soft/exact\nparent soft/exact(partial)\n"
                   "never left soft/unavailable\nforked soft/exact(partial)\n");
}

TEST_F(SoftLibrary, NamedRegionsReachTheReportWithTheirEngineStatusAndFlags) {
  SKIP_UNLESS_COUNTING();
  const json saved = stat("--engine soft -e instructions,task-clock soft_scenarios plain_regions");
  const json inner = find(saved.at("regions"), "name", "inner");
  EXPECT_EQ(inner["calls"], 2);
  EXPECT_EQ(value(inner, "instructions"), 200);
  EXPECT_EQ(row(inner, "instructions")["engine"], "soft");
  EXPECT_EQ(row(inner, "instructions")["status"], "exact");
  EXPECT_EQ(row(inner, "instructions")["flags"], json::array());
  EXPECT_EQ(row(inner, "task-clock")["engine"], "perf");
  EXPECT_EQ(row(inner, "task-clock")["flags"], json::array({"perturbed"}));
}

TEST_F(SoftLibrary, NamedRegionsStayOnPerfWhenTheToolIsToldTo) {
  SKIP_UNLESS_COUNTING();
  for (const std::string scenario : {"plain_regions", "named_regions"}) {
    const json saved = stat("--engine perf -e instructions,task-clock soft_scenarios " + scenario);
    const json inner = find(saved.at("regions"), "name", "inner");
    EXPECT_EQ(row(inner, "instructions")["engine"], "perf");
    EXPECT_EQ(row(inner, "task-clock")["flags"], json::array());
  }
}

}  // namespace
}  // namespace perftally::testing
