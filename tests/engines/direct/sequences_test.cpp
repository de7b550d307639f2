// The direct engine's real edges, single-stepped, with rdpmc answered by the model.

#include <Zydis/Zydis.h>
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <sys/mman.h>

#include <thread>

#include "engines/direct/nop_regions.hpp"
#include "engines/direct/support/child.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/stepping.hpp"

namespace perftally::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

// Calibration takes most of the steps, and needs only enough patience for an empty region.
constexpr std::uint64_t least_patience = 16;
const NopRegion& empty_region = nop_regions.front();
const NopRegion& hundred_nops = nop_regions.back();

/// Two used cores. The thread is on the second.
struct SteppedMachine {
  explicit SteppedMachine(const pmu_model& core) : processors(std::vector(2, core)) {
    processors.migrate(1);
    leave_used(model(), false);
    found = model().registers;
  }
  explicit SteppedMachine(const std::string& preset = "skylake")
      : SteppedMachine(preset_cpus(preset, 1).front()) {}

  pmu_model& model() { return processors.model(1); }

  /// A list of events for the last `count` counters, each of which every instruction causes once.
  std::string events(std::size_t count) {
    const std::vector<unsigned> counters = counters_of(model());
    std::string list;
    stepping.events.clear();
    for (const unsigned counter : std::span{counters}.last(count)) {
      const bool comes_with_retiring = counter >= 32 && counter <= 34;
      if (!comes_with_retiring) stepping.events.push_back(event_for(counter));
      list += fmt::format("{}r{:x}:u", list.empty() ? "" : ",", event_for(counter));
    }
    return list;
  }

  /// Steps through up to `nops` instructions more than an empty region has.
  template <class Function, class... Arguments>
  auto run(std::uint64_t nops, const Function& function, Arguments&&... arguments) {
    struct Patience {
      ~Patience() { stepper_set_patience(least_patience), stepper_rest(); }
    } const patience;
    stepper_set_patience(least_patience + nops);
    return function(arguments...);
  }
  Counts run(const NopRegion& region, Counters& counters) {
    return run(region.nops, region.between_start_and_stop, counters);
  }

  FakeProcessors processors;
  Stepping stepping{processors, least_patience};
  pmu_model_registers found{};
};

/// For measure() in this file. Unlike open_direct(), it is not optimised, and a count is flagged if
/// only one of the callers of open() and measure() is.
Counters open_for_measure(std::string_view events) {
  return Counters::open(events, {.engine = Engine::direct}).value();
}

void expect_clean(const Counts& counts, std::uint64_t expected) {
  EXPECT_GT(counts.size(), 0);
  for (const Count& count : counts) {
    EXPECT_EQ(count.value(), expected) << count.event() << ' ' << count.reason();
    EXPECT_EQ(count.raw(), expected + count.bias()) << "a result under the bias also reads 0";
    EXPECT_EQ(count.status(), Status::counted);
    EXPECT_EQ(count.engine(), Engine::direct);
    EXPECT_EQ(count.flags().bits(), 0);
  }
}

std::vector<bool> disturbed(const Counts& counts) {
  std::vector<bool> flags;
  for (const Count& count : counts) flags.push_back(count.flags().has(Flag::disturbed));
  return flags;
}

class Sequences : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_RDPMC_FAULTS(); }
};

class SteppedCores : public EveryCore {};
INSTANTIATE_FOR_EVERY_CORE(SteppedCores);

TEST_P(SteppedCores, NopsReadAsInstructionsAndCycles) {
  SKIP_UNLESS_RDPMC_FAULTS();
  for_each_core([](const pmu_model& core) {
    SteppedMachine machine{core};
    {
      Counters counters = open_direct("instructions:u,cycles").value();
      for (const NopRegion& region : nop_regions)
        expect_clean(machine.run(region, counters), region.nops);
    }
    EXPECT_TRUE(is_as(machine.model(), machine.found));
  });
}

class SoManyCounters : public Sequences, public ::testing::WithParamInterface<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(, SoManyCounters, ::testing::Range<std::size_t>(1, 15),
                         ::testing::PrintToStringParamName());

TEST_P(SoManyCounters, ReadZeroWhenEmptyAndNForNNops) {
  SteppedMachine machine{"lunarlake-p"};
  Counters counters = open_direct(machine.events(GetParam())).value();
  EXPECT_TRUE(counters.reads_in_user_space());
  for (const NopRegion& region : nop_regions) {
    expect_clean(machine.run(region, counters), region.nops);
    expect_clean(machine.run(region.nops, region.measured, counters), region.nops);
  }
}

