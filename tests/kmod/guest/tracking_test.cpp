// Per-core tracking, as another module calls it: with interrupts off.

#include <perftally/perftally.h>

#include "kmod/guest/machine.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

/// The numbers of events and flags are taken from perftally.h: the kernel's must be the same.
enum Event : std::uint32_t {
  retired = PERFTALLY_CORE_INSTRUCTIONS,
  loads = PERFTALLY_CORE_LOADS,
  no_event = PERFTALLY_CORE_TLB_MISSES + 1
};

int call(unsigned long request, Event event = retired) {
  return command(open_device(CLIENT_DEVICE), request, client_call{.event = event});
}

using Value = std::pair<std::uint64_t, unsigned>;  // With its flags.
Value value_of(Event event, unsigned long request = CLIENT_GET) {
  client_call answer{.event = event};
  EXPECT_EQ(command(open_device(CLIENT_DEVICE), request, answer), 0);
  return {answer.value, answer.flags};
}

/// On CPU 1, which is initialised.
class Tracking : public Modelled {
 protected:
  void begin(const std::string& preset) {
    use(preset);
    move_to(1);
    ASSERT_EQ(call(CLIENT_INIT), 0);
  }
  void TearDown() override {
    call(CLIENT_DEINIT);
    Modelled::TearDown();
  }

  /// Each event happens in both modes, and a different number of times.
  static void expect_counts(const std::array<std::uint64_t, no_event>& configs, unsigned proxies) {
    for (unsigned event = 0; event < no_event; ++event) {
      ASSERT_EQ(call(CLIENT_START, Event{event}), 0) << event;
    }
    for (unsigned event = 0; event < no_event; ++event) {
      pmu_model_occur(&model(), configs[event], PMU_MODEL_USER, 100);
      pmu_model_occur(&model(), configs[event], PMU_MODEL_KERNEL, event + 1);
    }
    for (unsigned event = 0; event < no_event; ++event) {
      const unsigned flags = (proxies >> event & 1) != 0 ? PERFTALLY_PROXY : 0;
      EXPECT_EQ(value_of(Event{event}), Value(101 + event, flags)) << event;
    }
  }
};

TEST_F(Tracking, CountsTheSixEventsOnAmd) {
  begin("zen4");
  expect_counts({0xc0, 0x76, 0x0529, 0x0629, 0x4844, 0xf045}, 0b111100);
}

// Three of them can use only the first three counters.
TEST_F(Tracking, CountsTheSixEventsOnBulldozer) {
  begin("bulldozer");
  expect_counts({0xc0, 0x76, 0x0529, 0x0629, 0x037e, 0x0746}, 0b111100);
}

TEST_F(Tracking, CountsTheSixEventsOnIntel) {
  begin("skylake");
  expect_counts({0xc0, 0x3c, 0x81d0, 0x82d0, 0x412e, 0x0e08}, 0);
}

TEST_F(Tracking, InitAndStartAreCountedAndClearNothing) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  retire(10);
  EXPECT_EQ(call(CLIENT_INIT), 0);
  EXPECT_EQ(call(CLIENT_START), 0);
  retire(5);
  EXPECT_EQ(call(CLIENT_STOP), 0);
  EXPECT_EQ(call(CLIENT_DEINIT), 0);
  retire(1);
  EXPECT_EQ(value_of(retired, CLIENT_GET_WITHOUT_FLAGS).first, 16U);
  EXPECT_EQ(call(CLIENT_STOP), 0);
  EXPECT_EQ(changed_register(), 0U);

  EXPECT_EQ(call(CLIENT_START), 0);
  EXPECT_EQ(value_of(retired), Value(0, 0));
  EXPECT_EQ(call(CLIENT_DEINIT), 0);
  EXPECT_EQ(changed_register(), 0U);
}

