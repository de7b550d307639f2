// The files of a job's ranks: their names, reading them, and `merge`.

#include <sstream>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using ::testing::MatchesRegex;

constexpr std::uint64_t largest = ~std::uint64_t{0};

/// Tests may themselves run in a job.
constexpr const char* no_launcher =
    "unset ${!OMPI_*} ${!PMI*} ${!MV2_*} ${!PALS_*} ${!FLUX_*} ${!SLURM_*} ${!MPI_*}\n";

class Ranks : public Stat {
 protected:
  Ran stat_under(const std::string& variables, const std::string& arguments) {
    return sh(no_launcher + variables + " perftally stat -e page-faults " + arguments);
  }
};

TEST_F(Ranks, TheInnermostLauncherGivesTheRank) {
  const std::string step = "SLURM_JOB_ID=9 SLURM_PROCID=1 SLURM_STEP_NUM_TASKS=2 SLURM_NTASKS=64 ";
  const std::vector<std::tuple<std::string, int, json>> cases{
      {step, 1, 2},
      {step + "PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.9.0", 1, 2},
      {step + "PMIX_RANK=5 PMIX_NAMESPACE=prterun", 5, nullptr},
      {step + "PMI_RANK=1 PMI_SIZE=2 OMPI_COMM_WORLD_RANK=5 OMPI_COMM_WORLD_SIZE=8", 5, 8},
      {step + "PMIX_RANK=1 PMI_RANK=05 PMI_SIZE=8", 5, 8},
      {step + "MV2_COMM_WORLD_RANK=5 MV2_COMM_WORLD_SIZE=8", 5, 8},
      {step + "FLUX_TASK_RANK=5 FLUX_JOB_SIZE=8", 5, 8},
      {"PALS_RANKID=5", 5, nullptr},
      {"SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=64", 0, 1}};
  for (const auto& [variables, rank, ranks] : cases) {
    sh("rm -f r*");
    const Ran ran = stat_under(variables, "--save 'r{rank}' true");
    EXPECT_THAT(ran.err, Not(HasSubstr("warning"))) << variables;
    json saved = load("r" + std::to_string(rank));
    EXPECT_EQ(saved["rank"], rank) << variables;
    EXPECT_EQ(saved["ranks"], ranks) << variables;
  }
}

TEST_F(Ranks, OnlyTheThreeFieldsExpand) {
  const Ran ran =
      stat_under("PMI_RANK=3", R"(-o 'o{rank}{rank}' --save '%p{x}{{rank}}{host}-{pid}{' \
      sh -c 'printf %s "$(uname -n)-$PPID"')");
  const json saved = load("%p{x}{3}" + ran.out + "{");
  EXPECT_EQ(saved["host"].get<std::string>() + "-" + saved["pid"].dump(), ran.out);
  EXPECT_THAT(directory.read("o33"), HasSubstr("page-faults"));

  stat_under("", "--save 'plain{}' true");
  EXPECT_FALSE(load("plain{}").contains("host"));
}

TEST_F(Ranks, NoRankIsAnErrorBeforeTheCommandRuns) {
  for (const char* variables :
       {"", "PMI_RANK=../x SLURM_PROCID=1", "PMI_RANK=-1", "PMIX_RANK=4294967294"}) {
    const Ran ran = stat_under(variables, "--save 'r{rank}' touch ran");
    EXPECT_EQ(ran.status, 125) << variables;
    EXPECT_THAT(ran.err, AllOf(HasSubstr("cannot expand {rank}"), HasSubstr("fix: ")));
    EXPECT_EQ(sh("ls -A").out.find('r'), std::string::npos);
  }
  EXPECT_EQ(stat_under("PMI_RANK=x", "--save plain true").status, 0);
}