TEST_F(Sequences, TheBiasForSevenCountersIsAtMost32Instructions) {
  SteppedMachine machine;
  Counters counters = open_direct(machine.events(7)).value();
  const Counts counts = machine.run(empty_region, counters);
  ASSERT_EQ(counts.size(), 7);
  expect_clean(counts, 0);
  for (const Count& count : counts)
    EXPECT_THAT(count.bias(), ::testing::AllOf(::testing::Gt(7), ::testing::Le(32)));
  fmt::print("bias for 7 counters: {} instructions by start and stop, {} by measure\n",
             counts.at(0).bias(), empty_region.measured(counters).at(0).bias());
}

TEST_F(Sequences, TheCInterfaceReadsExactly) {
  SteppedMachine machine{"zen4"};
  const perftally_options options{.size = sizeof options, .engine = PERFTALLY_ENGINE_DIRECT};
  perftally_error error{};
  perftally_counters* counters = perftally_open("instructions:u", &options, &error);
  ASSERT_NE(counters, nullptr) << error.cause;
  for (const NopRegion& region : nop_regions) {
    for (const auto way : {region.between_c_macros, region.measured_in_c}) {
      machine.run(region.nops, way, counters);
      perftally_count count{.size = sizeof count};
      EXPECT_EQ(perftally_get(counters, 0, &count), PERFTALLY_OK);
      EXPECT_EQ(count.raw - count.bias, region.nops);
      EXPECT_EQ(count.value, region.nops);
      EXPECT_STREQ(count.engine, "direct");
    }
  }
  perftally_close(counters);
  EXPECT_TRUE(is_as(machine.model(), machine.found));
}

void count_named_regions(SteppedMachine& machine) {
  configure_regions("instructions:u,cycles:u", {.engine = Engine::direct}).value();
  for (const NopRegion& region : nop_regions) machine.run(region.nops, region.named);
  const std::vector<RegionCounts> totals = regions();
  ASSERT_EQ(totals.size(), 2);
  EXPECT_EQ(totals[0].calls, 3);
  expect_clean(totals[0].exclusive, 101);
  expect_clean(totals[0].inclusive, 202);
  expect_clean(totals[1].inclusive, 101);

  {
    const Region region{"preempted"};
    machine.processors.preempt();
  }
  EXPECT_THAT(disturbed(regions().at(2).inclusive), ElementsAre(true, true));
}

TEST_F(Sequences, NamedRegionsReadExactlyAndAreClosedAtExit) {
  SteppedMachine machine;
  EXPECT_EQ(in_child([&] {
              count_named_regions(machine);
              std::exit(HasFailure() ? 1 : 0);
            }),
            0);
  EXPECT_TRUE(is_as(machine.model(), machine.found));
}

/// The instructions from the first rdpmc of `region` on.
std::vector<ZydisDecodedInstruction> trace(SteppedMachine& machine,
                                           const std::function<void()>& region) {
  std::vector<const unsigned char*> addresses;
  addresses.reserve(100'000);
  stepper_rest();
  machine.stepping.on_retire = [&](const unsigned char* address) { addresses.push_back(address); };
  machine.run(5000, region);
  machine.stepping.on_retire = nullptr;

  ZydisDecoder decoder;
  ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
  std::vector<ZydisDecodedInstruction> decoded;
  for (const unsigned char* address : addresses) {
    EXPECT_TRUE(ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(
        &decoder, nullptr, address, ZYDIS_MAX_INSTRUCTION_LENGTH, &decoded.emplace_back())));
  }
  return decoded;
}

TEST_F(Sequences, TheReadsAreFencedAndNoConditionalBranchRunsBetweenThem) {
  constexpr std::size_t count = 7;
  SteppedMachine machine;
  Counters counters = open_direct(machine.events(count)).value();
  for (const auto way : {empty_region.between_start_and_stop, empty_region.measured}) {
    const auto steps = trace(machine, [&] { way(counters); });
    std::vector<std::size_t> reads;
    for (std::size_t step = 0; step < steps.size(); ++step) {
      if (steps[step].mnemonic == ZYDIS_MNEMONIC_RDPMC) reads.push_back(step);
    }
    // The first and the last round of reads are of the whole counts, outside the region.
    ASSERT_EQ(reads.size(), 4 * count);
    std::string outline;
    for (std::size_t step = reads[count] - 2; step <= reads[3 * count - 1] + 2; ++step) {
      EXPECT_NE(steps[step].meta.category, ZYDIS_CATEGORY_COND_BR);
      if (steps[step].mnemonic == ZYDIS_MNEMONIC_RDPMC) outline += 'r';
      if (steps[step].mnemonic == ZYDIS_MNEMONIC_LFENCE) outline += '|';
    }
    EXPECT_EQ(outline, "|rrrrrrr||rrrrrrr|");
  }
}

