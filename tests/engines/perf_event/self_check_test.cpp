// What happens when counters are opened on PMUs that cannot be taken at their word.

#include "engines/perf_event/self_check.hpp"

#include <perftally/counters.hpp>

#include "counting/regions/table.hpp"
#include "engines/assign/survey.hpp"
#include "engines/perf/session.hpp"
#include "engines/perf_event/machines.hpp"
#include "engines/perf_event/probe.hpp"
#include "metrics/selection.hpp"
#include "support/fake_kernel.hpp"
#include "support/planning.hpp"

namespace perftally::perf {
namespace {

namespace fixtures = events::fixtures;
using ::testing::AllOf;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr std::uint64_t loads_code = 0x81d0;

class Guest : public ::testing::Test {
 protected:
  using Code = std::pair<std::uint32_t, std::uint64_t>;
  static constexpr Code instructions{PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS};
  static constexpr Code cycles{PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES};
  static constexpr Code branches{PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS};

  Guest() {
    sysfs.know_the_cpu();
    sysfs.write("sys/devices/system/cpu/possible", "0-3");
    machine = sysfs.with({.model = fixtures::ice_lake_server});
    set_raw(0x0400, 100'000);
    set_raw(0x11c4, 270);  // Conditional branches.
    for (const std::uint64_t byte : {0, 1, 2, 3}) set_raw(0x8000 | byte << 8, 10'000 * (byte + 1));
    kernel.work = [this](const perf_event_attr& attributes) {
      const auto found = counted.find({attributes.type, attributes.config});
      return found != counted.end() ? found->second : other_events;
    };
  }

  void set_raw(std::uint64_t config, std::uint64_t count) {
    counted[{PERF_TYPE_RAW, config}] = count;
  }
  void set_paranoid(int level) {
    kernel.paranoid = level;
    sysfs.write("proc/sys/kernel/perf_event_paranoid", std::to_string(level));
  }

  Session open(std::string_view list, const perf_event::CounterTarget& target = {.threads = {0}}) {
    return Session::open(testing::plan_events(list, machine), target, kernel, machine).value();
  }
  std::vector<Count> counts(const Session& session) {
    kernel.time_ns += 1'000'000'000;
    return session.counts(session.origin(), session.read());
  }
  std::vector<Count> counts(std::string_view list) { return counts(open(list)); }

  fixtures::IntelSysfs sysfs;
  events::Machine machine;
  testing::FakeKernel kernel;
  /// What each event counts between two reads.
  std::map<Code, std::uint64_t> counted{{instructions, 32'900}, {cycles, 33'000}, {branches, 530}};
  std::uint64_t other_events = 7;
};

TEST_F(Guest, WithAWorkingPmuCounts) {
  const auto all = counts("instructions,cycles,branches,loads,slots,topdown-be-bound");
  EXPECT_EQ(all[0].value(), 32'900);
  EXPECT_EQ(all[3].value(), 7);
  EXPECT_EQ(all[5].value(), 40'000);
  EXPECT_EQ(why_no_usable_pmu(machine, kernel), "");
}

TEST_F(Guest, WhoseCountersCountNothingHasNoHardwareEvents) {
  counted = {{{PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS}, 3}};
  other_events = 0;
  const auto all = counts("{instructions,page-faults},loads,cycles:k");
  EXPECT_THAT(all[0].reason(), AllOf(HasSubstr("counted 0 instructions"), HasSubstr("hypervisor")));
  EXPECT_EQ(all[1].value(), 3);
  EXPECT_THAT(all[2].reason(), HasSubstr("count nothing"));
  EXPECT_EQ(all[3].status(), Status::unavailable);
  EXPECT_THAT(why_no_usable_pmu(machine, kernel), HasSubstr("self-check"));

  machine.origin = events::Origin::host;
  const auto asked = testing::plan_events("instructions", machine).events;
  EXPECT_EQ(assign(asked, {}, survey(asked, {}, machine, kernel)).value().engine(), Engine::soft);
}

TEST_F(Guest, WhoseCountersCountNonsenseHasNone) {
  for (const std::uint64_t wrong : {5ULL, 16'384ULL, 65'536ULL, 1ULL << 47}) {
    counted[instructions] = wrong;
    for (const Count& count : counts("instructions,cycles,loads"))
      EXPECT_THAT(count.reason(), HasSubstr("in a loop of 32,768 instructions")) << wrong;
  }
}

TEST_F(Guest, LosesOnlyTheEventsThatAreFiltered) {
  counted[branches] = 0;
  const auto all = counts("instructions,branches");
  EXPECT_EQ(all[0].status(), Status::counted);
  EXPECT_THAT(all[1].reason(), HasSubstr("counted 0 branches"));
  EXPECT_EQ(why_no_usable_pmu(machine, kernel), "");
}

TEST_F(Guest, WithAForgedModelHasOnlyArchitecturalEvents) {
  machine = sysfs.with({.model = fixtures::skylake_server});
  set_raw(0x01c4, 270);
  EXPECT_EQ(counts("l1d-misses")[0].value(), 7);

  set_raw(0x01c4, 6);  // On an Ice Lake host, this code counts only the taken ones.
  const auto all = counts("instructions,llc-misses,conditional-branches,l1d-misses,r0e08");
  EXPECT_EQ(all[0].value(), 32'900);
  EXPECT_EQ(all[1].value(), 7);
  for (const Count& count : std::span{all}.subspan(2))
    EXPECT_THAT(count.reason(), HasSubstr("not the model")) << count.event();

  set_raw(0x01c4, 0);  // A filter says nothing about the model.
  EXPECT_EQ(counts("l1d-misses")[0].value(), 7);
}

TEST_F(Guest, IsNotCondemnedByOneNoisyAttemptOrByABusyPmu) {
  int reads = 0;
  kernel.work = [&, steady = kernel.work](const perf_event_attr& attributes) {
    return steady(attributes) * (++reads <= 6 ? 40 : 1);
  };
  EXPECT_EQ(counts("instructions")[0].value(), 32'900);

  counted[instructions] = 0;
  kernel.held = kernel.counters;
  EXPECT_EQ(why_no_usable_pmu(machine, kernel), "");
}

TEST_F(Guest, BelievesAZeroOnlyOfAnEventThatHasCounted) {
  set_raw(loads_code, 0);
  const Session session = open("loads,stores");
  other_events = 0;
  auto all = counts(session);
  EXPECT_THAT(all[0].reason(), HasSubstr("hypervisor may filter"));
  EXPECT_EQ(all[1].value(), 0);  // The self-check saw it count.

  set_raw(loads_code, 5);
  const Snapshot middle = session.read();
  set_raw(loads_code, 0);
  EXPECT_EQ(session.counts(middle, session.read())[0].value(), 0);

  machine = sysfs.with({.model = fixtures::ice_lake_server, .guest = false});
  EXPECT_EQ(counts("loads")[0].value(), 0);
}

TEST_F(Guest, NamedRegionsKeepTheDoubt) {
  set_raw(loads_code, 0);
  counting::RegionEvents events{open("loads").layout()->counted_events()};
  auto table =
      counting::RegionTable::create(counting::TableMemory::anonymous(8192).value(), {}).value();
  counting::RegionTable::Owner owner{.number = 1};
  const auto entry = table.claim(owner, "work", events).value();
  const auto after_a_call_of = [&](std::uint64_t count) {
    const RegionUsage usage{.usage = {count, 50, 50}};
    counting::RegionTable::count_entering(entry);
    counting::RegionTable::add_counts(entry, {&usage, 1}, {&usage, 1});
    counting::RegionTable::count_leaving(entry);
    return table.read(1, 1).at(0).inclusive.at(0);
  };
  EXPECT_THAT(after_a_call_of(0).reason(), HasSubstr("hypervisor may filter"));
  EXPECT_EQ(after_a_call_of(4).value(), 4);
}

TEST_F(Guest, OnArmAZeroNeedsTheCodeToBeListed) {
  const fixtures::Tree tree;
  tree.add_arm_pmu("armv8_pmuv3", 8, 0, fixtures::cortex_a57, "inst_retired=0x08 exc_taken=0x09");
  machine = tree.arm();
  other_events = 0;
  const auto all = counts("r09,r10");
  EXPECT_EQ(all[0].value(), 0);
  EXPECT_THAT(all[1].reason(), HasSubstr("never been seen to count"));
}

TEST_F(Guest, WithSlotsButNoPerfMetricsHasNoShares) {
  for (const std::uint64_t byte : {0, 1, 2, 3}) set_raw(0x8000 | byte << 8, 100'000);
  const auto planned = metrics::plan_measurement({.metrics = "TopdownL1"}, machine).value();
  const Session session = Session::open(planned.plan, {.threads = {0}}, kernel, machine).value();
  const auto tree =
      testing::metrics_of(*session.layout(), planned.selection).evaluate(counts(session));
  ASSERT_EQ(tree.size(), 4);
  for (const metrics::Metric& node : tree) {
    EXPECT_THAT(node.reason, AllOf(HasSubstr("400% of the slots"), HasSubstr("PERF_METRICS")));
    EXPECT_FALSE(node.bottleneck);
  }
  // One share alone would pass for 100%.
  const auto alone = counts("slots,topdown-retiring");
  EXPECT_EQ(alone[0].value(), 100'000);
  EXPECT_EQ(alone[1].status(), Status::unavailable);
}

TEST_F(Guest, SharesThatStopAddingUpAreUnavailable) {
  const Session session = open("slots,topdown-retiring,topdown-bad-spec,topdown-fe-bound,r8300");
  set_raw(0x8300, 0);  // As after a lost overflow.
  const auto all = counts(session);
  EXPECT_EQ(all[0].value(), 100'000);
  EXPECT_THAT(all[1].reason(), HasSubstr("60% of the slots"));
}

using Host = Guest;

TEST_F(Host, CountsOneThreadWhereAnyThreadNeedsPrivilege) {
  machine = sysfs.with({.model = fixtures::skylake_server, .guest = false});
  set_raw(0x010d, 11);
  set_raw(0x20010d, 22);
  for (const int level : {0, 1, 2}) {
    set_paranoid(level);
    const Session session = open("cycles,INT_MISC.RECOVERY_CYCLES_ANY", {.threads = {77}});
    const Count count = counts(session)[1];
    EXPECT_EQ(count.value(), level == 0 ? 22 : 11);
    EXPECT_EQ(count.flags().has(Flag::proxy), level > 0);
    if (level > 0) {
      EXPECT_THAT(session.notes(),
                  Contains(AllOf(HasSubstr("AnyThread"), HasSubstr("paranoid=0"))));
    }
    EXPECT_THAT(session.notes(), Not(Contains(HasSubstr("another user"))));
  }
}

TEST_F(Host, WithAMediatedPmuLeavesGuestsOut) {
  machine = sysfs.with({.model = fixtures::ice_lake_server, .guest = false});
  kernel.mediated = true;
  set_paranoid(2);
  const Session session = open("instructions,cycles:u,cycles:uG,page-faults:u");
  const auto all = counts(session);
  EXPECT_EQ(all[0].value(), 32'900);
  EXPECT_EQ(all[0].counted_as(), "instructions:uH");
  EXPECT_THAT(all[2].reason(), HasSubstr("mediated PMU"));
  EXPECT_EQ(all[3].counted_as(), "page-faults:u");
  EXPECT_THAT(session.notes(), Contains(HasSubstr("inside VMs")));
  EXPECT_EQ(why_no_usable_pmu(machine, kernel), "");

  const auto on_cpu =
      perf_event::open_counters(testing::plan_events("cycles:u", machine), {.tied_to = {0}},
                                {&perf_event::any_thread, 1}, kernel, machine);
  EXPECT_EQ(on_cpu.value().descriptors.size(), 1);
}

TEST(KnownLoop, HasTheCountsThatTheSelfCheckExpects) {
  auto counters = Counters::open("instructions:u,branches:u,atomics:u", {.engine = Engine::soft});
  if (!counters) GTEST_SKIP() << counters.error().cause;
  const Counts loop = counters->measure([] { perf_event::run_known_loop(); });
  EXPECT_NEAR(loop.at(0).per(1).value(), perf_event::known_loop_instructions, 30);
  EXPECT_NEAR(loop.at(1).per(1).value(), perf_event::known_loop_branches, 5);
  EXPECT_GT(counters->measure([] { perf_event::run_mixed_work(); }).at(2).value(), 0);
}

}  // namespace
}  // namespace perftally::perf