TEST_F(Tracking, WhatIsNotTrackedOrInitialisedIsAnError) {
  begin("skylake");
  EXPECT_EQ(call(CLIENT_GET), ENOENT);
  EXPECT_EQ(call(CLIENT_STOP), ENOENT);
  EXPECT_EQ(call(CLIENT_START), 0);
  EXPECT_EQ(call(CLIENT_GET_WITHOUT_VALUE), EINVAL);
  for (const unsigned long request : {CLIENT_START, CLIENT_GET, CLIENT_STOP}) {
    EXPECT_EQ(call(request, no_event), EINVAL);
    EXPECT_EQ(call(request, Event{~0U}), EINVAL);
  }
  move_to(0);
  for (const unsigned long request : {CLIENT_START, CLIENT_GET, CLIENT_STOP, CLIENT_DEINIT}) {
    EXPECT_EQ(call(request), ENXIO);
  }
  move_to(1);
}

TEST_F(Tracking, NoFreeCounterIsAnError) {
  begin("skylake");
  const auto owner = open_access();
  while (claim(*owner, {.config = branches}) >= 0) continue;
  EXPECT_EQ(call(CLIENT_START, loads), ENOSPC);
  EXPECT_EQ(call(CLIENT_GET, loads), ENOENT);
}

TEST_F(Tracking, SharesACounterWithAProgram) {
  begin("skylake");
  auto owner = open_access();
  const int counter = claim(*owner, {.config = instructions | PMU_KERNEL, .shared = 1});
  retire(10);
  ASSERT_EQ(call(CLIENT_START), 0);
  EXPECT_EQ(owner->busy().value(), PMU_BIT(counter));
  owner.reset();
  retire(5);
  EXPECT_EQ(value_of(retired), Value(5, 0));
}

TEST_F(Tracking, TheValueOutgrowsTheCounter) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  for (std::uint64_t round = 1; round <= 9; ++round) {
    retire(PMU_BIT(46) + 1);
    machine().rdpmc_faults = round % 2 == 0;  // Then the register is read.
    EXPECT_EQ(value_of(retired), Value(round * (PMU_BIT(46) + 1), 0));
  }
}

TEST_F(Tracking, ACounterThatIsClearedOrReprogrammedIsFlagged) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  ASSERT_EQ(call(CLIENT_START, loads), 0);
  retire(10);
  EXPECT_EQ(value_of(retired), Value(10, 0));
  model().registers.fixed[0] = 0;
  EXPECT_EQ(value_of(retired), Value(10, PERFTALLY_DISTURBED));

  model().registers.select[0] ^= PMU_ENABLE;
  EXPECT_EQ(value_of(loads), Value(0, PERFTALLY_DISTURBED));
  model().registers.select[0] ^= PMU_ENABLE;
  EXPECT_EQ(value_of(loads), Value(0, PERFTALLY_DISTURBED));
}

TEST_F(Tracking, ACounterThatIsSetForwardIsFlagged) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  retire(10);
  EXPECT_EQ(value_of(retired), Value(10, 0));
  model().registers.fixed[0] += 1'000'000'000;
  EXPECT_EQ(value_of(retired), Value(10, PERFTALLY_DISTURBED));
}

TEST_F(Tracking, AGuestsCountersAreTriedBeforeTheyAreTrusted) {
  begin("kvm-skylake");
  model().dead_counters = PMU_BIT(PMU_FIXED);
  model().denied_events[0] = 0x81d0;
  model().rdpmc_reads_zero = true;
  EXPECT_EQ(call(CLIENT_START, loads), EOPNOTSUPP);
  ASSERT_EQ(call(CLIENT_START), 0);
  retire(10);
  EXPECT_EQ(value_of(retired), Value(10, 0));

  const Event tlb_misses{PERFTALLY_CORE_TLB_MISSES};
  ASSERT_EQ(call(CLIENT_START, tlb_misses), 0);
  EXPECT_EQ(value_of(tlb_misses), Value(0, PERFTALLY_DISTURBED));
  pmu_model_occur(&model(), 0x0e08, PMU_MODEL_USER, 3);
  EXPECT_EQ(value_of(tlb_misses), Value(3, 0));
}

