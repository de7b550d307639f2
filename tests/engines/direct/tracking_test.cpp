// Per-core tracking: on direct against the model, and on perf against a fake kernel.

#include <perftally/perftally.h>
#include <sys/wait.h>

#include <thread>

#include "counting/tracking/core_tracker.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/fake_processors.hpp"
#include "engines/perf_event/probe.hpp"
#include "events/fixtures.hpp"
#include "support/fake_kernel.hpp"

namespace perftally::testing {
namespace {

using counting::CoreEvent;
using counting::CoreTracker;
using ::testing::AllOf;
using ::testing::HasSubstr;
using enum CoreEvent;

constexpr std::array all_events{instructions, CoreEvent::clock, loads,
                                stores,       cache_misses,     tlb_misses};

template <class T>
std::optional<Errc> failure(const Result<T>& result) {
  return result ? std::nullopt : std::optional{result.error().code};
}

template <class T>
std::string message(const Result<T>& result) {
  return result ? "no error" : result.error().message();
}

struct Rig {
  explicit Rig(const std::vector<pmu_model>& cpus, events::Machine described = {})
      : machine(cpus), tracker(kernel, machine, std::move(described)) {}

  std::uint64_t value(CoreEvent event) { return tracker.value(event).value().value; }
  Flags flags(CoreEvent event) { return tracker.value(event).value().flags; }
  void retire(std::uint64_t count) { pmu_model_retire(&machine.model(), PMU_MODEL_USER, count); }

