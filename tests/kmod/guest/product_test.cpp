// What a user meets: loading the module, the library and the tool on it, and the msr fallback.

#include <perftally/perftally.h>
#include <sys/wait.h>

#include <csignal>
#include <perftally/perftally.hpp>

#include "engines/direct/support/stepper.h"
#include "kmod/guest/machine.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

const Options directly{.engine = Engine::direct};

/// The command's output and errors, and then "status N".
std::string run(const std::string& script) {
  FILE* pipe = popen(("exec 2>&1; " + script + "; echo status $?").c_str(), "r");
  std::string output;
  for (int letter = 0; (letter = fgetc(pipe)) != EOF;) output += static_cast<char>(letter);
  pclose(pipe);
  return output;
}

template <class T>
std::string message_of(const Result<T>& result) {
  return result ? "no error" : result.error().message();
}

void expect_refusal(const std::string& module, const std::string& reason) {
  EXPECT_EQ(load_module(module), ENODEV);
  const std::string log = kernel_log();
  EXPECT_THAT(log, HasSubstr("perftally: no usable performance counters: " + reason));
  EXPECT_EQ(log.find("perftally: no"), log.rfind("perftally: no"));
  EXPECT_THAT(log, Not(HasSubstr("Call Trace")));
  EXPECT_FALSE(open_device());
  EXPECT_THAT(run("cat /proc/modules /sys/devices/system/cpu/hotplug/states"),
              Not(HasSubstr("perftally")));
}

class NoPmu : public InGuest {};

TEST_F(NoPmu, TheRealModuleRefusesToLoad) {
  unload();
  expect_refusal("perftally", "this CPU reports none");
}

class Loading : public Modelled {};

TEST_F(Loading, TheRealModuleRefusesCountersThatForget) {
  unload();
  reset_models("no-pmu", "no-pmu");
  expect_refusal("perftally", "their registers forget");
}

TEST_F(Loading, IsRefusedWhereTheRegistersFault) {
  unload();
  reset_models("zen4", "zen4");
  pmu_model_fail_read(&model(0), 1, true);
  expect_refusal("perftally_modelled", "their registers fault");
}

TEST_F(Loading, IsRefusedWhereTheCountersNeverCount) {
  unload();
  reset_models("kvm-skylake", "kvm-skylake");
  model(0).dead_counters = ~std::uint64_t{0};
  expect_refusal("perftally_modelled", "they do not count");
}

class Library : public OnPreset {
 protected:
  void TearDown() override {
    if (stepping_) stepper_remove();
    OnPreset::TearDown();
  }

  /// From now on the module's models answer rdpmc, and retire the instructions that follow one.
  void step() {
    stepping_ = true;
    stepper_install(
        {.retire = [](void*, const unsigned char*) { retire(1, 0); },
         .rdpmc = [](void*, std::uint32_t operand,
                     std::uint64_t* count) { return pmu_model_rdpmc(&model(0), operand, count); }},
        /*patience=*/80);
  }

 private:
  bool stepping_ = false;
};
ON_PRESET(Library, Skylake, "skylake");
ON_PRESET(Library, Zen4, "zen4");

TEST_P(Library, AnEmptyRegionReadsZeroAndNopsReadTheirNumber) {
  step();
  Counters counters = Counters::open("instructions:u,cycles:u", directly).value();
  EXPECT_NE(changed_register(), 0U);
  const Counts empty = counters.measure([] {});
  const Counts nops = counters.measure([] { asm volatile(".rept 25; nop; .endr"); });
  for (const char* event : {"instructions:u", "cycles:u"}) {
    EXPECT_EQ(empty[event].value(), 0U);
    EXPECT_GT(empty[event].bias(), 0U);
    EXPECT_EQ(nops[event].value(), 25U);
    EXPECT_EQ(nops[event].engine(), Engine::direct);
  }
}

TEST_P(Library, WithRdpmcOffOpeningNamesTheFix) {
  machine().rdpmc_allowed = false;
  EXPECT_THAT(message_of(Counters::open("instructions:u", directly)),
              HasSubstr("echo 2 > /sys/bus/event_source/devices/cpu/rdpmc"));
}

