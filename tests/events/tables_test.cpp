#include <rapidcheck.h>

#include "fixtures.hpp"

namespace perftally::events {
namespace {

using namespace fixtures;
using ::testing::AllOf;
using ::testing::HasSubstr;

constexpr std::string_view intel_table = R"({"Header": {}, "Events": [
  {"EventName": "A.STALLS", "EventCode": "0xA3", "UMask": "0x04", "CounterMask": "4",
   "Invert": "1", "EdgeDetect": "1", "AnyThread": "1", "Counter": "2"},
  {"EventName": "A.WIDE", "EventCode": "0xC4", "UMask": "0x11", "UMaskExt": "0x01", "Equal": "1"},
  {"EventName": "A.OFFCORE", "EventCode": "0xB7, 0xBB", "UMask": "0x01",
   "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x10001"},
  {"EventName": "INST_RETIRED.ANY", "EventCode": "0x00", "UMask": "0x01",
   "Counter": "Fixed counter 0"},
  {"EventName": "CPU_CLK_UNHALTED.REF", "EventCode": "0x0", "Counter": "Fixed counter 3"},
  {"EventName": "L1D.REPLACEMENT", "EventCode": 17},
  {"EventName": "UNC_A", "EventCode": "0x04", "UMask": "0x03", "Unit": "iMC"}]})";

std::string entry(std::string_view name, std::string_view code, std::string_view unit = "") {
  return fmt::format(R"({{"EventName": "{}", "EventCode": "{}", "Unit": "{}"}})", name, code, unit);
}

TEST(Tables, FieldsBecomeBits) {
  const TempDir tables;
  tables.write("core.json", intel_table);
  const Machine machine = skylake();
  const auto shown = [&](const char* name) { return show(machine, name, tables.path()); };
  EXPECT_EQ(shown("a.stalls:u"), "cpu:4:0x4a404a3");
  EXPECT_EQ(one(machine, "a.stalls", tables.path()).encodings.at(0).counters, 0b100);
  EXPECT_EQ(shown("A.WIDE"), "cpu:4:0x110000011c4");
  EXPECT_EQ(shown("A:OFFCORE"), "cpu:4:0x1b7:0x10001");
  EXPECT_EQ(shown("INST_RETIRED.ANY"), "cpu:4:0xc0");
  EXPECT_EQ(shown("INST_RETIRED.ANY:c=2:i:u"), "cpu:4:0x28000c0");
  EXPECT_EQ(shown("cpu/INST_RETIRED.ANY,cmask=1/"), "cpu:4:0x10000c0");
  EXPECT_EQ(shown("CPU_CLK_UNHALTED.REF"), "cpu:4:0x300");
  EXPECT_EQ(shown("L1D:REPLACEMENT"), "cpu:4:0x11") << "libpfm has 0x151";
  EXPECT_EQ(shown("UNC_A"), "this machine has no imc PMU");
  EXPECT_THAT(shown("A.STALS"), HasSubstr("did you mean A.STALLS"));
}

TEST(Tables, UncoreEventsUseTheFormatsInSysfs) {
  const Tree tree;
  tree.add("uncore_imc_0", "type", "20");
  tree.add("uncore_imc_0", "format/event", "config:0-7");
  tree.add("uncore_imc_0", "format/umask", "config:8-15");
  EXPECT_EQ(
      show(tree.x86(intel_cpu(signature(6, 0x55))), "UNC_A", tree.write("t.json", intel_table)),
      "uncore_imc_0:20:0x304");
}

