#include <rapidcheck.h>

#include <cstdlib>
#include <thread>

#include "events/planning/plan.hpp"
#include "fixtures.hpp"

namespace perftally::events {
namespace {

using namespace fixtures;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::vector<std::string> names_in(const Machine& machine, std::string_view list) {
  std::vector<std::string> names;
  for (const Event& event : try_resolve(machine, list).value()) names.push_back(event.name);
  return names;
}

TEST(Syntax, CommasInsideSlashesAndQuotesDoNotSplit) {
  EXPECT_THAT(names_in(skylake(), "software/config=2,period=1000/,page-faults"),
              ElementsAre("software/config=2,period=1000/", "page-faults"));
  EXPECT_THAT(names_in(skylake(), " mem:0x10/8:w , cpu/event=1,name='a,b/c'/u, mem:16/1/name=m/"),
              ElementsAre("mem:0x10/8:w", "a,b/c", "m"));
  EXPECT_EQ(one(skylake(), "software/config=2,period=1000/").period, 1000);
}

TEST(Syntax, LetterCaseDoesNotMatter) {
  const Event event = one(skylake(), "CPU-Cycles:U");
  EXPECT_EQ(event.name, "CPU-Cycles:U");
  EXPECT_EQ(event.canonical, "cycles");
  EXPECT_EQ(event.counted_as(event.modifiers), "cycles:u");
  EXPECT_EQ(show(skylake(), "CPU/Event=0XD0, UMask=0x81/"), "cpu:4:0x81d0");
}

TEST(Syntax, ModifiersKeepPerfsMeaning) {
  const Machine machine = skylake();
  EXPECT_EQ(one(machine, "cycles:hpp").modifiers, (Modifiers{.hypervisor = true, .precise = 2}));
  EXPECT_EQ(one(machine, "cycles:H:D").modifiers, (Modifiers{.host = true, .pinned = true}));
  EXPECT_EQ(one(machine, "cpu/event=1/").counted_as({.user = true}), "cpu/event=1/u");
}

TEST(Syntax, GroupsAddTheirModifiers) {
  const auto events = try_resolve(skylake(), "{cycles:k, instructions}:u,cs,{loads}").value();
  ASSERT_EQ(events.size(), 4);
  EXPECT_EQ(events[0].modifiers, (Modifiers{.user = true, .kernel = true}));
  EXPECT_EQ(events[1].modifiers, Modifiers{.user = true});
  EXPECT_EQ(events[0].group, events[1].group);
  EXPECT_EQ(events[2].group, std::nullopt);
  EXPECT_NE(events[3].group, events[0].group);
}

TEST(Syntax, MalformedListsGetACauseAndAFix) {
  const Machine machine = skylake();
  std::string too_many = "cs";
  for (int i = 0; i < 5000; ++i) too_many += ",cs";
  for (const std::string& list : std::vector<std::string>{"",
                                                          "cs,",
                                                          ",cs",
                                                          "{}",
                                                          "{cs",
                                                          "cs}",
                                                          "{{cs}}",
                                                          "{cs}{cs}",
                                                          "cs:",
                                                          "cs:z",
                                                          "cs:pppp",
                                                          "cpu/event=1",
                                                          "cpu//",
                                                          "cpu/event=/",
                                                          "cpu/event=x/",
                                                          "cpu/event=1,,edge/",
                                                          "cpu/event=1/z",
                                                          "cpu/loads,stores/",
                                                          "cs/period=x/",
                                                          "cs/name/",
                                                          "mem:",
                                                          "mem:1/3",
                                                          "mem:1:wx",
                                                          "cs\x1b",
                                                          std::string(5000, 'a'),
                                                          std::string(100000, '{'),
                                                          too_many}) {
    const auto events = try_resolve(machine, list);
    ASSERT_FALSE(events) << list;
    EXPECT_EQ(events.error().code, Errc::invalid_argument) << list;
    EXPECT_NE(events.error().fix, "") << list;
    EXPECT_LT(events.error().cause.size(), 300) << list;
  }
}

TEST(Syntax, AnyTextResolvesOrIsRefused) {
  const std::vector<Machine> machines = {alderlake(), dumped(amd_cpu(0x10, 4))};
  const std::vector<std::string> pieces = {"RETIRED_INSTRUCTIONS",
                                           ":c=",
                                           "L2_CACHE_MISS",
                                           ".",
                                           "cycles",
                                           "loads",
                                           "cs",
                                           "cpu",
                                           "cpu_atom",
                                           "software",
                                           "mem:",
                                           "r",
                                           "0x",
                                           "3c",
                                           "event",
                                           "config",
                                           "name",
                                           "=",
                                           "/",
                                           "/",
                                           ",",
                                           ",",
                                           ":",
                                           "::",
                                           "{",
                                           "}",
                                           "'",
                                           " ",
                                           "u",
                                           "D",
                                           "*",
                                           "[",
                                           "slots",
                                           "LLC",
                                           "-",
                                           "topdown-retiring"};
  const auto token = rc::gen::weightedOneOf<std::string>(
      {{20, rc::gen::elementOf(pieces)}, {1, rc::gen::arbitrary<std::string>()}});
  EXPECT_TRUE(rc::check([&] {
    for (int round = 0; round < 20; ++round) {
      const Machine& machine = machines[round % 2];
      const auto count = *rc::gen::inRange<std::size_t>(1, 8);
      const auto events = try_resolve(
          machine, join(*rc::gen::container<std::vector<std::string>>(count, token), ""));
      if (!events) {
        RC_ASSERT(events.error().message() == printable(events.error().message()));
        continue;
      }
      for (const Event& event : plan_groups(*events, machine).events) {
        RC_ASSERT(event.encodings.empty() != event.unavailable.empty());
      }
    }
  }));
}

TEST(Names, GenericCacheSoftwareAndRaw) {
  const Machine machine = skylake();
  EXPECT_EQ(show(machine, "cache-misses"), "cpu:0:0x3");
  EXPECT_EQ(show(machine, "idle-cycles-backend"), "cpu:0:0x8");
  EXPECT_EQ(show(machine, "L1-dcache-load-misses"), "cpu:3:0x10000");
  EXPECT_EQ(show(machine, "llc-prefetches"), "cpu:3:0x202");
  EXPECT_EQ(one(machine, "d-tlb-write-miss").canonical, "dTLB-store-misses");
  EXPECT_EQ(try_resolve(machine, "iTLB-stores").error().code, Errc::unknown_event);
  EXPECT_EQ(show(machine, "faults"), "software:1:0x2");
  EXPECT_EQ(show(machine, "r1A8:u"), "cpu:4:0x1a8");
  EXPECT_EQ(one(machine, "task-clock").unit, "msec");
  EXPECT_EQ(one(machine, "cpu-clock").scale, 1e-6);
}

TEST(Names, TermsFillTheirFields) {
  EXPECT_EQ(show(skylake(), "cpu/event=0xa3,umask=4,cmask=4,inv,edge/"), "cpu:4:0x48404a3");
  EXPECT_EQ(show(skylake(), "cpu/umask=1,config=0xffb7,offcore_rsp=0x10001/"),
            "cpu:4:0x1b7:0x10001");
  EXPECT_EQ(show(skylake(), "cpu/loads,cmask=2/"), "cpu:4:0x20081d0");
  EXPECT_EQ(show(zen4(), "cpu/event=0x1a0,umask=1/"), "cpu:4:0x1000001a0");
  EXPECT_THAT(show(skylake(), "cpu/event=0x1a0/"), AllOf(HasSubstr("too wide"), HasSubstr("0xff")));
  EXPECT_THAT(show(skylake(), "cpu/event=1,umsak=1/"), HasSubstr("did you mean umask"));
  EXPECT_THAT(show(skylake(), "cpu/cache-misses,cmask=1/"), HasSubstr("generic event"));
}

TEST(Names, HybridCpusGetAnEncodingForEachTypeOfCore) {
  const Machine machine = alderlake();
  EXPECT_EQ(show(machine, "cache-misses"), "cpu_core:0:0x400000003 cpu_atom:0:0xa00000003");
  EXPECT_EQ(show(machine, "cpu/event=0xc4/"), "cpu_core:4:0xc4 cpu_atom:10:0xc4");
  EXPECT_EQ(show(machine, "cpu_atom/conditional-branches/"), "cpu_atom:10:0x7ec4 partial");
  EXPECT_EQ(show(machine, "slots"), "cpu_core:4:0x400 partial");
  EXPECT_EQ(show(machine, "r400"), "cpu_core:4:0x400 partial");
  EXPECT_EQ(show(skylake(), "cpu_atom/cycles/"), "this machine has no cpu_atom PMU");
}

TEST(Names, HardwareEventsAreUnavailableWithoutAPmu) {
  const Machine machine = dumped(leaf(0, 1) + leaf(1, 0x6d3, 0, 1U << 31));
  for (const char* name : {"cycles", "atomics", "LLC-loads", "r3c", "cpu/event=0x3c/u"}) {
    EXPECT_EQ(show(machine, name), "this VM exposes no PMU") << name;
  }
  EXPECT_EQ(show(machine, "cs"), "software:1:0x3");
}

TEST(Names, SysfsEventsCarryTheirScaleAndUnit) {
  const Tree tree;
  for (const std::string box : {"0", "1"}) {
    tree.add("uncore_imc_" + box, "type", "2" + box);
    tree.add("uncore_imc_" + box, "cpumask", "0");
    tree.add("uncore_imc_" + box, "format/event", "config:0-7");
    tree.add("uncore_imc_" + box, "format/bank", "config1:4-7");
    tree.add("uncore_imc_" + box, "events/reads", "event=0x04");
    tree.add("uncore_imc_" + box, "events/reads.scale", "6.103515625e-5");
    tree.add("uncore_imc_" + box, "events/reads.unit", "MiB");
    tree.add("uncore_imc_" + box, "events/opens", "event=0x05,bank=?");
  }
  const Machine machine = tree.x86(amd_cpu(0x19, 1));
  for (const char* name : {"READS", "imc/reads/", "uncore_imc/reads/"}) {
    const Event event = one(machine, name);
    EXPECT_EQ(show(event), "uncore_imc_0:20:0x4 uncore_imc_1:21:0x4");
    EXPECT_EQ(event.encodings[0].kind, PmuKind::uncore);
    EXPECT_EQ(event.unit, "MiB");
    EXPECT_EQ(event.scale, 6.103515625e-5);
  }
  EXPECT_EQ(show(machine, "uncore_imc_1/opens,bank=3/"), "uncore_imc_1:21:0x5:0x30");
  EXPECT_THAT(show(machine, "opens"), HasSubstr("needs a value for bank"));
  EXPECT_THAT(show(machine, "reads.unit"), HasSubstr("unknown event"));
  EXPECT_THAT(show(machine, "uncore_imd_0/reads/"), HasSubstr("did you mean uncore_imc_0"));
}

TEST(Names, Breakpoints) {
  const Machine machine = skylake();
  const auto fields = [&](const char* text) {
    const Encoding encoding = one(machine, text).encodings.at(0);
    return std::vector<std::uint64_t>{encoding.config1, encoding.config2, encoding.breakpoint_type};
  };
  EXPECT_THAT(fields("mem:0x1000"), ElementsAre(0x1000, 4, 3));
  EXPECT_THAT(fields("MEM:0x1000/2:W:u"), ElementsAre(0x1000, 2, 2));
  EXPECT_THAT(fields("mem:4096:x"), ElementsAre(0x1000, 8, 4));
  EXPECT_TRUE(one(machine, "mem:0x1000:u").modifiers.user);
}

TEST(Names, TracepointsAndTheirGlobs) {
  const Tree tree;
  const Machine machine = tree.x86(amd_cpu(0x19, 1));
  EXPECT_THAT(show(machine, "sched:sched_switch"),
              AllOf(HasSubstr("tracefs is not mounted"), HasSubstr("mount -t tracefs")));

  tree.write("sys/kernel/debug/tracing/events/sched/sched_switch/id", "316\n");
  tree.write("sys/kernel/debug/tracing/events/sched/sched_wakeup/id", "318\n");
  tree.write("sys/kernel/debug/tracing/events/sched/enable", "0\n");
  EXPECT_EQ(show(machine, "SCHED:sched_switch:k"), "tracepoint:2:0x13c");
  EXPECT_THAT(names_in(machine, "sched:*:k"),
              ElementsAre("sched:sched_switch:k", "sched:sched_wakeup:k"));
  EXPECT_THAT(show(machine, "sched:sched_swich"), HasSubstr("did you mean sched:sched_switch"));
}

TEST(Names, AWrongNameGetsTheNearestRightOnes) {
  const Machine machine = skylake();
  EXPECT_EQ(try_resolve(machine, "cycels:u").error().code, Errc::unknown_event);
  EXPECT_THAT(show(machine, "cycels:u"), HasSubstr("did you mean cycles?"));
  EXPECT_THAT(show(machine, "page_faults"), HasSubstr("did you mean page-faults?"));
  EXPECT_THAT(show(machine, "instr"), HasSubstr("did you mean instructions"));
  EXPECT_THAT(show(machine, "INST_RETIRED:ANY_Q"), HasSubstr("INST_RETIRED:ANY_P"));
  EXPECT_THAT(show(machine, "zzzzzz"), HasSubstr("perftally list"));
}

TEST(Names, EveryListedNameResolves) {
  for (const Machine& machine : {icelake(), alderlake(), zen4(), Machine::host()}) {
    const Catalog catalog = Catalog::open(machine).value();
    for (const Listing& listing : catalog.list()) {
      if (listing.source == "tracepoint") continue;  // Reading its id may need root.
      const auto events = catalog.resolve(listing.name);
      EXPECT_TRUE(events) << listing.name << ": " << events.error().message();
    }
  }
}

TEST(Names, ListTakesAPartOrAGlob) {
  const Machine machine = alderlake();
  const Catalog catalog = Catalog::open(machine).value();
  EXPECT_EQ(catalog.list("-CLOCK").size(), 2);
  ASSERT_EQ(catalog.list("m*r-faults").size(), 2);
  EXPECT_EQ(catalog.list("dtlb-misses").at(0).source, "portable");
}

#if defined(__x86_64__)  // libpfm is built with the tables of its own architecture alone.

TEST(Libpfm, EncodesForTheCpuOfADump) {
  const Machine machine = skylake();
  EXPECT_EQ(show(machine, "INST_RETIRED:ANY_P:c=1:u"), "cpu:4:0x10000c0");
  EXPECT_EQ(one(machine, "INST_RETIRED:ANY_P:c=1:U").modifiers, Modifiers{.user = true});
  EXPECT_EQ(one(machine, "INST_RETIRED:ANY_P:k=1").modifiers, Modifiers{.kernel = true});
  EXPECT_EQ(show(machine, "skl::mem_inst_retired.all_loads"), "cpu:4:0x81d0");
  EXPECT_EQ(show(machine, "OFFCORE_RESPONSE_0:DMND_DATA_RD"), "cpu:4:0x1b7:0x10001");
  EXPECT_EQ(show(zen4(), "RETIRED_INSTRUCTIONS"), "cpu:4:0xc0");
  EXPECT_EQ(try_resolve(zen4(), "skl::INST_RETIRED:ANY_P").error().code, Errc::unknown_event);
  EXPECT_EQ(std::getenv("LIBPFM_ENCODE_INACTIVE"), nullptr);
}

TEST(Libpfm, ServesSeveralThreads) {
  const Machine machine = skylake();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) {
    thread = std::jthread{[&] { EXPECT_EQ(show(machine, "L1D:REPLACEMENT"), "cpu:4:0x151"); }};
  }
}

#endif

}  // namespace
}  // namespace perftally::events
