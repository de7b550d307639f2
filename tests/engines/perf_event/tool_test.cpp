// The tool, on the CPUID and the counts of machines with part of a PMU.

#include <nlohmann/json.hpp>

#include "engines/perf_event/machines.hpp"
#include "support/shell.hpp"

namespace perftally::events::fixtures {
namespace {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class PartialPmu : public ::testing::Test {
 protected:
  /// Its output, as one line.
  std::string plan(const std::string& dump, const std::string& arguments) {
    directory.write("dump", dump);
    return testing::shell(directory,
                          "perftally plan --cpuid dump " + arguments + " 2>&1 | tr -s '\\n ' ' '")
        .out;
  }

  using Rows = std::vector<std::pair<std::string, std::uint64_t>>;

  testing::Ran run_metrics(const Rows& rows, const std::string& arguments) {
    std::string csv;
    for (const auto& [event, count] : rows)
      csv += fmt::format("{},,{},1000,100.00,,\n", count, event);
    directory.write("counts.csv", csv);
    return testing::shell(directory, "perftally metrics counts.csv " + arguments);
  }
  std::map<std::string, json> metrics(const Rows& rows, const std::string& arguments) {
    const testing::Ran ran = run_metrics(rows, "--json " + arguments);
    EXPECT_EQ(ran.status, 0) << ran;
    std::map<std::string, json> by_name;
    const json result = json::parse(ran.out);
    for (const json& row : result.at("metrics")) by_name[row.at("name")] = row;
    return by_name;
  }

  /// In millions.
  static Rows shares(std::array<std::uint64_t, 5> counts, const std::string& modes = "") {
    Rows rows;
    for (const char* event :
         {"slots", "topdown-retiring", "topdown-bad-spec", "topdown-fe-bound", "topdown-be-bound"})
      rows.emplace_back(event + modes, counts[rows.size()] * 1'000'000);
    return rows;
  }

  void expect_no_tree(const Rows& rows, const std::string& arguments, const std::string& cause) {
    const auto all = metrics(rows, "-M TopdownL1 " + arguments);
    EXPECT_GE(all.size(), 4);
    for (const auto& [name, row] : all) {
      EXPECT_EQ(row.at("status"), "unavailable") << name;
      EXPECT_EQ(row.at("bottleneck"), false) << name;
      EXPECT_THAT(row.value("reason", ""), HasSubstr(cause)) << name;
    }
  }

