// libpfc's interface on modelled PMUs. The real macros run, single-stepped.

#include <gmock/gmock.h>
#include <perftally/perftally.h>
#include <sys/wait.h>

#include <array>

#include "engines/direct/libpfc_program.h"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/stepping.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

using Configs = std::array<PFC_CFG, 7>;
using Counts = std::array<PFC_CNT, 7>;

constexpr PFC_CFG on_in_user_mode = 0x41'0000;
// No name has this unit mask, so it does not matter which names other tests have parsed.
constexpr PFC_CFG branches = on_in_user_mode | 0x7bc4, loads = on_in_user_mode | 0x7bd0;
constexpr PFC_CFG replacements = on_in_user_mode | 0x7b51;
constexpr Configs all_seven{2, 2, 2, branches, branches, branches, loads};

/// Every instruction causes all three, so that each slot that works counts them all.
class Libpfc : public ::testing::Test {
 protected:
  void TearDown() override {
    if (machine) pfcFini();
  }

  void boot(const std::vector<pmu_model>& cpus) {
    if (machine) pfcFini();
    machine.reset();
    machine.emplace(cpus);
  }
  void boot(const std::string& preset) { boot(preset_cpus(preset)); }
  void start(const std::string& preset, const Configs& configs = all_seven) {
    boot(preset);
    ASSERT_EQ(pfcInit(), 0);
    ASSERT_EQ(pfcWrCfgs(0, 7, configs.data()), 0) << last_error();
  }

  /// Of a region in which `instructions` retire.
  Counts measure(std::uint64_t instructions, bool remove_bias = true) {
    Stepping stepping{*machine};
    stepping.events = {branches, loads, replacements};
    stepping.on_retire = [&](const unsigned char* code) {
      if (*code != 0xf5) return;  // cmc
      pmu_model_retire(&model(), PMU_MODEL_USER, instructions - 1);
      for (const std::uint64_t event : stepping.events)
        pmu_model_occur(&model(), event, PMU_MODEL_USER, instructions - 1);
    };
    Counts counts{};
    count_one_instruction(counts.data());
    if (remove_bias) pfcRemoveBias(counts.data(), 1);
    return counts;
  }

  static Configs configs() {
    Configs all{};
    EXPECT_EQ(pfcRdCfgs(0, 7, all.data()), 56);
    return all;
  }
  static Counts counts() {
    Counts all{};
    EXPECT_EQ(pfcRdCnts(0, 7, all.data()), 56);
    return all;
  }
  static std::string last_error() {
    perftally_error error{};
    perftally_pfc_last_error(&error);
    return std::string{error.cause} + " / " + error.fix;
  }
  pmu_model& model() { return machine->model(); }  // NOLINT(bugprone-unchecked-optional-access)

  std::optional<FakeProcessors> machine;

 private:
  [[gnu::no_sanitize_address]] static void count_one_instruction(PFC_CNT* counts) {
    PFCSTART(counts);
    asm volatile("cmc");
    PFCEND(counts);
  }
};

class LibpfcMacros : public Libpfc {
 protected:
  void SetUp() override { SKIP_UNLESS_RDPMC_FAULTS(); }
};

TEST_F(LibpfcMacros, AProgramInCCountsExactly) {
  const std::array intel{"br_inst_retired.all_branches", "mem_uops_retired.all_loads", "0xc0.0",
                         "mem_uops_retired.all_stores:uk"};
  const std::array amd{"retired_branch_instructions.0", "inst_retired.any_p",
                       "retired_instructions.0:uk", "retired_uops.0"};
  for (const std::string preset : {"skylake", "icelake", "zen2"}) {
    for (const auto program : {pfc_program_optimised, pfc_program_unoptimised_intel}) {
      SCOPED_TRACE(preset);
      boot(preset);
      const pmu_model_registers before = machine->model(1).registers;
      const bool is_amd = preset == "zen2";
      pfc_results results{};
      {
        Stepping stepping{*machine};
        stepping.events = {0xc4, 0x81d0, 0x82d0, 0xc2, 0xc1};
        program((is_amd ? amd : intel).data(), &results);
      }
      // Zen 2 has no reference cycles.
      const auto are = [&](PFC_CNT n) { return ElementsAre(n, n, is_amd ? 0 : n, n, n, n, n); };
      EXPECT_EQ(results.init, 0);
      EXPECT_EQ(results.written, is_amd ? PFC_ERR_PWRITE_TOO_FEW : 0) << last_error();
      std::printf("%s: the bias is %ld instructions\n", preset.c_str(), results.bare[0]);
      EXPECT_GT(results.bare[0], 0);
      EXPECT_LE(results.bare[0], 32);
      EXPECT_THAT(results.bare, are(results.bare[0]));
      EXPECT_THAT(results.empty, are(0));
      EXPECT_THAT(results.hundred_nops, are(100));
      EXPECT_THAT(results.three_times_ten_nops, are(30));
      EXPECT_TRUE(is_as(machine->model(1), before));
    }
  }
}

