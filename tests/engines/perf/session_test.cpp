#include "engines/perf/session.hpp"

#include "events/fixtures.hpp"
#include "support/fake_kernel.hpp"
#include "support/planning.hpp"

namespace perftally::perf {
namespace {

namespace fixtures = events::fixtures;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using testing::FakeKernel;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::uint64_t ms = 1'000'000;

class SessionTest : public ::testing::Test {
 protected:
  SessionTest() {
    tree.write("sys/devices/system/cpu/possible", "0-3");
    machine.files = os::FileTree{tree.path()};
    kernel.time_ns = ms;
  }

  void use(events::Machine other) {
    other.files = machine.files;
    machine = std::move(other);
  }
  void set_paranoid(int level) {
    tree.write("proc/sys/kernel/perf_event_paranoid", std::to_string(level));
  }
  void add_thread(pid_t thread) { tree.write(fmt::format("proc/7/task/{}/stat", thread), ""); }

  Result<Session> try_open(std::string_view list,
                           const perf_event::CounterTarget& target = {.threads = {0}}) {
    return Session::open(testing::plan_events(list, machine), target, kernel, machine);
  }
  Session open(std::string_view list, const perf_event::CounterTarget& target = {.threads = {0}}) {
    return try_open(list, target).value();
  }

  FakeKernel::Event& counter(const Session& session, std::size_t index) {
    return kernel.event(session.descriptor(index));
  }
  std::vector<Count> counts(const Session& session) {
    kernel.time_ns += 1000 * ms;
    return session.counts(session.origin(), session.read());
  }
  std::string reason(std::string_view event) { return counts(open(event)).front().reason(); }