TEST_F(Ranks, ASharedNameIsWarnedOf) {
  const auto errors = [&](const std::string& local_rank, const std::string& flags) {
    return stat_under("PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=" + local_rank, flags + " true").err;
  };
  EXPECT_THAT(errors("0", "--save a.json"),
              AllOf(HasSubstr("warning"), HasSubstr("--save 'a.{rank}.json'")));
  EXPECT_THAT(errors("0", "-o a"), HasSubstr("warning"));
  EXPECT_THAT(errors("1", "--save '{host}'"), HasSubstr("warning"));
  for (const char* flags : {"--save '{host}'", "--save '{pid}'", "--save a.003.json",
                            "--save /dev/null", "-o a --append"}) {
    EXPECT_THAT(errors("0", flags), Not(HasSubstr("warning"))) << flags;
  }
}

TEST_F(Ranks, RepeatableKeepsTheLaunchersVariablesOnlyInAJobOfSeveral) {
  const std::string flags = "--repeatable env";
  EXPECT_THAT(stat_under("PMI_RANK=1 PMI_SIZE=2 UCX_TLS=sm OTHER=1", flags).out,
              AllOf(HasSubstr("PMI_RANK=1"), HasSubstr("UCX_TLS=sm"), Not(HasSubstr("OTHER"))));
  EXPECT_THAT(stat_under("SLURM_JOB_ID=9 SLURM_PROCID=0 SLURM_NTASKS=4", flags).out,
              AllOf(HasSubstr("LANG="), Not(HasSubstr("SLURM"))));
}

class Mpi : public Tool {
 protected:
  void SetUp() override {
    if (!has_translator) GTEST_SKIP() << "the known program is for x86-64";
    if (sh("command -v mpirun.mpich").status != 0) GTEST_SKIP() << "MPICH is not installed";
    const Ran built = sh(R"(programs=$SOURCE/tests/support/programs
        cc -nostdlib -static "$programs/by_rank.S" -o by_rank &&
        cc -shared -fPIC "$programs/loopback_only.c" -o loopback_only.so)");
    ASSERT_EQ(built.status, 0) << built;
  }

  Ran mpirun(const std::string& command) {
    const Ran ran = sh(std::string{no_launcher} +
                       "LD_PRELOAD=$PWD/loopback_only.so mpirun.mpich -launcher fork -iface lo "
                       "-hosts 127.0.0.1 -genv LD_PRELOAD '' -n 2 " +
                       command);
    EXPECT_EQ(ran.status, 0) << ran;
    return ran;
  }
};

TEST_F(Mpi, MergeGivesTheSumOfTheRanks) {
  mpirun("perftally stat --engine soft -e instructions --save 'rank{rank}.json' ./by_rank");
  EXPECT_EQ(value(load("rank0.json"), "instructions"), 1'000'000);
  EXPECT_EQ(value(load("rank1.json"), "instructions"), 2'000'000);

  const Ran ran = sh("perftally merge rank*.json --save saved");
  EXPECT_THAT(ran.out, AllOf(HasSubstr("sum of 2 ranks on 1 host"),
                             ContainsRegex("instructions +3,000,000\n"),
                             ContainsRegex("instructions +1.000 M +0 +1.500 M +2.000 M +1 "
                                           "+500,000 +33.3%\n")));
  EXPECT_EQ(value(load(), "instructions"), 3'000'000);
  EXPECT_EQ(row(load(), "instructions")["status"], "exact");
  EXPECT_EQ(load()["notes"], json::array());
}

TEST_F(Mpi, RanksStillReachTheLauncher) {
  directory.write("rank.sh", R"(ask() { echo "$1" >&"$PMI_FD" && read -r answer <&"$PMI_FD"; }
      ask 'cmd=init pmi_version=1 pmi_subversion=1' && ask cmd=barrier_in && echo "$answer"
      ask cmd=finalize)");
  for (const std::string flags : {"--engine soft", "--engine soft --repeatable"}) {
    EXPECT_EQ(mpirun("perftally stat -e instructions " + flags + " bash rank.sh").out,
              "cmd=barrier_out\ncmd=barrier_out\n");
  }
}

