#include <fmt/core.h>

#include <filesystem>
#include <fstream>

#include "base/text.hpp"
#include "metrics/formula.hpp"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using Shares = std::map<std::string, double>;

// Of 1,000,000 slots: 10% in the front end, 5% badly speculated, 60% in the back end, 25% retiring.
const std::vector<std::pair<std::string, std::string>> golden_cove = {
    {"1000000", "slots"},
    {"100000", "topdown-fe-bound"},
    {"50000", "topdown-bad-spec"},
    {"600000", "topdown-be-bound"},
    {"250000", "topdown-retiring"},
    {"70000", "topdown-fetch-lat"},
    {"40000", "topdown-br-mispredict"},
    {"450000", "topdown-mem-bound"},
    {"20000", "topdown-heavy-ops"},
    {"10000", "INT_MISC.UOP_DROPPING"}};

/// A line for each of those counts: `form`, with the value for $V and the event for $E.
std::string lines(const std::string& form) {
  std::string text;
  for (const auto& [value, event] : golden_cove) {
    std::string line = form;
    line.replace(line.find("$V"), 2, value);
    text += line.replace(line.find("$E"), 2, event) + '\n';
  }
  return text;
}

class Metrics : public Tool {
 protected:
  json offline(const std::string& arguments) {
    const Ran ran = sh("perftally metrics --json " + arguments);
    EXPECT_EQ(ran.status, 0) << ran;
    return json::parse(ran.status == 0 ? ran.out : "{}");
  }
  json of_text(const std::string& text, const std::string& arguments = "") {
    return offline(arguments + ' ' + directory.write("counts", text));
  }
  static json named(const json& result, const std::string& name) {
    return find(result.at("metrics"), "name", name);
  }
  static void expect_shares(const json& result, const Shares& shares, double tolerance = 0.05) {
    for (const auto& [name, share] : shares)
      EXPECT_NEAR(named(result, "tma_" + name).at("value").get<double>(), share, tolerance) << name;
  }
  static std::string sample(const std::string& name) {
    return ' ' + corpus() + "/sysfs/perf-stat/topdown/" + name;
  }
  static std::string dump(const std::string& name) {
    return " --cpuid " + corpus() + "/cpuid/" + name + ".txt";
  }
  const std::string linux_tables = " --event-dir " + corpus() + "/events/linux-pmu-events";
};

TEST_F(Metrics, TheTextIsATreeThatMarksTheBottleneck) {
  directory.write("counts", lines("$V,,$E,500,100.00,,"));
  EXPECT_EQ(sh("perftally metrics --cpuid GenuineIntel-6-8F - < counts").out,
            R"(GenuineIntel-6-8F-0 (goldencove)

  top-down
  tma_frontend_bound         9.0%  ▉
  ├ tma_fetch_latency        6.0%  ▋
  └ tma_fetch_bandwidth      3.0%  ▎
  tma_bad_speculation        6.0%  ▋
  ├ tma_branch_mispredicts   4.0%  ▍
  └ tma_machine_clears       2.0%  ▎
  tma_backend_bound         60.0%  ██████     <==
  ├ tma_memory_bound        45.0%  ████▌      <== bottleneck
  └ tma_core_bound          15.0%  █▌         high
  tma_retiring              25.0%  ██▌
  ├ tma_light_operations    23.0%  ██▎
  └ tma_heavy_operations     2.0%  ▎
)");
}

TEST_F(Metrics, ReadsEveryFormOfPerfsOutputWithNoFlags) {
  for (
      const char* form :
      {"$V,,$E,500,100.00,,", "$V;;cpu/$E/u;0,51%;500;100,00;;\r", "$V\t\t$E:u\t500\t100.00\t\t",
       "$V::$E:u:500:100.00::", "$V  $E 500 100.00  ", "$V || || $E || 500 || 100.00",
       R"("$V","","$E","500","100.00")", "   1.000000001,CPU3,$V,,$E,500,100.00,,",
       "S0-D0-C1,2,$V,,$E,web.slice,500,100.00,,", "my app-12,$V,,$E,500,100.00,,",
       R"({"counter-value" : "$V.000000", "unit" : "", "event" : "$E", "pcnt-running" : 100,00, })",
       "    $V      $E    #  1.0 M/sec  ( +-  0.10% )", "  1.000000001 S0   4    $V    $E"}) {
    SCOPED_TRACE(form);
    const json result = of_text("\xef\xbb\xbf# started on Friday\n\n" + lines(form));
    expect_shares(result, {{"frontend_bound", 9}, {"memory_bound", 45}}, 1e-9);
    EXPECT_EQ(named(result, "tma_retiring")["status"], "counted");
  }
}