TEST(Tables, IntelsMapfileGivesEachTypeOfCoreItsFile) {
  const TempDir tables;
  tables.write(
      "mapfile.csv",
      "\xef\xbb\xbf"
      "Family-model,Version,Filename,EventType,Core Type,Native Model ID,Core Role Name\r\n"
      "GenuineIntel-6-9,V1,/other.json,core,,,\r\n"
      "GenuineIntel-6-97,V1,/A/events/a_emont_core.json,hybridcore,0x20,0x1,Atom\r\n"
      "GenuineIntel-6-97,V1,/A/events/a_pcove_core.json,hybridcore,0x40,0x1,Core\r\n"
      "GenuineIntel-6-97,V1,/A/events/absent_uncore.json,uncore,,,\r\n");
  tables.write("A/events/a_emont_core.json", "\xef\xbb\xbf[" + entry("BOTH", "0x21") + "]\r\n");
  tables.write("A/events/a_pcove_core.json",
               '[' + entry("BOTH", "0x22") + ',' + entry("BIG", "0x23") + ']');
  for (const std::string& path : {tables.path(), tables / "A", tables / "A/events"}) {
    EXPECT_EQ(show(alderlake(), "BOTH", path), "cpu_core:4:0x22 cpu_atom:10:0x21");
    EXPECT_EQ(show(alderlake(), "BIG", path), "cpu_core:4:0x23 partial");
  }
  EXPECT_THAT(show(skylake(), "BOTH", tables.path()), HasSubstr("no tables for GenuineIntel-6-5E"));
}

TEST(Tables, LinuxsLayoutLoadsFromAnyLevel) {
  const TempDir tables;
  tables.write("arch/x86/mapfile.csv",
               "AuthenticAMD-25-([245][[:xdigit:]]|[[:xdigit:]]),v1,zen3,core\n"
               "AuthenticAMD-25-[[:xdigit:]]+,v1,zen4,core\n"
               "GenuineIntel-6-55-[01234],v1,zen3,core\n"
               "GenuineIntel-6-(97|9A),v1,hybrid,core\n");
  tables.write("arch/x86/zen3/a.json", '[' + entry("e", "0x33") + ']');
  tables.write("arch/x86/zen4/a.json", '[' + entry("e", "0x1a0") + R"(, {"MetricName": "m"}])");
  tables.write("arch/x86/hybrid/a.json",
               '[' + entry("e", "0x21", "cpu_atom") + ',' + entry("e", "0x22", "cpu_core") + ']');
  for (const char* below : {"", "arch", "arch/x86", "arch/x86/zen4"}) {
    EXPECT_EQ(show(zen4(), "e", tables / below), "cpu:4:0x1000000a0") << below;
  }
  EXPECT_EQ(show(dumped(amd_cpu(0x19, 0x21)), "e", tables.path()), "cpu:4:0x33");
  EXPECT_EQ(show(dumped(intel_cpu(signature(6, 0x55, 4))), "e", tables.path()), "cpu:4:0x33");
  EXPECT_THAT(show(dumped(intel_cpu(signature(6, 0x55, 7))), "e", tables.path()),
              HasSubstr("no tables"));
  EXPECT_EQ(show(alderlake(), "e", tables.path()), "cpu_core:4:0x22 cpu_atom:10:0x21");
}

TEST(Tables, ArmModelsReferToStandardEvents) {
  const Tree tree;
  tree.add_arm_pmu("pmu", 8, 0, neoverse_n1, qemu_events);
  tree.write("t/arm64/mapfile.csv", "# MIDR\n0x00000000410fd0c0,v1,arm/n1,core\n");
  tree.write("t/arm64/common.json",
             '[' + entry("LD_SPEC", "0x70") + ',' + entry("BR_RETIRED", "0x21") + ']');
  tree.write("t/arm64/arm/n1/a.json",
             R"([{"ArchStdEvent": "LD_SPEC"}, {"ArchStdEvent": "BR_RETIRED"}])");
  for (const char* below : {"t", "t/arm64/arm/n1"}) {
    EXPECT_EQ(show(tree.arm(), "ld_spec", tree / below), "pmu:8:0x70");
    EXPECT_EQ(show(tree.arm(), "br_retired", tree / below), "this CPU has no such event");
  }
}

