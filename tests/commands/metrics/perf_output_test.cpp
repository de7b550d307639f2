// The output of `perf stat` from each of its versions, in each locale, and out of spreadsheets.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class PerfOutput : public Tool {
 protected:
  Ran run(const std::string& text) {
    return sh("perftally metrics --json -M ipc,ghz " + directory.write("counts", text));
  }
  json read(const std::string& text) {
    const Ran ran = run(text);
    EXPECT_EQ(ran.status, 0) << ran;
    return json::parse(ran.status == 0 ? ran.out : R"({"metrics": []})");
  }
  static json metric(const json& result, const char* name) {
    return find(result.at("metrics"), "name", name);
  }

  /// Each text has 3,703,680,000 cycles in 1,234.56 ms.
  void expect_3_ghz(std::initializer_list<const char*> texts, const char* status = "counted") {
    for (const char* text : texts) {
      SCOPED_TRACE(text);
      const json result = read(text);
      EXPECT_EQ(metric(result, "ghz")["value"], 3.0) << result;
      EXPECT_EQ(metric(result, "ghz")["status"], status);
      if (status == std::string{"counted"}) {
        EXPECT_EQ(result["notes"], json::array());
      }
    }
  }
};

TEST_F(PerfOutput, AClockWithoutAUnitIsInMillisecondsOrRaw) {
  expect_3_ghz({("1234.560000,,task-clock,1234560000,100.00,0.998,CPUs utilized\n"
                 "3703680000,,cycles,1234560000,100.00,3.000,GHz\n"),
                "1234.56,,cpu-clock,1234560000,100\n3703680000,,cycles,1234560000,100\n",
                "1234560000,,task-clock,1234560000,100.00,,\n3703680000,,cycles,9,100.00,,\n",
                "1234.560000 task-clock  #  0.998 CPUs utilized\n3,703,680,000 cycles\n",
                "1234.560000 task-clock:u (msec)  #  0.998 CPUs utilized\n3703680000 cycles:u\n",
                "1234.560000 task-clock-msecs  #  0.998 CPUs\n3703680000 cycles\n",
                "1,234,560,000 task-clock\n3,703,680,000 cycles\n"});
}

TEST_F(PerfOutput, CsvWithoutRunningTimesMayHaveBeenScaled) {
  expect_3_ghz(
      {"1234.560000,task-clock\n<not supported>,branches\n3703680000,cycles\n",
       "1234.560000,,task-clock,0.10%\n3703680000,,cycles,0.20%\n",
       "CPU0;1234.560000;task-clock;web\nCPU0;3703680000;cycles;web\n",
       "  1.000200000,S0,4,1234.560000,,task-clock\n  1.000200000,S0,4,3703680000,,cycles\n",
       "1234,560000,task-clock\n3703680000,cycles\n"},
      "scaled");
}

TEST_F(PerfOutput, TheShareIsFoundWhereverPerfPutsIt) {
  const std::string more = "\n          #  0.50  stalled cycles per insn  ";
  for (const std::string& share : std::vector<std::string>{
           "# 2.00 insns per cycle  [50.00%]", "[ 5.00%]", "( +-  0.10% ) [50,00%]",
           "# 2.000 IPC  (scaled from 50.00%)", "# 2.00 insns per cycle" + more + "[50.00%]",
           std::string{"# 2.00 insn per cycle"}.append(more).append(more) +
               "( +-  0.10% )  (50.00%)"}) {
    const json result = read(" Performance counter stats for 'a':\n\n  600  instructions  " +
                             share + "\n  300  cycles  ( +-  0.10% )\n  1.50 msec task-clock\n");
    EXPECT_EQ(metric(result, "ipc")["value"], 2) << share;
    EXPECT_EQ(metric(result, "ipc")["status"], "scaled") << share;
    EXPECT_EQ(metric(result, "ghz")["status"], "counted") << share;
    EXPECT_EQ(result["notes"], json::array()) << share;
  }
  const json interval = read(
      "1.000100000 CPU0   300  cycles\n1.000100000 CPU0   600  instructions  # 2.00 insn per "
      "cycle\n"
      "1.000100000 CPU0                      # 0.50 stalled cycles per insn  (50.00%)\n");
  EXPECT_EQ(metric(interval, "ipc")["status"], "scaled");
  // These shares are of counters that perf does not show.
  const json group = read(
      "300 cycles\n600 instructions\n  TopdownL1  # 20.0 %  tma_retiring  (50.00%)\n"
      "    # 30.0 %  tma_backend_bound  (50.00%)\n");
  EXPECT_EQ(metric(group, "ipc")["status"], "counted");
  EXPECT_EQ(group["notes"], json::array());
}

TEST_F(PerfOutput, ADecimalCommaMayBeTheSeparatorToo) {
  expect_3_ghz(
      {"1234,56,msec,task-clock,1234560000,100,00,0,CPUs utilized\n"
       "3703680000,,cycles,1234560000,100,00,3,GHz\n",
       "1.000200000,S0,4,1234,56,msec,task-clock,0,51%,1234560000,100,00,,\n"
       "1.000200000,S0,4,3703680000,,cycles,12,51%,1234560000,100,00,,\n",
       "1\xa0"
       "234,56 msec task-clock\n3\xa0"
       "703\xa0"
       "680\xa0"
       "000 cycles\n",
       "1234.56 msec task-clock\n37,0368,0000 cycles\n"});
}

