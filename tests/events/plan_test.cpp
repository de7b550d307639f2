#include "events/planning/plan.hpp"

#include <rapidcheck.h>

#include <algorithm>
#include <map>

#include "fixtures.hpp"

namespace perftally::events {
namespace {

using namespace fixtures;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

Plan plan(const Machine& machine, std::string_view list,
          const std::vector<GroupingHint>& affinities = {}) {
  return plan_groups(try_resolve(machine, list).value(), machine, affinities);
}

/// "pmu{a,b c}": commas join the members of a bundle.
std::string layout(const Plan& planned) {
  std::vector<std::string> groups;
  for (const Group& group : planned.groups) {
    std::string text = group.pmu + '{';
    for (std::size_t i = 0; i < group.members.size(); ++i) {
      if (i > 0) text += group.members[i].subgroup == group.members[i - 1].subgroup ? ',' : ' ';
      text += planned.events.at(group.members[i].event).name;
    }
    groups.push_back(text + '}');
  }
  return join(groups, " ");
}

Machine with_watchdog(Machine machine) {
  machine.nmi_watchdog = true;
  return machine;
}

TEST(Plan, FixedCountersMakeRoomForOneGroup) {
  EXPECT_EQ(layout(plan(skylake(), "r1,r2,cs,r3,r4,instructions,cycles,ref-cycles,faults")),
            "cpu{r1 r2 r3 r4 instructions cycles ref-cycles} software{cs faults}");
}

TEST(Plan, EventsMoveAsideForChoosierOnes) {
  EXPECT_EQ(layout(plan(icelake(), "{rc4,rc5,rc4,rc5,loads,stores,l1d-misses,dtlb-misses}")),
            "cpu{rc4,rc5,rc4,rc5,loads,stores,l1d-misses,dtlb-misses}");
  EXPECT_EQ(layout(plan(icelake(), "loads,stores,l1d-misses,dtlb-misses,atomics")),
            "cpu{loads stores l1d-misses dtlb-misses} cpu{atomics}");
}

TEST(Plan, DuplicatesStayApart) {
  const Tree tree;
  tree.add_arm_pmu("armv8_pmuv3", 8, 0, cortex_a57, qemu_events);
  const Plan planned = plan(tree.arm(), join(std::vector<std::string>(12, "instructions"), ","));
  ASSERT_EQ(planned.groups.size(), 2);
  EXPECT_EQ(planned.groups[0].members.size(), 6);
  EXPECT_EQ(planned.groups[1].members.size(), 6);
  EXPECT_EQ(plan(tree.arm(), "r8,r8,r8,r8,r8,r8,cycles").groups.size(), 1);
}

TEST(Plan, TheInputsOfARatioShareAGroup) {
  EXPECT_EQ(layout(plan(skylake(), "r1,r2,r3,r4,r5,r6", {{0, 5}, {5, 4}})),
            "cpu{r1,r5,r6 r2} cpu{r3 r4}");
  const Plan crowded = plan(skylake(), "r1,r2,r3,r4,r5", {{0, 1, 2, 3}, {3, 4}});
  EXPECT_EQ(layout(crowded), "cpu{r1,r2,r3,r4} cpu{r5}");
  EXPECT_THAT(crowded.notes, ElementsAre(HasSubstr("r4 and r5")));
}

TEST(Plan, BracesComeBeforeAffinities) {
  EXPECT_EQ(layout(plan(skylake(), "{r1,r2,r3},{r4,r5}", {{0, 3}})), "cpu{r1,r2,r3} cpu{r4,r5}");
}

TEST(Plan, AGroupThatCannotFitIsSplitWithANote) {
  const Plan planned = plan(skylake(), "{r1,r2,r3,r4,r5}");
  EXPECT_EQ(layout(planned), "cpu{r1,r2,r3,r4} cpu{r5}");
  EXPECT_THAT(planned.notes, ElementsAre(AllOf(HasSubstr("split"), Not(HasSubstr("watchdog")))));
}

TEST(Plan, TheWatchdogTakesACounterAndIsNamed) {
  const char* six = "{r11,r12,r13,r14,r15,r16}";
  EXPECT_THAT(plan(zen4(), six).notes, IsEmpty());
  const Plan planned = plan(with_watchdog(zen4()), six);
  EXPECT_EQ(layout(planned), "cpu{r11,r12,r13,r14,r15} cpu{r16}");
  EXPECT_THAT(planned.notes, ElementsAre(HasSubstr("kernel.nmi_watchdog=0")));
  // On Intel it sits on a fixed counter, and is in the way only of cycles.
  EXPECT_EQ(plan(with_watchdog(skylake()), "r1,r2,r3,r4").groups.size(), 1);
  EXPECT_EQ(plan(with_watchdog(skylake()), "r1,r2,r3,r4,cycles").groups.size(), 2);
}

TEST(Plan, AmdsFlopsTakeTwoCounters) {
  EXPECT_EQ(layout(plan(zen4(), "r1f03,r1f03,rc1,rc2,rc3")), "cpu{r1f03 r1f03 rc1 rc2} cpu{rc3}");
}

TEST(Plan, ThereAreTwoOffcoreRegisters) {
  const char* list =
      "cpu/r1b7,config1=1,name=a/,cpu/r1b7,config1=2,name=b/,cpu/r1b7,config1=3,name=c/,"
      "cpu/r1b7,config1=1,name=d/";
  EXPECT_EQ(layout(plan(skylake(), list)), "cpu{a b d} cpu{c}");
}

TEST(Plan, SlotsLeadTopDownMetrics) {
  EXPECT_EQ(layout(plan(icelake(), "cycles,topdown-retiring,slots,topdown-be-bound")),
            "cpu{slots,topdown-retiring,topdown-be-bound cycles}");
  const Plan planned = plan(icelake(), "topdown-retiring:u");
  EXPECT_EQ(layout(planned), "cpu{slots,topdown-retiring:u}");
  EXPECT_TRUE(planned.events.at(1).implicit);
  EXPECT_TRUE(planned.events.at(1).modifiers.user);
}

TEST(Plan, PinnedAndExclusiveEventsStayApart) {
  EXPECT_EQ(layout(plan(skylake(), "r1:D,r2,r3,r4,r5,r6:e,cs:D,faults")),
            "cpu{r1:D} cpu{r2 r3 r4} cpu{r5} cpu{r6:e} software{cs:D} software{faults}");
  EXPECT_EQ(layout(plan(skylake(), "r1:D,r2:D", {{0, 1}})), "cpu{r1:D,r2:D}");
  EXPECT_TRUE(plan(skylake(), "{r1,r2:D}").events[0].modifiers.pinned);
  EXPECT_THAT(plan(skylake(), "r1:D,r2:D,r3:D,r4:D,r5").notes,
              ElementsAre(HasSubstr("r5 may never run: pinned")));
}

TEST(Plan, AGroupNeverSpansCorePmus) {
  EXPECT_EQ(layout(plan(alderlake(), "{cycles,loads}")),
            "cpu_core{cycles,loads} cpu_atom{cycles,loads}");
  const Plan mixed = plan(alderlake(), "{cycles,cs}");
  EXPECT_EQ(layout(mixed), "cpu_core{cycles} cpu_atom{cycles} software{cs}");
  EXPECT_THAT(mixed.notes, ElementsAre(HasSubstr("cannot share a group")));
}

TEST(Plan, OtherEventsAreAloneUnlessInBraces) {
  EXPECT_EQ(layout(plan(skylake(), "mem:8,mem:16,{mem:24,cs},faults,{task-clock,cycles}")),
            "breakpoint{mem:8} breakpoint{mem:16} breakpoint{mem:24,cs} software{faults} "
            "cpu{cycles,task-clock}");
}

TEST(Plan, UnavailableEventsAreInNoGroup) {
  const Plan planned = plan(zen4(), "{atomics,cycles}", {{0, 1}, {1, 99}});
  EXPECT_EQ(layout(planned), "cpu{cycles}");
  EXPECT_EQ(planned.events.size(), 2);
  EXPECT_THAT(planned.notes, IsEmpty());
}

/// By trying every assignment, which shares nothing with the planner's matching.
bool can_assign(std::span<const Member> members, CounterSet free) {
  if (members.empty()) return true;
  if (members.front().encoding.kind != PmuKind::core) return can_assign(members.subspan(1), free);
  for (CounterSet counter = 1; counter != 0; counter <<= 1) {
    if ((members.front().encoding.counters & free & counter) != 0 &&
        can_assign(members.subspan(1), free & ~counter)) {
      return true;
    }
  }
  return false;
}

TEST(Plan, EveryEncodingLandsOnceInAGroupThatFits) {
  const std::vector<Machine> machines = {skylake(), icelake(), alderlake(),
                                         dumped(amd_cpu(0x15, 1))};
  const std::vector<std::string> items = {
      "cycles",      "instructions", "ref-cycles",         "loads", "r8000",    "r400",
      "dtlb-misses", "branches:e",   "{stores,cs,cycles}", "rcd",   "cycles:D", "{rc4,rc5,r8100}"};
  EXPECT_TRUE(rc::check([&] {
    const Machine machine = *rc::gen::elementOf(machines);
    const auto list = *rc::gen::nonEmpty(rc::gen::resize(
        20, rc::gen::container<std::vector<std::string>>(rc::gen::elementOf(items))));
    const auto index = rc::gen::inRange<std::size_t>(0, list.size());
    const Plan planned = plan(machine, join(list, ","), {{*index, *index}, {*index, *index}});
    std::map<std::size_t, std::size_t> placed;
    for (const Group& group : planned.groups) {
      RC_ASSERT(can_assign(group.members, ~CounterSet{0}));
      for (const Member& member : group.members) {
        ++placed[member.event];
        RC_ASSERT(member.encoding.kind != PmuKind::core || member.encoding.pmu == group.pmu);
        RC_ASSERT(member.encoding.counters >> 48 == 0U ||
                  group.members[0].encoding.config == 0x400U);
      }
    }
    for (std::size_t i = 0; i < planned.events.size(); ++i) {
      RC_ASSERT(placed[i] == planned.events[i].encodings.size());
    }
  }));
}

}  // namespace
}  // namespace perftally::events