  FakeKernel kernel;
  FakeProcessors machine;
  CoreTracker tracker;
};

/// The encoding of each of all_events. 0: there is none.
std::array<std::uint64_t, 6> vendor_events(const pmu_model_shape& core) {
  if (core.amd && core.family < 0x15)
    return {0xc0, 0x76, 0, 0, 0x037e, core.family == 0x11 ? 0x46U : 0x0746U};
  if (core.amd && core.family == 0x15) return {0xc0, 0x76, 0x0529, 0x0629, 0x037e, 0x0746};
  if (core.amd)
    return {0xc0, 0x76, 0x0529, 0x0629, core.family == 0x17 ? 0x4843U : 0x4844U, 0xf045};
  if (core.version < 3) return {0xc0, 0x3c, 0, 0, 0x412e, 0};
  if (core.model == 0x2c) return {0xc0, 0x3c, 0x010b, 0x020b, 0x412e, 0x0208};
  const bool since_golden_cove = core.model == 0x8f || core.core_type == 0x40;
  return {0xc0, 0x3c, 0x81d0, 0x82d0, 0x412e, since_golden_cove ? 0x0e12U : 0x0e08U};
}

using DirectTracking = EveryCore;
INSTANTIATE_FOR_EVERY_CORE(DirectTracking);

TEST_P(DirectTracking, CountsEachEventInBothModesAndRestoresTheRegisters) {
  for_each_core([](const pmu_model& core) {
    Rig rig{{core}};
    pmu_model& model = rig.machine.model();
    leave_used(model, false);
    const pmu_model_registers before = model.registers;
    auto expected = vendor_events(core.shape);
    const bool lacks_a_counter = pmu_model_tsx_takes_counter(&core);
    if (lacks_a_counter) expected.back() = 0;
    const Errc refusal = lacks_a_counter ? Errc::resources : Errc::unsupported;
    rig.tracker.init(Engine::direct).value();
    for (std::size_t index = 0; index < all_events.size(); ++index) {
      const auto started = rig.tracker.start(all_events[index]);
      EXPECT_EQ(failure(started), expected[index] ? std::nullopt : std::optional{refusal})
          << message(started);
    }
    for (std::size_t index = 0; index < all_events.size(); ++index) {
      pmu_model_occur(&model, expected[index], PMU_MODEL_USER, 1000 + index);
      pmu_model_occur(&model, expected[index], PMU_MODEL_KERNEL, 100);
    }
    for (std::size_t index = 0; index < all_events.size(); ++index) {
      if (expected[index] == 0) continue;
      EXPECT_EQ(rig.value(all_events[index]), 1100 + index) << index;
      EXPECT_FALSE(rig.flags(all_events[index]).has(Flag::disturbed));
    }
    rig.tracker.deinit().value();
    EXPECT_TRUE(is_as(model, before));
  });
}

TEST_P(DirectTracking, TheValueOutgrowsTheCounter) {
  for_each_core([](const pmu_model& core) {
    Rig rig{{core}};
    rig.tracker.init(Engine::direct).value();
    rig.tracker.start(instructions).value();
    const std::uint64_t step = mask_of(core, 0) / 3;
    for (std::uint64_t round = 1; round <= 10; ++round) {
      rig.retire(step);
      rig.kernel.time_ns += step / 16;
      EXPECT_EQ(rig.value(instructions), round * step);
    }
    EXPECT_TRUE(rig.flags(instructions).empty());
    rig.kernel.time_ns += step;  // Time enough for a whole turn, which would not show.
    EXPECT_EQ(rig.flags(instructions), Flag::disturbed);
  });
}

TEST_P(DirectTracking, AClearedCounterIsFlaggedHoweverLongAgoItWasRead) {
  for_each_core([](const pmu_model& core) {
    for (std::uint64_t pause_ns = 1; pause_ns < mask_of(core, 0); pause_ns *= 16) {
      Rig rig{{core}};
      rig.tracker.init(Engine::direct).value();
      rig.tracker.start(instructions).value();
      rig.retire(10);
      ASSERT_EQ(rig.value(instructions), 10);
      pmu_model_registers& registers = rig.machine.model().registers;
      std::ranges::fill(registers.fixed, 0);
      std::ranges::fill(registers.general, 0);
      rig.kernel.time_ns += pause_ns;
      EXPECT_EQ(rig.flags(instructions), Flag::disturbed) << pause_ns;
    }
  });
}

TEST(Tracking, InitAndStartAreCountedAndClearNothing) {
  Rig rig{preset_cpus("skylake")};
  const pmu_model_registers before = rig.machine.model().registers;
  rig.tracker.init(Engine::direct).value();
  EXPECT_EQ(rig.machine.model().writes, 0);
  rig.tracker.start(instructions).value();
  rig.retire(10);
  rig.tracker.init(Engine::automatic).value();
  EXPECT_THAT(message(rig.tracker.init(Engine::perf)), HasSubstr("by the direct engine"));
  rig.tracker.start(instructions).value();
  rig.tracker.deinit().value();
  rig.tracker.stop(instructions).value();
  rig.retire(5);
  EXPECT_EQ(rig.value(instructions), 15);

  rig.tracker.stop(instructions).value();
  EXPECT_TRUE(is_as(rig.machine.model(), before));
  EXPECT_EQ(failure(rig.tracker.value(instructions)), Errc::not_found);
  EXPECT_EQ(failure(rig.tracker.stop(instructions)), Errc::not_found);
  rig.tracker.start(instructions).value();
  EXPECT_EQ(rig.value(instructions), 0);
  rig.tracker.deinit().value();
  EXPECT_EQ(failure(rig.tracker.deinit()), Errc::invalid_argument);
  EXPECT_EQ(failure(rig.tracker.start(instructions)), Errc::invalid_argument);
}

TEST(Tracking, EachCoreIsOnItsOwn) {
  Rig rig{preset_cpus("zen4")};
  rig.tracker.init(Engine::direct).value();
  rig.tracker.start(instructions).value();
  rig.retire(10);
  rig.machine.migrate(1);
  EXPECT_THAT(message(rig.tracker.value(instructions)),
              AllOf(HasSubstr("CPU 1"), HasSubstr("pin")));
  rig.tracker.init(Engine::direct).value();
  rig.tracker.start(instructions).value();
  rig.retire(3);
  EXPECT_EQ(rig.value(instructions), 3);
  rig.tracker.deinit().value();
  rig.machine.migrate(0);
  EXPECT_EQ(rig.value(instructions), 10);
}

TEST(Tracking, ABusyCounterIsLeftAloneButATrackersIsShared) {
  Rig rig{preset_cpus("zen2")};
  for (unsigned counter = 0; counter < 5; ++counter)
    start_as_stranger(rig.machine.model(), counter);
  const pmu_model_registers before = rig.machine.model().registers;
  rig.tracker.init(Engine::direct).value();
  rig.tracker.start(loads).value();
  EXPECT_EQ(rig.flags(loads), Flag::proxy);
  EXPECT_EQ(failure(rig.tracker.start(stores)), Errc::resources);
  EXPECT_EQ(failure(rig.tracker.value(stores)), Errc::not_found);
  pmu_model_occur(&rig.machine.model(), 0x0529, PMU_MODEL_USER, 10);

  CoreTracker second{rig.kernel, rig.machine, {}};
  second.init(Engine::direct).value();
  second.start(loads).value();
  rig.tracker.deinit().value();
  pmu_model_occur(&rig.machine.model(), 0x0529, PMU_MODEL_USER, 7);
  EXPECT_EQ(second.value(loads).value().value, 7);
  second.deinit().value();
  EXPECT_TRUE(is_as(rig.machine.model(), before));
}

TEST(Tracking, ACounterThatSomeoneChangedStaysDisturbed) {
  Rig rig{preset_cpus("skylake")};
  rig.tracker.init(Engine::direct).value();
  for (const CoreEvent event : {instructions, loads, stores}) rig.tracker.start(event).value();
  pmu_model_registers& registers = rig.machine.model().registers;
  registers.fixed[0] = 0;
  const std::uint64_t select = std::exchange(registers.select[0], 0x4300c4);
  EXPECT_EQ(rig.flags(loads), Flag::disturbed);
  registers.select[0] = select;
  EXPECT_EQ(rig.flags(loads), Flag::disturbed);
  EXPECT_EQ(rig.flags(instructions), Flag::disturbed);
  EXPECT_TRUE(rig.flags(stores).empty());
}

TEST(Tracking, InAGuestAnEventIsRefusedOrFlaggedUntilItIsSeenToCount) {
  Rig rig{preset_cpus("kvm-skylake")};
  rig.machine.model().denied_events[0] = 0x81d0;
  rig.tracker.init(Engine::direct).value();
  EXPECT_EQ(failure(rig.tracker.start(loads)), Errc::unsupported);
  EXPECT_EQ(failure(rig.tracker.start(cache_misses)), Errc::unsupported);
  rig.tracker.start(stores).value();
  rig.tracker.start(tlb_misses).value();
  EXPECT_TRUE(rig.flags(stores).empty());
  EXPECT_TRUE(rig.flags(tlb_misses).has(Flag::disturbed));
  pmu_model_occur(&rig.machine.model(), 0x0e08, PMU_MODEL_USER, 3);
  EXPECT_EQ(rig.value(tlb_misses), 3);
  EXPECT_TRUE(rig.flags(tlb_misses).empty());
}

TEST(Tracking, DirectSaysWhatIsInTheWay) {
  EXPECT_THAT(message(Rig{preset_cpus("no-pmu")}.tracker.init(Engine::direct)),
              HasSubstr("no PMU"));
  Rig rig{preset_cpus("skylake")};
  rig.machine.set_lockdown(true);
  EXPECT_EQ(failure(rig.tracker.init(Engine::direct)), Errc::permission);
  EXPECT_EQ(failure(rig.tracker.deinit()), Errc::invalid_argument);
  rig.machine.set_lockdown(false);
  rig.machine.set_rdpmc(0);  // Which tracking does not need.
  rig.tracker.init(Engine::direct).value();
  rig.tracker.start(instructions).value();
  rig.machine.read_error = EIO;
  EXPECT_EQ(failure(rig.tracker.value(instructions)), Errc::io);
  rig.machine.read_error = 0;
}

TEST(Tracking, ThreadsShareACore) {
  Rig rig{preset_cpus("skylake")};
  const pmu_model_registers before = rig.machine.model().registers;
  {
    std::vector<std::jthread> threads;
    for (const CoreEvent event : {instructions, instructions, loads, loads, stores}) {
      threads.emplace_back([&rig, event] {
        for (int round = 0; round < 100; ++round) {
          rig.tracker.init(Engine::direct).value();
          rig.tracker.start(event).value();
          EXPECT_TRUE(rig.flags(event).empty());
          rig.tracker.stop(event).value();
          rig.tracker.deinit().value();
        }
      });
    }
  }
  EXPECT_TRUE(is_as(rig.machine.model(), before));
}

/// In a child of a process that tracks instructions. Gives the number of the step that failed, or
/// 0.
int track_in_child(FakeProcessors& machine) {
  std::uint64_t value = 0;
  const int event = PERFTALLY_CORE_INSTRUCTIONS;
  if (perftally_core_get_value(event, &value, nullptr, nullptr) == 0) return 1;
  if (perftally_core_deinit(nullptr) == 0) return 2;
  if (perftally_core_init(PERFTALLY_ENGINE_DIRECT, nullptr) != 0) return 3;
  if (perftally_core_start_tracking(event, nullptr) != 0) return 4;
  pmu_model_retire(&machine.model(), PMU_MODEL_USER, 5);
  if (perftally_core_get_value(event, &value, nullptr, nullptr) != 0 || value != 5) return 5;
  return perftally_core_deinit(nullptr) == 0 ? 0 : 6;
}

// The C interface keeps the first machine that it sees, so this is its only test. It never asks
// for perf, which would be the host's.
TEST(Tracking, FromCAndAcrossAFork) {
  FakeProcessors machine{"zen4"};
  const pmu_model_registers before = machine.model().registers;
  perftally_error error{};
  std::uint64_t value = 99;
  std::uint32_t flags = 99;
  EXPECT_EQ(perftally_core_init(17, &error), PERFTALLY_INVALID_ARGUMENT);
  EXPECT_EQ(perftally_core_init(PERFTALLY_ENGINE_SOFT, &error), PERFTALLY_UNSUPPORTED);
  ASSERT_EQ(perftally_core_init(PERFTALLY_ENGINE_DIRECT, &error), 0) << error.cause;
  for (const int event : {-1, 6})
    EXPECT_EQ(perftally_core_start_tracking(event, &error), PERFTALLY_UNKNOWN_EVENT);
  EXPECT_EQ(perftally_core_get_value(PERFTALLY_CORE_LOADS, &value, &flags, &error),
            PERFTALLY_NOT_FOUND);
  EXPECT_STREQ(error.cause, "loads on CPU 0: not tracked");
  EXPECT_THAT(error.fix, HasSubstr("perftally_core_start_tracking"));
  EXPECT_EQ(value, 99);
  for (const int event : {PERFTALLY_CORE_INSTRUCTIONS, PERFTALLY_CORE_LOADS})
    ASSERT_EQ(perftally_core_start_tracking(event, &error), 0);
  EXPECT_EQ(perftally_core_get_value(PERFTALLY_CORE_LOADS, nullptr, &flags, &error),
            PERFTALLY_INVALID_ARGUMENT);
  EXPECT_EQ(perftally_core_get_value(PERFTALLY_CORE_LOADS, &value, &flags, &error), 0);
  EXPECT_EQ(flags, PERFTALLY_PROXY);
  pmu_model_retire(&machine.model(), PMU_MODEL_USER, 10);

  const pid_t child = fork();
  if (child == 0) _exit(track_in_child(machine));
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);