TEST_F(Mpi, TheTestsLauncherListensOnlyOnLoopback) {
  EXPECT_THAT(mpirun(R"(sh -c 'ss -Hltunp | grep "pid=$PPID," | tr -s " " | cut -d" " -f5')").out,
              MatchesRegex("(127\\.0\\.0\\.1:[0-9]+\n)+"));
}

json count(const std::string& event, const json& value, const json& more = json::object()) {
  json made{{"event", event},   {"counted_as", event},
            {"value", value},   {"status", value.is_null() ? "unavailable" : "counted"},
            {"engine", "perf"}, {"enabled_ns", 100},
            {"running_ns", 100}};
  made.update(more);
  return made;
}

class Merge : public Tool {
 protected:
  /// Writes rN, for rank N of 3.
  void save(int rank, const std::vector<json>& counts, const json& more = json::object()) {
    json result{{"format", 1}, {"command", {"app"}}, {"elapsed_ns", 1000 + rank}, {"rank", rank},
                {"ranks", 3},  {"host", "node"},     {"counts", counts}};
    result.update(more);
    directory.write("r" + std::to_string(rank), result.dump());
  }

  /// Also checks the text's width, and that the result reads back as it is.
  json merge(const std::string& files) {
    const Ran ran = sh("perftally merge --save saved " + files);
    EXPECT_EQ(ran.status, 0) << ran;
    text = ran.out;
    std::istringstream lines{text};
    for (std::string line; std::getline(lines, line);)
      EXPECT_LE(std::ranges::count_if(line, [](char c) { return (c & 0xc0) != 0x80; }), 80) << line;
    EXPECT_EQ(sh("perftally merge --json saved").out, directory.read("saved"));
    return load();
  }

  void expect_refused(const std::string& arguments, const std::string& cause) {
    const Ran ran = sh("perftally merge " + arguments);
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_EQ(ran.out, "");
    EXPECT_THAT(ran.err, AllOf(ContainsRegex(cause), HasSubstr("fix: ")));
  }

  static json metric(const json& saved, const std::string& name) {
    return find(saved["metrics"], "name", name);
  }

  std::string text;
};

TEST_F(Merge, SumsExactlyAndRecomputesMetrics) {
  constexpr std::uint64_t big = (std::uint64_t{1} << 62) + 1;
  const std::string long_name(70, 'x');
  save(0, {count("instructions", 100), count("cycles", 100), count(long_name, big)});
  save(1, {count("instructions", 800), count("cycles", 200), count(long_name, big + 2)});
  save(2, {count("cycles", 300), count("instructions", 300), count(long_name, big + 4)});
  const Ran ran = sh("perftally merge r2 r0 --json r1");
  const json sums = json::parse(ran.out);
  EXPECT_EQ(row(sums, long_name)["value"].dump(), std::to_string(3 * big + 6));
  EXPECT_NEAR(row(sums, long_name)["spread"]["stddev"].get<double>(), 1.633, 0.001);
  EXPECT_EQ(metric(sums, "ipc")["value"], 2.0);
  EXPECT_EQ(sums["elapsed_ns"], 1002);

  json spread = row(sums, "instructions")["spread"];
  EXPECT_NEAR(spread["stddev"].get<double>(), 294.392, 0.001);
  spread.erase("stddev");
  EXPECT_EQ(spread, json::parse(R"({"min": 100, "min_rank": 0, "min_file": "r0", "mean": 400,
      "max": 800, "max_rank": 1, "max_file": "r1", "imbalance_percent": 100})"));
  merge("r0 r1 r2");
  EXPECT_THAT(text, AllOf(HasSubstr("13,835,058,055,282,163,721"), HasSubstr("4.612 E")));
}

