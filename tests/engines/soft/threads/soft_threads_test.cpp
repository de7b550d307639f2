// What a translated thread shares with the rest of its process: signal actions, a CPU, work,
// and a sampler.

#include <sys/rseq.h>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class SoftThreads : public Tool {
 protected:
  std::string output_of(const std::string& launcher, const std::string& name) {
    const Ran ran = sh("LD_LIBRARY_PATH=$BUILD/lib " + launcher + " thread_scenarios " + name);
    EXPECT_EQ(ran.status, 0) << name << ran;
    return ran.out;
  }
  std::string normally(const std::string& name) { return output_of("", name); }
  std::string launched(const std::string& name, const std::string& flags = "") {
    return output_of("perftally stat --engine soft -e instructions --save saved " + flags, name);
  }
  void expect_both_ways(const std::string& name, const std::string& output) {
    EXPECT_EQ(normally(name), output) << name;
    EXPECT_EQ(launched(name), output) << name;
  }

  /// The flags of the count under --only-in.
  std::string flags_in_function(const std::string& name) {
    launched(name, "--only-in delegates");
    return row(load(), "instructions")["flags"].dump();
  }
};

constexpr std::array hand_offs{
    "by_condition", "by_semaphore",           "by_eventfd", "by_spinning", "by_pausing",
    "by_sleeping",  "by_spinning_in_hot_code"};
constexpr std::array no_hand_offs{"unrelated_thread", "shared_mutex", "run_once"};

TEST_F(SoftThreads, AnotherThreadsSigactionIsNeitherUndoneNorMisread) {
  expect_both_ways("action_changed_beside_regions", "lost 0, misread 0\n");
  EXPECT_EQ(normally("ignored_beside_regions"), "handled 0\n");
}

TEST_F(SoftThreads, NorIsOneThatGoesAroundLibc) {
  for (int run = 0; run < 3; ++run) EXPECT_EQ(normally("action_changed_without_libc"), "lost 0\n");
}

TEST_F(SoftThreads, SigactionCountsTheSameOnceThereAreThreads) {
  expect_both_ways("sigaction_counts_the_same", "sigaction soft/exact soft/exact\n");
}

TEST_F(SoftThreads, ASignalThatWaitsForTheLibraryIsNoPartOfTheMask) {
  expect_both_ways("mask_saved_in_a_pause", "saved 0, early 0, handled 1\n");
}

TEST_F(SoftThreads, AProgramMayHaveAnyNumberOfHandlers) {
  expect_both_ways("many_handlers", "right 20000\n");
}

TEST_F(SoftThreads, RestartableSequencesLoseNoUpdate) {
  if (__rseq_size == 0) GTEST_SKIP() << "the kernel has no rseq";
  for (const char* name : {"restartable", "restartable_with_models", "restartable_with_signals",
                           "restartable_with_own_signature"})
    expect_both_ways(name, "total 300000, counted 3\n");
}

TEST_F(SoftThreads, ATableThatLooksLikeAnRseqDescriptorIsLeftAlone) {
  expect_both_ways("table_like_a_descriptor", "table soft/exact\n42\n");
}

TEST_F(SoftThreads, EveryRegionThatHandsWorkOverIsPartial) {
  for (const char* name : hand_offs) expect_both_ways(name, "partial 20\n");
}

TEST_F(SoftThreads, OneThatOnlyRunsBesideOtherThreadsIsWhole) {
  for (const char* name : no_hand_offs) expect_both_ways(name, "partial 0\n");
}

TEST_F(SoftThreads, OnlyInIsPartialWhenWorkMayHaveCrossedItsEdge) {
  for (const char* name : hand_offs) EXPECT_EQ(flags_in_function(name), "[\"partial\"]") << name;
  EXPECT_EQ(flags_in_function("starts_a_pool"), "[\"partial\"]");
  EXPECT_THAT(load()["notes"].dump(), HasSubstr("may share its work with threads"));
  for (const char* name : no_hand_offs) EXPECT_EQ(flags_in_function(name), "[]") << name;
}

TEST_F(SoftThreads, OnlyInCountsTheThreadsAndProgramsThatTheFunctionStarts) {
  for (const char* name : {"starts_threads", "starts_threads_from_a_thread"}) {
    EXPECT_EQ(flags_in_function(name), "[]") << name;
    EXPECT_NEAR(value(load(), "instructions"), 4'050'000, 50'000) << name;
  }
  EXPECT_EQ(flags_in_function("starts_a_program"), "[]");
  EXPECT_NEAR(value(load(), "instructions"), 25'000'000, 5'000'000);
}

TEST_F(SoftThreads, MissesAreFlaggedWhereTheModelsDidNotSeeWhatCameBefore) {
  EXPECT_EQ(normally("cold_cache"), "warm soft/modelled(disturbed) soft/exact\n");
  EXPECT_EQ(launched("cold_cache"), "cold soft/modelled soft/exact\n");
}

TEST_F(SoftThreads, TheRequestsOfTheFirstReleasesLibraryAreServed) {
  EXPECT_EQ(launched("first_request"), "instructions 10, beyond it 77\n");
}

TEST_F(SoftThreads, SamplesInARegionNameTheProgramsFunctions) {
  SKIP_UNLESS_COUNTING();
  const auto expect_hot = [this](const std::string& recording) {
    const Ran ran = sh("export LD_LIBRARY_PATH=$BUILD/lib; " + recording +
                       R"( && perftally report --folded |
                           awk '{all += $NF} /hot_in_region [0-9]+$/ {hot += $NF} END {print hot / all}')");
    ASSERT_EQ(ran.status, 0) << ran;
    EXPECT_GT(std::stod(ran.out), 0.7) << recording;
  };
  expect_hot("perftally record -e cpu-clock:u sh -c 'thread_scenarios hot_region; true'");
  expect_hot("perftally record -e cpu-clock:u -g thread_scenarios hot_region");
  expect_hot("thread_scenarios hot_region_sampled");
  expect_hot(R"(mkfifo begun; thread_scenarios endless_region >begun & read -r _ <begun
                perftally record -e cpu-clock:u -p $! sleep 0.5; kill $!)");
}

}  // namespace
}  // namespace perftally::testing