  TempDir directory;
  const std::string ice_lake = "--cpuid GenuineIntel-6-6A";
};

TEST_F(PartialPmu, SharesMustAddUpToTheSlots) {
  const Rows equal = shares({40, 40, 40, 40, 40});
  for (const char* cpu : {"6-6A", "6-8F", "6-AD"})
    expect_no_tree(equal, fmt::format("--cpuid GenuineIntel-{}", cpu), "400% of the slots");
  expect_no_tree(equal, "", "400% of the slots");
  EXPECT_THAT(run_metrics(equal, "").out, HasSubstr("unreliable"));
  expect_no_tree(shares({100, 10, 5, 15, 20}), ice_lake, "50% of the slots");
  expect_no_tree(shares({100, 40, 10, 30, 40}), ice_lake, "120% of the slots");
  expect_no_tree(shares({100, 0, 0, 0, 0}), ice_lake, "0% of the slots");
  EXPECT_THAT(metrics({equal.begin() + 1, equal.end()}, "-M retiring " + ice_lake)
                  .at("tma_retiring")
                  .value("reason", ""),
              HasSubstr("all the same"));
  EXPECT_EQ(metrics(shares({100, 25, 25, 25, 25}), ice_lake).at("tma_retiring").at("value"), 25);
}

TEST_F(PartialPmu, SharesAreCheckedForEachTypeOfCoreAndLevel) {
  Rows rows = shares({40, 40, 40, 40, 40});
  for (auto& [event, count] : rows) event = fmt::format("cpu_core/{}/", event);
  EXPECT_THAT(run_metrics(rows, "-M retiring --cpuid GenuineIntel-6-BD").out, HasSubstr("400%"));

  rows = shares({100, 20, 10, 30, 40});
  rows.emplace_back("topdown-mem-bound", 100'000'000);
  EXPECT_THAT(run_metrics(rows, "-M memory_bound --cpuid GenuineIntel-6-8F").out,
              HasSubstr("unreliable"));
}

TEST_F(PartialPmu, FilteredEventsMakeNoTree) {
  const auto skylake_rows = [](std::uint64_t frontend, std::uint64_t others) {
    return Rows{{"cycles", 1'000'000},
                {"IDQ_UOPS_NOT_DELIVERED.CORE", frontend},
                {"UOPS_ISSUED.ANY", others},
                {"UOPS_RETIRED.RETIRE_SLOTS", others},
                {"INT_MISC.RECOVERY_CYCLES", 0}};
  };
  const std::string cpu = "--cpuid GenuineIntel-6-55";
  expect_no_tree(skylake_rows(0, 0), cpu, "nothing retired");
  EXPECT_THAT(metrics(skylake_rows(3'000'000, 3'000'000), "-M TopdownL1 " + cpu)
                  .at("tma_backend_bound")
                  .value("reason", ""),
              HasSubstr("-50%"));
  expect_no_tree({{"cycles", 1'000'000},
                  {"de_no_dispatch_per_slot.no_ops_from_frontend", 0},
                  {"de_no_dispatch_per_slot.backend_stalls", 0},
                  {"de_no_dispatch_per_slot.smt_contention", 0},
                  {"de_src_op_disp.all", 1'200'000},
                  {"ex_ret_ops", 1'000'000}},
                 "--cpuid AuthenticAMD-25-61", "20% of the slots");
}

TEST_F(PartialPmu, EachSetOfModesHasItsTree) {
  Rows rows = shares({100, 20, 10, 10, 60}, ":u");
  for (const auto& row : shares({10, 1, 0, 7, 2}, ":k")) rows.push_back(row);
  const auto all = metrics(rows, ice_lake);
  EXPECT_NEAR(all.at("tma_backend_bound").at("value"), 60, 1e-9);
  EXPECT_EQ(all.at("tma_backend_bound").at("bottleneck"), true);
  EXPECT_NEAR(all.at("tma_frontend_bound:k").at("value"), 70, 1e-9);
  EXPECT_EQ(all.at("tma_frontend_bound:k").at("bottleneck"), true);
  EXPECT_EQ(all.at("tma_backend_bound").value("modes", ""), "u");
  EXPECT_EQ(all.at("tma_backend_bound:k").at("bottleneck"), false);
  EXPECT_THAT(run_metrics(rows, "-M topdown " + ice_lake).out,
              ContainsRegex("top-down · :u.*top-down · :k.*├ tma_fetch_latency:k"));
}

TEST_F(PartialPmu, AnEventThatCpuidMarksAbsentIsUnavailable) {
  const std::string guest = IntelCpu{.absent = 1 << 4}.dump();
  for (const std::string event : {"llc-misses", "cache-misses", "r412e"})
    EXPECT_THAT(plan(guest, "-e " + event), HasSubstr("unavailable " + event + " the hypervisor"));
}

TEST_F(PartialPmu, AGuestOnAHybridModelGetsOnlyArchitecturalEvents) {
  EXPECT_THAT(plan(IntelCpu{.model = meteor_lake, .fixed = 3}.dump(), "-e llc-misses,dtlb-misses"),
              AllOf(HasSubstr("0x412e"), HasSubstr("unavailable dtlb-misses this CPU has two")));
}

TEST_F(PartialPmu, AGuestCountsOneThreadForAnyThread) {
  EXPECT_THAT(plan(IntelCpu{.model = skylake_server}.dump(), "-e INT_MISC.RECOVERY_CYCLES_ANY"),
              AllOf(HasSubstr("config 0x10d proxy"), HasSubstr("AnyThread")));
}

TEST_F(PartialPmu, TopdownNamesTheTrueCause) {
  for (const std::string& zen : {amd_cpu(0x17, 0x31), amd_cpu(0x19, 0x01)})
    EXPECT_THAT(plan(zen, "-M topdown"), AllOf(HasSubstr("Zen 4"), Not(HasSubstr("--event-dir"))));
  EXPECT_THAT(plan(amd_cpu(0x19, 0x61), "-M TopdownL3"),
              AllOf(HasSubstr("end at level 2"), Not(HasSubstr("--event-dir"))));
  EXPECT_THAT(plan(intel_cpu(signature(6, 0x3c)), "-M topdown"), HasSubstr("--event-dir"));
  EXPECT_THAT(plan(IntelCpu{.fixed = 3}.dump(), "-M topdown"),
              AllOf(HasSubstr("hypervisor does not give"), Not(HasSubstr("this CPU has no"))));
}

}  // namespace
}  // namespace perftally::events::fixtures
