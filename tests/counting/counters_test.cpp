// Counters on the real kernel. Page faults and breakpoints give exact answers on any machine.

#include <execinfo.h>
#include <gmock/gmock.h>
#include <malloc.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#include <barrier>
#include <csignal>
#include <filesystem>
#include <perftally/perftally.hpp>
#include <sstream>
#include <thread>

#include "support/pages.hpp"
#include "support/shell.hpp"

namespace perftally {
namespace {

using ::testing::AllOf;
using testing::FreshPages;
using ::testing::Ge;
using ::testing::HasSubstr;
using ::testing::Le;
using ::testing::Optional;

constexpr const char* faults = "page-faults:u";

/// Code and stack that run for the first time fault as well.
auto about(std::uint64_t pages) { return Optional(AllOf(Ge(pages), Le(pages + 99))); }

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/fd"}, {});
}

class CountersTest : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_COUNTING(); }

  static Counters watch_stores(const Options& options = {}) {
    std::ostringstream event;
    event << "mem:" << const_cast<int*>(&watched) << "/4:w:u";
    return Counters::open(event.str(), options).value();
  }
  static void store(int times) {
    for (int time = 0; time < times; ++time) watched = time;
  }

  static inline volatile int watched = 0;
};

TEST_F(CountersTest, CountsFreshPagesExactly) {
  auto counters = Counters::open(faults).value();
  Counts counts;
  for (int round = 0; round < 2; ++round) {
    const FreshPages pages{1000};
    counts = counters.measure([&] { pages.touch(); });
  }
  EXPECT_EQ(counts[faults].value(), 1000);
  EXPECT_EQ(counts[faults].status(), Status::counted);
  EXPECT_EQ(counts.per(4000)[faults].value(), 0.25);
  EXPECT_EQ(counts.per(0)[faults].value(), std::nullopt);
}

TEST_F(CountersTest, EachRegionStandsAloneAndOutlivesItsCounters) {
  std::vector<Counts> all;
  {
    auto counters = watch_stores();
    for (int round = 0; round < 30; ++round) {
      store(7);
      counters.start();
      store(round);
      all.push_back(counters.stop());
    }
  }
  for (std::size_t round = 0; round < all.size(); ++round)
    EXPECT_EQ(all[round].at(0).value(), round);
}

TEST_F(CountersTest, AWrongNameFailsWithTheNearestRightOne) {
  auto counters = Counters::open("page-fualts");
  ASSERT_FALSE(counters);
  EXPECT_EQ(counters.error().code, Errc::unknown_event);
  EXPECT_THAT(counters.error().fix, HasSubstr("page-faults"));
  EXPECT_THROW(counters.value(), Exception);
  EXPECT_FALSE(Counters::open(""));
  EXPECT_FALSE(Counters::open(faults, {.engine = Engine::rusage}));
}

TEST_F(CountersTest, AnEventThatTheMachineLacksOpensAndSaysWhy) {
  if (testing::has_pmu()) GTEST_SKIP() << "this machine has a PMU";
  const Counts counts =
      Counters::open("instructions,page-faults:u", {.engine = Engine::perf}).value().measure([] {});
  EXPECT_EQ(counts["instructions"].value(), std::nullopt);
  EXPECT_THAT(counts["instructions"].reason(), HasSubstr("PMU"));
  EXPECT_EQ(counts[faults].status(), Status::counted);
  EXPECT_EQ(Counters::open("cycles").value().measure([] {}).at(0).status(), Status::unavailable);
}

TEST_F(CountersTest, LooksUpNamesInAnyCaseAndSaysWhenOneWasNotOpened) {
  const Counts counts = Counters::open("Page-Faults:u,  task-clock").value().measure([] {});
  EXPECT_EQ(counts[faults].event(), "Page-Faults:u");
  EXPECT_EQ(counts["task-clock"].unit(), "msec");
  EXPECT_THAT(counts["cycles"].reason(), HasSubstr("not among"));
  EXPECT_EQ(counts.at(2).value(), std::nullopt);
}

TEST_F(CountersTest, PrintsATable) {
  auto counters = watch_stores();
  const Counts counts = counters.measure([] { store(1500); });
  std::ostringstream text;
  text << counts << counts.per(1000);
  EXPECT_THAT(text.str(), AllOf(HasSubstr("   1,500\n"), HasSubstr("1,500   1.50 each\n")));
}

