// Machines whose counters accept more than they count rightly: guests with part of a PMU, and CPUs
// with errata. Each count must be right, flagged or refused.

#include <gmock/gmock.h>

#include "engines/direct/session.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/fake_processors.hpp"
#include "events/catalog.hpp"
#include "events/fixtures.hpp"
#include "events/planning/plan.hpp"

namespace perftally::testing {
namespace {

using ::testing::HasSubstr;

class Limited : public ::testing::Test {
 protected:
  /// The two CPUs are threads of one core.
  void boot(const std::string& preset) {
    machine_.reset();
    machine_ = std::make_unique<FakeProcessors>(preset);
    for (const char* cpu : {"cpu0", "cpu1"}) {
      machine_->write_file(
          std::string{"/sys/devices/system/cpu/"} + cpu + "/topology/thread_siblings_list", "0-1");
    }
    leave_used(model(), false);
    found_ = model().registers;
  }

  direct::Session open(std::string_view list, int cpu = 1) {
    const events::Machine host = events::fixtures::icelake();
    const auto plan =
        events::plan_groups(events::Catalog::open(host, {}).value().resolve(list).value(), host);
    return direct::Session::open(plan.events, "", direct::PmuAccess::open(cpu, *machine_).value())
        .value();
  }
  std::string reason(std::string_view event) { return open(event).events().at(0).unavailable; }

  static unsigned counter_of(const direct::Session& session, std::size_t event) {
    return session.counters().at(session.events().at(event).place.value());
  }
  /// What an event's counter shows when `config` occurs 100 times.
  std::uint64_t rise(const direct::Session& session, std::size_t event, std::uint64_t config) {
    const std::uint64_t before = count_of(model(), counter_of(session, event));
    pmu_model_occur(&model(), config, PMU_MODEL_USER, 100);
    return count_of(model(), counter_of(session, event)) - before;
  }

  pmu_model& model(int cpu = 1) { return machine_->model(cpu); }
  ::testing::AssertionResult is_restored() { return is_as(model(), found_); }