TEST(Tables, BadFilesAreNamedWithTheCause) {
  const TempDir tables;
  const auto error = [&](std::string_view text) {
    return show(skylake(), "cs", tables.write("bad.json", text));
  };
  EXPECT_THAT(error("[\n{\"EventName\": }]"), AllOf(HasSubstr("bad.json"), HasSubstr("line 2")));
  EXPECT_THAT(error("{}"), HasSubstr("no array of events"));
  EXPECT_THAT(error("[1]"), HasSubstr("entry 1"));
  EXPECT_THAT(error("[]"), HasSubstr("define no events"));
  EXPECT_THAT(error('[' + entry("E", "0xZZ") + ']'), HasSubstr("'E' has the bad EventCode '0xZZ'"));
  EXPECT_THAT(error(R"([{"EventName": "E"}])"), HasSubstr("no EventCode"));
  EXPECT_THAT(error(R"([{"ArchStdEvent": "X"}])"), HasSubstr("ArchStdEvent 'X'"));
  EXPECT_THAT(error(std::string(100000, '[') + std::string(100000, ']')), HasSubstr("64 levels"));
  EXPECT_THAT(show(skylake(), "cs", tables / "absent"), HasSubstr("cannot find"));
  tables.write("mapfile.csv", "GenuineIntel-6-5E,v1,gone,core\n");
  EXPECT_THAT(show(skylake(), "cs", tables.path()), HasSubstr("gone is missing"));
  tables.write("mapfile.csv", "\nGenuineIntel-6-5E;v1;skylake;core\n");
  EXPECT_THAT(show(skylake(), "cs", tables.path()), HasSubstr("mapfile.csv, line 2"));
}

/// The encoding of an event that has these members besides its name, or else the cause.
std::string shown_with(std::string_view members, const Machine& machine = skylake()) {
  const TempDir tables;
  return show(machine, "E",
              tables.write("t.json", fmt::format(R"([{{"EventName": "E", {}}}])", members)));
}

TEST(Tables, KeysMayHaveAnyLetterCase) {
  for (const char* members :
       {R"("EventCode": "0x43", "Umask": "0x10")", R"("eventcode": "0X43", "UMASK ": 16.0)",
        R"("event_code": "0x43", "umask": "0x10", "UMask": "0x10", "unit": "CPU")",
        R"("ConfigCode": "0x1043", "Note": "mine", "NewFlag": "0")"})
    EXPECT_EQ(shown_with(members), "cpu:4:0x1043") << members;
}

TEST(Tables, AKeyThatCouldChangeTheEncodingIsNeverIgnored) {
  for (const auto& [more, cause] :
       {std::pair{R"("UMsk": "0x10")", "'UMsk'; fix: did you mean UMask"},
        {R"("cmask": "1")", "did you mean CounterMask"},
        {R"("Unt": "iMC")", "did you mean Unit"},
        {R"("NewSelector": "0x1")", "unknown key 'NewSelector'"},
        {R"("UMask": "0x1", "Umask": "0x2")", "UMask twice"},
        {R"("UMask": null)", "UMask should be"},
        {R"("UMask": ["0x1"])", "UMask should be"},
        {R"("UMask": "1,000")", "bad UMask"},
        {R"("UMask": "0x10000")", "bad UMask"},
        {R"("UMaskExt": "0x100")", "bad UMaskExt"},
        {R"("CounterMask": "0,5")", "bad CounterMask"},
        {R"("MSRValue": 1.2e17)", "bad MSRValue"},
        {R"("PortMask": "0x1")", "its PortMask '0x1' does not fit"},
        {R"("Unit": "iMC", "Filter": "a=,=")", "bad Filter"},
        {R"("Unit": "iMC", "ScaleUnit": "0,5MiB")", "bad ScaleUnit"},
        {R"("UMask": "1"}, {"EventName": "e", "EventCode": "0x44")", "EventName twice"}})
    EXPECT_THAT(shown_with(std::string{R"("EventCode": "0x43", )"} + more), HasSubstr(cause));
  EXPECT_THAT(shown_with(R"("EventCode": "0x1c0")"), HasSubstr("its EventCode '0x1c0' does not"));
  EXPECT_THAT(shown_with(R"("UMask": "0x10")"), HasSubstr("no EventCode"));
  EXPECT_THAT(shown_with(R"("EventCode": "0xc0", "UMask": "0x100")", zen4()),
              HasSubstr("its UMask '0x100' does not fit"));
}

TEST(Tables, AMapfilesPatternMustBeCheapAndWellFormed) {
  const TempDir tables;
  tables.write("any/a.json", '[' + entry("e", "0x33") + ']');
  for (const std::string pattern : {"GenuineIntel-6-(5E", "((a{200}){200}){200}"}) {
    tables.write("mapfile.csv", pattern + ",v1,any,core\nGenuineIntel-6-.*,v1,any,core\n");
    EXPECT_THAT(show(skylake(), "e", tables.path()), HasSubstr("line 1"));
  }
}