TEST_P(Library, OpeningIsRefusedWhereRdpmcWouldFault) {
  machine().rdpmc_faults = true;
  EXPECT_THAT(message_of(Counters::open("instructions:u", directly)),
              AllOf(HasSubstr("rdpmc instruction faults"), HasSubstr("virtual PMU")));
  EXPECT_THAT(run("perftally doctor"), ContainsRegex("no +direct: rdpmc"));
}

TEST_P(Library, AProgramTracksItsCore) {
  step();
  const std::uint64_t loads = model(0).shape.intel ? 0x81d0 : 0x0529;
  std::uint64_t value = 0;
  ASSERT_EQ(perftally_core_init(PERFTALLY_ENGINE_DIRECT, nullptr), 0);
  EXPECT_EQ(perftally_core_start_tracking(PERFTALLY_CORE_LOADS, nullptr), 0);
  pmu_model_occur(&model(0), loads, PMU_MODEL_KERNEL, 77);
  EXPECT_EQ(perftally_core_get_value(PERFTALLY_CORE_LOADS, &value, nullptr, nullptr), 0);
  EXPECT_EQ(value, 77U);
  EXPECT_EQ(perftally_core_deinit(nullptr), 0);
}

class Tool : public OnPreset {
 protected:
  static constexpr const char* stat = "taskset 2 perftally stat --engine direct ";
};
ON_PRESET(Tool, Skylake, "skylake");
ON_PRESET(Tool, Zen4, "zen4");

TEST_P(Tool, StatCountsACommand) {
  EXPECT_THAT(run(std::string{stat} + "-e instructions:u,loads:u -- ./kmod_guest retire 1234567"),
              AllOf(ContainsRegex("instructions:u +1,234,567"), ContainsRegex("loads:u +0"),
                    HasSubstr("direct engine"), HasSubstr("status 0")));
}

TEST_P(Tool, StatPinsTheCommandAndSeesItMove) {
  const std::string counting = std::string{stat} + "-e instructions:u,cs -- ";
  EXPECT_THAT(run(counting + "sh -c 'grep Cpus_allowed_list /proc/$$/status /proc/$PPID/status'"),
              AllOf(ContainsRegex("list:\t1\n.*list:\t0\n"), HasSubstr("CPU 1")));
  EXPECT_THAT(run(counting + "taskset 1 true"), HasSubstr("the command moved"));
}

TEST_P(Tool, StatThatIsKilledLeavesNothing) {
  const std::uint32_t writes = model().writes;
  EXPECT_THAT(run(std::string{stat} + "-e instructions:u -- sh -c 'kill -KILL $PPID'"),
              HasSubstr("status 137"));
  EXPECT_GT(model().writes, writes);
}

class Obstacles : public Modelled {};

TEST_F(Obstacles, DoctorFindsTheModuleAndThatRdpmcIsOff) {
  use("zen4");
  EXPECT_THAT(run("perftally doctor"),
              AllOf(ContainsRegex("ok +direct: registers +through perftally's module"),
                    ContainsRegex("ok +direct: rdpmc"), ContainsRegex("ok +direct: watchdog")));
  machine().rdpmc_allowed = false;
  EXPECT_THAT(run("perftally doctor"),
              AllOf(ContainsRegex("no +direct: rdpmc"), HasSubstr("echo 2 >")));
}

TEST_F(Obstacles, StatAndDoctorSayThatPerfHasTheCounters) {
  use("zen4");
  ASSERT_EQ(play_perf(MODEL_RESERVE_SELECT, 0), 0);
  EXPECT_THAT(run("perftally stat --engine direct -- echo ran"),
              AllOf(HasSubstr("perf_event has reserved"), Not(HasSubstr("ran\n")),
                    HasSubstr("status 125")));
  EXPECT_THAT(run("perftally doctor"), ContainsRegex("no +direct: watchdog"));
  play_perf(MODEL_RELEASE_SELECT, 0);
}