TEST_F(Merge, KeepsTheWeakestStatusAndEveryFlag) {
  const std::string event = "mem_load_l3_miss_retired.remote_dram";
  save(0, {count(event, 1'000'000, {{"status", "exact"}, {"engine", "later"}, {"flags", {"new"}}})},
       {{"unknown", {{"key", 1}}}, {"ranks", 2}});
  save(1, {count(event, 2'000'000, {{"status", "Scaled"}, {"flags", {" Proxy"}}})}, {{"ranks", 2}});
  const json sum = row(merge("r0 r1"), event);
  EXPECT_EQ(sum["status"], "scaled");
  EXPECT_EQ(sum["flags"], json({"proxy", "new"}));
  EXPECT_EQ(sum["engines"], json({"later", "perf"}));
  EXPECT_THAT(text, AllOf(HasSubstr("~3,000,000"), HasSubstr("different engines")));
}

TEST_F(Merge, WhatSomeFilesLackIsPartialAndNeverZero) {
  const json denied = count("cycles", nullptr, {{"reason", "denied"}});
  save(0, {count("instructions", 10), count("cycles", 10), count("loads", nullptr)});
  save(1, {count("instructions", 10), denied});
  save(2, {count("instructions", 10)});
  const json sums = merge("r0 r1 r2");
  EXPECT_EQ(row(sums, "cycles")["flags"], json({"partial"}));
  EXPECT_EQ(row(sums, "cycles")["values"], json({10, nullptr, nullptr}));
  EXPECT_EQ(row(sums, "cycles")["spread"]["min"], 10);
  EXPECT_EQ(row(sums, "instructions")["flags"], json::array());
  EXPECT_EQ(row(sums, "loads")["value"], nullptr);
  EXPECT_EQ(metric(sums, "ipc")["value"], nullptr);
  EXPECT_THAT(text, HasSubstr("cycles is partial: it has no value for ranks 1-2 (denied)"));
}

TEST_F(Merge, WhatCannotBeAddedIsUnavailable) {
  save(0, {count("big", largest), count("mode", 1), count("unit", 1), count("fine", 1)});
  save(1, {count("big", 1), count("mode", 1, {{"counted_as", "mode:u"}}),
           count("unit", 1, {{"unit", "MiB"}}), count("fine", 1)});
  const json sums = merge("r0 r1");
  EXPECT_THAT(row(sums, "big")["reason"].dump(), HasSubstr("64 bits"));
  EXPECT_EQ(row(sums, "big")["spread"]["max"], largest);
  EXPECT_THAT(row(sums, "mode")["reason"].dump(), HasSubstr("but mode:u for rank 1"));
  EXPECT_THAT(row(sums, "unit")["reason"].dump(), HasSubstr("MiB"));
  EXPECT_EQ(sum(sums, "big") + sum(sums, "mode") + sum(sums, "unit"), 0);
  EXPECT_EQ(value(sums, "fine"), 2);
}

TEST_F(Merge, SumsCgroupsAndRegionsByName) {
  const auto part = [](const char* cgroup, int cpu, const json& value) {
    return count("cycles", value, {{"cgroup", cgroup}, {"cpu", cpu}});
  };
  const auto rest = [](int whole, const char* region) {
    return json{{"total", {{"counts", {count("cycles", whole)}}}},
                {"regions", {{{"name", region}, {"calls", 2}, {"counts", {count("cycles", 7)}}}}}};
  };
  save(0, {part("a", 0, 1), part("a", 1, 2), part("a/b", 0, 1), part("a/b", 1, nullptr)},
       rest(3, "solve"));
  save(1, {part("c", 0, 100)}, rest(100, "write"));
  save(2, {part("a", 0, 10), part("a", 1, 20)}, rest(30, "solve"));
  const json sums = merge("r0 r1 r2");
  EXPECT_EQ(value(sums["total"], "cycles"), 133);
  const json a = find(sums["counts"], "cgroup", "a");
  EXPECT_EQ(a["values"], json({3, 30}));
  EXPECT_EQ(a["flags"], json::array());
  EXPECT_EQ(a["spread"]["max_rank"], 2);
  EXPECT_EQ(find(sums["counts"], "cgroup", "a/b")["flags"], json({"partial"}));
  EXPECT_EQ(find(sums["regions"], "name", "solve")["calls"], 4);
  EXPECT_EQ(value(find(sums["regions"], "name", "solve"), "cycles"), 14);
  EXPECT_THAT(text, HasSubstr("cgroup a · in 2 of 3 ranks"));
}