TEST_F(PerfOutput, ReadsWhatSpreadsheetsSave) {
  expect_3_ghz(
      {"1.23456E+03,msec,task-clock,1.23456E+09,100\n3.70368E+09,,cycles,1.23456E+09,1E+02\n",
       "1,23456E+03;msec;task-clock;1234560000;100\n3,70368E+09;;cycles;1234560000;100\n",
       "1234.56,MSEC,Task-Clock,1234560000,100\n3703680000.0,,CYCLES,1234560000,100\n",
       "1234.560,msec,task-clock,1234560000.000,100.000\n3703680000.000,,cycles,9.000,100.000\n",
       "sep=;\n\"# started on Friday\";;;;\n;;;;\n1.234,56;msec;task-clock;1.234.560.000;100\n"
       "3.703.680.000;;cycles;1.234.560.000;100\n",
       "1.000.200.000;1234.56;msec;task-clock;9;100.00\n1.000.200.000;3703680000;;cycles;9;100."
       "00\n",
       "1234.56,msec,task-clock,0.0051,1234560000,100\n3703680000,,cycles,0.002,1234560000,100\n"});
  const json thousands =
      read("\"1,500\",msec,task-clock,\"1,500,000,000\",100\n\"3,000,000,000\",,cycles,9,100\n");
  EXPECT_EQ(metric(thousands, "ghz")["value"], 2);
}

TEST_F(PerfOutput, ARoundedValueGivesAnEstimate) {
  const json result = read("8.00E+09,,instructions,9,100\n4.00E+09,,cycles,9,100\n");
  EXPECT_EQ(metric(result, "ipc")["value"], 2);
  EXPECT_EQ(metric(result, "ipc")["status"], "scaled");
  EXPECT_THAT(result["notes"].dump(), HasSubstr("line 1 has the rounded value '8.00E+09'"));
}

TEST_F(PerfOutput, ADamagedValueIsNamedAndNeverRead) {
  for (const std::string clock : {"#DIV/0!,msec", "about 5,msec", "5,msec.", "-5,msec", "1.2.3,ns",
                                  "\"1,500\",msec", "12.5,ns", "1E+30,msec", ",msec"}) {
    const json result = read("600,,instructions,9,100,,,\n300,,cycles,9,100,,,\n" + clock +
                             ",task-clock,9,100,,,\n");
    EXPECT_EQ(metric(result, "ghz")["value"], nullptr) << clock;
    EXPECT_THAT(result["notes"].dump(), HasSubstr("line 3 is not a count of 'task-clock'"))
        << clock;
  }
  EXPECT_THAT(read("600 instructions\n3O0 cycles\n")["notes"].dump(), HasSubstr("line 2 is not"));
}

TEST_F(PerfOutput, AModelledCountThatLostItsStatusIsRefused) {
  const auto rate = [this](const std::string& rest) {
    const std::string text = "200,,branches,9,100.00,,\n20,,branch-misses,9," + rest + '\n';
    return sh("perftally metrics --json -M branch-miss-rate " + directory.write("counts", text));
  };
  const auto status = [](const Ran& ran) {
    return metric(json::parse(ran.out), "branch-miss-rate")["status"];
  };
  EXPECT_EQ(status(rate("100.00,10.000,of all branches [modelled]")), "modelled");
  for (const char* rest : {"100.00,10.000,", "100.00,10.000", "100.00,10.000,n/a", "100.00,,#REF!",
                           "100,10,", "100.00,,\n5,,l1d-misses,9,100.00,,[modelled]"}) {
    const Ran ran = rate(rest);
    EXPECT_EQ(status(ran), "unavailable") << rest;
    EXPECT_THAT(ran.out, HasSubstr("line 2 is not a count of 'branch-misses'")) << rest;
  }
  // As written for a hardware counter.
  for (const char* rest : {"100.00", "100.00,,", "100.00,10.00,of all branches", "100,00,,",
                           "100,00,10,of all branches", "100.00,1.2,M/sec",
                           "100.00,,[perturbed],0.5", "100.00,10.0,%  branch_miss_rate"})
    EXPECT_EQ(status(rate(rest)), "counted") << rest;
}

TEST_F(PerfOutput, ReadsJsonThatPerfGotWrongOrJqLaidOut) {
  expect_3_ghz(
      {R"({"counter-value" : "1234,560000", "unit" : "msec", "event" : "task-clock", "metric-value" : -nan}
{"counter-value" : "3703680000.000000", "event" : "cycles", "pcnt-running" : 100,00, 
)",
       R"({"core" : "S0-D0-C1""counter-value" : "1234.56", "unit" : "msec", "event" : "task-clock"}
{"core" : "S0-D0-C1""counter-value" : "3703680000.000000", "event" : "cycles"})",
       R"([{"counter-value":"1234.56","unit":"msec","event":"task-clock"},{"counter-value":3703680000,"event":"cycles"}])",
       "{\n  \"counter-value\": \"1234.56\",\n  \"unit\": \"msec\",\n  \"event\": "
       "\"task-clock\"\n}\n{\n  \"counter-value\": \"3703680000\",\n  \"event\": "
       "\"cycles\"\n}\n"});
}

TEST_F(PerfOutput, TheTotalOfAFileThatWasCutShortIsPartial) {
  const json result = read(
      "1.000000001,100,,cycles,5,100.00,,\n1.000000001,200,,instructions,5,100.00,,\n"
      "2.000000001,100,,cycles,5,100.00,,\n");
  EXPECT_EQ(metric(result.at("total"), "ipc")["flags"], json({"partial"}));
}

TEST_F(PerfOutput, CountsOfDifferentRunsAreNeverDivided) {
  const Ran ran =
      run("100,,cycles,5,100.00,,\n900,,cycles,45,100.00,,\n1800,,instructions,45,100.00,,\n");
  EXPECT_EQ(ran.status, 2);
  EXPECT_THAT(ran.err, AllOf(HasSubstr("'cycles' is 100, and then 900"), HasSubstr("started on")));
}

}  // namespace
}  // namespace perftally::testing
