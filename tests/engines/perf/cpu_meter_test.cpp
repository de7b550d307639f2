#include "engines/perf/cpu_meter.hpp"

#include <sys/resource.h>

#include <filesystem>

#include "engines/perf_event/cpus/cpu_follower.hpp"
#include "events/fixtures.hpp"
#include "support/fake_kernel.hpp"
#include "support/planning.hpp"

namespace perftally::perf {
namespace {

namespace fixtures = events::fixtures;
using ::testing::AllOf;
using ::testing::ElementsAre;
using testing::FakeKernel;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

constexpr std::uint64_t millisecond = 1'000'000;

class CgroupsTest : public ::testing::Test {
 protected:
  CgroupsTest() { mount("30 1 0:26 / /cg rw shared:4 - cgroup2 cgroup2 rw\n"); }

  void mount(std::string_view lines) { tree.write("proc/self/mountinfo", lines); }
  void make(const std::string& name) { tree.write("cg/" + name + "/cgroup.procs", ""); }
  void remove(const std::string& name) { std::filesystem::remove_all(tree / ("cg/" + name)); }
  /// The old directory lives on elsewhere, so that the file system cannot reuse its inode.
  void make_again(const std::string& name) {
    std::filesystem::rename(tree / ("cg/" + name), tree / name);
    make(name);
  }

  Result<os::CgroupSelection> select(std::string_view list) {
    return os::CgroupSelection::parse(list, os::FileTree{tree.path()});
  }
  std::string found(std::string_view list) {
    std::vector<std::string> names;
    for (const os::Cgroup& cgroup : select(list).value().find()) names.push_back(cgroup.name);
    return join(names, " ");
  }

  fixtures::Tree tree;
};

TEST_F(CgroupsTest, FindsTheHierarchyThatHasPerfEvent) {
  EXPECT_TRUE(select("a")->is_unified());
  mount(
      "30 1 0:26 / /cg rw - cgroup2 cgroup2 rw\n"
      "31 1 0:27 / /cpu rw - cgroup cgroup rw,cpu\n"
      "32 1 0:28 /docker /part rw - cgroup cgroup rw,perf_event\n"
      "33 1 0:28 / /old\\040one\\134 rw master:1 - cgroup cgroup rw,net_cls,perf_event\n");
  EXPECT_FALSE(select("a")->is_unified());
  EXPECT_EQ(select("a")->directory_of("a/b"), tree / "old one\\/a/b");
  mount("31 1 0:27 / /cpu rw - cgroup cgroup rw,cpu\nnonsense - \n");
  EXPECT_THAT(select("a").error().message(), HasSubstr("mount -t cgroup2"));
}

TEST_F(CgroupsTest, ANameSelectsOnlyItself) {
  for (const char* name : {"a", "a/b", "ab", "f@1.service", "f@1xservice", "x\\x2dy", "n[1]", "n1",
                           "open[", "\xff\n"}) {
    make(name);
  }
  EXPECT_EQ(found("ab,a,/a/,a//b,none"), "ab a a/b");
  EXPECT_EQ(found("/"), "/");
  EXPECT_EQ(found("a,"), "a /");
  EXPECT_EQ(found("a/cgroup.procs"), "");
  for (const char* name : {"f@1.service", "x\\x2dy", "n[1]", "open[", "\xff\n"}) {
    EXPECT_EQ(found(name), name);
  }
  EXPECT_THAT(select("a,none,^z")->unmatched(), ElementsAre("none", "^z"));
}

TEST_F(CgroupsTest, APatternMatchesAnywhereInThePath) {
  for (const char* name : {"web", "web/1", "db", "pod/web2", "w\xff"}) make(name);
  EXPECT_EQ(found("web.*"), "pod/web2 web web/1");
  EXPECT_EQ(found("^web$,^w"), "web web/1 w\xff");
  EXPECT_EQ(found("^w.$"), "w\xff");
  EXPECT_EQ(found("^/web.*"), "web web/1");
  EXPECT_EQ(found("^\\(db\\|web\\)$"), "db web");
  EXPECT_EQ(found("^(db|web)$"), "db web");
  EXPECT_EQ(found(".*"), "/ db pod pod/web2 web web/1 w\xff");
  EXPECT_TRUE(select("late[1]")->selects("late[1]"));
  EXPECT_TRUE(select("^web")->selects("/web/9"));
  EXPECT_FALSE(select("web")->selects("web/1"));
}

TEST_F(CgroupsTest, BadItemsSayWhy) {
  EXPECT_THAT(select("a,b[").error().message(), AllOf(HasSubstr("'b['"), HasSubstr("backslash")));
  EXPECT_THAT(select("../etc").error().message(), HasSubstr("'..'"));
}

class CpuMeterTest : public CgroupsTest {
 protected:
  CpuMeterTest() {
    set_online("0-1");
    use(fixtures::skylake());
  }

