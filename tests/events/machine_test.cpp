#include "events/machine/machine.hpp"

#include <rapidcheck.h>

#include <map>

#include "fixtures.hpp"

namespace perftally::events {
namespace {

using namespace fixtures;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

std::string dump_error(std::string_view text) {
  const TempDir directory;
  const auto machine = Machine::from_cpuid_dump(directory.write("dump", text));
  return machine ? "accepted" : machine.error().message();
}

TEST(Dump, LoadsAsWindowsSavesIt) {
  std::string text = "\xef\xbb\xbf";
  const std::string plain = hybrid_dump();
  for (const std::string_view line : split(plain, '\n')) text += std::string{line} + " \r\n";
  const Machine machine = dumped(text);
  ASSERT_TRUE(machine.hybrid());
  EXPECT_THAT(machine.core_pmu("cpu_atom")->cpus, ElementsAre(2, 3));
}

TEST(Dump, ErrorsNameTheLineAndTheFix) {
  const std::string good = "CPU 0:\n" + intel_cpu(signature(6, 0x5e));
  EXPECT_THAT(dump_error(good + "0x2 0x0: eax=0xzz ebx=0x0 ecx=0x0 edx=0x0\n"),
              AllOf(HasSubstr("line 5"), HasSubstr("cpuid -r")));
  EXPECT_THAT(dump_error(good + "0x2 0x0: eax=0x100000000 ebx=0x0 ecx=0x0 edx=0x0\n"),
              HasSubstr("line 5"));
  EXPECT_THAT(dump_error(good + good), HasSubstr("CPU 0 comes after CPU 0"));
  EXPECT_THAT(dump_error(good + "CPU 1:\n"), HasSubstr("CPU 1 lacks leaf 0"));
  EXPECT_THAT(dump_error(""), HasSubstr("no CPUID leaves"));
  EXPECT_EQ(Machine::from_cpuid_dump("/no/such/dump").error().code, Errc::not_found);
}

TEST(Dump, SurvivesAnyDamage) {
  const std::string good = hybrid_dump();
  const TempDir directory;
  EXPECT_TRUE(rc::check([&] {
    std::string text = good.substr(0, *rc::gen::inRange<std::size_t>(1, good.size()));
    text[*rc::gen::inRange<std::size_t>(0, text.size())] = *rc::gen::arbitrary<char>();
    const auto machine = Machine::from_cpuid_dump(directory.write("dump", text));
    const bool is_sound =
        machine ? try_resolve(*machine, "cycles,loads").has_value() : !machine.error().fix.empty();
    RC_ASSERT(is_sound);
  }));
}

TEST(Dump, NeverSeesTheHostsFiles) {
  const Machine machine = skylake();
  EXPECT_FALSE(machine.files.exists("/sys"));
  EXPECT_FALSE(machine.files.exists("/proc/self"));
  EXPECT_FALSE(machine.nmi_watchdog);
}

TEST(Machine, CountersFollowLeafA) {
  const std::string intel = leaf(0, 0x20, 0x756e6547, 0x6c65746e, 0x49656e69);
  const auto counters = [&](unsigned eax, unsigned ecx, unsigned edx) {
    return dumped(intel + leaf(1, signature(6, 0x7e)) + leaf(0xa, eax, 0, ecx, edx))
        .core_pmus.at(0)
        .counters;
  };
  EXPECT_EQ(counters(0x07300605, 7, 0x8603), 0x7'0000003f);
  EXPECT_EQ(counters(0x08300805, 0xf, 0x8604), 0xf'000000ff);
  EXPECT_EQ(counters(0x08300805, 0x77, 0x8603), 0x77'000000ff);
}

TEST(Machine, HybridPmusComeFromSysfsWithTheirOwnCounters) {
  const Tree tree;
  tree.add("cpu_core", "type", "4");
  tree.add("cpu_core", "cpus", "0-7");
  tree.add("cpu_atom", "type", "7");
  tree.add("cpu_atom", "cpus", "8-23");
  tree.write("proc/sys/kernel/nmi_watchdog", "1\n");
  const Machine machine = tree.x86(hybrid_dump());
  EXPECT_TRUE(machine.nmi_watchdog);
  const CorePmu& atom = *machine.core_pmu("cpu_atom");
  EXPECT_EQ(atom.microarchitecture, "gracemont");
  EXPECT_EQ(atom.counters, 0x7'0000003f);
  EXPECT_EQ(os::format_cpu_list(atom.cpus), "8-23");
  EXPECT_EQ(machine.core_pmu("cpu_core")->counters, 0xf'000000ff);
  EXPECT_EQ(show(machine, "instructions"), "cpu_core:0:0x400000001 cpu_atom:0:0x700000001");
  EXPECT_EQ(show(machine, "dtlb-misses"), "cpu_core:4:0xe12 cpu_atom:7:0xe08");

  tree.add("cpu_atom", "cpus", "");
  EXPECT_EQ(show(tree.x86(hybrid_dump()), "instructions"), "cpu_core:0:0x400000001");
}

TEST(Machine, SysfsOverrulesCpuid) {
  const Tree tree;
  tree.add("software", "type", "1");
  EXPECT_TRUE(tree.x86(amd_cpu(0x19, 1)).core_pmus.empty());
}

TEST(Machine, ArmCoresAreThePmusWithCpus) {
  const Tree tree;
  tree.add_arm_pmu("armv8_cortex_a53", 8, 0, cortex_a53, qemu_events);
  tree.add_arm_pmu("armv8_cortex_a57", 9, 1, cortex_a57, qemu_events);
  tree.add("arm_dsu_0", "type", "10");
  tree.add("arm_dsu_0", "cpumask", "0");
  const Machine machine = tree.arm();
  EXPECT_EQ(machine.cpu, "Cortex-A53 + Cortex-A57");
  ASSERT_EQ(machine.core_pmus.size(), 2);
  EXPECT_THAT(machine.core_pmus[1].cpus, ElementsAre(1));
  EXPECT_EQ(machine.core_pmus[1].user_read_request, 2);
}

TEST(Machine, ArmFallsBackToCpuinfo) {
  const Tree tree;
  tree.add("armv8_pmuv3_0", "type", "8");
  tree.add("armv8_pmuv3_0", "cpus", "1");
  tree.write("proc/cpuinfo",
             "processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd03\n\n"
             "processor\t: 1\nCPU implementer\t: 0x41\nCPU variant\t: 0x3\nCPU part\t: 0xd0c\n"
             "CPU revision\t: 1\n");
  const CorePmu pmu = tree.arm().core_pmus.at(0);
  EXPECT_EQ(pmu.midr, neoverse_n1);
  EXPECT_EQ(pmu.user_read_request, 0);
}

TEST(Machine, HostAgreesWithTheKernel) {
  const Machine host = Machine::host();
  if (host.arch != "x86_64") GTEST_SKIP() << "only x86 has these lines in /proc/cpuinfo";
  const std::string cpuinfo = host.files.read("/proc/cpuinfo").value();
  EXPECT_THAT(cpuinfo, HasSubstr(fmt::format("vendor_id\t: {}\ncpu family\t: {}\nmodel\t\t: {}\n",
                                             host.x86.vendor, host.x86.family, host.x86.model)));
  EXPECT_EQ(host.under_hypervisor, cpuinfo.find(" hypervisor") != std::string::npos);
}

using testing::ManifestRow;

CounterSet expected_counters(ManifestRow& row) {
  const auto number = [&](const char* column) { return parse_unsigned(row[column]).value(); };
  if (row["leaf23_gp_mask"] != "-") {
    return number("leaf23_gp_mask") | number("leaf23_fixed_mask") << 32;
  }
  // Alder Lake's leaf 0xA leaves out two general counters and a fixed one of the P-cores.
  const unsigned hidden = row["core_type"] == "core" ? 1 : 0;
  return ((1ULL << (number("gp_counters") + 2ULL * hidden)) - 1) |
         ((1ULL << (number("fixed_counters") + hidden)) - 1) << 32;
}

void expect_as_in_manifest(ManifestRow& row) {
  SCOPED_TRACE(row["file"]);
  const Machine machine = corpus_machine(row["file"].substr(0, row["file"].rfind('.')));
  EXPECT_EQ(machine.cpu, row["brand"]);
  EXPECT_EQ(machine.x86.family, parse_unsigned(row["family"]));
  EXPECT_EQ(machine.x86.model, parse_unsigned(row["model"]));
  EXPECT_EQ(machine.under_hypervisor, row["hypervisor"] != "no");
  if (row["gp_counters"] == "0") {
    EXPECT_EQ(show(machine, "instructions"), "this VM exposes no PMU");
    return;
  }
  const bool is_hybrid = row["core_type"] != "-";
  const CorePmu* pmu =
      machine.core_pmu(is_hybrid ? fmt::format("cpu_{}", row["core_type"]) : "cpu");
  ASSERT_NE(pmu, nullptr);
  EXPECT_NE(pmu->microarchitecture, "");
  EXPECT_EQ(pmu->counters, expected_counters(row));
  EXPECT_EQ(os::format_cpu_list(pmu->cpus), is_hybrid ? row["logical_cpus"] : "");
}

TEST(Corpus, EveryDumpAgreesWithTheManifest) {
  SKIP_WITHOUT_CORPUS();
  for (ManifestRow& row : testing::cpuid_manifest()) expect_as_in_manifest(row);
}

}  // namespace
}  // namespace perftally::events