/// Lets each counter reach `boundary` at each step of a region in turn.
void wrap_at_every_step(const std::string& preset, const char* events, std::uint64_t boundary) {
  SteppedMachine machine{preset};
  Counters counters = open_direct(events).value();
  const NopRegion& region = nop_regions[1];
  const std::size_t steps = trace(machine, [&] { machine.run(region, counters); }).size();
  ASSERT_GT(steps, 40);
  for (std::uint64_t step = 0; step <= steps && !::testing::Test::HasFailure(); ++step) {
    for (const unsigned counter : counters_of(machine.model()))
      count_of(machine.model(), counter) = (boundary - step) & mask_of(machine.model(), counter);
    SCOPED_TRACE(fmt::format("{}, {} steps before {:#x}", preset, step, boundary));
    expect_clean(machine.run(region, counters), region.nops);
  }
}

TEST_F(Sequences, AWrapOfTheLowHalfLosesNothingAtAnyStep) {
  wrap_at_every_step("skylake", "instructions:u,instructions", std::uint64_t{5} << 32);
}

TEST_F(Sequences, AWrapOfTheWholeCounterLosesNothingAtAnyStep) {
  wrap_at_every_step("skylake", "instructions:u,instructions", 0);
  wrap_at_every_step("core2", "instructions:u", 0);
}

TEST_F(Sequences, ACountMayNeedMoreThan32Bits) {
  constexpr std::uint64_t flops = 0x1f03, many = 0x3'0000'0007;
  SteppedMachine machine{"zen4"};
  Counters counters = open_for_measure("r1f03:k,instructions:k");
  // The pair carries into its second counter, which rdpmc shows above bit 47.
  count_of(machine.model(), 0) = mask_of(machine.model(), 0) - 1000;
  expect_clean(counters.measure([&] {
    pmu_model_occur(&machine.model(), flops, PMU_MODEL_KERNEL, many);
    pmu_model_retire(&machine.model(), PMU_MODEL_KERNEL, many);
    std::this_thread::sleep_for(std::chrono::milliseconds{20});  // Or it would be implausible.
  }),
               many);
}

TEST_F(Sequences, TheThreadIsPinnedUntilTheLastCountersClose) {
  SteppedMachine machine;
  std::optional<Counters> first = open_direct("instructions:u").value();
  std::optional<Counters> second = open_direct("instructions:u,cycles:u").value();
  EXPECT_THAT(first->notes(), ::testing::Contains(HasSubstr("pinned to CPU 1")));
  first.reset();
  EXPECT_THAT(machine.processors.affinity(0), ElementsAre(1));
  expect_clean(machine.run(hundred_nops, *second), 100);
  second.reset();
  EXPECT_THAT(machine.processors.affinity(0), ElementsAre(0, 1));
  EXPECT_TRUE(is_as(machine.model(), machine.found));
}

TEST_F(Sequences, ARefusalLeavesNoPinAndRunsNoRdpmc) {
  SteppedMachine machine;
  bool stepped = false;
  machine.stepping.on_retire = [&](const unsigned char*) { stepped = true; };
  const auto refusal = [](const Result<Counters>& result) {
    return result ? "" : result.error().message();
  };
  EXPECT_THAT(
      refusal(Counters::open("cycles", {.scope = Scope::process, .engine = Engine::direct})),
      HasSubstr("one thread"));
  machine.processors.set_lockdown(true);
  EXPECT_THAT(refusal(open_direct("cycles")), HasSubstr("lockdown"));
  machine.processors.set_rdpmc(1);
  EXPECT_THAT(refusal(open_direct("cycles")), HasSubstr("echo 2 >"));
  EXPECT_FALSE(stepped);
  EXPECT_EQ(machine.model().writes, 0);
  EXPECT_THAT(machine.processors.affinity(0), ElementsAre(0, 1));
}