TEST_F(Merge, ACgroupsElapsedTimeIsNotSummedOverItsCpus) {
  std::vector<json> rows;
  for (const int end : {10, 20}) {
    for (const int cpu : {0, 1})
      rows.push_back(
          count("duration_time", 10, {{"cgroup", "a"}, {"cpu", cpu}, {"interval_end_ns", end}}));
  }
  save(0, rows, {{"total", {{"counts", {count("duration_time", 20)}}}}});
  EXPECT_EQ(value(merge("r0"), "duration_time"), 20);
}

TEST_F(Merge, AnIntervalWithCountingOffIsNoGap) {
  const auto interval = [](const char* cgroup, int end, const json& value, const char* reason) {
    return count("cycles", value,
                 {{"cgroup", cgroup}, {"interval_end_ns", end}, {"reason", reason}});
  };
  const char* off = "not counted: counting was off";
  save(0,
       {interval("a", 1, nullptr, off), interval("b", 1, nullptr, off),
        interval("c", 1, nullptr, off), interval("a", 2, 5, ""), interval("b", 2, 5, ""),
        interval("b", 3, nullptr, "never scheduled")},
       {{"total", {{"counts", {count("cycles", 10)}}}}, {"ranks", 1}});
  const json rows = merge("r0")["counts"];
  EXPECT_EQ(find(rows, "cgroup", "a")["flags"], json::array());
  EXPECT_EQ(find(rows, "cgroup", "b")["partial_reason"], "never scheduled");
  EXPECT_EQ(find(rows, "cgroup", "c")["reason"], off);
}

TEST_F(Merge, WholeNodesKeepTheMetricsOfTheirClock) {
  for (const int rank : {0, 1}) {
    save(rank, {count("cpu-clock", 2002), count("cycles", 6006)},
         {{"cpus", {0, 1}}, {"host", std::to_string(rank)}});
  }
  EXPECT_EQ(metric(merge("r0 r1"), "ghz")["value"], 3.0);
  EXPECT_THAT(text, HasSubstr("4.00 CPUs, busy or idle"));
}

TEST_F(Merge, MergingInStepsGivesTheSame) {
  const json twice = count("cycles", 5);
  save(0, {count("cycles", 1), twice}, {{"notes", {"all", "mine"}}});
  save(1, {count("cycles", 2), twice, count("loads", 1)}, {{"notes", {"all"}}, {"exit_status", 3}});
  save(2, {count("cycles", 4), twice}, {{"notes", {"all"}}, {"command", {"other"}}});
  const json at_once = merge("r0 r1 r2");
  EXPECT_EQ(at_once["counts"][0]["value"], 7);
  EXPECT_EQ(at_once["counts"][1]["value"], 15);
  EXPECT_THAT(text, AllOf(HasSubstr("note: all\n"), HasSubstr("note: rank 0: mine\n")));
  sh("perftally merge r1 r2 --save rest");
  EXPECT_EQ(merge("r0 rest"), at_once);
  expect_refused("rest r1", "rank 1 is there twice");
}

TEST_F(Merge, ASumIsPartialForAsLongAsRanksAreMissing) {
  for (const int rank : {0, 1}) save(rank, {count("cycles", 1), count("loads", 1)});
  save(2, {count("cycles", 1), count("loads", 1, {{"flags", {"partial"}}})});
  EXPECT_EQ(row(merge("r1 r2"), "cycles")["flags"], json({"partial"}));
  EXPECT_EQ(sh("mv saved rest; perftally compare --fail-above cycles=1 rest rest").status, 2);
  const json whole = merge("r0 rest");
  EXPECT_EQ(row(whole, "cycles")["flags"], json::array());
  EXPECT_EQ(row(whole, "loads")["flags"], json({"partial"}));

  json released = load("rest");
  released["counts"][0]["flags"] = json::array();
  directory.write("rest", released.dump());
  EXPECT_EQ(sh("perftally compare --fail-above cycles=1 rest rest").status, 2);
}

