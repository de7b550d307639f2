// The library on a real PMU driver.

#include <perftally/perftally.h>

#include <perftally/count.hpp>

#include "lab/lab.hpp"

namespace perftally::testing {
namespace {

Facts scenario(const std::string& name) {
  return Facts{lab("--cc \"$G/scenarios.cpp\"", allow_user_reads + ("./scenarios " + name))};
}

void expect_exact_regions(const Facts& facts, const std::string& prefix) {
  for (const std::string framing : {"bare.", "measure."}) {
    for (int site = 0; site < 5; ++site) {
      const std::string name = prefix + framing + std::to_string(site);
      EXPECT_EQ(facts[name + ".raw"], facts[name + ".bias"]) << name;
      EXPECT_GT(facts[name + ".bias"], 0) << name;
      EXPECT_EQ(facts.text(name + ".status"), "counted") << name;
    }
    for (const int nops : {1, 10, 1000}) {
      const std::string name = prefix + framing + "nops" + std::to_string(nops);
      EXPECT_EQ(facts[name], nops) << name;
    }
  }
}

struct Build {
  const char* name;
  const char* options;
  bool is_cpp;
};

class ExactRegions : public ::testing::TestWithParam<Build> {};

TEST_P(ExactRegions, AnEmptyRegionIsItsBiasAndNopsAreCounted) {
  const std::string program = GetParam().is_cpp ? "./exact" : "./exact_c";
  const auto run = [&](const char* events, const char* prefix) {
    return program + ' ' + events + " >out; sed 's/^/" + prefix + "/' out\n";
  };
  const Facts facts{
      lab(GetParam().options, run("instructions:u", "call.") + allow_user_reads +
                                  run("instructions:u", "one.") +
                                  run("page-faults,cycles:u,instructions:u", "mixed."))};
  EXPECT_EQ(facts["call.user_space"], 0);
  EXPECT_EQ(facts["one.user_space"], 1);
  EXPECT_EQ(facts["mixed.user_space"], 1);
  for (const char* prefix : {"call.", "one.", "mixed."}) expect_exact_regions(facts, prefix);
  EXPECT_LE(facts["one.bare.0.bias"], 20);
  EXPECT_LE(facts["one.measure.0.bias"], 20);
  if (GetParam().is_cpp) {
    EXPECT_GE(facts["one.pure"], 2000);  // A shift-and-xor and a multiply, 1,000 times.
    EXPECT_EQ(facts["one.after_exception"], 10);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Lab, ExactRegions,
    ::testing::Values(Build{"gcc", "--cc \"$G/exact.cpp\"", true},
                      Build{"clang", "--cxx clang --cc \"$G/exact.cpp\"", true},
                      Build{"gcc_c", "--cc \"$G/exact_c.c\"", false},
                      Build{"clang_c", "--cxx clang --cc \"$G/exact_c.c\"", false}),
    [](const auto& build) { return build.param.name; });

void PrintTo(const Build& build, std::ostream* out) { *out << build.name; }

TEST(LabLibrary, APairCostsAtMostATwentyFifthOfTwoPapiReads) {
  const Facts facts{
      lab("--cc \"$SOURCE/bench/pair_cost_arm64.cpp\" --cflags -lpapi",
          allow_user_reads +
              std::string{"sysctl -qw kernel.perf_event_paranoid=2; ./pair_cost_arm64"})};
  EXPECT_LE(facts["user_space"] * 25, facts["papi"]);
  EXPECT_LE(facts["threaded"] * 25, facts["papi"]);
  EXPECT_LE(facts["user_space_with_value"], 300);
  EXPECT_LE(facts["threaded_with_value"], 300);
  EXPECT_LE(facts["named"], 500);
  EXPECT_LE(facts["threaded_named"], 500);
}

TEST(LabLibrary, TwelveMultiplexedEventsComeWithinOnePercent) {
  const Facts facts = scenario("multiplexed");
  for (int event = 0; event < 12; ++event) {
    const std::string name = std::to_string(event);
    EXPECT_EQ(facts.text(name + ".status"), "scaled") << name;
    EXPECT_NEAR(facts[name], 200e6, 2e6) << name;
    EXPECT_GT(facts[name + ".bias"], 0) << name;
  }
}

TEST(LabLibrary, AThirtyTwoBitWrapLosesNothing) {
  const Facts facts = scenario("wrap");
  EXPECT_EQ(facts["user_space"], 1);
  EXPECT_EQ(facts["long"] - facts["short"], 2 * 2'200'000'000);
}

TEST(LabLibrary, EachOfSixCountersHasItsOwnBias) {
  const Facts facts = scenario("six_counters");
  EXPECT_EQ(facts["user_space"], 1);
  for (int event = 0; event < 6; ++event) EXPECT_EQ(facts[std::to_string(event)], 1000) << event;
  EXPECT_EQ(facts["6"], 0);
}

TEST(LabLibrary, StaysExactWhenUserSpaceReadsAreWithdrawn) {
  const Facts facts = scenario("access_withdrawn");
  EXPECT_EQ(facts["status"], 0);
  EXPECT_EQ(facts["before"], 10);
  EXPECT_EQ(facts["across.flags"], static_cast<int>(Flag::disturbed));
  EXPECT_EQ(facts["after"], 10);
  EXPECT_GT(facts["after.bias"], facts["before.bias"]);
}

TEST(LabLibrary, APreemptedRegionIsRightOrFlagged) {
  const Facts facts = scenario("preempted");
  EXPECT_EQ(facts["wrong"], 0);
  EXPECT_GT(facts["disturbed"], 0);
  EXPECT_LT(facts["disturbed"], 1000);
}

TEST(LabLibrary, AForkedChildDoesNotTouchThePage) {
  const Facts facts = scenario("forked");
  EXPECT_EQ(facts["child.exit"], 0);
  EXPECT_EQ(facts.text("child.across.status"), "unavailable");
  EXPECT_EQ(facts.text("child.again.status"), "unavailable");
  EXPECT_EQ(facts["child.own"], 10);
  EXPECT_EQ(facts["parent"], 10);
  EXPECT_EQ(facts.text("child.body.status"), "unavailable");
  EXPECT_EQ(facts.text("parent.body.status"), "counted");
}

TEST(LabLibrary, ProcessScopeCountsEveryThreadOnce) {
  const Facts facts = scenario("whole_process");
  EXPECT_EQ(facts["empty"], 0);
  EXPECT_NEAR(facts["all"], 6e6, 5e4);
}

TEST(LabLibrary, ProcessScopeHasOneBiasWhicheverThreadMeasures) {
  const Facts facts = scenario("from_any_thread");
  for (const char* thread : {"opener", "worker0", "worker1", "worker2", "newcomer"})
    EXPECT_EQ(facts[thread], 100) << thread;
}

TEST(LabLibrary, SveValuesSurviveTheEdges) {
  for (const std::string compiler : {"gcc", "clang"}) {
    const Facts facts{
        lab("--cpu max,pauth=off --cflags '-O3 -march=armv8.2-a+sve' --cc \"$G/sve.cpp\" --cxx " +
                compiler,
            "./sve")};
    EXPECT_GT(facts["lanes"], 8);
    EXPECT_EQ(facts["copied"], facts["lanes"]) << compiler;
  }
}

TEST(LabLibrary, NamedRegionsHoldNoneOfOurInstructions) {
  const Facts facts = scenario("named");
  EXPECT_EQ(facts["outer.calls"], 2);
  EXPECT_EQ(facts["outer.inclusive"], 242);
  EXPECT_EQ(facts["outer.exclusive"], 202);
  EXPECT_EQ(facts["inner.inclusive"], 40);
  EXPECT_EQ(facts["empty.inclusive.raw"], facts["empty.inclusive.bias"]);
}

TEST(LabLibrary, NamedRegionsStayExactInALoop) {
  const Facts facts = scenario("named_often");
  EXPECT_EQ(facts["outer.inclusive"], 300 * 121);
  EXPECT_EQ(facts["outer.exclusive"], 300 * 101);
  EXPECT_EQ(facts["inner.inclusive"], 300 * 20);
  for (const std::string name : {"xax", "xbx", "xxxxa", "xxxxb", "xxxxxxxxaxxxxxxxx"})
    EXPECT_EQ(facts[name + ".inclusive"], 300 * 7) << name;
  EXPECT_EQ(facts["xxxxxxxxbxxxxxxxx.calls"], 600);
  EXPECT_EQ(facts["recurse.calls"], 300 * 40);
  EXPECT_EQ(facts["recurse.inclusive"], facts["recurse.exclusive"]);
  EXPECT_EQ(facts["c.inclusive"], 300 * 5);
  EXPECT_EQ(facts["sleeps.calls"], 300);
  EXPECT_EQ(facts["sleeps.inclusive.enabled"], facts["sleeps.inclusive.running"]);
}

TEST(LabLibrary, NamedRegionsSurviveSignalsAtAnyInstruction) {
  const Facts facts = scenario("named_with_signals");
  EXPECT_GT(facts["handled"], 500);
  EXPECT_EQ(facts["handler.calls"], facts["handled"]);
  EXPECT_EQ(facts["outer.calls"], 20'001);
  // A signal may cost a segment, or add the handler and some of the library's instructions.
  EXPECT_NEAR(facts["outer.inclusive"], 20'001 * 121, facts["handled"] * 1000);
  EXPECT_NE(facts["outer.inclusive.flags"], 0);
}

TEST(LabLibrary, TracksACore) {
  const Ran ran = lab(R"(--cc "$G/tracking.cpp" --cc "$SOURCE/examples/core_tracking.c")", R"(
      ./tracking
      ./core_tracking | sed -n 's/^\(instructions\): /example.\1 /p'
      su nobody -c ./core_tracking || echo example.unprivileged $?)");
  const Facts facts{ran};
  // Timer interrupts count too.
  EXPECT_THAT(facts["loop"], ::testing::AllOf(::testing::Ge(2'000'000), ::testing::Lt(2'050'000)));
  EXPECT_GE(facts["clock"], 2'000'000);
  EXPECT_GT(facts["other_process"], 20'000'000);
  EXPECT_GT(facts["system_calls"], 1000 * 100);
  EXPECT_EQ(facts["flags"], 0);
  EXPECT_EQ(facts["loads"], PERFTALLY_UNSUPPORTED);
  EXPECT_EQ(facts["child.not_initialised"], PERFTALLY_INVALID_ARGUMENT);
  EXPECT_EQ(facts["counters_left"], 5);
  EXPECT_EQ(facts["counters_after_deinit"], 6);
  EXPECT_EQ(facts["full"], PERFTALLY_RESOURCES);
  EXPECT_EQ(facts["freed"], PERFTALLY_OK);
  EXPECT_NE(facts["reused"], PERFTALLY_OK);
  EXPECT_EQ(facts["reused.unread"], 24);
  EXPECT_GT(facts["example.instructions"], 1'000'000);
  EXPECT_EQ(facts["example.unprivileged"], 1);
  EXPECT_THAT(ran.err, ::testing::HasSubstr("perf_event_paranoid=0"));
}

TEST(LabLibrary, FallsBackWhenLockedMemoryIsSpent) {
  const Facts facts{lab("--cc \"$G/exact.cpp\"", allow_user_reads + std::string{R"(
      sysctl -qw kernel.perf_event_paranoid=2 kernel.perf_event_mlock_kb=0
      su nobody -c 'ulimit -l 0; ./exact instructions:u')"})};
  EXPECT_EQ(facts["user_space"], 0);
  expect_exact_regions(facts, "");
}

}  // namespace
}  // namespace perftally::testing
