// list, plan, doctor, selftest and help.

#include <filesystem>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

TEST_F(Tool, EveryCommandHasHelpThatFitsTheScreen) {
  for (const std::string command : {"", "stat", "merge", "list", "plan", "doctor", "selftest"}) {
    const Ran ran = sh("perftally " + command + " --help");
    EXPECT_EQ(ran.status, 0);
    EXPECT_THAT(ran.out,
                AllOf(HasSubstr("Usage: perftally " + command), Not(ContainsRegex("[^\n]{81}"))));
  }
  EXPECT_THAT(sh("perftally --version").out,
              ContainsRegex("^perftally [0-9]+\\.[0-9]+\\.[0-9]+\n$"));
}

TEST_F(Tool, CommandsThatWrapNothingFailWithTwo) {
  for (const char* arguments :
       {"", "sta", "plan -e nonsense", "plan --cpuid nowhere", "plan extra", "list a b",
        "list --event-dir nowhere", "doctor --jsn", "selftest --engine x", "list >/dev/full"}) {
    const Ran ran = sh(std::string{"perftally "} + arguments);
    EXPECT_EQ(ran.status, 2) << arguments;
    EXPECT_THAT(ran.err, HasSubstr("fix: ")) << arguments;
  }
}

TEST_F(Stat, ListSaysWhatReallyOpens) {
  const json events = json::parse(sh("perftally list --json").out)["events"];
  EXPECT_FALSE(find(events, "name", "page-faults").contains("unavailable"));
  EXPECT_EQ(find(events, "name", "instructions").contains("unavailable"),
            !has_pmu() && !has_translator);
  EXPECT_EQ(find(events, "name", "cycles").contains("unavailable"), !has_pmu());
  EXPECT_THAT(sh("perftally list MINOR").out,
              AllOf(HasSubstr("minor-faults"), Not(HasSubstr("task-clock"))));
}

TEST_F(Tool, PlanShowsGroupsAndEncodings) {
  const json plan = json::parse(sh("perftally plan -e 'page-faults, Task-Clock' --json").out);
  EXPECT_EQ(plan["groups"][0]["pmu"], "software");
  EXPECT_EQ(plan["groups"][0]["events"][1], json::parse(R"({"event": "Task-Clock", "type": 1,
      "config": "0x1", "config1": "0x0", "config2": "0x0", "flags": []})"));
  EXPECT_EQ(plan["unavailable"], json::array());
}

TEST_F(Tool, PlanAccountsForEveryPortableNameOnEveryDump) {
  SKIP_WITHOUT_CORPUS();
  const std::vector<std::string> names{"instructions",  "cycles",     "ref-cycles", "branches",
                                       "branch-misses", "loads",      "stores",     "l1d-misses",
                                       "llc-misses",    "dtlb-misses"};
  std::string flags;
  for (const std::string& name : names) flags += " -e " + name;
  std::map<std::string, std::vector<json>> encodings;
  for (const auto& file : std::filesystem::directory_iterator{corpus() + "/cpuid"}) {
    const std::string cpu = file.path().stem();
    if (file.path().extension() != ".txt" || cpu.starts_with("LICENSE")) continue;
    const json plan =
        json::parse(sh("perftally plan --json --cpuid '" + file.path().string() + "'" + flags).out);
    const auto key = [&](const std::string& name) { return (cpu + ' ').append(name); };
    for (const json& group : plan["groups"]) {
      for (const json& event : group["events"])
        encodings[key(event["event"])].push_back(event["config"]);
    }
    for (const std::string& name : names) {
      if (encodings[key(name)].empty())
        EXPECT_NE(find(plan["unavailable"], "event", name)["reason"], "");
    }
  }
  using ::testing::ElementsAre;
  EXPECT_EQ(encodings.size(), 16 * names.size());
  EXPECT_THAT(encodings["westmere-ep loads"], ElementsAre("0x10b"));
  EXPECT_THAT(encodings["skylake stores"], ElementsAre("0x82d0"));
  EXPECT_THAT(encodings["alderlake dtlb-misses"], ElementsAre("0xe12", "0xe08"));
  EXPECT_THAT(encodings["amd-zen4 cycles"], ElementsAre("0x76"));
  EXPECT_THAT(encodings["qemu-guest cycles"], ElementsAre());
}

TEST_F(Tool, PlanReadsBothKindsOfEventTable) {
  SKIP_WITHOUT_CORPUS();
  const auto config = [&](const char* cpu, const char* tables, const char* event) {
    const Ran ran = sh("cd '" + corpus() + "'; perftally plan --json --cpuid cpuid/" + cpu +
                       ".txt --event-dir events/" + tables + " -e " + event);
    return json::parse(ran.out)["groups"][0]["events"][0]["config"];
  };
  EXPECT_EQ(config("lunarlake", "intel-perfmon", "mem_inst_retired.all_loads"), "0x81d0");
  EXPECT_EQ(config("amd-zen5", "linux-pmu-events", "de_no_dispatch_per_slot.no_ops_from_frontend"),
            "0x1000001a0");
}

TEST_F(Stat, DoctorAgreesWithTheKernel) {
  SKIP_IF_REGISTERS_ARE_IN_REACH();
  const json checks = json::parse(sh("perftally doctor --json").out)["checks"];
  EXPECT_EQ(find(checks, "name", "software events")["status"], "ok");
  EXPECT_EQ(find(checks, "name", "hardware counters")["status"], has_pmu() ? "ok" : "no");
  EXPECT_THAT(sh("perftally doctor").out, HasSubstr("Works now: perftally stat"));
}

TEST_F(Stat, SelftestPassesWhatItCanAndSkipsTheRest) {
  const Ran ran = sh("perftally selftest --engine perf --json");
  EXPECT_EQ(ran.status, 0) << ran;
  const json checks = json::parse(ran.out)["checks"];
  EXPECT_EQ(find(checks, "name", "1,000 fresh pages")["detail"], "read 1,000");
  EXPECT_EQ(find(checks, "name", "1,000 nops")["status"], has_pmu() ? "ok" : "skip");
  EXPECT_EQ(sh("subject filtered 1 perftally selftest --engine perf").status, 1);
}

}  // namespace
}  // namespace perftally::testing