  pmu_model_retire(&machine.model(), PMU_MODEL_USER, 100);
  EXPECT_EQ(perftally_core_get_value(PERFTALLY_CORE_INSTRUCTIONS, &value, &flags, &error), 0);
  EXPECT_EQ(value, 115);
  EXPECT_EQ(flags, 0);
  EXPECT_EQ(perftally_core_stop_tracking(PERFTALLY_CORE_LOADS, &error), 0);
  EXPECT_EQ(perftally_core_deinit(&error), 0);
  EXPECT_TRUE(is_as(machine.model(), before));
}

TEST(PerfTracking, OpensAPinnedEventOfTheCallersTypeOfCoreForTheWholeCpu) {
  Rig rig{preset_cpus("skylake", 4), events::fixtures::alderlake()};
  for (const auto& [cpu, config, is_proxy] : {std::tuple{1, 0x0e12, false}, {2, 0x0e08, true}}) {
    rig.machine.migrate(cpu);
    rig.tracker.init(Engine::automatic).value();
    rig.tracker.start(loads).value();
    EXPECT_EQ(rig.flags(loads).has(Flag::proxy), is_proxy);
    rig.tracker.start(tlb_misses).value();
    FakeKernel::Event& event = rig.kernel.opened.back();
    EXPECT_EQ(event.thread, -1);
    EXPECT_EQ(event.cpu, cpu);
    EXPECT_EQ(event.attributes.config, config);
    EXPECT_TRUE(event.attributes.pinned && !event.attributes.disabled &&
                !event.attributes.exclude_kernel && !event.attributes.exclude_user);
    event.reading.value = std::uint64_t{1} << 60;
    EXPECT_EQ(rig.value(tlb_misses), std::uint64_t{1} << 60);
  }
  EXPECT_EQ(rig.machine.model().reads, 0);
}

TEST(PerfTracking, SaysWhatIsInTheWay) {
  EXPECT_THAT(message(Rig{preset_cpus("no-pmu")}.tracker.init(Engine::perf)), HasSubstr("no PMU"));

  const events::fixtures::Tree tree;
  tree.add("cpu", "type", "4");
  tree.write("proc/sys/kernel/perf_event_paranoid", "1");
  Rig rig{preset_cpus("k10"), tree.x86(events::fixtures::amd_cpu(0x10, 4))};
  rig.kernel.refuse = [](auto&, pid_t) { return EACCES; };
  EXPECT_THAT(message(rig.tracker.init(Engine::perf)), HasSubstr("perf_event_paranoid=0"));
  rig.kernel.refuse = [](auto&, pid_t) { return 0; };
  rig.tracker.init(Engine::perf).value();
  EXPECT_EQ(failure(rig.tracker.start(loads)), Errc::unsupported);
  EXPECT_THAT(message(rig.tracker.start(instructions)), HasSubstr("self-check"));
  rig.kernel.work = [](const perf_event_attr& event) {
    return event.config == PERF_COUNT_HW_BRANCH_INSTRUCTIONS ? perf_event::known_loop_branches
                                                             : perf_event::known_loop_instructions;
  };

  rig.kernel.held = rig.kernel.counters;
  EXPECT_EQ(failure(rig.tracker.start(instructions)), Errc::resources);
  EXPECT_EQ(failure(rig.tracker.value(instructions)), Errc::not_found);
  rig.kernel.held = 0;
  rig.tracker.start(instructions).value();
  rig.kernel.opened.back().reads_nothing = true;
  EXPECT_EQ(failure(rig.tracker.value(instructions)), Errc::resources);
}

TEST(PerfTracking, AValueThatLeavesGuestsOutIsPartial) {
  Rig rig{preset_cpus("skylake"), events::fixtures::skylake()};
  rig.kernel.mediated = true;
  rig.tracker.init(Engine::perf).value();
  rig.tracker.start(instructions).value();
  EXPECT_EQ(rig.flags(instructions), Flag::partial);
}

TEST(PerfTracking, AnEventThatStoodStillIsDisturbed) {
  Rig rig{preset_cpus("skylake"), events::fixtures::skylake()};
  rig.tracker.init(Engine::perf).value();
  rig.tracker.start(instructions).value();
  rig.kernel.opened.back().reading = {5, 1'000'000'000, 1'000'000'000};
  rig.kernel.time_ns += 1'000'000'000;
  EXPECT_TRUE(rig.flags(instructions).empty());
  rig.kernel.time_ns += 1'000'000'000;
  EXPECT_EQ(rig.flags(instructions), Flag::disturbed);
}

}  // namespace
}  // namespace perftally::testing
