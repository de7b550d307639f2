// stat, doctor and selftest on the direct engine. The tool's code runs in a forked child, on a
// modelled machine.

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <filesystem>

#include "cli/commands.hpp"
#include "engines/direct/support/cores.hpp"
#include "engines/direct/support/stepping.hpp"
#include "engines/direct/task/disturbance.hpp"
#include "kmod/device.h"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using Words = std::vector<std::string>;

/// With a module that only describes the counters, and a hook before each read of a register.
struct Machine : FakeProcessors {
  using FakeProcessors::FakeProcessors;

  int read_msr(int device, std::uint32_t address, std::uint64_t& value) override {
    if (on_read) on_read(address);
    return FakeProcessors::read_msr(device, address, value);
  }
  int write_msr(int device, std::uint32_t address, std::uint64_t value) override {
    return address == drops_zeros && value == 0 ? 0
                                                : FakeProcessors::write_msr(device, address, value);
  }
  int ioctl(int /*device*/, unsigned long request, void* argument) override {
    if (request != PERFTALLY_DESCRIBE) return -EINVAL;
    *static_cast<perftally_description*>(argument) = described;
    return 0;
  }
  int set_affinity(pid_t thread, const os::CpuList& cpus) override {
    if (thread != 0 && on_pinning) on_pinning(thread);
    return FakeProcessors::set_affinity(thread, cpus);
  }
  std::uint64_t context_switches() override {
    rusage usage{};
    if (notices_sleeps) getrusage(RUSAGE_THREAD, &usage);
    return FakeProcessors::context_switches() + static_cast<std::uint64_t>(usage.ru_nvcsw);
  }

  std::function<void(std::uint32_t address)> on_read;
  std::function<void(pid_t command)> on_pinning;
  std::uint32_t drops_zeros = 0;  ///< The address of a register that cannot be cleared.
  bool notices_sleeps = true;
  perftally_description described{};
};

class Direct : public Tool {
 protected:
  void SetUp() override { use(preset_cpus("skylake", 4)); }

  void use(const std::vector<pmu_model>& cpus) {
    machine.reset();
    machine = std::make_unique<Machine>(cpus);
    setenv("MACHINE", machine->files().locate("").c_str(), 1);
  }

  /// `prepare` runs in the tool's process. Returns when all that the tool started has ended.
  Ran run(int (*command)(std::span<char*>), Words words,
          const std::function<void()>& prepare = {}) {
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    std::fflush(nullptr);
    const pid_t tool = fork();
    if (tool == 0) {
      std::filesystem::current_path(directory.path());
      dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
      dup2(creat("out", 0600), STDOUT_FILENO);
      dup2(creat("err", 0600), STDERR_FILENO);
      std::vector<char*> arguments{const_cast<char*>("perftally")};
      for (std::string& word : words) arguments.push_back(word.data());
      arguments.push_back(nullptr);
      if (prepare) prepare();
      _exit(command(std::span{arguments}.first(arguments.size() - 1)));
    }
    int status = 0;
    waitpid(tool, &status, 0);
    while (wait(nullptr) > 0) continue;
    return {WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status),
            directory.read("out"), directory.read("err")};
  }

  Ran stat(Words flags, const Words& actions, const std::function<void()>& prepare = {}) {
    flags.insert(flags.begin(), {"--engine", "direct", "--save", "saved"});
    flags.insert(flags.end(), {"--", SUBJECT});
    flags.insert(flags.end(), actions.begin(), actions.end());
    return run(tool::stat_command, flags, prepare);
  }

  json saved(const Words& flags, const Words& actions) {
    const Ran ran = stat(flags, actions);
    EXPECT_EQ(ran.status, 0) << ran;
    return load();
  }

  /// The real scheduler says whether the command kept its CPU, and on a busy machine it may not.
  json saved_if_left_alone(const Words& flags, const Words& actions) {
    const pmu_model_registers at_first = machine->model(3).registers;
    json result;
    for (int attempt = 0; attempt < 500 && !HasFailure(); ++attempt) {
      machine->model(3).registers = at_first;
      result = saved(flags, actions);
      if (result["notes"].dump().find("disturbed: the command") == std::string::npos) break;
    }
    return result;
  }

  json doctor(const std::string& name) {
    return find(json::parse(run(tool::doctor_command, {"--json"}).out)["checks"], "name",
                "direct: " + name);
  }

  /// Every instruction also takes a slot of each kind. `fault` runs after each.
  Ran selftest(const std::function<void(pmu_model&)>& fault = {}) {
    return run(tool::selftest_command, {"--engine", "direct"}, [&] {
      static Stepping stepping{*machine, 1200};
      stepping.events = {0x0400, 0x0500, 0x0600, 0x0700};
      stepping.on_retire = [&](const unsigned char* instruction) {
        constexpr unsigned char jnz = 0x75;
        // Steps are slow, so only the edges and the known code between them are stepped.
        static int others = 0;
        const bool known = *instruction == 0x90 || *instruction == jnz || *instruction == 0xff;
        others = instruction[0] == 0x0f && instruction[1] == 0x33 ? 0 : others + (known ? 0 : 1);
        if (others > 40) stepper_rest();
        pmu_model& model = machine->model();
        if (*instruction == jnz)
          pmu_model_occur(&model, model.shape.amd ? 0xc2 : 0xc4, PMU_MODEL_USER, 1);
        if (fault) fault(model);
      };
    });
  }

  std::unique_ptr<Machine> machine;
};