  void use(events::Machine other) {
    machine = std::move(other);
    machine.files = os::FileTree{tree.path()};
  }
  void set_online(std::string_view cpus) { tree.write("sys/devices/system/cpu/online", cpus); }

  /// CPUs 0 and 1 are one package, 2 and 3 another. Each has two memory controllers.
  void use_two_sockets() {
    set_online("0-3");
    for (int cpu = 0; cpu < 4; ++cpu) {
      tree.write(fmt::format("sys/devices/system/cpu/cpu{}/topology/physical_package_id", cpu),
                 std::to_string(cpu / 2));
    }
    for (int box = 0; box < 2; ++box) {
      tree.add(fmt::format("uncore_imc_{}", box), "type", std::to_string(20 + box));
      tree.add(fmt::format("uncore_imc_{}", box), "format/event", "config:0-7");
    }
    set_mask("0,2");
  }
  void set_mask(std::string_view cpus) {
    for (const char* pmu : {"uncore_imc_0", "uncore_imc_1"}) tree.add(pmu, "cpumask", cpus);
  }

  Result<std::unique_ptr<CpuMeter>> try_open(std::string_view list,
                                             const MeterTarget& target = {}) {
    return open_cpu_meter(testing::plan_events(list, machine), target, kernel, machine);
  }
  void open(std::string_view list, const MeterTarget& target = {}) {
    meter = try_open(list, target).value();
  }
  MeterTarget cgroups(std::string_view list) { return {.cgroups = select(list).value()}; }

  /// Those that are still open, and count something.
  std::vector<FakeKernel::Event*> counters() {
    std::vector<FakeKernel::Event*> open;
    for (FakeKernel::Event& event : kernel.opened) {
      std::error_code closed;
      const std::string file =
          std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", event.fd), closed);
      const bool dummy = event.attributes.type == PERF_TYPE_SOFTWARE &&
                         event.attributes.config == PERF_COUNT_SW_DUMMY;
      if (file.starts_with("/memfd:") && &kernel.event(event.fd) == &event && !dummy)
        open.push_back(&event);
    }
    return open;
  }
  std::string cpus_of_type(std::uint32_t type) {
    std::string cpus;
    for (const auto* event : counters()) {
      if (event->attributes.type == type) cpus += std::to_string(event->cpu);
    }
    return cpus;
  }

  /// Lets 10 ms pass, in which the nth member of each group counts n.
  void run() {
    kernel.time_ns += 10 * millisecond;
    for (FakeKernel::Event* event : counters()) {
      if (event->leader->times_enabled == 0) continue;
      const auto& group = event->leader->group;
      event->reading.value +=
          static_cast<std::uint64_t>(std::ranges::find(group, event) - group.begin()) + 1;
      event->reading.enabled_ns += 10 * millisecond;
      event->reading.running_ns += 10 * millisecond;
    }
  }

  /// "CGROUP" "CPU:" and the raw counts, with - where one does not belong and ? for a fault. The
  /// last slice of its kind ends in a dot.
  std::string read() {
    Sweep sweep = meter->read();
    notes = std::move(sweep.notes);
    newcomers = brief(sweep.newcomers);
    return brief(sweep.slices);
  }
  static std::string brief(const std::vector<Slice>& all) {
    std::vector<std::string> slices;
    for (const Slice& slice : all) {
      std::vector<std::string> counts;
      counts.reserve(slice.usages.size());
      for (const auto& usage : slice.usages) {
        counts.push_back(!usage                        ? "-"
                         : usage->fault != Fault::none ? "?"
                                                       : std::to_string(usage->raw));
      }
      slices.push_back(fmt::format("{}{}:{}{}", slice.cgroup, slice.cpu, join(counts, ","),
                                   slice.last ? "." : ""));
    }
    return join(slices, " ");
  }
  std::string run_and_read() {
    run();
    return read();
  }
  std::string reason(std::size_t event) { return meter->events()[event].traits.unavailable; }