TEST(Tables, SurviveAnyDamage) {
  const TempDir tables;
  const Machine machine = skylake();
  EXPECT_TRUE(rc::check([&] {
    std::string text{intel_table};
    text[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, text.size()))] =
        *rc::gen::arbitrary<char>();
    const auto events = try_resolve(machine, "A.STALLS,A.OFFCORE", tables.write("t.json", text));
    const bool is_sound = events || !events.error().fix.empty();
    RC_ASSERT(is_sound);
  }));
}

void expect_all_encode(const Machine& machine, const std::string& path) {
  SCOPED_TRACE(machine.cpu + " in " + path);
  const auto catalog = Catalog::open(machine, {testing::corpus() + "/events/" + path});
  ASSERT_TRUE(catalog) << catalog.error().message();
  int encoded = 0;
  for (const Listing& listing : catalog->list()) {
    if (listing.source != "table") continue;
    const auto events = catalog->resolve(listing.name);
    ASSERT_TRUE(events) << events.error().message();
    const Event& event = events->at(0);
    encoded += event.encodings.empty() ? 0 : 1;
    // A dump shows no uncore PMUs, and the Arm fixture lists few of the common events.
    // Westmere's CPUID marks its reference cycles on a general counter as absent.
    if (event.encodings.empty() && machine.vendor != Vendor::arm &&
        listing.name != "CPU_CLK_UNHALTED.REF_P") {
      EXPECT_THAT(event.unavailable, ::testing::ContainsRegex("has no .* PMU|free-running"))
          << listing.name;
    }
  }
  EXPECT_GT(encoded, 40);
}

TEST(Corpus, EveryEventOfIntelsTablesEncodes) {
  SKIP_WITHOUT_CORPUS();
  for (const char* dump : {"westmere-ep", "haswell", "skylake", "hyperv-icelake-d",
                           "sapphirerapids", "alderlake", "lunarlake"}) {
    expect_all_encode(corpus_machine(dump), "intel-perfmon");
  }
  expect_all_encode(dumped(intel_cpu(signature(6, 0x55))), "intel-perfmon");
  expect_all_encode(dumped(intel_cpu(signature(6, 0xad), 8, 4)), "intel-perfmon");
  expect_all_encode(dumped(hybrid_dump(signature(6, 0xcc))), "intel-perfmon");
  expect_all_encode(dumped(hybrid_dump(signature(18, 1))), "intel-perfmon");
}

TEST(Corpus, EveryEventOfLinuxsTablesEncodes) {
  SKIP_WITHOUT_CORPUS();
  for (const char* dump : {"westmere-ep", "haswell", "skylake", "icelake", "hyperv-icelake-d",
                           "sapphirerapids", "alderlake", "amd-zen2", "amd-zen4", "amd-zen5"}) {
    expect_all_encode(corpus_machine(dump), "linux-pmu-events");
  }
  expect_all_encode(dumped(intel_cpu(signature(6, 0x55))), "linux-pmu-events");
  expect_all_encode(dumped(amd_cpu(0x19, 1)), "linux-pmu-events");
  for (const std::uint64_t midr : {neoverse_n1, std::uint64_t{0x410fd4f0}}) {
    const Tree tree;
    tree.add_arm_pmu("pmu", 8, 0, midr, neoverse_events);
    expect_all_encode(tree.arm(), "linux-pmu-events");
  }
}

TEST(Corpus, BothLayoutsAgree) {
  SKIP_WITHOUT_CORPUS();
  for (const char* dump : {"westmere-ep", "haswell", "skylake", "sapphirerapids"}) {
    const Machine machine = corpus_machine(dump);
    const auto open = [&](const char* layout) {
      return Catalog::open(machine, {testing::corpus() + "/events/" + layout}).value();
    };
    const Catalog intel = open("intel-perfmon");
    const Catalog kernel = open("linux-pmu-events");
    for (const Listing& listing : kernel.list()) {
      if (listing.source != "table" || listing.name.starts_with("UNC_")) continue;
      EXPECT_EQ(show(kernel.resolve(listing.name).value().at(0)),
                show(intel.resolve(listing.name).value().at(0)))
          << listing.name << " on " << dump;
    }
  }
}

}  // namespace
}  // namespace perftally::events