TEST_F(Merge, SumsFunctionsSoThatTheyStillAddUp) {
  const auto function = [](const char* name, const char* module, int value) {
    return json{{"name", name}, {"module", module}, {"counts", {{"instructions", value}}}};
  };
  save(0, {count("instructions", 30)},
       {{"functions", {function("f", "a", 20), function("g", "a", 10)}}});
  save(1, {count("instructions", 43)},
       {{"functions", {function("g", "a", 40), function("g", "b", 3)}}});
  save(2, {count("instructions", 7)});
  const json expected{function("g", "a", 50), function("f", "a", 20),
                      function("[not counted by function]", "", 7), function("g", "b", 3)};
  EXPECT_EQ(merge("r0 r1 r2")["functions"], expected);
  EXPECT_THAT(text, ContainsRegex("62.5% +50 +g +a\n"));
  sh("perftally merge r1 r2 --save rest");
  EXPECT_EQ(merge("r0 rest")["functions"], expected);
}

TEST_F(Merge, SumsEachRunOfRepeatedResults) {
  const auto save_runs = [&](int rank, const json& one) {
    save(rank, {one}, {{"regions", {{{"name", "solve"}, {"calls", 1}, {"counts", {one}}}}}});
  };
  save_runs(0, count("loads", 20, {{"runs", {10, 20, 30}}}));
  save_runs(1, count("loads", 150, {{"runs", {100, 200}}}));
  save_runs(2, count("loads", 1000, {{"status", "exact"}}));
  const json sums = merge("r0 r1 r2");
  EXPECT_EQ(row(sums, "loads")["runs"], json({1110, 1220}));
  EXPECT_EQ(row(sums["regions"][0], "loads")["runs"], json({1110, 1220}));
  save_runs(2, count("loads", 1000));
  EXPECT_FALSE(row(merge("r0 r1 r2"), "loads").contains("runs")) << "its noise is not known";
}

TEST_F(Merge, KeepsTheControlsThatBearOnTheSum) {
  save(0, {count("loads", 1)}, {{"controls", {{"geometry", "l1d=32K"}, {"output", "pipe"}}}});
  save(1, {count("loads", 2)}, {{"controls", {{"cut_short", "--timeout"}, {"output", "null"}}}});
  save(2, {count("loads", 3)}, {{"controls", {{"geometry", "l1d=64K"}}}});
  EXPECT_EQ(merge("r0 r1")["controls"],
            json({{"geometry", "l1d=32K"}, {"cut_short", "--timeout"}, {"output", "mixed"}}));
  expect_refused("r0 r1 r2", "l1d=64K");
}

TEST_F(Merge, AResultThatAFailedMergeLeftIsNotTakenForItsOwn) {
  save(0, {count("cycles", 1)});
  merge("r0");
  expect_refused("absent --save saved", "cannot read absent");
  expect_refused("saved", "saved is an earlier run's");
}

TEST_F(Merge, NotesWhatMayMislead) {
  save(0, {count("cycles", 1)}, {{"cpus", {0, 1}}});
  save(2, {count("cycles", 1)}, {{"cpus", {1}}, {"exit_status", 139}, {"machine", {{"cpu", "Z"}}}});
  const json sums = merge("r0 r2");
  EXPECT_EQ(sums["exit_status"], 139);
  EXPECT_EQ(sums["missing_ranks"], 1);
  EXPECT_EQ(row(sums, "cycles")["flags"], json({"disturbed", "partial"}));
  EXPECT_THAT(text, AllOf(HasSubstr("2 of 3 ranks"), HasSubstr("no file was given for rank 1"),
                          HasSubstr("exit 139 (rank 2)"), HasSubstr("the CPUs differ"),
                          HasSubstr("all of CPU 1 on node")));

  save(0, {count("cycles", 1)}, {{"ranks", 1}});
  sh("cp r0 copy");
  EXPECT_EQ(value(merge("r0 copy"), "cycles"), 2);
  EXPECT_EQ(row(load(), "cycles")["flags"], json({"disturbed"}));
  EXPECT_THAT(text, HasSubstr("r0 and copy look like copies"));
}