  events::Machine machine;
  FakeKernel kernel;
  std::unique_ptr<CpuMeter> meter;
  std::vector<std::string> notes;
  std::string newcomers;
};

TEST_F(CpuMeterTest, CountsEachCpuWithItsGroupsWhole) {
  open("{instructions,cycles,branches}");
  EXPECT_EQ(run_and_read(), "0:1,2,3 1:1,2,3");
  run();
  EXPECT_EQ(run_and_read(), "0:2,4,6 1:2,4,6");
  for (const auto* event : counters()) EXPECT_EQ(event->thread, -1);
}

TEST_F(CpuMeterTest, SplitsAGroupThatWouldNeverRunOnTheCountedCpu) {
  kernel.counters = 4;
  kernel.held = 1;
  open("{r01,r02,r03,r04}", {.cpus = {1}});
  EXPECT_EQ(run_and_read(), "1:1,2,1,2");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("take turns")));
  for (const auto& event : kernel.opened) EXPECT_EQ(event.cpu, 1);
}

TEST_F(CpuMeterTest, RefusesACpuThatIsNotThere) {
  EXPECT_THAT(try_open("cycles", {.cpus = {1, 7}}).error().message(),
              AllOf(HasSubstr("CPU 7 is"), HasSubstr("0-1")));
}

TEST_F(CpuMeterTest, EachTypeOfCoreOpensOnItsOwnCpus) {
  set_online("0-3");
  use(fixtures::alderlake());
  open("instructions,cpu_atom/event=0x71/");
  EXPECT_EQ(run_and_read(), "0:1,- 1:1,- 2:1,2 3:1,2");
  EXPECT_EQ(cpus_of_type(machine.core_pmu("cpu_atom")->type), "2233");

  open("instructions,cpu_atom/event=0x71/", {.cpus = {0}});
  EXPECT_EQ(run_and_read(), "0:1,-");
  EXPECT_THAT(reason(1), HasSubstr("unsupported on CPU 0"));
}

TEST_F(CpuMeterTest, ACoreThatComesOnlineLaterFindsItsPmu) {
  set_online("0-3");
  use(fixtures::alderlake());
  open("instructions");
  set_online("0-5");
  tree.add("cpu_atom", "cpus", "2-4");
  read();
  EXPECT_EQ(run_and_read(), "0:1 1:1 2:1 3:1 4:1 5:?");
}

TEST_F(CpuMeterTest, UncorePmusOpenOnTheirMaskAndTheirBoxesAddUp) {
  use_two_sockets();
  open("cycles,imc/event=4/");
  EXPECT_EQ(run_and_read(), "0:1,2 1:1,- 2:1,2 3:1,-");
  EXPECT_EQ(cpus_of_type(20), "02");

  open("cycles,imc/event=4/", {.cpus = {3}});
  EXPECT_EQ(run_and_read(), "3:1,2");
  EXPECT_EQ(cpus_of_type(20), "2");
}

TEST_F(CpuMeterTest, AnUncorePmuFollowsItsMask) {
  use_two_sockets();
  open("cycles,imc/event=4/");
  run();
  kernel.take_offline(2);
  set_online("0-1,3");
  set_mask("0,3");
  EXPECT_EQ(read(), "0:1,2 1:1,- 2:1,2. 3:1,-");
  EXPECT_EQ(newcomers, "") << "it only moved";
  EXPECT_EQ(run_and_read(), "0:1,2 1:1,- 3:1,2");
  set_mask("1,3");  // Some drivers move it though no CPU goes.
  EXPECT_EQ(run_and_read(), "0:1,2 1:1,- 3:1,2");
  EXPECT_EQ(run_and_read(), "0:1,- 1:1,2 3:1,2");
}

TEST_F(CpuMeterTest, AnUncorePmuCannotFollowACgroup) {
  use_two_sockets();
  make("a");
  open("cycles,imc/event=4/", {.cpus = {0}, .cgroups = select("a").value()});
  EXPECT_EQ(run_and_read(), "a0:1,-");
  EXPECT_THAT(reason(1), HasSubstr("cannot follow a cgroup"));
}