TEST_F(Metrics, ReadsNumbersOfAnyLocaleAndOnlyPerfsOwnTable) {
  for (const char* count :
       {"3,000,000", "3.000.000", "3 000 000", "3\u202f000\u202f000", "30,00,000"}) {
    const json result =
        of_text(std::string{"7 cycles\n Performance counter stats for 'a':\n\n  "} + count +
                "   cycles   (50,00%)\n 1,50 msec task-clock\n 0,003 seconds time elapsed\n");
    EXPECT_EQ(named(result, "ghz")["value"], 2) << count;
    EXPECT_EQ(named(result, "ghz")["status"], "scaled");
    EXPECT_EQ(named(result, "cpus-utilized")["value"], 0.5);
  }
  EXPECT_EQ(named(of_text("1.500000 task-clock (msec)\n3000000 cycles\n"), "ghz")["value"], 2);
}

TEST_F(Metrics, ACountThatIsMissingIsNeverZero) {
  const std::string rest = lines("$V,,$E,500,100.00,,");
  const std::string uncorrected = rest.substr(0, rest.find("10000,,INT_MISC"));
  const json lost = of_text(uncorrected + "<not counted>,,INT_MISC.UOP_DROPPING,0,0.00,,\n",
                            "-M topdown,ipc --cpuid GenuineIntel-6-8F");
  EXPECT_EQ(named(lost, "tma_frontend_bound")["reason"],
            "needs INT_MISC.UOP_DROPPING: not counted");
  EXPECT_EQ(named(lost, "tma_backend_bound")["bottleneck"], false);
  EXPECT_EQ(named(lost, "ipc")["value"], nullptr);

  const json plain = of_text(uncorrected);
  EXPECT_EQ(named(plain, "tma_frontend_bound")["value"], 10);
  EXPECT_EQ(named(plain, "tma_frontend_bound")["flags"], json::array({"proxy"}));
  EXPECT_EQ(named(plain, "tma_retiring")["flags"], json::array());
  // The same event counts in another group, or under its raw name.
  expect_shares(of_text("<not counted>,,slots,0,0.00,,\n" + uncorrected +
                            "20000,,cpu/event=0xad,umask=0x10/,5,100.00,,\n",
                        "--cpuid GenuineIntel-6-8F"),
                {{"frontend_bound", 8}});
}