 private:
  std::unique_ptr<FakeProcessors> machine_;
  pmu_model_registers found_{};
};

TEST_F(Limited, CountersThatNeverCountAreRefusedAndRestored) {
  for (const char* preset : {"kvm-skylake", "skylake", "zen4"}) {
    boot(preset);
    model().dead_counters = ~std::uint64_t{0};
    for (const char* event : {"instructions:u", "cycles", "ref-cycles", "branch-misses", "r1f03"})
      EXPECT_THAT(reason(event), HasSubstr("did not count a known loop")) << preset << event;
    EXPECT_TRUE(is_restored());
  }
}

TEST_F(Limited, AnEventMovesFromADeadCounterToOneThatWorks) {
  boot("kvm-skylake");
  model().dead_counters = PMU_BIT(PMU_FIXED) | PMU_BIT(0);
  {
    const direct::Session session = open("instructions:u,branch-misses:u,instructions:u,loads:u");
    EXPECT_EQ(rise(session, 0, 0xc0), 100);
    EXPECT_EQ(rise(session, 1, 0xc5), 100);
    EXPECT_EQ(counter_of(session, 2), counter_of(session, 0));
    EXPECT_EQ(rise(session, 3, 0x81d0), 100);
  }
  EXPECT_TRUE(is_restored());
}

TEST_F(Limited, AFilteredEventIsRefusedOrUnprovenAndLeavesItsCounterToTheNext) {
  boot("kvm-skylake");
  model().denied_events[0] = 0x81d0;
  model().denied_events[1] = 0x00c5;
  const direct::Session session = open("loads:u,branch-misses:u,stores:u,branches:u,r4c4:u");
  EXPECT_THAT(session.events()[0].unavailable, HasSubstr("hypervisor filters"));
  EXPECT_TRUE(session.events()[1].unproven);
  EXPECT_FALSE(session.events()[2].unproven);
  EXPECT_FALSE(session.events()[4].unproven) << "it occurred in the trial";
  EXPECT_EQ(rise(session, 4, 0x04c4), 100);
}

TEST_F(Limited, OnlyAHypervisorIsSuspectedOfFiltering) {
  boot("skylake");
  EXPECT_FALSE(open("branch-misses").events()[0].unproven);
}

TEST_F(Limited, AGuestIsToldWhatItLacks) {
  boot("kvm-skylake");
  for (const char* event : {"r412e", "cache-references", "r100412e"})
    EXPECT_THAT(reason(event), HasSubstr("this VM lacks the event")) << event;
  boot("kvm-sapphire");
  EXPECT_THAT(reason("r400"), HasSubstr("fixed counter 3"));
  boot("icelake");
  EXPECT_THAT(reason("r20003c"), HasSubstr("this CPU has no AnyThread"));

  boot("vm-skylake");
  EXPECT_TRUE(open("r20003c").events()[0].flags.has(Flag::proxy));
  pmu_request any_thread{.config = 0x3c | PMU_USER | PMU_ANY_THREAD};  // As libpfc's slots ask.
  const direct::Session empty = open("page-faults");
  empty.access().claim({&any_thread, 1}).value();
  EXPECT_THAT(empty.access().refusal(any_thread).cause, HasSubstr("a VM has no AnyThread"));
  EXPECT_THAT(reason("ref-cycles"), HasSubstr("no counter"));
  EXPECT_EQ(rise(open("cycles"), 0, 0x3c), 100) << "a general counter stands in";
  EXPECT_TRUE(is_restored());
}

TEST_F(Limited, RawCodesThatNeedASecondRegisterAreRefused) {
  for (const auto& [preset, event] : {std::pair{"westmere", "r100b"},
                                      {"haswell", "r1bb"},
                                      {"skylake", "r1b7"},
                                      {"skylake", "r1c6"},
                                      {"icelake", "r1cd"},
                                      {"kvm-sapphire", "r12a"},
                                      {"lunarlake-p", "r3c6"},
                                      {"lunarlake-e", "r2b7"}}) {
    boot(preset);
    EXPECT_THAT(reason(event), HasSubstr("needs a register")) << preset << event;
  }
  boot("kvm-sapphire");
  EXPECT_EQ(reason("r2b7"), "") << "there it counts AMX cycles";
  boot("zen4");
  EXPECT_EQ(reason("r1b7"), "");
}

TEST_F(Limited, WestmeresCountersAreResetWithoutTouchingAStrangers) {
  boot("westmere");
  model().stalls_new_counters = true;
  EXPECT_EQ(rise(open("rc5:u"), 0, 0xc5), 100);
  EXPECT_TRUE(is_restored());

  start_as_stranger(model(), 0);
  const pmu_model_registers before = model().registers;
  {
    const direct::Session session = open("rc5:u,loads:u,stores:u");
    EXPECT_EQ(rise(session, 0, 0xc5), 100);
    EXPECT_EQ(rise(session, 2, 0x020b), 100);
  }
  EXPECT_TRUE(is_as(model(), before));
}

TEST_F(Limited, HaswellsThreadsKeepMemoryEventsApart) {
  boot("haswell");
  const direct::Session theirs = open("loads:u,branches:u", 0);
  const direct::Session ours = open("stores:u,branch-misses:u,r82d0:k,loads:u");
  const pmu_model_registers before = model().registers;
  const pmu_model_registers theirs_before = model(0).registers;
  pmu_model_leak(&model(), &model(0), 0x81d0, 1000);
  pmu_model_leak(&model(0), &model(), 0x82d0, 1000);
  EXPECT_TRUE(is_as(model(), before));
  EXPECT_TRUE(is_as(model(0), theirs_before));
  EXPECT_EQ(ours.counters().size(), 3);
  EXPECT_EQ(ours.reprogrammed() | theirs.reprogrammed(), 0);
  EXPECT_THAT(ours.events()[3].unavailable, HasSubstr("both threads"));
}

TEST_F(Limited, AStrangersLeakIntoOurCounterIsFlagged) {
  boot("haswell");
  const direct::Session session = open("branches:u,branch-misses:u");
  model(0).registers.select[counter_of(session, 0)] = 0x4300c4;
  model(0).registers.select[counter_of(session, 1)] = 0x5381d0;
  EXPECT_EQ(session.reprogrammed(), 0b10);
}

TEST_F(Limited, ALeakThatCameAndWentBetweenTwoReadsIsFlagged) {
  // What perf leaves on a counter: the last event that it stopped, or the next that it started.
  for (const std::uint64_t left : {0x1381d0, 0x1300c4, 0x5300c4}) {
    boot("haswell");
    pmu_model_registers& sibling = model(0).registers;
    std::ranges::fill_n(sibling.select, 4, 0x1300c4);
    const direct::Session session = open("branches:u,branch-misses:u");
    EXPECT_EQ(session.reprogrammed(), 0);
    const unsigned counter = counter_of(session, 1);
    sibling.select[counter] = 0x5381d0;
    pmu_model_leak(&model(), &model(0), 0x81d0, 1000);
    sibling.general[counter] += 1000;
    sibling.select[counter] = left;
    EXPECT_EQ(session.reprogrammed(), 0b10) << left;
  }
}

TEST_F(Limited, ALeakThatLeavesPerfsRegistersAsTheyWereIsFlagged) {
  boot("haswell");
  pmu_model_registers& sibling = model(0).registers;
  std::ranges::fill_n(sibling.select, 4, 0x1381d0);
  const direct::Session session = open("branches:u,branch-misses:u");
  EXPECT_EQ(session.reprogrammed(), 0);
  // perf clears the count of a stopped event before a task that may use rdpmc runs.
  sibling.select[counter_of(session, 1)] = 0x5381d0;
  pmu_model_leak(&model(), &model(0), 0x81d0, 1000);
  sibling.select[counter_of(session, 1)] = 0x1381d0;
  EXPECT_EQ(session.reprogrammed(), 0b10);
  const direct::Session sharer = open("branches:u,branch-misses:u");
  EXPECT_EQ(session.reprogrammed(), 0b10);
}

TEST_F(Limited, OurOwnCountingOnTheSiblingDisturbsNothing) {
  boot("haswell");
  std::ranges::fill_n(model(0).registers.select, 4, 0x1381d0);
  const direct::Session session = open("branches:u,branch-misses:u");
  {
    const direct::Session theirs = open("branches:u,branch-misses:u", 0);
    EXPECT_EQ(session.reprogrammed(), 0);
  }
  EXPECT_EQ(session.reprogrammed(), 0);
}

TEST_F(Limited, AGuestWhoseModelIsMaskedHasOnlyArchitecturalEvents) {
  boot("kvm-masked");
  EXPECT_EQ(reason("branches:u"), "");
  EXPECT_THAT(reason("conditional-branches:u"), HasSubstr("host's CPU model"));
}

TEST_F(Limited, TheCounterThatTsxOverwritesIsNotUsed) {
  boot("skylake-tsx");
  const direct::Session session = open("branches:u,branch-misses:u,loads:u,stores:u");
  pmu_model_transact(&model());
  for (const unsigned counter : session.counters())
    EXPECT_EQ(count_of(model(), counter), PMU_FIRST_COUNT);
  EXPECT_EQ(session.counters().size(), 3);
  EXPECT_THAT(session.events()[3].unavailable, HasSubstr("TSX"));
}

}  // namespace
}  // namespace perftally::testing