TEST_F(CpuMeterTest, ACpuThatGoesOfflineEndsOnlyItsOwnSlicesAndKeepsItsCounts) {
  open("{instructions,cycles}");
  run();
  kernel.take_offline(1);
  set_online("0");
  EXPECT_EQ(read(), "0:1,2 1:1,2.");
  EXPECT_THAT(notes, ElementsAre(HasSubstr("CPU 1 went offline")));
  EXPECT_EQ(counters().size(), 2);
  set_online("0-1");  // sysfs lists it a moment before perf_event takes it.
  EXPECT_EQ(run_and_read(), "0:1,2");
  kernel.offline.clear();
  EXPECT_EQ(run_and_read(), "0:1,2");
  EXPECT_EQ(run_and_read(), "0:1,2 1:1,2");
  EXPECT_THAT(notes, IsEmpty());
}

TEST_F(CpuMeterTest, NoticesACpuThatWentAndCameBackBetweenTwoReads) {
  make("a");
  open("cycles", cgroups("a"));
  run();
  kernel.take_offline(0);
  kernel.offline.clear();
  EXPECT_EQ(read(), "a0:1. a1:1");
  EXPECT_EQ(newcomers, "a0:0");
  EXPECT_EQ(run_and_read(), "a0:1 a1:1");
  EXPECT_EQ(newcomers, "");
  EXPECT_EQ(counters().size(), 2);
}

TEST_F(CpuMeterTest, CgroupsComeAndGo) {
  make("b");
  make("z");
  open("cycles", {.cpus = {0}, .cgroups = select("z,^[ab]").value()});
  EXPECT_EQ(counters().front()->cgroup, std::filesystem::canonical(tree / "cg/z"));
  make("a");
  EXPECT_EQ(run_and_read(), "z0:1 b0:1");
  EXPECT_EQ(newcomers, "a0:0");
  remove("z");
  EXPECT_EQ(run_and_read(), "z0:1. a0:1 b0:1");
  make_again("b");
  EXPECT_EQ(run_and_read(), "a0:1 b0:1.");
  EXPECT_EQ(newcomers, "b0:0");
  EXPECT_EQ(run_and_read(), "a0:1 b0:1");
  EXPECT_EQ(counters().size(), 2);
}

TEST_F(CpuMeterTest, ACgroupThatLivesBetweenTwoReadsIsReportedAsMissed) {
  make("pods/old");
  for (const char* list : {"job.*", "pods/old/job"}) {
    open("cycles", {.cpus = {0}, .cgroups = select(list).value()});
    for (const char* name : {"pods/old/job", "pods/other"}) {
      make(name);
      remove(name);
    }
    EXPECT_EQ(run_and_read(), "");
    EXPECT_EQ(newcomers, "pods/old/job0:0.");
    run_and_read();
    EXPECT_EQ(newcomers, "");
  }
}