/// Does `mishap` at each step of a region in turn. The count must be right or flagged, and flagged
/// if that was between the innermost reads.
void disturb_at_every_step(const std::function<void(SteppedMachine&)>& mishap) {
  SteppedMachine machine;
  Counters counters = open_direct("instructions:u").value();
  const NopRegion& region = nop_regions[1];
  const std::size_t steps = trace(machine, [&] { machine.run(region, counters); }).size();
  const pmu_model_registers running = machine.model().registers;
  int times_inside = 0;
  for (std::size_t step = 0; step < steps; ++step) {
    std::size_t done = 0;
    int reads = 0;
    bool inside = false;
    machine.model().registers = running;
    machine.stepping.on_retire = [&](const unsigned char* code) {
      reads += code[0] == 0x0f && code[1] == 0x33 ? 1 : 0;
      if (done++ != step) return;
      inside = reads == 2;
      mishap(machine);
    };
    const Counts counts = machine.run(region, counters);
    machine.stepping.on_retire = nullptr;
    times_inside += inside ? 1 : 0;
    SCOPED_TRACE(step);
    EXPECT_TRUE(disturbed(counts).front() || !inside);
    if (!disturbed(counts).front()) expect_clean(counts, region.nops);
  }
  EXPECT_GT(times_inside, region.nops);
  machine.model().registers = running;
  expect_clean(machine.run(region, counters), region.nops);
  EXPECT_EQ(machine.processors.current(), 1);
}

TEST_F(Sequences, APreemptedReadingIsFlagged) {
  disturb_at_every_step([](SteppedMachine& machine) {
    machine.processors.preempt();
    pmu_model_retire(&machine.model(), PMU_MODEL_USER, 5000);
  });
}

TEST_F(Sequences, AMigratedReadingIsFlagged) {
  disturb_at_every_step([](SteppedMachine& machine) { machine.processors.migrate(0); });
}

TEST_F(Sequences, AReprogrammedReadingIsFlagged) {
  disturb_at_every_step([](SteppedMachine& machine) { start_as_stranger(machine.model(), 32); });
  disturb_at_every_step(
      [](SteppedMachine& machine) { machine.model().registers.global_control = 0; });
}

TEST_F(Sequences, AClearedReadingIsFlagged) {
  disturb_at_every_step([](SteppedMachine& machine) { count_of(machine.model(), 32) = 0; });
}

TEST_F(Sequences, OnlyTheCounterThatWasTouchedIsFlagged) {
  SteppedMachine machine;
  Counters counters = open_for_measure("instructions:u,branches:u,branch-misses:u");
  EXPECT_THAT(disturbed(counters.measure([&] { count_of(machine.model(), 0) = 0; })),
              ElementsAre(false, true, false));
  EXPECT_THAT(disturbed(counters.measure([&] { start_as_stranger(machine.model(), 1); })),
              ElementsAre(false, false, true));
  EXPECT_THAT(disturbed(counters.measure([] {})), ElementsAre(false, false, true));
}

TEST_F(Sequences, AThreadThatCannotComeBackFromAnotherTypeOfCoreHasNoCounts) {
  SteppedMachine machine{"lunarlake-p"};
  machine.processors.model(0) = preset_cpus("lunarlake-e").front();
  Counters counters = open_direct("r400:u").value();  // Slots, which the small cores lack.
  machine.processors.set_affinity(0, {0});
  machine.processors.affinity_error = EINVAL;
  const Count count = machine.run(hundred_nops, counters).at(0);
  EXPECT_EQ(count.value(), std::nullopt);
  EXPECT_THAT(count.reason(), HasSubstr("open new ones"));

  machine.processors.affinity_error = 0;
  machine.stepping.events = {0x400};
  EXPECT_THAT(machine.run(hundred_nops, counters).at(0).raw(),
              ::testing::Optional(::testing::Gt(100)));
}