class Msr : public InGuest {
 protected:
  void SetUp() override {
    InGuest::SetUp();
    unload();
    ASSERT_EQ(run("modprobe msr"), "status 0\n");
  }

  static std::string error_of_claim() {
    const auto access = direct::PmuAccess::open(1, os::Processors::host());
    if (!access) return message_of(access);
    EXPECT_EQ((*access)->route(), direct::Route::msr);
    pmu_request request{.config = instructions};
    return message_of((*access)->claim({&request, 1}));
  }
};

TEST_F(Msr, ReadsAndWritesReachTheRealRegistersOfEachCpu) {
  constexpr std::uint32_t tsc_aux = 0xc0000103;
  os::Processors& processors = os::Processors::host();
  const os::Descriptor first{processors.open_device("/dev/cpu/0/msr")};
  const os::Descriptor second{processors.open_device("/dev/cpu/1/msr")};
  std::uint64_t old = 0, written = 0, untouched = 1;
  ASSERT_EQ(processors.read_msr(second.get(), tsc_aux, old), 0);
  EXPECT_EQ(old, 1U);  // The kernel keeps the CPU's number there.

  ASSERT_EQ(processors.write_msr(second.get(), tsc_aux, 0x5a5a001), 0);
  EXPECT_EQ(processors.read_msr(second.get(), tsc_aux, written), 0);
  EXPECT_EQ(processors.read_msr(first.get(), tsc_aux, untouched), 0);
  move_to(1);
  unsigned seen = 0;
  __builtin_ia32_rdtscp(&seen);
  EXPECT_EQ(processors.write_msr(second.get(), tsc_aux, old), 0);
  EXPECT_EQ(written, 0x5a5a001U);
  EXPECT_EQ(seen, written);
  EXPECT_EQ(untouched, 0U);
}

TEST_F(Msr, TheWholeRouteFindsThatTheRegistersForget) {
  EXPECT_THAT(error_of_claim(), AllOf(HasSubstr("forget"), HasSubstr("virtual PMU")));
  EXPECT_THAT(run("perftally stat --engine direct -e instructions:u -- true"),
              AllOf(HasSubstr("forget"), HasSubstr("status 125")));
}

TEST_F(Msr, TheProbeSurvivesQemusRdpmcAndLeavesNoChild) {
  EXPECT_TRUE(os::Processors::host().rdpmc_faults());
  EXPECT_EQ(waitpid(-1, nullptr, __WALL | WNOHANG), -1);
  EXPECT_EQ(std::signal(SIGILL, SIG_DFL), SIG_DFL);
}

TEST_F(Msr, WithWritesOffTheErrorNamesTheFix) {
  write_file("/sys/module/msr/parameters/allow_writes", "off");
  EXPECT_THAT(error_of_claim(), HasSubstr("echo on > /sys/module/msr/parameters/allow_writes"));
  write_file("/sys/module/msr/parameters/allow_writes", "default");
}

TEST_F(Msr, WithNeitherModuleTheErrorNamesTheFix) {
  ASSERT_EQ(unload_module("msr"), 0);
  EXPECT_THAT(error_of_claim(), HasSubstr("modprobe msr"));
}

TEST_F(Msr, AnUnprivilegedCallerIsToldToBeRoot) {
  EXPECT_EQ(in_child([] {
              become_nobody();
              return error_of_claim().find("run as root") != std::string::npos ? 0 : 1;
            }),
            0);
}

/// Lockdown lasts until the guest ends, and then no unsigned module loads. So this must come last,
/// and GoogleTest runs parameterised suites after the others, in the order of their files.
class Lockdown : public Msr, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Integrity, Lockdown, ::testing::Values("integrity"));

TEST_P(Lockdown, TheErrorNamesTheFix) {
  write_file("/sys/kernel/security/lockdown", GetParam());
  EXPECT_THAT(error_of_claim(), AllOf(HasSubstr("lockdown"), HasSubstr("Secure Boot")));
  EXPECT_THAT(run("perftally doctor"), ContainsRegex("no +direct: msr writes +kernel lockdown"));
}

}  // namespace
}  // namespace perftally::testing