  testing::TempDir tree;
  events::Machine machine = fixtures::skylake();
  FakeKernel kernel;
};

int deny_kernel_mode(const perf_event_attr& attributes, pid_t /*thread*/) {
  return attributes.exclude_kernel ? 0 : EACCES;
}

TEST_F(SessionTest, DropsToUserModeAndSaysSo) {
  set_paranoid(2);
  kernel.refuse = deny_kernel_mode;
  const Session session = open("instructions,page-faults:k,context-switches,task-clock");
  const auto all = counts(session);
  EXPECT_EQ(all[0].counted_as(), "instructions:u");
  EXPECT_THAT(session.notes(), ElementsAre(AllOf(HasSubstr("is 2"), HasSubstr("paranoid=1"))));
  EXPECT_THAT(all[1].reason(), AllOf(HasSubstr("perf_event_paranoid is 2"), HasSubstr(":u")));
  // In user mode alone it would read 0.
  EXPECT_THAT(all[2].reason(), AllOf(HasSubstr("paranoid=1"), Not(HasSubstr(":u"))));
  EXPECT_EQ(all[3].counted_as(), "task-clock");
}

TEST_F(SessionTest, NamesTheParanoidLevelThatForbidsEverything) {
  kernel.refuse = [](auto&, pid_t) { return EACCES; };
  for (const int level : {3, 4}) {
    set_paranoid(level);
    EXPECT_THAT(reason("page-faults"),
                AllOf(HasSubstr(fmt::format("is {}", level)), HasSubstr("paranoid=2")));
  }
}

TEST_F(SessionTest, TellsSeccompFromTheSysctlAndFromAKernelWithoutPerf) {
  kernel.barrier = ENOSYS;
  EXPECT_THAT(reason("page-faults"), HasSubstr("CONFIG_PERF_EVENTS"));
  set_paranoid(3);
  for (const int refusal : {EPERM, ENOSYS}) {
    kernel.barrier = refusal;
    EXPECT_THAT(reason("page-faults"), AllOf(HasSubstr("seccomp"), Not(HasSubstr("paranoid"))));
  }
}

TEST_F(SessionTest, EveryWayToSayNoPmuKeepsTheOtherEvents) {
  for (const int refusal : {ENOENT, ENODEV, ENXIO, EOPNOTSUPP}) {
    kernel.refuse = [=](const auto& attributes, pid_t) {
      return attributes.type == PERF_TYPE_SOFTWARE ? 0 : refusal;
    };
    const auto all = counts(open("{instructions,page-faults}"));
    EXPECT_THAT(all[0].reason(), HasSubstr("unsupported"));
    EXPECT_EQ(all[0].value(), std::nullopt);
    EXPECT_EQ(all[1].status(), Status::counted);
  }
}

TEST_F(SessionTest, SaysHowManyDescriptorsItNeeds) {
  kernel.refuse = [&](auto&, pid_t) { return kernel.opened.size() < 4 ? 0 : EMFILE; };
  const auto session = try_open("page-faults,cs,task-clock", {.threads = {1, 2}});
  ASSERT_FALSE(session);
  EXPECT_EQ(session.error().code, Errc::resources);
  EXPECT_THAT(session.error().message(),
              AllOf(HasSubstr("need 6 file descriptors"), HasSubstr("ulimit -n")));
}

TEST_F(SessionTest, SumsCoreTypesAndScalesUpNoTimeOnTheOther) {
  use(fixtures::alderlake());
  const Session session = open("instructions");
  counter(session, 0).reading = {300, 100 * ms, 30 * ms};
  counter(session, 1).reading = {700, 100 * ms, 70 * ms};
  EXPECT_EQ(counts(session)[0].value(), 1000);
  EXPECT_EQ(counts(session)[0].status(), Status::counted);

  counter(session, 1).reading = {200, 100 * ms, 20 * ms};  // Half the time it had no counter.
  EXPECT_EQ(counts(session)[0].value(), 1000);
  EXPECT_EQ(counts(session)[0].status(), Status::scaled);
}

TEST_F(SessionTest, AnEventOfOneCoreTypeIsPartialAndNotScaled) {
  use(fixtures::alderlake());
  const Session session = open("cpu_core/instructions/");
  counter(session, 0).reading = {300, 100 * ms, 30 * ms};
  EXPECT_EQ(counts(session)[0].value(), 300);
  EXPECT_EQ(counts(session)[0].flags(), Flag::partial);
}

TEST_F(SessionTest, AThreadThatLeavesItsCoreTypeIsPartialAndNotScaled) {
  use(fixtures::alderlake());
  const Session session = open("instructions", {.threads = {0}, .cpus = {0, 1}});
  counter(session, 0).reading = {300, 100 * ms, 30 * ms};
  EXPECT_EQ(counts(session)[0].value(), 300);
  EXPECT_EQ(counts(session)[0].flags(), Flag::partial);
}

TEST_F(SessionTest, APinnedEventWhoseClockStoppedEarlyIsNotACount) {
  const Session session =
      open("loads:D,task-clock", {.threads = {5}, .inherit = perf_event::Inherit::threads});
  for (const std::size_t index : {0, 1}) {
    const bool pinned = counter(session, index).attributes.pinned;
    counter(session, index).reading = {7, pinned ? ms : 9 * ms, pinned ? ms : 9 * ms};
  }
  EXPECT_THAT(counts(session)[0].reason(), HasSubstr("pinned"));
}

TEST_F(SessionTest, OpensOnlyThePmuOfTheCpuThatIsAskedFor) {
  use(fixtures::alderlake());
  machine.core_pmus[0].cpus = os::parse_cpu_list("0-7").value();
  machine.core_pmus[1].cpus = os::parse_cpu_list("8-23").value();
  const Session session =
      open("dtlb-misses,cpu_atom/instructions/", {.threads = {0}, .tied_to = {0}});
  ASSERT_EQ(kernel.opened.size(), 1);
  EXPECT_EQ(kernel.opened[0].attributes.config, 0xe12);
  EXPECT_THAT(counts(session)[1].reason(), HasSubstr("cores that the target may run on"));

  open("dtlb-misses", {.threads = {0}, .tied_to = {8}});
  EXPECT_EQ(kernel.opened.back().attributes.config, 0xe08);
  EXPECT_EQ(kernel.opened.back().attributes.type, machine.core_pmus[1].type);
}

TEST_F(SessionTest, TriesEachCoreTypeOnItsOwnCoresAndGoesBack) {
  use(fixtures::alderlake());
  open("instructions,cycles");
  const os::CpuList all{0, 1, 2, 3};
  EXPECT_THAT(kernel.affinities_set, ElementsAre(os::CpuList{0, 1}, all, os::CpuList{2, 3}, all));
}

TEST_F(SessionTest, SplitsAGroupThatTheWatchdogWouldStarveAndKeepsRatiosWhole) {
  use(fixtures::zen4());
  auto plan =
      testing::plan_events("instructions,branches,loads,cycles,branch-misses,stores", machine);
  ASSERT_EQ(plan.groups.size(), 1);
  machine.nmi_watchdog = true;
  kernel.counters = 6;
  kernel.held = 1;
  const Session session = Session::open(plan, {.threads = {0}}, kernel, machine).value();

  for (const Count& count : counts(session)) EXPECT_TRUE(count.value()) << count.event();
  EXPECT_THAT(session.notes(),
              ElementsAre(AllOf(HasSubstr("NMI watchdog"), HasSubstr("nmi_watchdog=0"))));
  const perf_event::Layout& layout = *session.layout();
  const auto leader = [&](int event) {
    return layout.counters[layout.events[event].counters[0]].leader;
  };
  EXPECT_EQ(leader(0), leader(3));
  EXPECT_EQ(leader(1), leader(4));
}

TEST_F(SessionTest, SplitsAGroupThatTheKernelRefuses) {
  kernel.counters = 2;
  for (const Count& count : counts(open("loads,stores,branches,branch-misses"))) {
    EXPECT_TRUE(count.value()) << count.event();
  }
}

TEST_F(SessionTest, AReadOfNoBytesGivesNoCountAndNoRatio) {
  const Session session =
      open("instructions:D,cycles:D", {.threads = {5}, .inherit = perf_event::Inherit::threads});
  counter(session, 0).reading = {500, ms, ms};
  counter(session, 1).reads_nothing = true;
  const auto all = counts(session);
  EXPECT_EQ(all[0].value(), 500);
  EXPECT_THAT(all[1].reason(), HasSubstr("never scheduled"));
  const auto ipc = testing::metrics_of(*session.layout()).evaluate(all).at(0);
  EXPECT_EQ(ipc.value, std::nullopt);
  EXPECT_EQ(ipc.reason, "needs cycles");
}

TEST_F(SessionTest, EachEventHasItsOwnTimes) {
  const Session session =
      open("instructions,loads",
           {.threads = {5}, .inherit = perf_event::Inherit::threads_and_processes});
  counter(session, 0).reading = {100, 10, 1};
  counter(session, 1).reading = {100, 10, 10};
  EXPECT_EQ(counts(session)[0].value(), 1000);
  EXPECT_EQ(counts(session)[1].value(), 100);
}

TEST_F(SessionTest, AnEnabledTimeThatJumpsSpoilsTwoIntervalsAndThenRecovers) {
  const Session session =
      open("cycles", {.threads = {5}, .inherit = perf_event::Inherit::threads_and_processes});
  Snapshot previous = session.origin();
  std::vector<std::optional<std::uint64_t>> values;
  for (std::uint64_t tick = 1; tick <= 5; ++tick) {
    kernel.time_ns += 100 * ms;
    // Four CPUs allow 400 ms in each interval.
    counter(session, 0).reading = {tick * 1000, tick * 400 * ms + (tick == 2 ? 5000 * ms : 0),
                                   tick * 200 * ms};
    const Snapshot now = session.read();
    values.push_back(session.counts(previous, now)[0].value());
    previous = now;
  }
  EXPECT_THAT(values, ElementsAre(2000, std::nullopt, std::nullopt, 2000, 2000));
  EXPECT_EQ(session.counts(session.origin(), previous)[0].value(), 10'000);
}

TEST_F(SessionTest, StartsAgainWhenAThreadIsBornDuringTheAttach) {
  add_thread(7);
  kernel.refuse = [&](auto&, pid_t) { return add_thread(8), 0; };
  const Session session =
      open("page-faults", {.processes = {7}, .inherit = perf_event::Inherit::threads});
  EXPECT_THAT(session.threads(), ElementsAre(7, 8));
  EXPECT_EQ(session.layout()->counters.size(), 2);
  EXPECT_TRUE(counts(session)[0].flags().empty());
}

TEST_F(SessionTest, AdmitsItWhenThreadsNeverStopBeingBorn) {
  pid_t next = 7;
  add_thread(next);
  kernel.refuse = [&](auto&, pid_t thread) { return thread == 7 ? add_thread(++next), 0 : 0; };
  const Session session =
      open("page-faults", {.processes = {7}, .inherit = perf_event::Inherit::threads});
  EXPECT_EQ(counts(session)[0].flags(), Flag::partial);
}

TEST_F(SessionTest, PassesOverAThreadThatHasEnded) {
  kernel.refuse = [](auto&, pid_t thread) { return thread == 2 ? ESRCH : 0; };
  const Session session = open("page-faults", {.threads = {1, 2, 3}});
  counter(session, 0).reading.value = 10;
  counter(session, 1).reading.value = 5;
  EXPECT_EQ(counts(session)[0].value(), 15);
  EXPECT_TRUE(counts(session)[0].flags().empty());
}

TEST_F(SessionTest, CountsChildProcessesTooOnAKernelThatCannotLeaveThemOut) {
  kernel.refuse = [](const auto& attributes, pid_t) {
    return attributes.inherit_thread ? EINVAL : 0;
  };
  const Session session =
      open("page-faults", {.threads = {1}, .inherit = perf_event::Inherit::threads});
  EXPECT_TRUE(counts(session)[0].value());
  EXPECT_THAT(session.notes(), Contains(HasSubstr("child processes")));
}

}  // namespace
}  // namespace perftally::perf