Words flags_of(const json& saved, const std::string& event) { return row(saved, event)["flags"]; }
std::string notes_of(const json& saved) { return saved["notes"].dump(); }

TEST_F(Direct, StatCountsTheCommandOnItsCpuAndRestoresTheRegisters) {
  for (const char* preset : {"skylake", "lunarlake-e", "zen4"}) {
    use(preset_cpus(preset, 4));
    leave_used(machine->model(3), false);
    const pmu_model_registers before = machine->model(3).registers;
    const json result = saved_if_left_alone({"-e", "instructions:u,instructions:k"},
                                            {"retire=1234", "in-kernel=56"});
    EXPECT_EQ(value(result, "instructions:u"), 1234) << preset;
    EXPECT_EQ(value(result, "instructions:k"), 56);
    EXPECT_EQ(row(result, "instructions:u")["engine"], "direct");
    EXPECT_EQ(row(result, "instructions:u")["status"], "counted");
    EXPECT_THAT(flags_of(result, "instructions:u"), ElementsAre());
    EXPECT_THAT(flags_of(result, "instructions:k"), ElementsAre("perturbed"));
    EXPECT_EQ(result["controls"]["pinned_cpu"], 3);
    EXPECT_TRUE(is_as(machine->model(3), before));
    EXPECT_EQ(machine->model(0).writes, 0);
  }
}

TEST_F(Direct, StatReadsFromAnotherCpuAtTheExecAndAfterTheEnd) {
  machine->set_affinity(0, {2});  // As taskset does.
  pid_t command = 0;
  machine->on_pinning = [&](pid_t pinned) { command = pinned; };
  machine->on_read = [&](std::uint32_t address) {
    if (command == 0 || (address != 0xc1 && address != 0x4c1)) return;
    const auto state = os::read_file(fmt::format("/proc/{}/stat", command));
    if (!state) return;  // It is reaped, and the counter is being released.
    fmt::print("{}, from {}\n", state->substr(state->find('('), 16), machine->current());
    std::fflush(stdout);
  };
  const Ran ran = stat({"-e", "branch-misses:u"}, {"sh=grep TracerPid /proc/$PPID/status"});
  EXPECT_EQ(ran.out, "(tool_subject) t, from 0\nTracerPid:\t0\n(tool_subject) Z, from 0\n");
  EXPECT_THAT(ran.err, HasSubstr("direct engine · CPU 2 · user space only"));
}

