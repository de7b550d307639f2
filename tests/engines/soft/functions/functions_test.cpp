// `stat --by function`, on the functions of programs/known.S.

#include <cstdio>

#include "base/text.hpp"
#include "results/function_sums.hpp"
#include "results/saved_result.hpp"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using ::testing::ElementsAre;

constexpr const char* six_events =
    "-e instructions,branches,conditional-branches,loads,stores,atomics ";

class Functions : public Tool {
 protected:
  void SetUp() override { ASSERT_EQ(sh("cp " FUNCTION_PROGRAMS "/*by_function* .").status, 0); }

  /// Runs a scenario, and expects the functions to add up to the total of each event.
  Ran split(const std::string& scenario, const std::string& flags = "", int status = 0) {
    Ran ran = sh("ulimit -c 0; " + setting + " perftally stat --by function --save saved " +
                 six_events + flags + " ./by_function " + scenario);
    EXPECT_EQ(ran.status, status) << ran;
    saved = load();
    for (const json& count : saved.value("total", saved).at("counts")) {
      std::uint64_t sum = 0;
      for (const json& function : saved.at("functions"))
        sum += function["counts"].at(count["event"].get<std::string>()).get<std::uint64_t>();
      EXPECT_EQ(sum, count["value"]) << count["event"];
    }
    return ran;
  }

  std::int64_t self(const std::string& name, const std::string& module = "by_function",
                    const std::string& event = "instructions") {
    for (const json& function : saved.at("functions")) {
      if (function["name"] == name && function["module"] == module)
        return function["counts"][event];
    }
    return 0;
  }

  std::vector<std::int64_t> selves(std::initializer_list<const char*> names,
                                   const std::string& event = "instructions") {
    std::vector<std::int64_t> values;
    for (const char* name : names) values.push_back(self(name, "by_function", event));
    return values;
  }

  void expect_refusal(const std::string& arguments, const std::string& words) {
    const Ran ran = sh("perftally stat " + arguments + " touch ran");
    EXPECT_EQ(ran.status, 125) << ran;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(words), HasSubstr("fix:")));
    EXPECT_FALSE(exists("ran"));
  }

  /// These make hot traces of code that has run only a few times.
  static constexpr const char* settings[] = {"", "PERFTALLY_HOT_PASSES=1",
                                             "PERFTALLY_HOT_PASSES=20"};
  std::string setting;
  json saved;
};

TEST_F(Functions, SplitABlockThatRunsThroughSeveral) {
  for (const char* each : settings) {
    setting = each;
    split("blocks");
    const auto chain = {"caller", "falls", "jumps", "lands"};
    EXPECT_THAT(selves(chain), ElementsAre(2000, 2000, 3000, 2000));
    EXPECT_THAT(selves(chain, "branches"), ElementsAre(2000, 0, 1000, 1000));
    EXPECT_THAT(selves(chain, "loads"), ElementsAre(1000, 1000, 0, 2000));
    EXPECT_THAT(selves(chain, "stores"), ElementsAre(1000, 1000, 0, 1000));
    EXPECT_THAT(selves(chain, "atomics"), ElementsAre(0, 0, 0, 1000));
    EXPECT_THAT(selves({"makes_call", "after_call"}), ElementsAre(3000, 1000));
    EXPECT_EQ(self("getpgrp@plt", "by_function", "branches"), 1000);
    EXPECT_GT(find(saved["functions"], "module", "[vdso]")["counts"]["instructions"], 0);
  }
}

TEST_F(Functions, LeaveTheTotalAsItIs) {
  for (const auto& [scenario, status] : {std::pair{"faults", 0}, {"crash", 139}, {"wild", 139}}) {
    split(scenario, "--repeatable", status);
    const json whole =
        stat(std::string{"--engine soft --repeatable "} + six_events + "./by_function " + scenario,
             status);
    EXPECT_FALSE(whole.contains("functions"));
    for (const json& count : whole["counts"])
      EXPECT_EQ(value(saved, count["event"]), count["value"]) << scenario << count["event"];
  }
}