TEST_F(Merge, RefusesFilesThatDoNotBelongTogether) {
  save(0, {count("cycles", 1)});
  save(1, {count("cycles", 1)}, {{"ranks", 2}});
  sh("cp r0 copy; ln r0 link; ln -s r0 symlink");
  expect_refused("", "nothing to merge");
  expect_refused("r0 r0", "r0 is named twice");
  expect_refused("r0 link", "r0 and link are the same file");
  expect_refused("r0 copy", "rank 0 is there twice: from r0 and from copy");
  expect_refused("r0 r1 --save out", "r0 is from a job of 3 ranks, and r1 from one of 2");
  EXPECT_FALSE(exists("out"));
  expect_refused("r0 --save symlink", "would overwrite the input r0");
  expect_refused("r0 --save none/out", "cannot write none/out");
  EXPECT_EQ(directory.read("r0"), directory.read("copy"));
}

TEST_F(Merge, ABadFileIsNamedWithTheCause) {
  const std::string start = R"({"format": 1, "elapsed_ns": 1, "counts": )";
  const std::string a_row = start + R"([{"event": "e", "status": "counted", "value": )";
  const std::vector<std::pair<std::string, std::string>> cases{
      {" \n", "is empty"},
      {start + "[{\"eve", "is cut short"},
      {"{}\n{}\n", "is not one JSON value in UTF-8: see line 2"},
      {"\xff\xfe{", "is not in UTF-8"},
      {"[1]", "is not a saved result"},
      {R"({"format": 2})", "has format 2"},
      {R"({"format": "1"})", "is damaged: .format"},
      {start + std::string(100'000, '[') + std::string(100'000, ']') + "}", "is nested too deeply"},
      {start + "{}}", "is damaged: .counts should be a list"},
      {start + "[3]}", "is damaged: .counts.0. should be an object"},
      {a_row + "null}]}", "is damaged: .counts.0..value"},
      {a_row + R"(1, "value": 2}]})", "is damaged: .counts.0..value is there twice"},
      {a_row + R"(1, "flags": ["partial."]}]})", "is damaged: .counts.0..flags.0."},
      {a_row + "-1}]}", "is damaged: .counts.0..value"},
      {a_row + "1e17}]}", "is damaged: .counts.0..value"},
      {a_row + "18446744073709551616}]}", "is damaged: .counts.0..value"},
      {a_row + "1e999}]}", "holds a number that is too large"},
      {a_row + R"(1, "scale": 0}]})", "is damaged: .counts.0..scale"},
      {a_row + R"(1, "cpu": 0}]})", "is damaged: .total.counts"},
      {a_row + R"(1}], "rank": 2, "ranks": 2})", "is damaged: .ranks"},
      {a_row + R"(1, "values": [2]}], "merged": [{"file": "f", "elapsed_ns": 1}]})",
       "is damaged: .counts.0..value should be the sum"}};
  for (const auto& [content, cause] : cases) {
    directory.write("bad", content);
    expect_refused("bad", "bad " + cause);
  }
  expect_refused("absent", "cannot read absent");
  expect_refused(".", "cannot read .: Is a directory");
}

TEST_F(Merge, TakesThousandsOfFilesWithFewDescriptors) {
  for (int rank = 0; rank < 2000; ++rank) save(rank, {count("cycles", rank)}, {{"ranks", 2000}});
  const json sums = json::parse(sh("ulimit -n 16; perftally merge --json r*").out);
  EXPECT_EQ(value(sums, "cycles"), 1999 * 1000);
  EXPECT_EQ(row(sums, "cycles")["spread"]["max_rank"], 1999);
}

}  // namespace
}  // namespace perftally::testing
