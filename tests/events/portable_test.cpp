#include "events/names/portable.hpp"

#include <filesystem>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "events/machine/cpu_tables.hpp"
#include "fixtures.hpp"

namespace perftally::events {
namespace {

using namespace fixtures;
namespace fs = std::filesystem;

/// A vendor's table, read without any of the product's code for that.
class VendorTable {
 public:
  /// `path` is a file or directory below the corpus's events/.
  explicit VendorTable(const std::string& path) {
    const fs::path whole = testing::corpus() + "/events/" + path;
    if (fs::is_regular_file(whole)) read(whole);
    if (!fs::is_directory(whole)) return;
    for (const auto& file : fs::directory_iterator{whole}) {
      if (file.path().extension() == ".json") read(file.path());
    }
  }

  [[nodiscard]] bool empty() const { return configs_.empty(); }

  /// Of names joined with " + ".
  [[nodiscard]] std::optional<std::uint64_t> config(std::string_view names) const {
    std::uint64_t all = 0;
    for (const std::string_view name : split(names, '+')) {
      const auto found = configs_.find(std::string{trim(name)});
      if (found == configs_.end()) return std::nullopt;
      all |= found->second;
    }
    return all;
  }

  /// The general counters that `name` may use, or all of them if the table does not say.
  [[nodiscard]] CounterSet counters(std::string_view name) const {
    const auto found = counters_.find(std::string{name});
    return found == counters_.end() ? general_counters : found->second;
  }

 private:
  void read(const fs::path& file) {
    const auto document = nlohmann::json::parse(std::ifstream{file});
    for (const auto& entry : document.contains("Events") ? document["Events"] : document) {
      if (!entry.is_object() || !entry.contains("EventName")) continue;
      const auto field = [&](const char* key) {
        return std::stoull(entry.value(key, "0"), nullptr, 0);
      };
      const std::string name = entry["EventName"];
      const std::uint64_t code = field("EventCode");
      const bool is_amd = file.string().find("amdzen") != std::string::npos;
      configs_[name] = (is_amd ? (code & 0xff) | (code >> 8) << 32 : code) | field("UMask") << 8 |
                       field("EdgeDetect") << 18 | field("UMaskExt") << 40;
      // Westmere's tables give no code for the fixed counters; these are the architectural ones.
      if (configs_[name] == 0 && name == "INST_RETIRED.ANY") configs_[name] = 0xc0;
      if (configs_[name] == 0 && name == "CPU_CLK_UNHALTED.REF") configs_[name] = 0x300;
      const std::string list = entry.value("Counter", "");
      for (const std::string_view item : split(list, ',')) {
        if (const auto counter = parse_unsigned(item)) counters_[name] |= 1ULL << *counter;
      }
    }
  }