TEST_F(CpuMeterTest, BeforeLinux6_2AWaitThatMayBeFalseIsFlagged) {
  make("a");
  // The software event is the meter's own.
  const auto is_flagged = [&](std::uint64_t switches, std::uint64_t hardware_wait_ns,
                              std::uint64_t software_wait_ns) {
    run();
    counters().front()->reading.running_ns -= hardware_wait_ns;
    Reading& software = counters().back()->reading;
    software.value += switches;
    software.enabled_ns += software_wait_ns;
    return meter->read().slices.at(0).usages.at(0)->flags.has(Flag::disturbed);
  };
  tree.write("proc/sys/kernel/osrelease", "6.1.0-30-amd64");
  open("cycles", {.cpus = {0}, .cgroups = select("a").value()});
  EXPECT_TRUE(is_flagged(700, 700'000, 0));
  EXPECT_FALSE(is_flagged(5, 5'000, 0)) << "too little to matter";
  EXPECT_FALSE(is_flagged(700, 5'000'000, 700'000)) << "the software events got the false waits";
  EXPECT_FALSE(is_flagged(0, 5'000'000, 0)) << "the CPU never left the cgroup";

  tree.write("proc/sys/kernel/osrelease", "6.12.1");
  open("cycles", {.cpus = {0}, .cgroups = select("a").value()});
  EXPECT_EQ(counters().size(), 1);
}

TEST_F(CpuMeterTest, ACgroupsSharesOfSlotsAreFlaggedUnlessTheyAreReadOften) {
  make("a");
  use(fixtures::icelake());
  const auto is_flagged = [&](std::uint64_t between_reads_ns) {
    kernel.time_ns += between_reads_ns;
    for (auto* counter : counters()) {
      counter->reading.enabled_ns += between_reads_ns;
      counter->reading.running_ns += between_reads_ns;
    }
    return meter->read().slices.at(0).usages.at(1)->flags.has(Flag::disturbed);
  };
  open("slots,topdown-retiring", {.cpus = {0}, .cgroups = select("a").value()});
  EXPECT_FALSE(is_flagged(10 * millisecond));
  EXPECT_TRUE(is_flagged(1000 * millisecond));
  open("slots,topdown-retiring", {.cpus = {0}});
  EXPECT_FALSE(is_flagged(1000 * millisecond)) << "a whole CPU's event is never switched out";
}

TEST_F(CpuMeterTest, KnowsItsEventsBeforeAnyCgroupExists) {
  kernel.refuse = [](const auto& event, pid_t) { return event.type == PERF_TYPE_RAW ? ENOENT : 0; };
  open("page-faults,r01", cgroups("late"));
  EXPECT_EQ(reason(0), "");
  EXPECT_THAT(reason(1), HasSubstr("unsupported"));
  EXPECT_THAT(counters(), IsEmpty());
  make("late");
  EXPECT_EQ(run_and_read(), "");
  EXPECT_EQ(run_and_read(), "late0:1,? late1:1,?");
}

TEST_F(CpuMeterTest, ALateCgroupThatFailsIsANoteAndIsTriedAgain) {
  make("a");
  open("cycles", cgroups("a,b"));
  make("b");
  kernel.refuse = [](auto&, pid_t) { return EMFILE; };
  EXPECT_EQ(run_and_read(), "a0:1 a1:1");
  EXPECT_THAT(notes, ElementsAre(AllOf(HasSubstr("cgroup b"), HasSubstr("--engine bpf"))));
  kernel.refuse = [](auto&, pid_t) { return 0; };
  EXPECT_EQ(run_and_read(), "a0:1 a1:1 b0:? b1:?");
  EXPECT_THAT(notes, IsEmpty());
  EXPECT_EQ(run_and_read(), "a0:1 a1:1 b0:1 b1:1");
}

TEST_F(CpuMeterTest, NoCgroupSeemsToVanishWhileDescriptorsAreShort) {
  make("a");
  open("cycles", cgroups("^a"));
  run_and_read();  // UBSan needs a pipe the first time that it checks a virtual call.
  run();
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  const rlimit none{0, limit.rlim_max};
  setrlimit(RLIMIT_NOFILE, &none);
  const Sweep sweep = meter->read();
  setrlimit(RLIMIT_NOFILE, &limit);
  ASSERT_EQ(sweep.slices.size(), 2);
  EXPECT_FALSE(sweep.slices[0].last);
  EXPECT_EQ(run_and_read(), "a0:1 a1:1");
}

TEST_F(CpuMeterTest, TellsACgroupWithoutItsControllerFromAnUnsupportedEvent) {
  make("a");
  kernel.refuse = [](auto&, pid_t target) { return target >= 0 ? ENOENT : 0; };
  EXPECT_THAT(try_open("cycles", cgroups("a")).error().message(),
              HasSubstr("/cg/cgroup.subtree_control"));
}

TEST_F(CpuMeterTest, ACgroupThatIsBeingRemovedIsNoFailure) {
  make("a");
  open("cycles", cgroups("a,b"));
  make("b");
  kernel.refuse = [](auto&, pid_t target) { return target >= 0 ? ENOENT : 0; };
  EXPECT_EQ(run_and_read(), "a0:1 a1:1");
  EXPECT_THAT(notes, IsEmpty());
  remove("b");
  EXPECT_EQ(run_and_read(), "a0:1 a1:1");
}

TEST_F(CpuMeterTest, ACpuThatIsAwayJustWhileAnEventOpensDoesNotLackTheEvent) {
  set_online("0");
  open("cycles");
  set_online("0-1");
  kernel.refuse = [&](const perf_event_attr& event, pid_t) {
    if (event.type == PERF_TYPE_SOFTWARE) return 0;
    kernel.take_offline(1);
    kernel.offline.clear();
    return ENODEV;
  };
  EXPECT_EQ(run_and_read(), "0:1");
  EXPECT_THAT(notes, IsEmpty());
  kernel.refuse = [](auto&, pid_t) { return 0; };
  EXPECT_EQ(run_and_read(), "0:1");
  EXPECT_EQ(run_and_read(), "0:1 1:1");
}

TEST_F(CpuMeterTest, ADenialNamesTheLevelAndTheSmallestFix) {
  kernel.refuse = [](auto&, pid_t) { return EACCES; };
  tree.write("proc/sys/kernel/perf_event_paranoid", "1");
  const Error error = try_open("cycles").error();
  EXPECT_EQ(error.code, Errc::permission);
  EXPECT_THAT(error.message(),
              AllOf(HasSubstr("is 1"), HasSubstr("with CAP_PERFMON"), HasSubstr("paranoid=0")));
  tree.write("proc/sys/kernel/perf_event_paranoid", "3");
  EXPECT_THAT(try_open("cycles").error().fix, HasSubstr("CAP_PERFMON is not enough"));
}

TEST_F(CpuMeterTest, SaysHowManyDescriptorsItNeeds) {
  for (const char* name : {"a", "b", "c"}) make(name);
  kernel.refuse = [&](auto&, pid_t) { return kernel.opened.size() < 9 ? 0 : EMFILE; };
  EXPECT_THAT(try_open("cs,page-faults", cgroups("a,b,c")).error().message(),
              AllOf(HasSubstr("need 16 "), HasSubstr("--engine bpf")));
  EXPECT_THAT(counters(), IsEmpty());
  EXPECT_THAT(try_open("cs,page-faults").error().message(),
              AllOf(HasSubstr("need 8 "), Not(HasSubstr("bpf"))));
}

TEST_F(CpuMeterTest, ABadReadingSpoilsOnlyItsOwnInterval) {
  const std::vector<std::function<void(FakeKernel::Event&)>> mishaps{
      [](auto& event) { event.reading.enabled_ns -= 50 * millisecond; },
      [](auto& event) { event.reading.enabled_ns += 50 * millisecond; },
      [](auto& event) { event.reading.running_ns += millisecond; },
      [](auto& event) { event.reading.value += std::uint64_t{1} << 48; },
      [](auto& event) { event.next_read_fails = true; }};
  open("cycles");
  for (const auto& mishap : mishaps) {
    mishap(*counters().front());
    EXPECT_EQ(run_and_read(), "0:? 1:1");
    EXPECT_EQ(run_and_read(), "0:1 1:1");
  }
}

TEST_F(CpuMeterTest, APinnedEventThatLostItsCounterIsEnabledAgain) {
  open("cycles:D");
  counters().front()->reads_nothing = true;
  EXPECT_EQ(run_and_read(), "0:? 1:1");
  EXPECT_EQ(counters().front()->times_enabled, 2);
}

TEST_F(CpuMeterTest, ABorrowedGroupCountsFromWhenItWasBorrowed) {
  const auto lend = [&](std::span<const perf_event_attr> members, int cpu) {
    std::vector<os::Descriptor> group(members.size());
    if (cpu == 0 && members.size() == 2) {
      group[0] = os::Descriptor{kernel.perf_event_open(members[0], -1, cpu, -1)};
      kernel.event(group[0].get()).reading = {500, millisecond, millisecond};
    }
    return group;
  };
  auto follower =
      perf_event::CpuFollower::open(testing::plan_events("{instructions,cycles}", machine), {},
                                    kernel, machine, lend)
          .value();
  perf_event::SiteCounters& post = follower.site_counters().front();
  ASSERT_EQ(post.counters->layout.counters.size(), 2);
  EXPECT_EQ(post.totals[0].value, 500);
  EXPECT_EQ(post.counters->layout.counters[1].leader, 1);
  run();
  Slice slice;
  follower.collect(post, slice);
  EXPECT_EQ(slice.usages[0]->raw, 1);
  EXPECT_EQ(slice.usages[1]->raw, 1);
}

}  // namespace
}  // namespace perftally::perf