TEST_F(CountersTest, AskingForFastReadsOfASoftwareEventFallsBack) {
  auto counters = Counters::open(faults, {.reads = Reads::user_space}).value();
  EXPECT_FALSE(counters.reads_in_user_space());
  EXPECT_THAT(counters.measure([] { FreshPages{1000}.touch(); })[faults].value(), about(1000));
}

TEST_F(CountersTest, ALoopOfRegionsAllocatesNothing) {
  auto counters = Counters::open("page-faults:u,task-clock").value();
  Counts last;
  const std::size_t before = mallinfo2().uordblks;
  std::size_t most = before;
  for (int round = 0; round < 100; ++round) {
    counters.start();
    most = std::max(most, mallinfo2().uordblks);
    last = counters.stop();
    last = counters.measure([&] { most = std::max(most, mallinfo2().uordblks); });
  }
  EXPECT_EQ(std::max(most, mallinfo2().uordblks), before);
}

TEST_F(CountersTest, RegionsOfTwoSetsMayNestOrOverlap) {
  auto first = watch_stores();
  auto second = watch_stores();
  first.start();
  store(1);
  second.start();
  store(10);
  const Counts overlapping = first.stop();
  store(100);
  const Counts nested = first.measure([] { store(1000); });
  EXPECT_EQ(second.stop().at(0).value(), 1110);
  EXPECT_EQ(overlapping.at(0).value(), 11);
  EXPECT_EQ(nested.at(0).value(), 1000);
}

TEST_F(CountersTest, MisuseGivesAReasonAndLeavesItUsable) {
  auto counters = watch_stores();
  EXPECT_THAT(counters.stop().at(0).reason(), HasSubstr("start()"));
  Counts inner;
  const Counts outer = counters.measure([&] {
    inner = counters.measure([] { store(3); });
    store(1);
  });
  EXPECT_THAT(outer.at(0).reason(), HasSubstr("used these counters itself"));
  EXPECT_EQ(inner.at(0).value(), 3);
  EXPECT_THROW(counters.measure([] { throw std::runtime_error{"body"}; }), std::runtime_error);

  counters.start();
  store(5);
  counters.start();
  store(2);
  EXPECT_EQ(counters.stop().at(0).value(), 2);
}

TEST_F(CountersTest, MayBeDestroyedInsideItsRegion) {
  auto outer = watch_stores();
  outer.start();
  watch_stores().start();
  store(4);
  EXPECT_EQ(outer.stop().at(0).value(), 4);
}

TEST_F(CountersTest, AThreadsCountersCountItAloneAndRefuseOthers) {
  auto counters = Counters::open(faults).value();
  Counts from_other;
  counters.start();
  std::thread{[&] {
    from_other = counters.measure([] { FreshPages{1000}.touch(); });
    EXPECT_EQ(counters.stop()[faults].value(), std::nullopt);
  }}.join();
  FreshPages{100}.touch();
  EXPECT_THAT(counters.stop()[faults].value(), about(100));
  EXPECT_THAT(from_other[faults].reason(), HasSubstr("thread that opened them"));
}

TEST_F(CountersTest, ProcessScopeCountsParkedAndNewThreadsOnceAndNoChild) {
  std::barrier gate{4};
  std::vector<std::thread> pool;
  pool.reserve(3);
  for (int worker = 0; worker < 3; ++worker) {
    pool.emplace_back([&] { gate.arrive_and_wait(), store(1000); });
  }
  auto counters = watch_stores({.scope = Scope::process});
  counters.start();
  gate.arrive_and_wait();
  for (std::thread& worker : pool) worker.join();
  std::thread{store, 100}.join();
  if (fork() == 0) store(10), _exit(0);
  wait(nullptr);
  store(1);
  Counts counts;
  std::thread{[&] { counts = counters.stop(); }}.join();
  EXPECT_EQ(counts.at(0).value(), 3101);
  // Resetting the kernel's counters would have kept those of the threads that ended.
  EXPECT_EQ(counters.measure([] { store(5); }).at(0).value(), 5);
}