TEST_F(LibpfcMacros, AWrapLosesNothingAtEitherWidth) {
  for (const char* preset : {"skylake", "core2"}) {
    start(preset, {2, 2, 2, branches, branches});
    // In the low half, and then in the whole counter.
    for (const bool whole : {false, true}) {
      for (const unsigned counter : counters_of(model()))
        count_of(model(), counter) = (whole ? mask_of(model(), counter) : 0xffff'ffff) - 500;
      EXPECT_THAT(measure(1000), ElementsAre(1000, 1000, 1000, 1000, 1000, 0, 0)) << preset;
    }
    EXPECT_EQ(measure(PFC_CNT{1} << 39)[0], PFC_CNT{1} << 39);
  }
}

TEST_F(LibpfcMacros, ASlotThatIsOffReadsZeroEvenWithItsBias) {
  boot("skylake");
  start_as_stranger(model(), 0);
  model().registers.select[0] = branches;
  ASSERT_EQ(pfcInit(), 0);
  EXPECT_THAT(measure(10, false), Each(0));
  const PFC_CFG on = 2;
  ASSERT_EQ(pfcWrCfgs(1, 1, &on), 0);
  EXPECT_THAT(measure(10, false), ElementsAre(0, ::testing::Gt(10), 0, 0, 0, 0, 0));
}

TEST_F(LibpfcMacros, AResultUnderTheBiasIsZero) {
  start("skylake");
  const Stepping stepping{*machine};
  Counts counts{31, 33, 0};
  pfcRemoveBias(counts.data(), 1);
  EXPECT_THAT(counts, ElementsAre(0, 1, 0, 0, 0, 0, 0));
}

TEST_F(LibpfcMacros, InterruptsDoNotSpoilTheBias) {
  start("skylake");
  for (const int first : {1, 5}) {
    Stepping stepping{*machine};
    int fences = first;
    // A quarter of the pairs.
    stepping.on_retire = [&](const unsigned char* code) {
      if (code[0] == 0x0f && code[1] == 0xae && fences++ % 16 == 1)
        pmu_model_retire(&model(), PMU_MODEL_USER, 5000);
    };
    Counts counts{132};
    pfcRemoveBias(counts.data(), 1);
    EXPECT_EQ(counts[0], 100);
  }
}

TEST_F(LibpfcMacros, SlotsGoAroundTheWatchdogsCounter) {
  boot("icelake");
  start_as_stranger(model(), 33);
  start_as_stranger(model(), 1);
  const pmu_model_registers before = model().registers;
  ASSERT_EQ(pfcInit(), 0);
  ASSERT_EQ(pfcWrCfgs(0, 7, all_seven.data()), 0) << last_error();
  EXPECT_THAT(measure(50), Each(50));
  EXPECT_EQ(model().registers.select[1], before.select[1]);
  pfcFini();
  model().registers.fixed[1] = before.fixed[1];  // The stranger's has counted.
  EXPECT_TRUE(is_as(model(), before));
}

TEST_F(LibpfcMacros, AnEventWithAPlacementRuleCountsInAnySlot) {
  // Westmere counts event 0x51 only on the first two counters, where earlier slots already are.
  start("westmere", {2, 2, 2, branches, branches});
  pmu_model_occur(&model(), branches, PMU_MODEL_USER, 7);
  ASSERT_EQ(pfcWrCfgs(6, 1, &replacements), 0) << last_error();
  EXPECT_THAT(counts(), ElementsAre(0, 0, 0, 7, 7, 0, 0));
  ASSERT_EQ(pfcWrCfgs(5, 1, &replacements), 0) << last_error();
  EXPECT_THAT(measure(50), Each(50));

  EXPECT_EQ(pfcWrCfgs(4, 1, &replacements), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(pfcErrorString(PFC_ERR_PWRITE_TOO_FEW),
              AllOf(HasSubstr("slot 4 is off"), HasSubstr("no free counter"), HasSubstr("fix")));
  EXPECT_THAT(measure(50), ElementsAre(50, 50, 50, 50, 0, 50, 50));
}

TEST_F(LibpfcMacros, OnAmdTheReferenceCyclesGoWithoutFirst) {
  boot("zen4");
  ASSERT_EQ(pfcInit(), 0);
  const Configs seven{2, 2, 2, branches, branches, branches, branches};
  EXPECT_EQ(pfcWrCfgs(0, 7, seven.data()), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(measure(50), ElementsAre(50, 50, 0, 50, 50, 50, 50));
  EXPECT_EQ(configs()[2], 0);
  const Configs six{2, 2, 2, branches, branches, branches, 0};
  EXPECT_EQ(pfcWrCfgs(0, 7, six.data()), 0);
  EXPECT_THAT(measure(50), ElementsAre(50, 50, 50, 50, 50, 50, 0));
}

TEST_F(LibpfcMacros, EachCpuHasItsOwnConfiguration) {
  start("skylake");
  ASSERT_EQ(pfcPinThread(1), 0);
  start_as_stranger(model(), 33);
  EXPECT_THAT(configs(), Each(0));
  EXPECT_THAT(measure(50), Each(0));

  // Slot 1 is on the counter that is taken here, and the macros cannot name two.
  const Configs other{2, 2, 0, loads};
  EXPECT_EQ(pfcWrCfgs(0, 7, other.data()), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(measure(50), ElementsAre(50, 0, 0, 50, 0, 0, 0));
  ASSERT_EQ(pfcPinThread(0), 0);
  EXPECT_EQ(configs(), all_seven);
  EXPECT_THAT(measure(50), Each(50));
}

TEST_F(LibpfcMacros, NoSlotNamesACounterThatAnotherTypeOfCoreLacks) {
  boot({preset_cpus("lunarlake-p")[0], preset_cpus("lunarlake-e")[0]});
  for (unsigned counter = 1; counter < 8; ++counter) start_as_stranger(model(), counter);
  ASSERT_EQ(pfcInit(), 0);
  const Configs wanted{2, 2, 2, branches, branches};
  EXPECT_EQ(pfcWrCfgs(0, 7, wanted.data()), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(measure(50), ElementsAre(50, 50, 50, 50, 0, 0, 0));
  machine->migrate(1);
  EXPECT_THAT(measure(50), Each(0));
}

TEST_F(LibpfcMacros, AForkedChildMeasuresAndLeavesTheParentsCountersAlone) {
  start("icelake", {2, 0, 0, branches});
  const pid_t child = fork();
  if (child == 0) {
    const bool inherited = measure(50) == Counts{50, 0, 0, 50};
    const Configs own{0, 2, 0, 0, loads};
    const bool opened = pfcWrCfgs(0, 7, own.data()) == 0 && measure(9) == Counts{0, 9, 0, 0, 9};
    pfcFini();
    _exit((inherited ? 0 : 1) | (opened ? 0 : 2));
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_THAT(measure(50), ElementsAre(50, 0, 0, 50, 0, 0, 0));
}

TEST_F(Libpfc, InitFailsWhereRdpmcWouldFault) {
  boot("skylake");
  machine->set_rdpmc(1);
  EXPECT_EQ(pfcInit(), PFC_ERR_CR4_PCE_NOT_SET);
  const char* text = pfcErrorString(PFC_ERR_CR4_PCE_NOT_SET);
  EXPECT_EQ(perftally_pfc_last_error(nullptr), PERFTALLY_PERMISSION);
  EXPECT_EQ(pfcWrCfgs(0, 7, all_seven.data()), PFC_ERR_PWRITE_FAILED);
  Counts counts{5};
  pfcRemoveBias(counts.data(), 1);  // With no stepper, an rdpmc would end the test.
  EXPECT_EQ(counts[0], 5);
  EXPECT_EQ(pfcRdCnts(0, 7, counts.data()), -1);
  EXPECT_THAT(text, HasSubstr("echo 2 > /sys/bus/event_source/devices/cpu/rdpmc"));
  EXPECT_EQ(model().writes, 0);

  boot("no-pmu");
  EXPECT_EQ(pfcInit(), PFC_ERR_OPENING_SYSFILE);
  EXPECT_THAT(pfcErrorString(PFC_ERR_OPENING_SYSFILE), HasSubstr("no PMU"));
  boot("skylake");
  machine->set_lockdown(true);
  EXPECT_EQ(pfcInit(), PFC_ERR_OPENING_SYSFILE);
  EXPECT_THAT(pfcErrorString(PFC_ERR_OPENING_SYSFILE), HasSubstr("lockdown"));
}

TEST_F(Libpfc, SlotsLieOnLibpfcsCountersAndTakeItsModes) {
  const PFC_CFG with_interrupt = 0x53'00c5, kernel_only = 0x42'00c4, in_no_mode = 0x40'00c4;
  start("skylake", {0xfa, 3, 1, with_interrupt, kernel_only, in_no_mode, 0x01'00c4});
  EXPECT_THAT(configs(), ElementsAre(2, 3, 0, 0x43'00c5, kernel_only, in_no_mode, 0));
  EXPECT_EQ(model().registers.fixed_control, 0x32);
  EXPECT_THAT(std::span(model().registers.select, 4), ElementsAre(0x43'00c5, kernel_only, 0, 0));
}

TEST_F(Libpfc, CountsCanBeSetAndOutlastTheirConfiguration) {
  start("westmere");  // Whose registers take only 32 bits.
  const Counts set{1, 2, 3, PFC_CNT{1} << 40, -1};
  EXPECT_EQ(pfcWrCnts(0, 7, set.data()), 56);
  pmu_model_retire(&model(), PMU_MODEL_USER, 10);
  pmu_model_occur(&model(), branches, PMU_MODEL_USER, 5);
  const Counts expected{11, 12, 13, (PFC_CNT{1} << 40) + 5, 4, 5, 0};
  EXPECT_EQ(counts(), expected);
  ASSERT_EQ(pfcWrCfgs(0, 7, Configs{}.data()), 0);
  pmu_model_retire(&model(), PMU_MODEL_USER, 10);
  EXPECT_EQ(counts(), expected);
}

TEST_F(Libpfc, BadArgumentsAreErrors) {
  start("skylake");
  Counts some{};
  EXPECT_EQ(pfcRdCnts(5, 7, some.data()), 16);
  EXPECT_EQ(pfcRdCnts(7, 1, some.data()), 0);
  EXPECT_EQ(pfcRdCnts(-1, 1, some.data()), -1);
  EXPECT_EQ(errno, EINVAL);
  EXPECT_EQ(pfcWrCnts(0, 1, nullptr), -1);
  EXPECT_EQ(pfcWrCfgs(0, -1, all_seven.data()), PFC_ERR_PWRITE_FAILED);
  EXPECT_EQ(pfcWrCfgs(6, 2, &all_seven[5]), PFC_ERR_PWRITE_TOO_FEW);
  const PFC_CFG reserved = branches | PFC_CFG{1} << 60;
  EXPECT_EQ(pfcWrCfgs(3, 1, &reserved), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(last_error(), HasSubstr("0x1000000000000000"));
  EXPECT_EQ(model().faults, 0);
  EXPECT_EQ(pfcPinThread(-1), PFC_ERR_AFFINITY_FAILED);
  EXPECT_EQ(pfcPinThread(2), PFC_ERR_AFFINITY_FAILED);
  EXPECT_THAT(pfcErrorString(PFC_ERR_AFFINITY_FAILED), HasSubstr("CPU 2"));
  for (int code = -7; code <= 0; ++code) EXPECT_STRNE(pfcErrorString(code), pfcErrorString(-8));
  EXPECT_STREQ(pfcErrorString(1), "unknown error");
}

TEST_F(Libpfc, AFailureAtEachWriteIsAnErrorAndFiniRestoresAll) {
  for (std::uint32_t nth = 1;; ++nth) {
    boot("skylake");
    leave_used(model(), false);
    const pmu_model_registers before = model().registers;
    ASSERT_EQ(pfcInit(), 0);
    pmu_model_fail_write(&model(), nth, false);
    const int written = pfcWrCfgs(0, 7, all_seven.data());
    const bool failed = model().write_failure.countdown == 0;
    pmu_model_fail_write(&model(), 0, false);
    EXPECT_EQ(written != 0, failed) << nth;
    EXPECT_EQ(configs(), failed ? Configs{} : all_seven) << nth;
    pfcFini();
    EXPECT_TRUE(is_as(model(), before)) << nth;
    if (!failed) return;
  }
}

TEST_F(Libpfc, DisturbancesAreTold) {
  start("skylake");
  EXPECT_EQ(perftally_pfc_disturbances(), 0);
  machine->preempt();
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_PREEMPTED);
  EXPECT_EQ(perftally_pfc_disturbances(), 0);

  model().registers.fixed[0] = 0;
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_REPROGRAMMED);
  EXPECT_EQ(perftally_pfc_disturbances(), 0);
  model().registers.select[2] = 0;
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_REPROGRAMMED);
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_REPROGRAMMED);
  EXPECT_EQ(configs()[5], 0);
  ASSERT_EQ(pfcWrCfgs(0, 7, all_seven.data()), 0);
  EXPECT_EQ(perftally_pfc_disturbances(), 0);

  machine->migrate(1);
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_PREEMPTED | PERFTALLY_PFC_MIGRATED);
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_MIGRATED);
}

TEST_F(Libpfc, InAGuestASlotIsOffOrUnprovenUntilItIsSeenToCount) {
  boot("kvm-skylake");
  model().denied_events[0] = 0x81d0;
  ASSERT_EQ(pfcInit(), 0);
  const Configs wanted{2, 2, 2, on_in_user_mode | 0x81d0, branches, on_in_user_mode | 0x01b7};
  EXPECT_EQ(pfcWrCfgs(0, 7, wanted.data()), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(last_error(), HasSubstr("slot 3 is off: its counter did not count"));
  EXPECT_THAT(configs(), ElementsAre(2, 2, 2, 0, branches, 0, 0));
  EXPECT_EQ(perftally_pfc_disturbances(), PERFTALLY_PFC_UNPROVEN);
  pmu_model_occur(&model(), branches, PMU_MODEL_USER, 1);
  EXPECT_EQ(perftally_pfc_disturbances(), 0);
}

TEST_F(Libpfc, NoSlotIsOnWhereRdpmcDoesNotFollowTheRegisters) {
  boot("kvm-skylake");
  model().rdpmc_reads_zero = true;
  ASSERT_EQ(pfcInit(), 0);
  EXPECT_EQ(pfcWrCfgs(0, 7, all_seven.data()), PFC_ERR_PWRITE_TOO_FEW);
  EXPECT_THAT(last_error(), HasSubstr("rdpmc does not give"));
  EXPECT_THAT(configs(), Each(0));
}

/// The model has only counter registers.
class WithThermalStatus final : public FakeProcessors {
 public:
  using FakeProcessors::FakeProcessors;
  int read_msr(int device, std::uint32_t address, std::uint64_t& value) override {
    if (address != 0x19c) return FakeProcessors::read_msr(device, address, value);
    return value = 0x8843'0000, 0;
  }
};

TEST(LibpfcRegisters, OnlyThoseOnTheListAreRead) {
  WithThermalStatus machine{"skylake"};
  std::uint64_t value = 0;
  EXPECT_EQ(pfcRdMSR(0x19c, &value), 8);
  EXPECT_EQ(value, 0x8843'0000);
  for (const std::uint64_t address : {0x186UL, 0xc000'0082UL, 0x1'0000'019cUL})
    EXPECT_EQ(pfcRdMSR(address, &value), -1);
  EXPECT_EQ(pfcRdMSR(0x19c, nullptr), -1);
  EXPECT_EQ(machine.model().reads, 0);
  EXPECT_EQ(pfcRdMSR(0x690, &value), -1);
  EXPECT_EQ(errno, EIO);
  machine.unload_msr_module();
  EXPECT_EQ(pfcRdMSR(0x19c, &value), -1);
  EXPECT_THAT(pfcErrorString(-1), HasSubstr("modprobe msr"));
}

TEST_F(Libpfc, TheWorkedExamplesParseOnEveryCpuBeforeInit) {
  for (std::size_t index = 0; const char* preset = pmu_model_preset_name(index); ++index) {
    boot(preset);
    EXPECT_EQ(pfcParseCfg("mem_uops_retired.all_loads"), 0x004181D0) << preset;
    EXPECT_EQ(pfcParseCfg("*0xd0.0x81>=1:uk"), 0x014781D0) << preset;
    EXPECT_EQ(pfcParseCfg("mem_uops_retired.all_loads<2:k"), 0x02C281D0) << preset;
  }
}

TEST_F(Libpfc, EventStringsFollowTheGrammar) {
  boot("skylake");
  const std::pair<const char*, PFC_CFG> cases[] = {
      {"UOPS_Issued.ANY:U", 0x41010e},
      {"14.01", 0x41010e},
      {"016.any", 0x41010e},
      {"uops_issued.0X21", 0x41210e},
      {"*uops_issued.any", 0x45010e},
      {"uops_issued.any>=0x103", 0x0341010e},
      {"uops_issued.any<010", 0x08c1010e},
      {"uops_issued.any:", 0x40010e},
      {"uops_issued.any:a", 0x60010e},
      {"uops_issued.any:aku", 0x63010e},
      {"uops_issued.any:kxu", 0x42010e},
      {"uops_issued.any>1:k", 0x41010e},
      {"uops_issued.any>=:k", 0x41010e},
      {"uops_issued.any>=2, and more", 0x0241010e},
      {"uops_issued.stall_cycles", 0x01c1010e},
      {"uops_issued.stall_cycles>=2", 0x0241010e},
      {"fp_arith_inst_retired.128b_packed_double", 0x4104c7}};
  for (const auto& [text, config] : cases) EXPECT_EQ(pfcParseCfg(text), config) << text;

  EXPECT_EQ(pfcParseCfg(nullptr), 0);
  for (const char* text :
       {"", "*", ".", "uops_issued", "uops_issued.", ".any", "uops_issued.an", "uops_issued:any",
        "uops_issued.0x100", "0x10e.1", "0xfe.1", "uops_issued.-1", "uops_issued.128b", "**14.1",
        "offcore_response_0.any_request", "nothing.any"}) {
    EXPECT_EQ(pfcParseCfg(text), 0) << text;
  }
  EXPECT_THAT(last_error(), AllOf(HasSubstr("nothing.any"), HasSubstr("pfcDumpEvts")));
}

TEST_F(Libpfc, AStringThatWasUnderstoodOnlyInPartIsNotCounted) {
  start("skylake");
  const auto write = [](const char* text) {
    const PFC_CFG config = pfcParseCfg(text);
    return pfcWrCfgs(3, 1, &config);
  };
  for (const char* text : {"uops_issued.any>1", "uops_issued.any>=259", "uops_issued.any>=:k",
                           "uops_issued.any:kxu"}) {
    EXPECT_EQ(write(text), PFC_ERR_PWRITE_TOO_FEW);
    EXPECT_THAT(last_error(), HasSubstr(std::string{"only part of '"} + text));
  }
  for (const char* text : {"uops_issued.any", "uops_issued.any>=3:k\n"}) EXPECT_EQ(write(text), 0);
}

TEST_F(Libpfc, HaswellsEventCountsOnlyWhereItMeansTheSame) {
  const auto counts_on = [&](const char* preset, const char* text) {
    boot(preset);
    const PFC_CFG config = pfcParseCfg(text);
    EXPECT_NE(config, 0) << text;
    EXPECT_EQ(pfcInit(), 0);
    const bool written = pfcWrCfgs(3, 1, &config) == 0;
    EXPECT_EQ(model().registers.select[0], written ? config : 0) << text;
    return written;
  };
  EXPECT_TRUE(counts_on("icelake", "mem_uops_retired.all_loads"));
  EXPECT_TRUE(counts_on("lunarlake-p", "br_misp_retired.all_branches"));
  EXPECT_TRUE(counts_on("zen2", "inst_retired.any_p"));
  EXPECT_FALSE(counts_on("zen2", "mem_uops_retired.all_loads"));
  EXPECT_FALSE(counts_on("zen2", "0xc4.0"));  // There it is the taken branches.
  EXPECT_TRUE(counts_on("zen2", "retired_taken_branch_instructions.0"));
  EXPECT_FALSE(counts_on("lunarlake-p", "dtlb_load_misses.walk_completed"));
  EXPECT_FALSE(counts_on("icelake", "mem_load_uops_retired.l1_hit"));
  EXPECT_THAT(last_error(), AllOf(HasSubstr("haswell"), HasSubstr("mem_load_retired.l1_hit")));
  EXPECT_TRUE(counts_on("icelake", "mem_load_retired.l1_hit"));
}

TEST_F(Libpfc, EveryNameThatIsPrintedParses) {
  boot("zen2");
  ::testing::internal::CaptureStdout();
  pfcDumpEvts();
  std::istringstream lines{::testing::internal::GetCapturedStdout()};
  std::vector<std::string> names;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("  ")) names.push_back(line.substr(2, line.find(' ', 2) - 2));
  }
  EXPECT_THAT(names, ::testing::IsSupersetOf({"retired_instructions.0", "uops_issued.any"}));
  for (const std::string& name : names) EXPECT_NE(pfcParseCfg(name.c_str()), 0) << name;
}

}  // namespace
}  // namespace perftally::testing