TEST_F(Sequences, TheKernelCountsPageFaultsBesideThem) {
  SteppedMachine machine;
  Counters counters = open_direct("page-faults:u,instructions:u").value();
  const Counts nops = machine.run(hundred_nops, counters);
  if (!nops.at(0).value()) GTEST_SKIP() << nops.at(0).reason();
  EXPECT_EQ(nops.at(0).engine(), Engine::perf);
  EXPECT_EQ(nops.at(1).value(), 100);
  EXPECT_LE(nops.at(1).bias(), 12) << "the kernel's counter is read outside";

  constexpr std::size_t page = 4096, pages = 50;
  auto* memory = static_cast<char*>(
      mmap(nullptr, pages * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const auto touch = [&] {
    for (std::size_t i = 0; i < pages; ++i) memory[i * page] = 1;
  };
  std::vector<std::uint64_t> faults;
  for (int round = 0; round < 5; ++round) {
    madvise(memory, pages * page, MADV_DONTNEED);
    faults.push_back(counters.measure(touch).at(0).value().value_or(0));
  }
  munmap(memory, pages * page);
  // At first the code and a sanitizer's own memory fault too.
  EXPECT_EQ(std::ranges::min(faults), pages);
}

TEST_F(Sequences, EventsBeyondTheCountersAreUnavailableWithTheReason) {
  SteppedMachine machine{"k10"};
  Counters counters = open_direct(machine.events(4) + ",instructions:u,cycles:u").value();
  const Counts counts = machine.run(hundred_nops, counters);
  ASSERT_EQ(counts.size(), 6);
  for (std::size_t index = 0; index < 4; ++index) EXPECT_EQ(counts.at(index).value(), 100);
  for (const char* late : {"instructions:u", "cycles:u"}) {
    EXPECT_EQ(counts[late].status(), Status::unavailable);
    EXPECT_THAT(counts[late].reason(), HasSubstr("no free counter"));
  }
}

TEST_F(Sequences, WhatOnlyTheKernelCanCountIsUnavailable) {
  SteppedMachine machine;
  Counters counters =
      open_direct("cache-misses:u,instructions:H,instructions:G,L1-dcache-loads").value();
  const Counts counts =
      counters.measure([&] { pmu_model_occur(&machine.model(), 0x412e, PMU_MODEL_USER, 7); });
  EXPECT_EQ(counts.at(0).value(), 7);
  for (const std::size_t index : {1, 2, 3})
    EXPECT_THAT(counts.at(index).reason(), HasSubstr("--engine perf"));
}

TEST_F(Sequences, InAGuestZeroNeedsProofAndRdpmcMustFollowTheRegisters) {
  SteppedMachine machine{"kvm-skylake"};
  const Options directly{.engine = Engine::direct};
  {
    Counters counters = Counters::open("instructions:u,stores:u,r1234:u", directly).value();
    const Counts counts = machine.run(hundred_nops, counters);
    EXPECT_EQ(counts["instructions:u"].value(), 100U);
    EXPECT_EQ(counts["stores:u"].value(), 0U);
    EXPECT_THAT(counts["r1234:u"].reason(), HasSubstr("never been seen to count"));
  }
  machine.model().rdpmc_reads_zero = true;
  const auto refused = Counters::open("instructions:u", directly);
  ASSERT_FALSE(refused);
  EXPECT_THAT(refused.error().cause, HasSubstr("rdpmc does not give"));
  EXPECT_TRUE(is_as(machine.model(), machine.found));
}

TEST_F(Sequences, OnAHybridEachRegionPinsTheThreadAgain) {
  SteppedMachine machine{"lunarlake-p"};
  Counters counters = open_direct("instructions:u").value();
  const os::CpuList pinned = machine.processors.affinity(0);
  machine.processors.set_affinity(0, {0, 1});
  counters.measure([] {});
  EXPECT_EQ(machine.processors.affinity(0), pinned);
}

TEST_F(Sequences, OtherThreadsAndForkedChildrenAreRefused) {
  SteppedMachine machine;
  std::optional<Counters> counters = open_direct("instructions:u").value();
  const auto expect_refusal = [&](const char* reason) {
    for (const auto way : {hundred_nops.between_start_and_stop, hundred_nops.measured})
      EXPECT_THAT(way(*counters).at(0).reason(), HasSubstr(reason));
  };
  std::thread{expect_refusal, "thread that opened them"}.join();
  EXPECT_EQ(in_child([&] {
              expect_refusal("fork");
              Counters own = open_direct("instructions:u").value();
              counters.reset();
              expect_clean(machine.run(hundred_nops, own), 100);
            }),
            0);

  counters->start();
  EXPECT_EQ(in_child([&] { EXPECT_THAT(counters->stop().at(0).reason(), HasSubstr("fork")); }), 0);
  EXPECT_EQ(counters->stop().at(0).status(), Status::counted);
  expect_clean(machine.run(hundred_nops, *counters), 100);
  counters.reset();
  EXPECT_TRUE(is_as(machine.model(), machine.found));
}

}  // namespace
}  // namespace perftally::testing
