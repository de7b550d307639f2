// The soft engine's quick ways into a region and of reading counts.

#include "soft_library.hpp"

namespace perftally::testing {
namespace {

class FrequentRegions : public SoftLibrary {};

TEST_F(FrequentRegions, SeeTheProgramPatchItself) {
  expect_both_ways("patched_between_frequent_regions", "patched 20\npatched 5\npatched 7\n");
}

TEST_F(FrequentRegions, SeeAnotherLibraryAtTheSameAddress) {
  expect_both_ways("plugins_between_frequent_regions", "plugin 10\nplugin 20\n");
}

TEST_F(FrequentRegions, SeeAPatchByANativeThreadAtOnce) {
  expect_both_ways("patched_by_a_native_thread", "right 12\n");
}

TEST_F(FrequentRegions, SeeWritesToALibrarysFileAndThroughProc) {
  expect_both_ways("patched_through_proc_between_frequent_regions", "patched 3\n");
  expect_both_ways("patched_through_a_stream", "patched 3\n");
  for (const char* name : {"library_overwritten", "library_opened_and_overwritten"}) {
    ASSERT_EQ(sh("cp $BUILD/lib/libsoft_plugin_10.so copy.so").status, 0);
    EXPECT_EQ(normally(name), "overwritten 4\n") << name;
  }
}

TEST_F(FrequentRegions, ShowAFaultHandlerTheProgramsFlags) {
  expect_both_ways("fault_handler_between_frequent_regions", "carry 1\n");
}

TEST_F(FrequentRegions, AreExactUnderOnlyIn) {
  EXPECT_EQ(output_of("perftally stat --engine soft -e instructions --only-in main "
                      "-o report soft_scenarios running_totals"),
            "wrong 0\nwrong 0\n");
}

TEST_F(FrequentRegions, MayRunOnTheAlternateSignalStack) {
  expect_both_ways("frequent_regions_on_the_alternate_stack", "");
}

TEST_F(FrequentRegions, StillNoticeWorkThatIsHandedOver) {
  expect_both_ways("hand_off_after_frequent_regions",
                   "yields soft/exact(partial)\nspins soft/exact(partial)\npatched 10\n");
}

TEST_F(FrequentRegions, SeeAtOnceAPatchByALibraryThatGoesAroundLibc) {
  expect_both_ways("patched_by_a_library_without_libc", "patched 10\npatched 20\n");
}

TEST_F(FrequentRegions, AuditsFindPatchesThatGoAroundLibc) {
  expect_both_ways("patched_without_libc", "patched 10\npatched 20\npatched 3\npatched 1\n");
  expect_both_ways("patched_without_libc_between_frequent_regions", "patched 20\npatched 5\n");
}

TEST_F(FrequentRegions, CountHandlersThatWereInstalledBetweenThem) {
  expect_both_ways("handlers_between_frequent_regions", "handled 103\nhandled 203\nhandled 303\n");
}

TEST_F(FrequentRegions, CountHookedCallsAsBefore) {
  expect_both_ways("hooked_calls_count_the_same", "");
}

TEST_F(FrequentRegions, AreExactInEveryEvent) {
  expect_both_ways("running_totals", "wrong 0\nwrong 0\n");
  expect_both_ways("running_totals_agree_with_counters", "");
}

TEST_F(FrequentRegions, AreExactWhereverASignalInterruptsThem) {
  expect_both_ways("running_totals_with_signals", "wrong 0\n");
}

TEST_F(FrequentRegions, PauseTheThreadAmidSignalsAndFlushes) {
  expect_both_ways("frequent_pauses", "inner 100000\n");
  expect_both_ways("work_in_frequent_pauses", "");
}

TEST_F(FrequentRegions, ASecondCopyOfTheLibraryDoesNotCountTheHooks) {
  ASSERT_EQ(sh("cp $BUILD/lib/libperftally.so second.so").status, 0);
  EXPECT_EQ(
      output_of("GLIBC_TUNABLES=glibc.rtld.optional_static_tls=16384 soft_scenarios two_libraries"),
      "");
}

TEST_F(FrequentRegions, LeaveTheAddressSpaceOfIdleThreadsToTheProgram) {
  EXPECT_EQ(normally("idle_threads_under_a_memory_limit"), "right 80\n");
}

TEST_F(FrequentRegions, CostNoMoreInALargeProgram) {
  expect_both_ways("cost_in_a_large_program", "");
}

TEST_F(FrequentRegions, SurviveForksAndEndedThreads) {
  expect_both_ways("parked_threads", "patched 4\npatched 10\n");
}

}  // namespace
}  // namespace perftally::testing
