// A process configures its named regions once, so each of these tests runs in a child.

#include <gmock/gmock.h>
#include <sys/wait.h>

#include <perftally/perftally.hpp>
#include <sstream>
#include <thread>

#include "support/shell.hpp"

namespace perftally {
namespace {

volatile int watched = 0;

void store(int times) {
  for (int time = 0; time < times; ++time) watched = time;
}

void count_stores() {
  std::ostringstream event;
  event << "mem:" << const_cast<int*>(&watched) << "/4:w:u";
  configure_regions(event.str()).value();
}

/// Writes "NAME calls inclusive exclusive;" for each region.
void summarise() {
  for (const RegionCounts& region : regions()) {
    const Count all = region.inclusive.at(0);
    std::cerr << region.name << ' ' << region.calls << ' ' << all.value().value_or(-1) << ' '
              << region.exclusive.at(0).value().value_or(-1)
              << (all.flags().has(Flag::partial) ? " partial;" : ";");
  }
}

#define EXPECT_REGIONS(scenario, summary)                                        \
  SKIP_UNLESS_COUNTING();                                                        \
  EXPECT_EXIT((scenario(), summarise(), _exit(0)), ::testing::ExitedWithCode(0), \
              ::testing::Eq(summary))

void nest() {
  const Region outer{"outer"};
  store(1);
  for (int call = 0; call < 3; ++call) {
    const Region inner{std::string{"inner"}};
    store(10);
    const Region innermost{"innermost"};
    store(100);
  }
}

TEST(Regions, GiveCallsAndInclusiveAndExclusiveCounts) {
  const auto scenario = [] { count_stores(), store(5), nest(), store(5); };
  EXPECT_REGIONS(scenario, "outer 1 331 1;inner 3 330 30;innermost 3 300 300;");
}

TEST(Regions, OutliveTheirThreads) {
  const auto scenario = [] {
    count_stores();
    for (int round = 0; round < 50; ++round) {
      const std::jthread first{nest};
      const std::jthread second{nest};
    }
  };
  EXPECT_REGIONS(scenario, "outer 100 33100 100;inner 300 33000 3000;innermost 300 30000 30000;");
}

void recurse(int depth) {
  const Region region{"recurse"};
  store(1);
  if (depth > 1) recurse(depth - 1);
}

TEST(Regions, RecursionIsNotCountedTwice) {
  const auto scenario = [] { count_stores(), recurse(40); };
  EXPECT_REGIONS(scenario, "recurse 40 40 40;");
}

TEST(Regions, OneThatIsStillOpenIsPartial) {
  const auto scenario = [] {
    count_stores();
    recurse(2);
    static const Region open{"recurse"};
  };
  EXPECT_REGIONS(scenario, "recurse 3 2 2 partial;");
}

TEST(Regions, AForkedChildBeginsAfresh) {
  const auto scenario = [] {
    count_stores();
    pid_t child = 0;
    {
      const Region across{"across"};
      store(1);
      child = fork();
      store(10);
    }
    if (child == 0) recurse(2), summarise(), _exit(0);
    wait(nullptr);
  };
  EXPECT_REGIONS(scenario, "recurse 2 2 2;across 1 11 11;");
}

TEST(Regions, MixWithCountersWhichSayThatTheyCountedOurWork) {
  const auto scenario = [] {
    count_stores();
    auto counters = Counters::open("task-clock").value();
    const Region outer{"outer"};
    counters.start();
    recurse(3);
    const auto perturbed = [](const Counts& counts) {
      return counts.at(0).flags().has(Flag::perturbed);
    };
    std::cerr << perturbed(counters.stop());
    std::cerr << perturbed(counters.measure([] { recurse(1); }));
    std::cerr << perturbed(counters.measure([] {})) << ';';
    store(1);
  };
  EXPECT_REGIONS(scenario, "110;outer 1 5 1;recurse 4 4 4;");
}

TEST(Regions, AreConfiguredOnceAndHaveADefault) {
  SKIP_UNLESS_COUNTING();
  const auto scenario = [] {
    std::cerr << configure_regions("no-such-event").error().cause << '\n';
    std::cerr << configure_regions("cs", {.scope = Scope::process}).error().cause << '\n';
    errno = EDOM;
    recurse(1);
    std::cerr << (errno == EDOM) << configure_regions("cs").error().cause << '\n'
              << regions().at(0).inclusive;
  };
  EXPECT_EXIT((scenario(), _exit(0)), ::testing::ExitedWithCode(0),
              "unknown event.*own thread.*1the events.*already chosen.*instructions.*page-faults");
}

}  // namespace
}  // namespace perftally