  std::map<std::string, std::uint64_t> configs_;
  std::map<std::string, CounterSet> counters_;
};

std::optional<Encoding> encoding_on(const Machine& machine, std::string_view pmu,
                                    std::string_view name) {
  for (const Encoding& encoding : one(machine, name).encodings) {
    if (encoding.pmu == pmu) return encoding;
  }
  return std::nullopt;
}

/// For each portable name, vendors' names for it. The first that a table has is the right one.
const std::map<std::string, std::vector<std::string>> vendor_names = {
    {"instructions", {"INST_RETIRED.ANY_P", "ex_ret_instr"}},
    {"cycles", {"CPU_CLK_UNHALTED.THREAD_P", "ls_not_halted_cyc"}},
    {"ref-cycles",
     {"CPU_CLK_UNHALTED.REF_TSC", "CPU_CLK_UNHALTED.REF", "ls_not_halted_p0_cyc.p0_freq_cyc"}},
    {"branches", {"BR_INST_RETIRED.ALL_BRANCHES", "ex_ret_brn"}},
    {"branch-misses", {"BR_MISP_RETIRED.ALL_BRANCHES", "ex_ret_brn_misp"}},
    {"conditional-branches",
     {"BR_INST_RETIRED.COND", "BR_INST_RETIRED.CONDITIONAL", "ex_ret_cond"}},
    {"loads",
     {"MEM_INST_RETIRED.ALL_LOADS", "MEM_INST_RETIRED.LOADS", "MEM_UOPS_RETIRED.ALL_LOADS",
      "ls_dispatch.ld_dispatch + ls_dispatch.ld_st_dispatch"}},
    {"stores",
     {"MEM_INST_RETIRED.ALL_STORES", "MEM_INST_RETIRED.STORES", "MEM_UOPS_RETIRED.ALL_STORES",
      "ls_dispatch.store_dispatch + ls_dispatch.ld_st_dispatch"}},
    {"atomics",
     {"MEM_INST_RETIRED.LOCK_LOADS", "MEM_UOPS_RETIRED.LOCK_LOADS",
      "ls_locks.non_spec_lock + ls_locks.spec_lock_lo_spec + ls_locks.spec_lock_hi_spec"}},
    {"l1d-misses",
     {"L1D.L0_REPLACEMENT", "L1D.REPLACEMENT", "L1D.REPL", "MEM_LOAD_UOPS_RETIRED.L1_MISS",
      "ls_any_fills_from_sys.all", "l2_cache_accesses_from_dc_misses"}},
    {"llc-misses",
     {"LONGEST_LAT_CACHE.MISS", "ls_any_fills_from_sys.dram_io_all",
      "ls_refills_from_sys.ls_mabresp_lcl_dram + ls_refills_from_sys.ls_mabresp_rmt_dram"}},
    {"dtlb-misses",
     {"DTLB_LOAD_MISSES.WALK_COMPLETED", "ls_l1_d_tlb_miss.all_l2_miss", "l2_dtlb_misses"}},
};

void expect_as_in_table(const char* dump, const char* pmu, const std::string& path) {
  const Machine machine = corpus_machine(dump);
  const VendorTable table{path};
  ASSERT_FALSE(table.empty()) << path;
  for (const auto& [name, candidates] : vendor_names) {
    SCOPED_TRACE(fmt::format("{} on {} of {}", name, pmu, dump));
    std::optional<std::uint64_t> expected;
    for (const std::string& candidate : candidates) {
      if (!expected) expected = table.config(candidate);
    }
    // Its INST_RETIRED.ANY_P has a unit mask, which would keep the event off the fixed counter.
    if (name == "instructions" && std::string_view{dump} == "westmere-ep") {
      expected = table.config("INST_RETIRED.ANY");
    }
    const auto encoding = encoding_on(machine, pmu, name);
    EXPECT_EQ(encoding ? std::optional{encoding->config} : std::nullopt, expected);
    if (encoding) {
      EXPECT_EQ(encoding->type, machine.core_pmu(pmu)->type);
    }
  }
}

TEST(Corpus, PortableNamesAgreeWithTheVendorsTables) {
  SKIP_WITHOUT_CORPUS();
  const auto intel = [](const char* folder, const char* cores) {
    return fmt::format("intel-perfmon/{}/events/{}_core.json", folder, cores);
  };
  const std::string kernel = "linux-pmu-events/arch/x86/";
  expect_as_in_table("westmere-ep", "cpu", intel("WSM-EP-DP", "WestmereEP-DP"));
  expect_as_in_table("haswell", "cpu", intel("HSW", "haswell"));
  expect_as_in_table("skylake", "cpu", intel("SKL", "skylake"));
  expect_as_in_table("icelake", "cpu", kernel + "icelake");
  expect_as_in_table("hyperv-icelake-d", "cpu", intel("ICX", "icelakex"));
  expect_as_in_table("sapphirerapids", "cpu", intel("SPR", "sapphirerapids"));
  expect_as_in_table("alderlake", "cpu_core", intel("ADL", "alderlake_goldencove"));
  expect_as_in_table("alderlake", "cpu_atom", intel("ADL", "alderlake_gracemont"));
  expect_as_in_table("lunarlake", "cpu_core", intel("LNL", "lunarlake_lioncove"));
  expect_as_in_table("lunarlake", "cpu_atom", intel("LNL", "lunarlake_skymont"));
  // Granite Rapids has Meteor Lake's P-core, and Skymont kept these codes of its E-core.
  expect_as_in_table("meteorlake", "cpu_core", intel("GNR", "graniterapids"));
  expect_as_in_table("meteorlake", "cpu_atom", intel("LNL", "lunarlake_skymont"));
  expect_as_in_table("amd-zen2", "cpu", kernel + "amdzen2");
  expect_as_in_table("amd-zen4", "cpu", kernel + "amdzen4");
  expect_as_in_table("amd-zen5", "cpu", kernel + "amdzen5");
}

/// A machine for each model of each row of data/x86_cpus.inc.
std::vector<Machine> supported_cpus() {
  std::vector<Machine> machines;
  for (const X86Cpu& cpu : x86_cpus()) {
    for (unsigned model = 0; model < 256; ++model) {
      if (!lists_number(cpu.models, model)) continue;
      const unsigned version = signature(cpu.family, model, cpu.first_stepping);
      const bool is_hybrid = !cpu.atom.microarchitecture.empty();
      machines.push_back(dumped(cpu.vendor == Vendor::amd ? amd_cpu(cpu.family, model)
                                : is_hybrid               ? hybrid_dump(version)
                                                          : intel_cpu(version, 8)));
    }
  }
  return machines;
}

TEST(Portable, EveryNameResolvesOnEverySupportedCpu) {
  for (const Machine& machine : supported_cpus()) {
    const std::string& core = machine.core_pmus.at(0).microarchitecture;
    ASSERT_NE(core, "") << machine.cpu;
    std::string missing;
    for (const PortableName& known : portable_names()) {
      const Event event = one(machine, known.name);
      EXPECT_NE(event.encodings.empty(), event.unavailable.empty());
      if (event.encodings.empty()) missing += fmt::format("{} ", known.name);
    }
    std::string excused = "atomics ";
    if (machine.vendor == Vendor::amd && !lists_word("zen4 zen5", core)) excused += "ref-cycles ";
    if (machine.vendor == Vendor::amd && !core.starts_with("zen"))
      excused += "conditional-branches ";
    if (lists_word("k10 griffin llano bobcat", core)) excused += "loads stores";
    for (const std::string_view name : split(trim(missing), ' ')) {
      EXPECT_TRUE(name.empty() || lists_word(excused, name)) << name << " on " << machine.cpu;
    }
  }
}

/// The path in intel/perfmon of a PMU's table.
std::string perfmon_path(const Machine& machine, const CorePmu& pmu) {
  const std::string id = fmt::format("GenuineIntel-{}-{:X}", machine.x86.family, machine.x86.model);
  std::ifstream mapfile{testing::corpus() + "/events/intel-perfmon/mapfile.csv"};
  for (std::string line; std::getline(mapfile, line);) {
    const auto cells = split(trim(line), ',');
    const bool serves = cells[3] == "core" ||
                        (cells[3] == "hybridcore" && cells[6] == (pmu.atom ? "Atom" : "Core"));
    if (serves && (cells[0] == id || cells[0].starts_with(id + "-["))) {
      return fmt::format("intel-perfmon{}", cells[2]);
    }
  }
  return "none";
}

void expect_rows_as_published(const Machine& machine, const CorePmu& pmu,
                              const VendorTable& table) {
  for (const PortableName& known : portable_names()) {
    const auto rows = find_mappings(known.name, machine.vendor, pmu.microarchitecture);
    if (rows.empty() || rows[0]->source == EventPublisher::libpfm) continue;
    SCOPED_TRACE(fmt::format("{} on {}, {}", known.name, machine.cpu, pmu.name));
    const Encoding encoding = encoding_on(machine, pmu.name, known.name).value();
    EXPECT_EQ(encoding.config, table.config(rows[0]->vendor_name));
    // Before Ice Lake the tables count on hyper-threading, which halves the counters.
    const CounterSet all = table.counters("BR_INST_RETIRED.ALL_BRANCHES") & pmu.counters;
    if (all > 0xf && known.name != "ref-cycles") {
      EXPECT_EQ(encoding.counters & all, table.counters(rows[0]->vendor_name) & all);
    }
  }
}

TEST(Corpus, EveryRowAgreesWithTheTableThatItCites) {
  SKIP_WITHOUT_CORPUS();
  std::map<std::string, int> seen;
  for (const Machine& machine : supported_cpus()) {
    for (const CorePmu& pmu : machine.core_pmus) {
      const std::string path = machine.vendor == Vendor::amd
                                   ? "linux-pmu-events/arch/x86/amd" + pmu.microarchitecture
                                   : perfmon_path(machine, pmu);
      if (seen[path]++ > 0) continue;
      if (const VendorTable table{path}; !table.empty()) {
        expect_rows_as_published(machine, pmu, table);
      }
    }
  }
}

#if defined(__x86_64__)
TEST(Portable, AmdBeforeZen2AgreesWithLibpfm) {
  const std::map<std::string_view, std::string_view> common = {
      {"instructions", "RETIRED_INSTRUCTIONS"}, {"branches", "RETIRED_BRANCH_INSTRUCTIONS"}};
  for (const unsigned family : {0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x17}) {
    const Machine machine = dumped(amd_cpu(family, 4));
    const auto expect_same = [&](std::string_view name, std::string_view vendor_name) {
      Event event = one(machine, name);
      event.proxy = false;
      EXPECT_EQ(show(event), show(machine, vendor_name)) << name << " on " << machine.cpu;
    };
    for (const auto& [name, vendor_name] : common) expect_same(name, vendor_name);
    expect_same("cycles", family == 0x17 ? "CYCLES_NOT_IN_HALT" : "CPU_CLK_UNHALTED");
    expect_same("branch-misses", family == 0x17 ? "RETIRED_BRANCH_INSTRUCTIONS_MISPREDICTED"
                                                : "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS");
    for (const PortableName& known : portable_names()) {
      const auto rows =
          find_mappings(known.name, Vendor::amd, machine.core_pmus[0].microarchitecture);
      if (!rows.empty() && rows[0]->source == EventPublisher::libpfm) {
        expect_same(known.name, rows[0]->vendor_name);
      }
    }
  }
}
#endif

TEST(Portable, NearEventsAreProxies) {
  EXPECT_EQ(show(skylake(), "loads"), "cpu:4:0x81d0");
  EXPECT_EQ(show(zen4(), "loads"), "cpu:4:0x529 proxy");
  EXPECT_EQ(show(zen4(), "llc-misses"), "cpu:4:0x4844 proxy");
  EXPECT_EQ(show(dumped(amd_cpu(0x11, 3)), "loads"), "this CPU has no such event");
}

TEST(Portable, AnUnknownCpuKeepsWhatTheKernelMaps) {
  const Tree tree;
  tree.add("cpu", "type", "4");
  const Machine machine = tree.x86(intel_cpu(signature(19, 0x99)));
  EXPECT_EQ(show(machine, "branch-misses"), "cpu:0:0x5");
  EXPECT_EQ(show(machine, "llc-misses"), "cpu:4:0x412e");
  EXPECT_EQ(show(machine, "loads"), "not mapped for this CPU model");
  EXPECT_EQ(show(tree.x86(amd_cpu(0x1b, 0)), "ref-cycles"), "cpu:0:0x9");
}

TEST(Portable, ArmUsesOnlyEventsThatSysfsVouchesFor) {
  const auto on = [](std::uint64_t midr, std::string_view events, const char* name) {
    const Tree tree;
    tree.add_arm_pmu("pmu", 8, 0, midr, events);
    return show(tree.arm(), name);
  };
  EXPECT_EQ(on(cortex_a57, qemu_events, "instructions"), "pmu:0:0x1");
  for (const char* name : {"loads", "stores", "branches", "l1d-misses", "ref-cycles"}) {
    EXPECT_EQ(on(cortex_a57, qemu_events, name), "this CPU has no such event") << name;
  }
  EXPECT_EQ(on(neoverse_n1, neoverse_events, "loads"), "pmu:8:0x70 proxy");
  EXPECT_EQ(on(neoverse_n1, neoverse_events, "branch-misses"), "pmu:8:0x22");
  EXPECT_EQ(on(neoverse_n1, neoverse_events, "llc-misses"), "pmu:8:0x37 proxy");
  EXPECT_EQ(on(0x610f0000, neoverse_events, "loads"), "this CPU has no such event");
  EXPECT_EQ(on(cortex_a53, "ld_retired=0x06", "loads"), "pmu:8:0x6");
}

TEST(Portable, BigLittleIsPartialWhereOneTypeLacksTheEvent) {
  const Tree tree;
  tree.add_arm_pmu("big", 8, 0, neoverse_n1, neoverse_events);
  tree.add_arm_pmu("little", 9, 1, cortex_a53, qemu_events);
  EXPECT_EQ(show(tree.arm(), "cycles"), "big:8:0x11 little:9:0x11");
  EXPECT_EQ(show(tree.arm(), "cache-misses"), "big:0:0x800000003 little:0:0x900000003");
  EXPECT_EQ(show(tree.arm(), "branches"), "big:8:0x21 partial");
}

TEST(Corpus, ArmRowsAgreeWithTheCommonTables) {
  SKIP_WITHOUT_CORPUS();
  const VendorTable table{"linux-pmu-events/arch/arm64"};
  for (const PortableName& known : portable_names()) {
    for (const PortableMapping* row : find_mappings(known.name, Vendor::arm, "neoverse-n1")) {
      EXPECT_EQ(row->config, table.config(row->vendor_name)) << row->vendor_name;
    }
  }
}

}  // namespace
}  // namespace perftally::events