TEST_F(Functions, AddUpThreadsForksAndExecs) {
  split("family");
  EXPECT_THAT(selves({"spin", "makes_call"}), ElementsAre(44 * 201, 44 * 3));
  split("family", "-I 1");
  EXPECT_THAT(selves({"spin", "makes_call"}), ElementsAre(44 * 201, 44 * 3));
  split("family", "--no-inherit");
  EXPECT_THAT(selves({"spin", "makes_call"}), ElementsAre(201, 3));
}

TEST_F(Functions, TellLibrariesApartThatHadOneAddress) {
  const Ran ran =
      split("plugins ./libby_function_first.so first ./libby_function_second.so second");
  EXPECT_EQ(self("first", "libby_function_first.so"), 201);
  EXPECT_EQ(self("second", "libby_function_second.so"), 2001);
  const auto addresses = perftally::split(ran.out, '\n');
  if (addresses.at(0) != addresses.at(1)) GTEST_SKIP() << "the kernel chose another address";
}

TEST_F(Functions, NameGeneratedCodeByItsPerfMap) {
  std::remove(split("generated").out.c_str());
  EXPECT_EQ(self("(1) made", "[JIT]"), 201);
  EXPECT_EQ(self("[unknown]", "[JIT]"), 2001);
}

TEST_F(Functions, OutliveAFullCodeCache) {
  EXPECT_THAT(split("huge").err, HasSubstr("no symbols for generated code"));
  EXPECT_EQ(self("[unknown]", "[JIT]"), 700001);
  EXPECT_EQ(self("spin"), 2 * 201);
}

TEST_F(Functions, CountWhatCompletedOfABlockThatFaulted) {
  const auto chain = {"before_fault", "faults", "after_fault"};
  for (const char* each : settings) {
    setting = each;
    split("faults");
    EXPECT_THAT(selves(chain), ElementsAre(11 * 2, 20 + 3, 2));
    EXPECT_THAT(selves(chain, "loads"), ElementsAre(0, 1, 1));
    split("crash", "", 139);
    EXPECT_THAT(selves(chain), ElementsAre(2, 1, 0));
    split("wild", "", 139);
    EXPECT_EQ(self("jumps_wild"), 1);
  }
}

TEST_F(Functions, AreNotMovedBySignals) {
  for (const char* each : settings) {
    setting = each;
    const std::int64_t turns = std::stoll(split("interrupted").out);
    const std::int64_t calls = (turns + 63) / 64;
    EXPECT_THAT(selves({"caller", "falls", "jumps", "lands", "makes_call", "after_call"}),
                ElementsAre(2 * turns, 2 * turns, 3 * turns, 2 * turns, 3 * calls, calls));
  }
}

TEST_F(Functions, SurviveSigkill) {
  split("killed", "", 137);
  EXPECT_THAT(selves({"spin", "makes_call", "after_call"}), ElementsAre(201, 3, 0));
}

TEST_F(Functions, CountOnlyWhileCountingIsOn) {
  ASSERT_EQ(sh("mkfifo ctl ack").status, 0);
  split("phases", "-D -1 --control fifo:ctl,ack");
  EXPECT_THAT(selves({"spin", "makes_call", "caller"}), ElementsAre(88 * 201, 88 * 3, 0));

  const Ran never = sh("perftally stat -D 100000 --callgrind out --save saved ./by_function once");
  EXPECT_THAT(never.err, HasSubstr("nothing was counted"));
  EXPECT_FALSE(exists("out"));
  EXPECT_FALSE(load().contains("functions"));
}

TEST_F(Functions, AreMeansUnderRepeats) {
  split("growing", "-r 3");
  EXPECT_EQ(self("spin"), (3 + 5 + 7) / 3);
}

TEST_F(Functions, KeepTheNamesOfAFileThatIsGone) {
  EXPECT_THAT(split("vanishing").err, Not(HasSubstr("no symbols for")));
  EXPECT_EQ(self("spin"), 2'000'001);
}