TEST_F(Tracking, HaswellsThreadsKeepMemoryEventsApart) {
  begin("haswell");
  const auto sibling = open_access(0);
  ASSERT_EQ(claim(*sibling, {.config = 0x81d0 | PMU_USER}), 0);
  ASSERT_EQ(call(CLIENT_START, loads), 0);
  pmu_model_leak(&model(), &model(0), 0x81d0, 1000);
  EXPECT_EQ(value_of(loads), Value(0, PERFTALLY_PROXY));  // Haswell counts uops.
  EXPECT_EQ(claim(*sibling, {.config = branches}), 2);
}

TEST_F(Tracking, GoesOnFlaggedAfterTheCpuWasOffline) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  retire(10);
  write_file("/sys/devices/system/cpu/cpu1/online", "0");
  EXPECT_EQ(changed_register(), 0U);
  write_file("/sys/devices/system/cpu/cpu1/online", "1");
  move_to(1);
  EXPECT_EQ(value_of(retired), Value(10, PERFTALLY_DISTURBED));
  retire(5);
  EXPECT_EQ(value_of(retired), Value(15, PERFTALLY_DISTURBED));
}

TEST_F(Tracking, NoCounterStartsAgainOnceARebootHasBegun) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  ASSERT_EQ(ioctl(open_device(MODEL_DEVICE).get(), MODEL_ANNOUNCE_REBOOT), 0);
  EXPECT_EQ(call(CLIENT_GET), ENXIO);
  EXPECT_EQ(call(CLIENT_START, loads), ENXIO);
  EXPECT_EQ(changed_register(), 0U);
  unload();
}

TEST_F(Tracking, TheExampleCountsItsLoop) {
  begin("skylake");
  machine().retired_per_rdpmc = 1234;
  ASSERT_EQ(load_module("perftally_example"), 0);
  EXPECT_THAT(kernel_log(), AllOf(HasSubstr("perftally_example: instructions 1234\n"),
                                  HasSubstr("cycles 1234\n"), HasSubstr("loads 0\n")));
  EXPECT_EQ(unload_module("perftally_example"), 0);
}

TEST_F(Tracking, UnloadingRestoresWhatWasLeftTracked) {
  begin("skylake");
  ASSERT_EQ(call(CLIENT_START), 0);
  unload();
  EXPECT_EQ(changed_register(), 0U);
}

TEST_F(Tracking, AnEventThatTheCpuLacksIsAnError) {
  begin("k10");
  EXPECT_EQ(call(CLIENT_START, loads), EOPNOTSUPP);
}

TEST_F(Tracking, NoWrapIsMissedWhileNoOneAsks) {
  unload();
  reset_models("skylake", "skylake");
  // With 32 bits the module looks every few milliseconds.
  model().shape.general_width = 32;
  for (pmu_model_leaf& leaf : model().leaves) {
    if (leaf.leaf == 0xa) leaf.eax = (leaf.eax & ~0xff0000U) | 32 << 16;
  }
  ASSERT_EQ(load_module("perftally_modelled"), 0);
  ASSERT_EQ(load_module("pmu_client"), 0);
  move_to(1);
  ASSERT_EQ(call(CLIENT_INIT), 0);
  ASSERT_EQ(call(CLIENT_START, loads), 0);

  const volatile std::uint32_t& looks = machine().looks;
  for (int round = 0; round < 9; ++round) {
    pmu_model_occur(&model(), 0x81d0, PMU_MODEL_USER, PMU_BIT(30));
    for (const std::uint32_t before = looks; looks == before;) usleep(1000);
  }
  EXPECT_EQ(value_of(loads), Value(9 * PMU_BIT(30), 0));
}

TEST_F(Tracking, TheRealRdpmcFaultsInQemuWithoutAnOops) {
  begin("skylake");
  client_call answer{.flags = 1};
  EXPECT_EQ(command(open_device(CLIENT_DEVICE), CLIENT_REAL_RDPMC, answer), EIO);
  EXPECT_EQ(answer.flags, 0U);
}

}  // namespace
}  // namespace perftally::testing