TEST_F(Direct, StatIsPerturbedWhereItCannotKeepOutOfTheCount) {
  // A process has only one tracer.
  machine->on_pinning = [](pid_t command) { ptrace(PTRACE_SEIZE, command, nullptr, nullptr); };
  json result = saved({"-e", "instructions:u"}, {"retire=7"});
  EXPECT_EQ(value(result, "instructions:u"), 7);
  EXPECT_THAT(flags_of(result, "instructions:u"), Contains("perturbed"));
  EXPECT_THAT(notes_of(result), HasSubstr("cannot be stopped at its exec"));

  use(preset_cpus("skylake", 1));
  result = saved({"-e", "instructions:u"}, {"retire=7"});
  EXPECT_THAT(flags_of(result, "instructions:u"), Contains("perturbed"));
  EXPECT_THAT(notes_of(result), HasSubstr("share CPU 0"));
}

TEST_F(Direct, StatSaysWhyACountIsDisturbed) {
  const std::pair<const char*, const char*> causes[] = {{"sleep=20", "the command slept"},
                                                        {"move=1", "the command moved"},
                                                        {"reprogram", "reprogrammed"},
                                                        {"clear", "someone wrote to it"}};
  for (const auto& [action, note] : causes) {
    use(preset_cpus("skylake", 4));
    const json result = saved({"-e", "branch-misses:u"}, {action});
    EXPECT_THAT(flags_of(result, "branch-misses:u"), Contains("disturbed")) << action;
    EXPECT_THAT(notes_of(result), HasSubstr(note));
  }
}

TEST_F(Direct, StatFlagsOnlyTheCounterThatWasReprogrammed) {
  const json result = saved_if_left_alone({"-e", "branch-misses:u,ref-cycles:u"}, {"reprogram"});
  EXPECT_THAT(flags_of(result, "branch-misses:u"), ElementsAre("disturbed"));
  EXPECT_THAT(flags_of(result, "ref-cycles:u"), ElementsAre());
}

TEST_F(Direct, StatNoticesAnotherTaskThoughTheCommandNeverLeft) {
  int arrivals = 100;
  int per_reading = 1;
  machine->on_read = [&](std::uint32_t address) {
    if (address != 0x30b) return;
    machine->write_file("/proc/schedstat",
                        fmt::format("version 15\ncpu2 0 0 0 0 0 0 9 9 1\ncpu3 0 0 0 0 0 0 9 9 {}",
                                    std::exchange(arrivals, arrivals + per_reading)));
  };
  // The scheduler is asked before the first reading and after the second.
  machine->on_pinning = [&](pid_t) { machine->on_read(0x30b), arrivals -= per_reading; };
  EXPECT_EQ(notes_of(saved_if_left_alone({"-e", "ref-cycles:u"}, {})), "[]");
  per_reading = 2;
  EXPECT_THAT(notes_of(saved_if_left_alone({"-e", "ref-cycles:u"}, {})),
              HasSubstr("another task ran on CPU 3"));
}

TEST(Presence, APreemptionDisturbs) {
  const direct::SchedulerState before{.seen = true, .pinned = true, .sleeps = 2, .preemptions = 1};
  direct::SchedulerState after = before;
  EXPECT_EQ(disturbance_between(before, after), std::nullopt);
  ++after.preemptions;
  EXPECT_EQ(disturbance_between(before, after), direct::Disturbance::preempted);
  EXPECT_EQ(disturbance_between(before, {}), direct::Disturbance::unseen);
}

