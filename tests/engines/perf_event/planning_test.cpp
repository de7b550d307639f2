// What is refused before anything is opened, because it would count 0 or something else.

#include "engines/perf_event/machines.hpp"
#include "metrics/selection.hpp"

namespace perftally::events::fixtures {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

std::string why_no_topdown(const Machine& machine) {
  const auto planned = metrics::plan_measurement({.metrics = "topdown"}, machine).value();
  return metrics::describe(planned.selection).at(0).unavailable;
}

std::vector<std::string> group_names(const Machine& machine,
                                     const metrics::MeasurementRequest& request) {
  const Plan plan = metrics::plan_measurement(request, machine).value().plan;
  std::vector<std::string> groups;
  for (const Group& group : plan.groups) {
    groups.emplace_back();
    for (const Member& member : group.members) {
      const Event& event = plan.events[member.event];
      groups.back() += event.counted_as(event.modifiers) + ' ';
    }
  }
  return groups;
}

TEST(AbsentEvents, AreUnavailableByEveryName) {
  const IntelSysfs sysfs;
  sysfs.know_the_cpu();
  sysfs.add("cpu", "events/misses", "event=0x2e,umask=0x41");
  const std::string table = sysfs.write(
      "table.json", R"([{"EventName": "LLC.MISS", "EventCode": "0x2e", "UMask": "0x41"}])");
  const Machine machine = sysfs.with({.absent = 1 << 4 | 1 << 6 | 1 << 7});
  for (const char* name :
       {"llc-misses", "cache-misses", "r412e", "r53412e", "cpu/event=0x2e,umask=0x41,cmask=1/",
        "misses", "cpu/llc-misses/", "LLC.MISS", "branch-misses", "branch-load-misses", "r01a4"})
    EXPECT_THAT(show(machine, name, table), HasSubstr("hypervisor withholds")) << name;
  EXPECT_EQ(show(machine, "cache-references"), "cpu:0:0x2");
  EXPECT_EQ(show(machine, "r4f2e"), "cpu:4:0x4f2e");
}

TEST(AbsentEvents, OfLeaf23CountOnlyWhereTheCodeIsArchitectural) {
  const Machine granite = dumped(IntelCpu{.model = granite_rapids, .own_events = 0xcef}.dump());
  EXPECT_THAT(show(granite, "llc-misses"), HasSubstr("marks it absent"));
  EXPECT_THAT(show(granite, "r02a4"), HasSubstr("marks it absent"));
  EXPECT_EQ(show(granite, "r02c2"), "cpu:4:0x2c2");
  // Sierra Forest has an event of its own under the code of bit 9.
  const Machine sierra = dumped(IntelCpu{.model = 0xaf, .own_events = 0x7f}.dump());
  EXPECT_EQ(show(sierra, "TOPDOWN_BAD_SPECULATION.ALL_P"), "cpu:4:0x73");
}

TEST(AbsentEvents, LeaveTheFixedCounterAndAnEmulatedPmuAlone) {
  const IntelSysfs sysfs;
  const IntelCpu cpu{.absent = 1 << 2 | 1 << 5};
  EXPECT_EQ(show(sysfs.with(cpu), "ref-cycles"), "cpu:0:0x9");
  EXPECT_THAT(show(sysfs.with(cpu), "bus-cycles"), HasSubstr("absent"));
  sysfs.add("cpu", "perftally_emulated", "1");
  EXPECT_EQ(show(sysfs.with(cpu), "branches"), "cpu:0:0x4");
}

TEST(Corpus, RealCpusKeepTheirTopdown) {
  SKIP_WITHOUT_CORPUS();
  for (const char* name : {"icelake", "sapphirerapids", "alderlake", "meteorlake", "lunarlake"}) {
    const auto planned = metrics::plan_measurement({.metrics = "topdown"}, corpus_machine(name));
    for (const auto& metric : metrics::describe(planned.value().selection))
      EXPECT_EQ(metric.unavailable, "") << name << ' ' << metric.definition->name;
  }
}

TEST(OlderKernel, WithOnePmuForAHybridCountsOnlyArchitecturalEvents) {
  const IntelSysfs sysfs;
  for (const IntelCpu cpu :
       {IntelCpu{.model = meteor_lake, .guest = false, .fixed = 3, .hybrid = true},
        IntelCpu{.model = meteor_lake, .fixed = 3}}) {
    const Machine machine = sysfs.with(cpu);
    for (const char* name : {"instructions", "ref-cycles", "llc-misses", "branch-misses", "r00c4"})
      EXPECT_EQ(one(machine, name).unavailable, "") << name;
    for (const char* name : {"loads", "dtlb-misses", "conditional-branches", "r0e12", "r02c2",
                             "L1-dcache-loads", "INT_MISC.UOP_DROPPING"})
      EXPECT_THAT(show(machine, name), HasSubstr("one PMU for both")) << name;
    EXPECT_THAT(why_no_topdown(machine), HasSubstr("one PMU for both"));
  }
  // Such a model may have only P-cores.
  sysfs.know_the_cpu();
  EXPECT_EQ(show(sysfs.with({.model = 0x97, .guest = false}), "loads"), "cpu:4:0x81d0");
}

TEST(OlderKernel, MustHaveAFieldForEveryBit) {
  const IntelSysfs sysfs;
  sysfs.know_the_cpu();
  const IntelCpu lion_cove{.model = 0xbd, .guest = false};
  EXPECT_THAT(show(sysfs.with(lion_cove), "conditional-branches"),
              HasSubstr("drop bits 0x10000000000 of its config "));
  EXPECT_THAT(show(sysfs.with(lion_cove), "r10000000c4"), HasSubstr("drop bits 0x1000000000 "));
  EXPECT_EQ(show(sysfs.with(lion_cove), "r5301c4"), "cpu:4:0x5301c4");
  sysfs.add("cpu", "format/umask", "config:8-15,40-47");
  EXPECT_EQ(show(sysfs.with(lion_cove), "conditional-branches"), "cpu:4:0x100000011c4");
}

TEST(OlderKernel, KnowsNoExtraRegistersSharesOrPlacement) {
  const IntelSysfs sysfs;
  const Machine machine = sysfs.with({.model = granite_rapids, .guest = false});
  EXPECT_THAT(show(machine, "cpu/event=0xc4,config1=0x10001/"), HasSubstr("of its config1"));
  EXPECT_THAT(show(machine, "loads"), HasSubstr("does not know which"));
  EXPECT_THAT(show(machine, "r8000"), HasSubstr("older than the CPU"));
  EXPECT_THAT(why_no_topdown(machine), HasSubstr("older than the CPU"));
  EXPECT_EQ(show(machine, "conditional-branches"), "cpu:4:0x11c4");
}

TEST(OlderKernel, GivesZen4TheStallsOfZen1) {
  const Tree tree;
  tree.add("cpu", "type", "4");
  EXPECT_EQ(show(tree.x86(amd_cpu(0x19, 0x61)), "stalled-cycles-frontend"), "cpu:0:0x7");
  tree.add("cpu", "events/stalled-cycles-backend", "event=0x87,umask=0x01");
  EXPECT_THAT(show(tree.x86(amd_cpu(0x19, 0x61)), "stalled-cycles-frontend"), HasSubstr("Zen 1"));
}

TEST(Guests, AreToldWhichPartOfTopdownTheyLack) {
  const IntelSysfs sysfs;
  sysfs.know_the_cpu(false);
  EXPECT_THAT(why_no_topdown(sysfs.with({.fixed = 3})),
              AllOf(HasSubstr("hypervisor"), HasSubstr("slots counter")));
  EXPECT_THAT(show(sysfs.with({.fixed = 3}), "slots"), HasSubstr("slots counter"));
  EXPECT_THAT(why_no_topdown(sysfs.with({})),
              AllOf(HasSubstr("hypervisor"), HasSubstr("PERF_METRICS")));
  EXPECT_THAT(show(icelake(), "r8400"), HasSubstr("level 1 only"));
}

TEST(Guests, CountOneThreadInPlaceOfAnyThread) {
  const Machine machine = dumped(IntelCpu{.model = skylake_server}.dump());
  const auto planned = metrics::plan_measurement(
                           {.events = "INT_MISC.RECOVERY_CYCLES",
                            .metrics = "topdown",
                            .formula_context = {.constants = {{"#smt_on", 1}, {"#core_wide", 0}}}},
                           machine)
                           .value();
  // The same code without the flag must not take its place.
  EXPECT_THAT(planned.events, HasSubstr("INT_MISC.RECOVERY_CYCLES_ANY"));
  EXPECT_EQ(show(machine, "INT_MISC.RECOVERY_CYCLES_ANY"), "cpu:4:0x10d proxy");
  EXPECT_THAT(planned.plan.notes, Contains(AllOf(HasSubstr("VM"), HasSubstr("AnyThread"))));
  EXPECT_EQ(show(skylake(), "INT_MISC.RECOVERY_CYCLES_ANY"), "cpu:4:0x20010d");
}

/// The three leaves that hold a CPU's name.
std::string brand_leaves(const std::string& name) {
  std::array<unsigned, 12> words{};
  name.copy(reinterpret_cast<char*>(words.data()), sizeof words);
  std::string leaves = leaf(0x80000000, 0x80000004);
  for (unsigned at = 0; at < words.size(); at += 4)
    leaves += leaf(0x80000002 + at / 4, words[at], words[at + 1], words[at + 2], words[at + 3]);
  return leaves;
}

TEST(Guests, ThatAreShownAnotherModelGetNoneOfItsCodes) {
  const IntelSysfs sysfs;
  sysfs.know_the_cpu(false);
  sysfs.add("cpu", "events/mem-stores", "event=0xd0,umask=0x82");
  sysfs.write("tables/mapfile.csv", "GenuineIntel-6-55,v1,skx,core\n");
  const std::string table =
      sysfs.write("tables/skx/a.json", R"([{"EventName": "A.B", "EventCode": "0x12"}])");
  const IntelCpu skylake{.model = skylake_server};
  const IntelCpu on_ice_lake{.model = skylake_server, .host_model = ice_lake_server};
  for (const std::string& dump :
       {on_ice_lake.dump(), skylake.dump() + brand_leaves("Intel Xeon Processor (Skylake)")}) {
    const Machine machine = sysfs.x86(dump);
    for (const char* name : {"conditional-branches", "L1-dcache-loads", "mem-stores"})
      EXPECT_THAT(show(machine, name), HasSubstr("host's CPU model")) << name;
    EXPECT_THAT(why_no_topdown(machine), HasSubstr("host's CPU model"));
    EXPECT_FALSE(Catalog::open(machine, {.event_dir = sysfs / "tables"}));
    // What is architectural, or in the user's own codes, needs no model.
    EXPECT_EQ(show(machine, "branches"), "cpu:0:0x4");
    EXPECT_EQ(show(machine, "r11c4"), "cpu:4:0x11c4");
    EXPECT_EQ(show(machine, "A.B", table), "cpu:4:0x12");
  }
  const Machine passed_through =
      sysfs.x86(skylake.dump() + brand_leaves("Intel(R) Xeon(R) Platinum 8175M CPU"));
  EXPECT_EQ(show(passed_through, "conditional-branches"), "cpu:4:0x1c4");
}

TEST(Guests, OfAmdAreCheckedForTheirModelToo) {
  const auto zen2 = [](const std::string& more) {
    return dumped(leaf(0, 0x10, 0x68747541, 0x444d4163, 0x69746e65) +
                  leaf(1, signature(0x17, 0x31), 0, 1U << 31) + leaf(0x80000001, 0, 0, 1 << 23) +
                  more);
  };
  EXPECT_EQ(show(zen2(brand_leaves("AMD EPYC 7R32")), "loads"), "cpu:4:0x529 proxy");
  for (const std::string& more : {brand_leaves("AMD EPYC-Rome Processor"),
                                  leaf(0x80000000, 0x80000022) + leaf(0x80000022, 1, 6)}) {
    EXPECT_THAT(show(zen2(more), "loads"), HasSubstr("host's CPU model"));
    EXPECT_THAT(show(zen2(more), "cache-misses"), HasSubstr("host's CPU model"));
    EXPECT_EQ(show(zen2(more), "instructions"), "cpu:4:0xc0");
  }
}

TEST(TopdownModes, EachHaveTheirOwnSlots) {
  EXPECT_THAT(group_names(icelake(), {.events = "slots:u,topdown-retiring:k,topdown-be-bound:u"}),
              ElementsAre("slots:u topdown-be-bound:u ", "slots:k topdown-retiring:k "));
  const auto groups = group_names(icelake(), {.events = "slots:u,slots:k", .metrics = "TopdownL1"});
  EXPECT_THAT(groups, ElementsAre(AllOf(HasSubstr("topdown-fe-bound:u"), Not(HasSubstr(":k"))),
                                  AllOf(HasSubstr("topdown-fe-bound:k"), Not(HasSubstr(":u")))));
}

TEST(RatioModes, EachGetTheirInputs) {
  const auto planned =
      metrics::plan_measurement({.events = "cycles:u,cycles:k", .metrics = "ipc"}, zen4());
  EXPECT_EQ(planned.value().events, "cycles:u,cycles:k,instructions:u,instructions:k");
}

}  // namespace
}  // namespace perftally::events::fixtures