TEST_F(CountersTest, AForkedChildNeitherFaultsNorDisturbsTheParent) {
  auto counters = std::optional{watch_stores()};
  counters->start();
  if (fork() == 0) {
    const bool refused = counters->stop().at(0).reason().find("fork") != std::string::npos;
    counters.reset();
    _exit(refused && watch_stores().measure([] { store(3); }).at(0).value() == 3 ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  store(1000);
  EXPECT_EQ(counters->stop().at(0).value(), 1000);
  EXPECT_EQ(status, 0);
}

TEST_F(CountersTest, AForkedChildKeepsTheDescriptorsThatItHasReused) {
  auto counters = std::optional{watch_stores()};
  if (fork() == 0) {
    for (int fd = 3; fd < 64; ++fd) dup2(STDIN_FILENO, fd);
    const std::ptrdiff_t before = open_descriptors();
    counters.reset();
    _exit(open_descriptors() == before ? 0 : 1);
  }
  int status = -1;
  wait(&status);
  EXPECT_EQ(status, 0);
}

TEST_F(CountersTest, WhatOtherThreadsDoDuringOpenIsNoBias) {
  std::atomic<bool> opened = false;
  std::thread busy{[&] {
    while (!opened) store(1);
  }};
  std::vector<Counters> all;
  while (all.size() < 3) all.push_back(watch_stores({.scope = Scope::process}));
  opened = true;
  busy.join();
  for (Counters& counters : all) EXPECT_EQ(counters.measure([] { store(10); }).at(0).value(), 10);
}

TEST_F(CountersTest, ACounterThatSomeoneDisabledIsNotZero) {
  auto counters = watch_stores();
  prctl(PR_TASK_PERF_EVENTS_DISABLE);
  EXPECT_EQ(counters.measure([] { store(10); }).at(0).status(), Status::unavailable);
  prctl(PR_TASK_PERF_EVENTS_ENABLE);
  EXPECT_EQ(counters.measure([] { store(10); }).at(0).value(), 10);
}

TEST_F(CountersTest, NeverPretendsToCountOneModeOfAClockOrOfTheScheduler) {
  auto counters = Counters::open("task-clock:u,cs:u").value();
  const Counts counts = counters.measure([] { usleep(1); });
  EXPECT_EQ(counts.at(0).counted_as(), "task-clock");
  EXPECT_THAT(counters.notes(), ::testing::Contains(HasSubstr("cannot tell them apart")));
  EXPECT_THAT(counts.at(1).reason(), HasSubstr("only in kernel mode"));
}

std::atomic<int> samples_taken;
std::atomic<int> shallowest_stack;

TEST_F(CountersTest, AProfilersSignalCanUnwindThroughTheEdges) {
  auto counters = Counters::open(faults).value();
  static std::array<void*, 64> frames;
  const int depth_here = shallowest_stack = backtrace(frames.data(), frames.size());
  const auto old_handler = std::signal(SIGPROF, [](int) {
    shallowest_stack = std::min<int>(
        shallowest_stack, backtrace(frames.data(), frames.size()));  // NOLINT(*-signal-handler)
    ++samples_taken;
  });
  itimerval timer{{0, 1000}, {0, 1000}};
  setitimer(ITIMER_PROF, &timer, nullptr);
  while (samples_taken < 40) {
    counters.start();
    counters.stop();
    counters.measure([] {});
  }
  setitimer(ITIMER_PROF, &(timer = {}), nullptr);
  std::signal(SIGPROF, old_handler);
  EXPECT_EQ(shallowest_stack, depth_here);
}

TEST_F(CountersTest, LeaksNoDescriptorEvenWhenTheyRunOut) {
  std::string thirty = faults;
  for (int more = 1; more < 30; ++more) thirty += ",minor-faults:u";
  const std::ptrdiff_t before = open_descriptors();
  EXPECT_TRUE(Counters::open(thirty));

  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit tight{static_cast<rlim_t>(before) + 10, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &tight);
  const auto counters = Counters::open(thirty);
  setrlimit(RLIMIT_NOFILE, &limit);
  ASSERT_FALSE(counters);
  EXPECT_THAT(counters.error().cause, HasSubstr("30 file descriptors"));
  EXPECT_EQ(open_descriptors(), before);
}

TEST_F(CountersTest, AFifthBreakpointSaysThatNoRegisterIsFree) {
#ifndef __x86_64__
  GTEST_SKIP() << "the number of debug registers is fixed only on x86";
#endif
  std::vector<Counters> four;
  while (four.size() < 4) four.push_back(watch_stores());
  EXPECT_THAT(watch_stores().measure([] {}).at(0).reason(), HasSubstr("no debug register"));
}

TEST(Keep, TakesEveryKindOfValueAndChangesNone) {
  int number = 3;
  const double real = 0.5;
  float single = 1.5F;
  std::string text = "text";
  int array[2] = {1, 2};
  keep(number), keep(real), keep(single), keep(text), keep(array), keep(number + 1), keep(&number);
  EXPECT_EQ(std::tie(number, real, single, text, array[1]), std::tuple(3, 0.5, 1.5F, "text", 2));
}

}  // namespace
}  // namespace perftally