TEST_F(Direct, StatReadsANarrowCounterBeforeItGoesRound) {
  std::vector<pmu_model> cpus = preset_cpus("skylake");
  for (pmu_model& cpu : cpus) {
    cpu.shape.general_width = 32;
    for (pmu_model_leaf& leaf : cpu.leaves)
      leaf.eax = leaf.leaf == 0xa ? (leaf.eax & 0xff00ffff) | 32 << 16 : leaf.eax;
  }
  use(cpus);
  const std::string most = "miss=3000000000";
  const json result = saved({"-e", "branch-misses:u"}, {most, "await", most, "await", most});
  EXPECT_EQ(value(result, "branch-misses:u"), 9'000'000'000);
  EXPECT_THAT(
      notes_of(saved({"-e", "branch-misses:u"}, {fmt::format("signal-tool={}", SIGSTOP), "sleep=50",
                                                 fmt::format("signal-tool={}", SIGCONT)})),
      HasSubstr("may have gone round"));
}

TEST_F(Direct, StatGivesNoValueWhereItHasNone) {
  json result = saved({"-e", "r1c4:u,r2c4:u,r4c4:u,r8c4:u,r10c4:u"}, {});
  EXPECT_EQ(value(result, "r8c4:u"), 0);
  EXPECT_THAT(row(result, "r10c4:u")["reason"], HasSubstr("no free counter"));

  machine->on_pinning = [&](pid_t) { machine->read_error = ENXIO; };
  result = saved({"-e", "instructions:u"}, {"retire=5"});
  EXPECT_EQ(row(result, "instructions:u")["value"], nullptr);
  EXPECT_THAT(row(result, "instructions:u")["reason"], HasSubstr("online"));
}

TEST_F(Direct, StatGivesNoZeroForWhatAHypervisorMayFilter) {
  use(preset_cpus("kvm-skylake", 4));
  machine->model(3).denied_events[0] = 0x81d0;
  const json result = saved({"-e", "instructions:u,loads:u,stores:u,r1234:u"}, {"retire=1234"});
  EXPECT_EQ(value(result, "instructions:u"), 1234);
  EXPECT_THAT(row(result, "loads:u")["reason"], HasSubstr("known loop"));
  EXPECT_EQ(value(result, "stores:u"), 0);
  EXPECT_THAT(row(result, "r1234:u")["reason"], HasSubstr("never been seen to count"));
}

TEST_F(Direct, StatHasTheKernelsEventsBesideItsOwn) {
  SKIP_UNLESS_COUNTING();
  const json result = saved({"-e", "instructions,page-faults,duration_time", "-M", "ipc,ghz"},
                            {"retire=1000000", "stall=3000000"});
  EXPECT_EQ(row(result, "page-faults")["engine"], "perf");
  EXPECT_THAT(flags_of(result, "page-faults"), ElementsAre());
  EXPECT_GT(value(result, "page-faults"), 0);
  EXPECT_EQ(find(result["metrics"], "name", "ipc")["value"], 0.25);
  EXPECT_NEAR(find(result["metrics"], "name", "ghz")["value"],
              4e6 / static_cast<double>(value(result, "task-clock")), 1e-3);
}

TEST_F(Direct, StatRepeatsAndWritesEveryFormat) {
  const json result =
      saved({"-e", "instructions:u", "-r", "3", "--repeatable", "--env", "MACHINE"}, {"retire=9"});
  EXPECT_EQ(row(result, "instructions:u")["runs"], json::array({9, 9, 9}));
  EXPECT_EQ(result["controls"]["environment"], "fixed");
  EXPECT_EQ(result["controls"]["pinned_cpu"], 3);
  EXPECT_THAT(stat({"-e", "instructions:u", "-x,"}, {"retire=9", "sleep=20"}).err,
              ContainsRegex("^9,,instructions:u,[0-9]+,100.00,,.*disturbed"));
  EXPECT_EQ(json::parse(stat({"-e", "instructions:u", "-j"}, {"retire=9"}).err)["value"], 9);
}

TEST_F(Direct, StatCountsOnePhase) {
  const Words event{"-e", "branch-misses:u"};
  const auto with = [&](Words flags) {
    return flags.insert(flags.end(), {event[0], event[1]}), flags;
  };
  json result = saved(with({"-I", "2"}), {"miss=100", "await", "miss=20"});
  EXPECT_THAT(
      result["counts"],
      Contains(::testing::Truly([](const json& interval) { return interval["value"] == 100; })));
  EXPECT_EQ(sum(result, "branch-misses:u"), 120);
  EXPECT_EQ(value(result["total"], "branch-misses:u"), 120);

  mkfifo((directory / "ctl").c_str(), 0600);
  mkfifo((directory / "ack").c_str(), 0600);
  const auto say = [](const char* word) {
    return fmt::format("sh=echo {} >ctl; head -c5 ack", word);
  };
  result = saved(
      with({"-D", "-1", "--control", "fifo:ctl,ack"}),
      {"miss=1", say("enable"), "miss=20", say("disable"), "miss=300", say("enable"), "miss=4000"});
  EXPECT_EQ(value(result, "branch-misses:u"), 4020);

  result = saved(with({"-D", "60000"}), {"miss=1"});
  EXPECT_THAT(row(result, "branch-misses:u")["reason"], HasSubstr("not counted"));
  EXPECT_EQ(stat(with({"--timeout", "30"}), {"sleep=60000"}).status, 128 + SIGTERM);
  EXPECT_EQ(value(load(), "branch-misses:u"), 0);
}

TEST_F(Direct, NamedRegionsShareTheToolsCounters) {
  SKIP_UNLESS_RDPMC_FAULTS();
  const pmu_model_registers before = machine->model(3).registers;
  const json result =
      saved({"-e", "r1c4:u,r2c4:u,r4c4:u,branch-misses:u"}, {"miss=1", "region=20", "miss=300"});
  EXPECT_EQ(value(result, "branch-misses:u"), 321);
  const json region = find(result["regions"], "name", "work");
  EXPECT_EQ(value(region, "branch-misses:u"), 20);
  EXPECT_EQ(row(region, "branch-misses:u")["engine"], "direct");
  EXPECT_THAT(notes_of(result), Not(HasSubstr("reprogrammed")));
  EXPECT_TRUE(is_as(machine->model(3), before));
}

TEST_F(Direct, RegionsThatCannotLeaveASandboxAreReportedAsLost) {
  const std::string sandbox = "unshare -Urpfn --mount-proc ";
  if (sh(sandbox + "true").status != 0) GTEST_SKIP() << "namespaces are refused here";
  const json result = saved({"-e", "branch-misses:u"}, {"sh=" + sandbox + SUBJECT " no-machine"});
  ASSERT_EQ(result["regions"].size(), 1);
  EXPECT_EQ(result["regions"][0]["name"], "(lost regions)");
}

TEST_F(Direct, StatReleasesTheCountersHoweverItEnds) {
  const pmu_model_registers before = machine->model(3).registers;
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGKILL}) {
    const Ran ran = stat({"-e", "instructions,branches"},
                         {"retire=5", fmt::format("signal-tool={}", signal), "sleep=60000"},
                         [signal] { std::signal(signal, SIG_DFL); });
    EXPECT_EQ(ran.status, 128 + signal) << ran;
    EXPECT_TRUE(is_as(machine->model(3), before)) << signal;
  }
  EXPECT_EQ(stat({}, {"exit=42"}).status, 42);
  EXPECT_EQ(run(tool::stat_command, {"--engine", "direct", "./nowhere"}).status, 127);
  EXPECT_TRUE(is_as(machine->model(3), before));
}

