// A process configures its named regions once, so each of these tests runs in a child.

#include <gmock/gmock.h>
#include <perftally/perftally.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>

#include <csetjmp>
#include <deque>
#include <perftally/perftally.hpp>
#include <sstream>
#include <thread>

#include "support/shell.hpp"

namespace perftally {

// What Region calls in a program that was built with the first release's headers.
namespace detail {
const perftally_edge* enter_region(std::string_view name);
const perftally_edge* leave_region();
}  // namespace detail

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
              << (all.flags().has(Flag::partial)                      ? " partial;"
                  : region.exclusive.at(0).flags().has(Flag::partial) ? " exclusive partial;"
                                                                      : ";");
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

TEST(Regions, OfOneNameOnManyThreadsAtOnceLoseNoCall) {
  const auto scenario = [] {
    count_stores();
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) {
      thread = std::jthread{[] {
        for (int call = 0; call < 5000; ++call) {
          const Region region{"shared"};
          store(1);
        }
      }};
    }
  };
  EXPECT_REGIONS(scenario, "shared 20000 20000 20000;");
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

TEST(Regions, ThatOverlapEndThemselvesAndAreFlagged) {
  const auto scenario = [] {
    count_stores();
    const Region outer{"outer"};
    std::optional<Region> first{"first"};
    store(1);
    std::optional<Region> second{"second"};
    store(10);
    first.reset();
    recurse(2);
    store(100);
    second.reset();
    const Region later{"later"};
    store(1000);
  };
  EXPECT_REGIONS(scenario,
                 "outer 1 1113 0 exclusive partial;first 1 11 1 partial;second 1 112 110 partial;"
                 "recurse 2 2 2;later 1 1000 1000;");
}

TEST(Regions, ManyOfOneNameMayOverlap) {
  const auto scenario = [] {
    count_stores();
    std::deque<Region> open;
    for (int call = 0; call < 3000; ++call) {
      open.emplace_back("request");
      store(1);
      if (open.size() > 1000) open.pop_front();
    }
  };
  EXPECT_REGIONS(scenario, "request 3000 3000 3000 partial;");
}

TEST(Regions, OneThatEndsOnAnotherThreadEndsNoneOfThatThreads) {
  const auto scenario = [] {
    count_stores();
    std::optional<Region> moved{"moved"};
    store(1);
    std::thread{[&] {
      const Region host{"host"};
      store(10);
      moved.reset();
      store(100);
    }}.join();
    recurse(1);
    std::thread{[&] { moved.emplace("orphan"); }}.join();
    const Region last{"last"};
    moved.reset();
    store(5);
  };
  EXPECT_REGIONS(scenario,
                 "moved 1 1 1 partial;host 1 110 110;recurse 1 1 1;"
                 "orphan 1 18446744073709551615 18446744073709551615;last 1 5 5;");
}

std::jmp_buf landing;

[[gnu::noinline]] void begin_and_jump() {
  perftally_region_begin("left");
  store(1);
  std::longjmp(landing, 1);
}

TEST(Regions, InCOneThatALongJumpLeftIsFlagged) {
  const auto scenario = [] {
    count_stores();
    perftally_region_begin("outer");
    if (setjmp(landing) == 0) begin_and_jump();
    store(10);
    perftally_region_end();
  };
  SKIP_UNLESS_COUNTING();
  EXPECT_EXIT((scenario(), summarise(), _exit(0)), ::testing::ExitedWithCode(0),
              "left 1 18446744073709551615 ");
}

[[gnu::noinline]] void begin_for_caller() { perftally_region_begin("inner"); }

TEST(Regions, InCOneMayEndInAnotherFunction) {
  const auto scenario = [] {
    count_stores();
    perftally_region_begin("outer");
    for (int call = 0; call < 2; ++call) {
      begin_for_caller();
      store(1);
      perftally_region_end();
    }
    perftally_region_end();
  };
  EXPECT_REGIONS(scenario, "outer 1 2 0;inner 2 2 2;");
}

TEST(Regions, InCThoseOfInterleavedFibersAreFlagged) {
  const auto scenario = [] {
    static ucontext_t main;
    static ucontext_t fiber;
    static std::array<char, 1 << 20> stack;
    count_stores();
    getcontext(&fiber);
    fiber.uc_stack = {.ss_sp = stack.data(), .ss_size = stack.size()};
    fiber.uc_link = &main;
    const auto run = +[] {
      perftally_region_begin("fiber");
      swapcontext(&fiber, &main);
      store(10);
      perftally_region_end();
    };
    makecontext(&fiber, run, 0);
    perftally_region_begin("main");
    swapcontext(&main, &fiber);
    perftally_region_end();
    swapcontext(&main, &fiber);
  };
  SKIP_UNLESS_COUNTING();
  EXPECT_EXIT((scenario(), summarise(), _exit(0)), ::testing::ExitedWithCode(0),
              "main 1 [0-9 ]+ partial;fiber 1 [0-9 ]+ partial;");
}

TEST(Regions, InCAnEndTooManyIsFlaggedAndEndsNoRegionObject) {
  const auto scenario = [] {
    count_stores();
    const Region object{"object"};
    perftally_region_begin("cut short");
    perftally_region_end();
    perftally_region_end();
    store(1);
  };
  EXPECT_REGIONS(scenario, "object 1 1 1;cut short 1 0 0 partial;");
}

TEST(Regions, OfTheFirstReleasesHeadersStillCount) {
  const auto scenario = [] {
    count_stores();
    PERFTALLY_AFTER_STOP_EDGE(PERFTALLY_START_EDGE(detail::enter_region("old")));
    recurse(2);
    PERFTALLY_AFTER_STOP_EDGE(PERFTALLY_START_EDGE(detail::leave_region()));
  };
  EXPECT_REGIONS(scenario, "old 1 2 0;recurse 2 2 2;");
}

void call_with_long_names(int names) {
  for (int name = 0; name < names; ++name)
    const Region region{std::to_string(name).append(1 << 20, '.')};
}

TEST(Regions, TheirTotalsGrowAsNeeded) {
  const auto scenario = [] {
    configure_regions("page-faults:u").value();
    call_with_long_names(70);
    std::thread{call_with_long_names, 70}.join();
    const auto all = regions();
    std::cerr << all.size() << ' ' << all.back().calls << ' ' << all.back().name.size();
  };
  EXPECT_EXIT((scenario(), _exit(0)), ::testing::ExitedWithCode(0), ::testing::Eq("70 2 1048578"));
}

TEST(Regions, ThatFindNoRoomAreReported) {
  const auto scenario = [] {
    rlimit before{};
    getrlimit(RLIMIT_FSIZE, &before);
    const rlimit tight{0, before.rlim_max};  // So the totals get fixed memory, and no file.
    setrlimit(RLIMIT_FSIZE, &tight);
    configure_regions("page-faults:u").value();
    setrlimit(RLIMIT_FSIZE, &before);
    call_with_long_names(70);
    perftally_regions* all = perftally_regions_read();
    perftally_region last{sizeof last};
    perftally_count count{sizeof count};
    perftally_regions_get(all, perftally_regions_size(all) - 1, &last);
    perftally_regions_count(all, perftally_regions_size(all) - 1, 0, &count, nullptr);
    std::cerr << std::string_view{last.name}.substr(0, 20) << ' ' << last.calls << ' '
              << count.reason;
  };
  EXPECT_EXIT((scenario(), _exit(0)), ::testing::ExitedWithCode(0),
              "^.lost regions. 7 there was no room");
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