TEST_F(Functions, AreShownWithTheCostliestFirst) {
  const Ran ran = split("huge");
  EXPECT_THAT(ran.err, ContainsRegex("function +module\n +[0-9.]+% +[0-9, ]+ huge +by_function\n"));
  EXPECT_THAT(ran.err, HasSubstr(" other functions\n"));
  for (const auto line : perftally::split(ran.err, '\n')) EXPECT_LE(line.size(), 82U) << line;
}

TEST_F(Functions, AreReadBack) {
  split("once");
  const auto result = tool::read_saved_result(directory / "saved");
  ASSERT_TRUE(result);
  json again;
  for (const auto& [name, module, counts] : result->functions)
    again.push_back({{"name", name}, {"module", module}, {"counts", counts}});
  EXPECT_EQ(again, saved["functions"]);

  saved["functions"][1]["counts"]["loads"] = -1;
  const auto damaged = tool::parse_saved_result("saved", saved.dump());
  ASSERT_FALSE(damaged);
  EXPECT_THAT(damaged.error().cause, HasSubstr(".functions[1].counts.loads should be"));
}

TEST_F(Functions, AreReadByCallgrindAnnotate) {
  if (sh("command -v callgrind_annotate").status != 0) GTEST_SKIP() << "valgrind is missing";
  std::remove(split("generated", "--callgrind out").out.c_str());
  const Ran ran = sh("callgrind_annotate --threshold=100 --show-percs=no out");
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(ran.err, "");
  const auto total = static_cast<std::uint64_t>(value(saved, "instructions"));
  EXPECT_THAT(ran.out, ContainsRegex(group_digits(total) + " [0-9, ]+PROGRAM TOTALS"));
  EXPECT_THAT(ran.out, ContainsRegex(R"( 201 +101 +100 +1 +0 +0 +\?+:\(1\) made \[\[JIT)"));
}

TEST_F(Functions, AreRefusedWhereTheyCannotBeCounted) {
  for (const std::string engine : {"perf", "direct", "bpf"})
    expect_refusal("--by function --engine " + engine, "only the soft engine");
  expect_refusal("--by function -a", "only a command");
  expect_refusal("--callgrind out -p $$", "only a command");
  expect_refusal("--by function --per-thread", "exclude each other");
  expect_refusal("--by function -e task-clock", "none of these events");
  expect_refusal("--by line", "'line'");
  expect_refusal("--by function -j", "no lines for functions");
  expect_refusal("--callgrind out --save out", "names the file");
  expect_refusal("--callgrind nowhere/out", "nowhere");
}

tool::RunResult report_of(std::uint64_t total, std::initializer_list<std::uint64_t> values) {
  tool::RunResult report;
  report.total.counts.emplace_back(
      std::make_shared<const EventLabel>(EventLabel{.event = "loads", .engine = Engine::soft}),
      Measurement{.status = Status::exact, .value = total});
  for (const std::uint64_t value : values)
    report.functions.push_back({std::to_string(report.functions.size()), "", {{"loads", value}}});
  return report;
}

std::string listed(const tool::RunResult& report) {
  std::string text;
  for (const auto& function : report.functions)
    text += function.name + '=' + std::to_string(function.counts.at("loads")) + ' ';
  return text;
}

TEST(FunctionSums, ACountBelowZeroIsTakenFromTheLargest) {
  tool::RunResult report = report_of(13, {5, UINT64_MAX - 1, 10});
  tool::settle_functions(report);
  EXPECT_EQ(listed(report), "2=8 0=5 ");
}

TEST(FunctionSums, MeansAreRoundedSoThatTheyAddUp) {
  tool::RunResult mean = report_of(12, {});
  tool::average_functions(mean, std::vector{report_of(13, {10, 1, 1, 1}), report_of(11, {10, 0, 1}),
                                            report_of(11, {11})});
  EXPECT_EQ(listed(mean), "0=11 2=1 ");
}

}  // namespace
}  // namespace perftally::testing