TEST_F(Direct, StatRefusesBeforeItRunsTheCommand) {
  const auto expect_refusal = [&](Words flags, const char* cause) {
    const Ran ran = stat(std::move(flags), {"sh=touch ran"});
    EXPECT_EQ(ran.status, 125);
    EXPECT_THAT(ran.err, AllOf(HasSubstr(cause), HasSubstr("fix: ")));
    EXPECT_FALSE(exists("ran"));
  };
  expect_refusal({"-p", std::to_string(getpid())}, "-p or -t");
  expect_refusal({"-t", std::to_string(getpid())}, "-p or -t");
  expect_refusal({"--per-thread"}, "--per-thread");
  expect_refusal({"--no-inherit"}, "--no-inherit");
  machine->model(3).forgets = true;
  expect_refusal({}, "forget");
  machine->set_lockdown(true);
  expect_refusal({"--prepare", "touch ran"}, "lockdown");
  use(preset_cpus("no-pmu"));
  expect_refusal({}, "no PMU");
}

TEST_F(Direct, AutoNeverTakesIt) {
  run(tool::stat_command, {"-e", "instructions,cycles", "true"});
  for (int cpu = 0; cpu < machine->cpu_count(); ++cpu) EXPECT_EQ(machine->model(cpu).reads, 0);
}