TEST_F(Metrics, GivesEachIntervalAndCoreTypeAndTheirTotal) {
  const json result = of_text(
      "1.000000000,100,,cycles,5,100.00,,\n1.000000000,100,,instructions,5,100.00,,\n"
      "3.000000000,300,,cycles,5,100.00,,\n3.000000000,900,,instructions,5,100.00,,\n");
  EXPECT_EQ(find(result["metrics"], "interval_end_ns", 3'000'000'000)["value"], 3);
  EXPECT_EQ(named(result["total"], "ipc")["value"], 2.5);

  for (const char* clock : {"cpu_atom/CPU_CLK_UNHALTED.CORE/", "CPU_CLK_UNHALTED.CORE"}) {
    const json hybrid =
        of_text(lines("$V,,cpu_core/$E/,5,100.00,,") + "900,,cycles,5,100.00,,\n100,," + clock +
                    ",5,100.00,,\n400,,cpu_atom/TOPDOWN_RETIRING.ALL/,5,100.00,,\n",
                "-M tma_retiring --cpuid GenuineIntel-6-97");
    EXPECT_EQ(find(hybrid["metrics"], "pmu", "cpu_core")["value"], 25);
    EXPECT_EQ(find(hybrid["metrics"], "pmu", "cpu_atom")["value"], 80) << clock;
  }
}

TEST_F(Metrics, EachTypeOfCoreHasItsOwnRatios) {
  for (const auto& [big, little] : {std::pair<std::string, std::string>{"cpu_core", "cpu_atom"},
                                    {"armv8_cortex_a72", "armv8_cortex_a53"}}) {
    for (const char* flags : {"", "-M ipc"}) {
      const json result = of_text(fmt::format("100 {1}/cycles/u\n200 {0}/cycles/u\n"
                                              "600 {0}/instructions/u\n50 {1}/instructions/u\n",
                                              big, little),
                                  flags);
      EXPECT_EQ(result.at("metrics").size(), 2) << result;
      EXPECT_EQ(find(result["metrics"], "pmu", big)["value"], 3);
      EXPECT_EQ(find(result["metrics"], "pmu", little)["value"], 0.5);
    }
  }
}

TEST_F(Metrics, ReadsTheRegionsOfOurCsvAndLeavesThemOutOfTheTotal) {
  const json result = of_text(
      "1.000000000,100,,cycles,5,100.00,,\n1.000000000,100,,instructions,5,100.00,,\n"
      "2.000000000,100,,cycles,5,100.00,,\n2.000000000,300,,instructions,5,100.00,,\n"
      "summary,10,,io/read/cycles,5,100.00,,\nsummary,30,,io/read/instructions,5,100.00,,\n");
  EXPECT_EQ(find(result["metrics"], "region", "io/read")["value"], 3);
  EXPECT_EQ(named(result.at("total"), "ipc")["value"], 2);
}

TEST_F(Metrics, DoesNotGuessWhetherWholeCpusWereCounted) {
  const std::string flags =
      "-M m --event-dir " +
      directory.write("mine.json", R"([{"MetricName": "m", "MetricExpr": "#target_cpu"}])");
  EXPECT_THAT(named(of_text("5 cycles\n", flags), "m")["reason"].get<std::string>(),
              HasSubstr("--constant '#target_cpu="));
  EXPECT_EQ(named(of_text("5 cycles\n", flags + " --constant target_cpu=1"), "m")["value"], 1);
}

TEST_F(Metrics, AppendedRunsAreToldApartThoughNothingStandsBetweenThem) {
  for (const char* text :
       {"100,,cycles,5,100.00,,\n100,,instructions,5,100.00,,\n"
        "100,,cycles,5,100.00,,\n300,,instructions,5,100.00,,\n",
        "2.000000000,100,,cycles,5,100.00,,\n2.000000000,100,,instructions,5,100.00,,\n"
        "1.000000000,100,,cycles,5,100.00,,\n1.000000000,300,,instructions,5,100.00,,\n"}) {
    const json result = of_text(text, "-M ipc");
    EXPECT_EQ(find(result["metrics"], "run", 1)["value"], 1) << text;
    EXPECT_EQ(find(result["metrics"], "run", 2)["value"], 3) << text;
  }
  const json one_run = of_text(
      "100,,cycles,5,100.00,,\n200,,instructions,5,100.00,,\n"
      "101,,cycles,5,100.00,,\n7,,branches,5,100.00,,\n",
      "-M ipc");
  EXPECT_EQ(one_run["metrics"].size(), 1);
  EXPECT_EQ(named(one_run, "ipc")["value"], 2);
  EXPECT_THAT(one_run["notes"].dump(), HasSubstr("'cycles' comes more than once"));
}

TEST_F(Metrics, ASummaryNeitherHidesItsIntervalsNorIsAddedToThem) {
  for (const char* text :
       {"#  time  counts unit events\n 1.000000000 250.00 msec task-clock\n"
        "#  time  counts unit events\n 2.000000000 750.00 msec task-clock\n"
        " Performance counter stats for 'a':\n 1000.00 msec task-clock\n 2.0 seconds time elapsed",
        "1.000000000,250.00,msec,task-clock,5,100.00,,\n"
        "2.000000000,750.00,msec,task-clock,5,100.00,,\n"
        "summary,1000.00,msec,task-clock,5,100.00,,\n",
        "1.000000000,CPU0,250.00,msec,task-clock,5,100.00,,\n"
        "2.000000000,CPU0,750.00,msec,task-clock,5,100.00,,\n"
        "summary,CPU0,1000.00,msec,task-clock,5,100.00,,\n"}) {
    SCOPED_TRACE(text);
    const json result = of_text(text);
    EXPECT_EQ(find(result["metrics"], "interval_end_ns", 2'000'000'000)["value"], 0.75);
    EXPECT_EQ(named(result.at("total"), "cpus-utilized")["value"], 0.5);
  }
}

TEST_F(Metrics, SaysWhatIsWrongAndDoesNotGuessBetweenCpus) {
  directory.write("zen", "600,,ex_ret_ops,5,100.00,,\n200,,ls_not_halted_cyc,5,100.00,,\n");
  directory.write("prose", "no counts here\n");
  directory.write("damaged", "600,,instructions,5,100.00,,\nn/a,,cycles,5,100.00,,\n");
  for (const auto& [arguments, message] :
       {std::pair{"zen", "--cpuid"},
        {"prose", "holds no counts"},
        {"damaged", "line 2 is not a count"},
        {"-M retirng --cpuid AuthenticAMD-25-61 zen", "retiring"},
        {"--constant x zen", "num_packages=2"},
        {"absent", "absent"},
        {"", "no file"}}) {
    const Ran ran = sh(std::string{"perftally metrics "} + arguments);
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_THAT(ran.err, HasSubstr(message));
  }
  EXPECT_EQ(named(offline("--cpuid AuthenticAMD-25-61 zen"), "retiring")["value"], 50);
}

TEST_F(Metrics, SavedResultsNameTheirCpuAndMergeRecomputesTopDown) {
  for (const int rank : {0, 1}) {
    json saved{{"format", 1},      {"command", {"a"}},
               {"exit_status", 0}, {"elapsed_ns", 5},
               {"rank", rank},     {"machine", {{"id", "AuthenticAMD-26-44-0"}}}};
    for (const auto& [event, count] :
         {std::pair{"ex_ret_ops", 200 + 400 * rank}, {"cycles", 100}}) {
      saved["counts"].push_back({{"event", event},
                                 {"counted_as", event},
                                 {"value", count},
                                 {"raw", count},
                                 {"bias", 0},
                                 {"unit", ""},
                                 {"scale", 1},
                                 {"status", "counted"},
                                 {"engine", "perf"},
                                 {"enabled_ns", 5},
                                 {"running_ns", 5}});
    }
    directory.write("rank" + std::to_string(rank), saved.dump());
  }
  EXPECT_EQ(named(offline("rank0"), "retiring")["value"], 25);
  EXPECT_THAT(sh("perftally merge --save saved rank0 rank1").out, ContainsRegex("retiring +50.0%"));
  EXPECT_EQ(named(load(), "retiring")["value"], 50);
  EXPECT_EQ(named(offline("saved"), "retiring")["value"], 50);
}

TEST_F(Metrics, StatGivesATablesMetricInEveryFormAndReadsThemBack) {
  SKIP_UNLESS_COUNTING();
  directory.write("mine.json", R"([{"MetricName": "twice", "ScaleUnit": "2x",
                                    "MetricExpr": "page\\-faults / page\\-faults"}])");
  const std::string flags = "-M twice --event-dir mine.json ";
  EXPECT_EQ(named(stat(flags + "-r 2 -x, -o csv true"), "twice")["value"], 2);
  EXPECT_THAT(directory.read("csv"), HasSubstr("\n,,,,,,2.000,x  twice\n"));
  EXPECT_EQ(named(stat(flags + "-I 10000 -j -o lines true"), "twice")["value"], 2);
  EXPECT_THAT(directory.read("lines"), HasSubstr(R"("metric-value":2.0,"metric-unit":"x  twice")"));
  EXPECT_THAT(sh("perftally stat " + flags + "true").err, ContainsRegex("twice +2.00 +x"));
  for (const char* file : {"saved", "csv", "lines"})
    EXPECT_EQ(named(offline(flags + file), "twice")["value"], 2) << file;
  EXPECT_THAT(sh("perftally list metric --event-dir mine.json").out,
              AllOf(HasSubstr("twice"), HasSubstr("ipc")));
}

TEST_F(Metrics, ATablesKeysAndFactorsAreReadRightOrRefused) {
  const auto flags = [&](const std::string& members) {
    return "-M m --event-dir " +
           directory.write("t.json",
                           R"([{"metricname": "m", "METRICEXPR": "cycles", )" + members + "}]");
  };
  EXPECT_EQ(named(of_text("6 cycles\n", flags(R"("scaleunit": "0.5x")")), "m")["value"], 3);
  for (const std::string factor : {"0,5x", "1,000 per k", "1 000x", "0x10", "%", "-1x", "inf"}) {
    const Ran ran = sh("perftally metrics counts " + flags(R"("ScaleUnit": ")" + factor + '"'));
    EXPECT_EQ(ran.status, 2) << factor;
    EXPECT_THAT(ran.err, HasSubstr("'m' has the bad ScaleUnit '" + factor));
  }
  EXPECT_THAT(sh("perftally metrics counts " + flags(R"("ScaleUnits": "2x")")).err,
              HasSubstr("did you mean ScaleUnit"));
}

TEST_F(Metrics, ListGivesATablesEventsThoughItsMetricsAreDamaged) {
  directory.write("tables/core.json", R"([{"EventName": "my.event", "EventCode": "0x12"}])");
  directory.write("tables/metrics.json", "[{");
  const Ran ran = sh("perftally list my --event-dir tables");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(ran.out, HasSubstr("my.event"));
  EXPECT_THAT(ran.err, AllOf(HasSubstr("warning"), HasSubstr("metrics.json")));
}

TEST_F(Metrics, TopDownHasItsReasonWhereThereIsNoPmu) {
  SKIP_UNLESS_COUNTING();
  if (has_pmu()) GTEST_SKIP() << "this machine has a PMU";
  const json node = find(stat("--topdown true")["metrics"], "level", 1);
  EXPECT_EQ(node["value"], nullptr);
  EXPECT_THAT(node["reason"].get<std::string>(), HasSubstr("no PMU"));
  EXPECT_THAT(sh("perftally plan -M topdown").out, HasSubstr("no PMU"));
}

TEST_F(Metrics, ReproducesPerfsPercentagesFromItsRawCounts) {
  SKIP_WITHOUT_CORPUS();
  for (const std::string& tables : {std::string{}, linux_tables}) {
    for (const bool names_cpu : {false, true}) {
      SCOPED_TRACE(tables + (names_cpu ? " with a dump" : ""));
      expect_shares(offline("-M TopdownL2" + tables + (names_cpu ? dump("sapphirerapids") : "") +
                            sample("level2.txt")),
                    {{"retiring", 18.4},
                     {"bad_speculation", 15.2},
                     {"frontend_bound", 33.2},
                     {"backend_bound", 33.2},
                     {"heavy_operations", 2.7},
                     {"light_operations", 15.6},
                     {"branch_mispredicts", 14.5},
                     {"machine_clears", 0.8},
                     {"fetch_latency", 22.3},
                     {"fetch_bandwidth", 10.9},
                     {"memory_bound", 17.2},
                     {"core_bound", 16.0}});
      const std::string flags = "-M TopdownL1" + tables + (names_cpu ? dump("icelake") : "");
      const json interval = offline(flags + sample("level1-interval.csv"));
      expect_shares(interval, {{"backend_bound", 31.1},
                               {"frontend_bound", 51.0},
                               {"bad_speculation", 7.6},
                               {"retiring", 10.2}});
      for (const json& one : interval["metrics"])
        EXPECT_EQ(one["above_threshold"], one["value"] > 30) << one;
      expect_shares(offline(flags + sample("level1-excerpt.jsonl")), {{"retiring", 20.422759}},
                    1e-6);
    }
  }
}

TEST(Corpus, EveryFormulaInLinuxsFilesParses) {
  SKIP_WITHOUT_CORPUS();
  int formulas = 0;
  for (const auto& file :
       std::filesystem::recursive_directory_iterator{corpus() + "/events/linux-pmu-events"}) {
    // A line at a time, which is much faster than reading the JSON whole.
    std::ifstream stream{file.path()};
    for (std::string line; file.is_regular_file() && std::getline(stream, line);) {
      if (line.find("\"MetricExpr\"") == line.npos && line.find("\"MetricThreshold\"") == line.npos)
        continue;
      const json text = json::parse(line.substr(0, line.rfind('"') + 1).substr(line.find(':') + 1));
      const auto formula = metrics::Formula::parse(text.get<std::string>());
      EXPECT_TRUE(formula) << file.path() << ": " << formula.error().message();
      ++formulas;
    }
  }
  EXPECT_GT(formulas, 3000);
}

}  // namespace
}  // namespace perftally::testing