TEST_F(Direct, DoctorDescribesEachTypeOfCoreAndWritesNothing) {
  use({preset_cpus("lunarlake-p")[0], preset_cpus("lunarlake-e")[0]});
  EXPECT_EQ(doctor("counters")["detail"],
            "CPU 0: 10 general (mask 0x3ff) of 48 bits, 4 fixed (mask 0xf) of 48 bits; "
            "CPU 1: 8 general (mask 0xff) of 48 bits, 6 fixed (mask 0x77) of 48 bits");
  EXPECT_THAT(run(tool::doctor_command, {}).out,
              AllOf(ContainsRegex("ok +direct: registers +through the kernel's msr"),
                    Not(ContainsRegex("(no|skip) +direct")), Not(ContainsRegex("\n [^\n]{80}"))));
  EXPECT_EQ(machine->model(0).writes + machine->model(1).writes, 0);
}

TEST_F(Direct, DoctorReportsEveryObstacleAtOnce) {
  machine->set_rdpmc(1);
  machine->set_watchdog(true);
  machine->set_allow_writes("off");
  machine->open_errors["/dev/cpu/0/msr"] = EACCES;
  const json checks = json::parse(run(tool::doctor_command, {"--json"}).out)["checks"];
  for (const auto& [name, fix] : {std::pair{"direct: registers", "run as root"},
                                  {"direct: rdpmc", "echo 2 > /sys/bus/event_source/devices/cpu/"},
                                  {"direct: msr writes", "allow_writes"},
                                  {"direct: watchdog", "kernel.nmi_watchdog=0"}}) {
    EXPECT_EQ(find(checks, "name", name)["status"], "no");
    EXPECT_THAT(find(checks, "name", name)["fix"], HasSubstr(fix));
  }
  use(preset_cpus("no-pmu"));
  machine->set_lockdown(true);
  EXPECT_THAT(doctor("counters")["fix"], HasSubstr("hypervisor"));
  EXPECT_THAT(doctor("msr writes")["detail"], HasSubstr("lockdown"));
}

TEST_F(Direct, DoctorAsksTheModuleWhereItIsLoaded) {
  machine->set_lockdown(true);
  machine->write_file(PERFTALLY_DEVICE, "");
  machine->described = {.perf_in_use = 1,
                        .layout = {.counters = 0x3, .scheme = PMU_INTEL_V2, .general_width = 40}};
  EXPECT_THAT(run(tool::doctor_command, {}).out,
              AllOf(HasSubstr("2 general (mask 0x3) of 40 bits\n"),
                    ContainsRegex("ok +direct: registers +through perftally's module"),
                    ContainsRegex("no +direct: rdpmc"), ContainsRegex("skip +direct: msr writes"),
                    ContainsRegex("no +direct: watchdog +perf_event has reserved")));

  machine->described.perf_in_use = 0;
  machine->described.layout.scheme = PMU_INTEL_V6;  // Where the watchdog reserves nothing.
  machine->set_watchdog(true);
  EXPECT_THAT(run(tool::doctor_command, {}).out, ContainsRegex("no +direct: watchdog +the NMI"));
}

TEST_F(Direct, OnVersion6RdpmcIsNotTrustedWhileAPerfEventMayBeWhatAllowsIt) {
  machine->write_file(PERFTALLY_DEVICE, "");
  machine->described = {.rdpmc_allowed = 1,
                        .layout = {.counters = 0x3, .scheme = PMU_INTEL_V6, .general_width = 48}};
  machine->remove_file("/sys/bus/event_source/devices/cpu/rdpmc");  // Only root can read it.
  machine->write_file("/proc/self/maps", "1000-2000 r--s 0 00:0e 1 anon_inode:[perf_event]");
  EXPECT_THAT(doctor("rdpmc")["detail"], HasSubstr("has a perf event mapped"));
  machine->write_file("/proc/self/maps", "1000-2000 rw-p 0 00:00 0 [heap]");
  EXPECT_EQ(doctor("rdpmc")["status"], "ok");
}

TEST_F(Direct, SelftestPassesOnEachTypeOfCore) {
  SKIP_UNLESS_RDPMC_FAULTS();
  use({preset_cpus("lunarlake-p")[0], preset_cpus("lunarlake-e")[0]});
  leave_used(machine->model(1), false);
  start_as_stranger(machine->model(1), 1);
  const Ran ran = selftest();
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("ok +1,000 nops +read 1,000"),
                             ContainsRegex("ok +CPU 0: all counters at once +14 counted"),
                             ContainsRegex("ok +CPU 1: each counter +13 counted; 1 in use"),
                             ContainsRegex("ok +CPU 1: a wrap +8 lost nothing"),
                             ContainsRegex("ok +a sleep"), Not(HasSubstr("skip"))));
}

TEST_F(Direct, SelftestFindsEachFaultOfABrokenMachine) {
  SKIP_UNLESS_RDPMC_FAULTS();
  machine->notices_sleeps = false;
  machine->drops_zeros = 0x188;
  const Ran ran = selftest([](pmu_model& model) {
    pmu_model_occur(&model, 0xc4, PMU_MODEL_USER, 1);
    std::uint64_t& sticks_at_its_top = model.registers.general[1];
    if (sticks_at_its_top == mask_of(model, 1)) --sticks_at_its_top;
    model.registers.fixed[2] = 0;
  });
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("ok +1,000 nops"),
                             ContainsRegex("no +a loop's branches"), ContainsRegex("no +a sleep"),
                             ContainsRegex("no +CPU 0: each counter +fixed counter 2"),
                             ContainsRegex("no +CPU 0: a wrap +general counter 1"),
                             ContainsRegex("no +CPU 0: registers restored +register 0x188")));
}

TEST_F(Direct, SelftestFailsWithTheFixWhereTheEngineCannotOpen) {
  machine->set_rdpmc(1);
  const Ran ran = run(tool::selftest_command, {"--engine", "direct"});
  EXPECT_EQ(ran.status, 1);
  EXPECT_THAT(ran.out, AllOf(ContainsRegex("no +the direct engine +rdpmc"), HasSubstr("echo 2")));
}

TEST_F(Tool, TheDirectEngineRefusesAMachineWithNoPmu) {
  SKIP_IF_REGISTERS_ARE_IN_REACH();
  if (has_pmu() || !may_count()) GTEST_SKIP() << "there may be a PMU here";
  const Ran ran = sh("perftally stat --engine direct touch ran");
  EXPECT_EQ(ran.status, 125);
  EXPECT_THAT(ran.err, AllOf(ContainsRegex("no PMU|module"), HasSubstr("fix: ")));
  EXPECT_FALSE(exists("ran"));
  EXPECT_EQ(sh("perftally selftest --engine direct").status, 1);
}

}  // namespace
}  // namespace perftally::testing
