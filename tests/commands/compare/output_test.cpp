// Where the commands' output goes under `compare`, and what becomes of its own page.

#include <fmt/core.h>

#include "commands/compare/fixture.hpp"

namespace perftally::testing {
namespace {

class CompareOutput : public CompareCommands {
 protected:
  const std::string gate = "--engine soft -e instructions --fail-above instructions=1 ";
  const std::string saving = "perftally stat --repeatable --engine soft -e instructions --save ";

  void SetUp() override {
    CompareCommands::SetUp();
    sh("seq 1000 >few; seq 30000 >all");
  }
  void drop_output_controls(const std::string& file) {
    json saved = load(file);
    for (const char* key : {"output", "errors"}) saved["controls"].erase(key);
    directory.write(file, saved.dump());
  }
};

TEST_F(CompareOutput, GrepCannotSkipItsWork) {
  EXPECT_GT(first_change(result(gate + "-r 2 'grep . few' 'grep . all'", 1))["change_percent"],
            500);
}

TEST_F(CompareOutput, CommandsAndHooksWriteToPipes) {
  const std::string look = "'test -p /dev/stdout -a -p /dev/stderr'";
  for (const char* shown : {"", "--show-output"})
    compare(fmt::format("-r 1 {1} --prepare {0} --cleanup {0} {0} {0}", look, shown));
}

TEST_F(CompareOutput, AChattyCommandNeitherBlocksNorVariesNorTakesRoom) {
  const std::string chatty = "\"sh -c 'head -c 100M /dev/zero >&2'\" ";
  const json found = result("--engine soft -r 2 'head -c 200M /dev/zero' 'head -c 200M /dev/zero'");
  EXPECT_EQ(first_change(found)["verdict"], "same");
  const Ran ran = sh("ulimit -f 50000; perftally compare -r 1 -e page-faults " + chatty + chatty);
  EXPECT_EQ(ran.status, 0) << ran;

  sh("perftally stat -e page-faults --save base true >log");
  directory.write("fill", R"sh(head -c 50M /dev/zero; echo; exec 3>&1
      until test "$(stat -Lc %b /dev/fd/3)" -lt 10000; do sleep 0.01; done)sh");
  compare("-r 1 base 'timeout 20 sh fill'");
}

TEST_F(CompareOutput, ACommandGetsTheKindOfOutputThatItsBaselineHad) {
  const std::string save = saving + "base grep . few";
  for (const auto& [kind, script] :
       {std::pair{"null", save + " >/dev/null"},
        {"file", save + " >log"},
        {"pipe", save + " | cat"},
        {"terminal", "script -qec 'stty cols 91 rows 7; " + save + " </dev/null' /dev/null"}}) {
    ASSERT_EQ(sh(script).status, 0);
    EXPECT_EQ(load("base")["controls"]["output"], kind);
    const json found = result("-r 2 base 'grep . few'");
    EXPECT_EQ(first_change(found)["verdict"], "same") << kind;
    EXPECT_EQ(found["sides"][1]["controls"]["output"], kind);
    EXPECT_EQ(found["warnings"].dump().find("/dev/null") != std::string::npos, kind[0] == 'n');
  }
  EXPECT_THAT(compare("-r 1 --show-output base 'stty -F /dev/stdout size'").err, HasSubstr("7 91"));
}

TEST_F(CompareOutput, AnOlderBaselineIsTakenToHaveWrittenToDevNull) {
  sh(saving + "old.json grep . all >/dev/null;" + saving + "new.json grep . all >log");
  expect_refusal(gate + "old.json new.json", "went to /dev/null, and of new.json to a file");
  drop_output_controls("old.json");
  EXPECT_EQ(first_change(result(gate + "old.json 'grep . all'"))["verdict"], "same");
  EXPECT_THAT(first_change(result(gate + "old.json new.json", 3))["doubt"], HasSubstr("/dev/null"));
  compare(gate + "new.json old.json", 3);
}

TEST_F(CompareOutput, TheKindOfStandardErrorDecidesNoVerdict) {
  directory.write("app", "test -p /dev/stderr && sort all; read -r n <size; seq $n");
  sh("echo 10000 >size;" + saving + "file.json sh app >/dev/null 2>log;" + saving +
     "pipe.json sh app 2>&1 >/dev/null | cat");
  expect_refusal(gate + "file.json pipe.json", "went to a file, and of pipe.json to a pipe");
  for (const std::string old : {"file.json", "pipe.json"}) {
    drop_output_controls(old);
    EXPECT_EQ(first_change(result(gate + "-r 2 " + old + " 'sh app'"))["verdict"], "same") << old;
  }
  sh("echo 99000 >size");
  compare(gate + "-r 2 file.json 'sh app'", 1);
  EXPECT_THAT(first_change(result(gate + "-r 2 pipe.json 'sh app'", 3))["doubt"],
              HasSubstr("standard error"));
}

TEST_F(CompareOutput, NoRiseHidesInTheDifferenceBetweenKindsOfStandardError) {
  const std::string app = " 'sh app'";
  const auto save_with = [&](const std::string& script, const std::string& redirections) {
    directory.write("app", script);
    sh(saving + "old.json sh app " + redirections);
    drop_output_controls("old.json");
  };
  // Each time the work doubles, for the kind of file that the baseline had.
  save_with("n=100000; test -f /dev/stderr && n=000001; seq $n", "2>&1 >/dev/null | cat");
  directory.write("app", "n=200000; test -f /dev/stderr && n=100000; seq $n");
  compare(gate + "-r 2 old.json" + app, 3);
  save_with("n=000001; test -f /dev/stderr && n=100000; seq $n", ">/dev/null 2>log");
  directory.write("app", "n=000001; test -f /dev/stderr && n=200000; seq $n");
  compare(gate + "-r 2 old.json" + app, 3);
  directory.write("app", "n=000001; test -f /dev/stderr && n=050000; seq $n");
  compare(gate + "-r 2 old.json" + app);
}

TEST_F(CompareOutput, ASignalBetweenTwoRunsEndsTheChildrenOfHooks) {
  // Before each run, the tool waits 10 ms for input on an idle pipe.
  directory.write("cleanup", R"(test -e pid && exit; sleep 30 & echo $! >pid
      (while kill -0 $$; do :; done; sleep 0.002; kill $PPID) &)");
  for (int trial = 0; trial < 5; ++trial) {
    const Ran ran = sh(R"(rm -f pid idle; mkfifo idle
        perftally compare -r 1000 -e page-faults --cleanup '. ./cleanup' true true <>idle
        grep -s '^State:.[RS]' /proc/$(cat pid)/status && kill $(cat pid))");
    EXPECT_EQ(ran.out, "") << ran;
  }
}

TEST_F(CompareOutput, AnOlderBaselineMayLackTheThreadsOfItsFunction) {
  const json top{{"controls", {{"environment", "fixed"}, {"only_in", "main"}}}};
  save("old.json", {100}, {{"counted_as", "instructions:u"}}, top);
  EXPECT_THAT(first_change(result(gate + "-r 2 old.json 'subject regions'", 3))["doubt"],
              HasSubstr("leaves out any threads"));
  compare(gate + "-r 2 old.json 'compare_varied spin 9000'", 1);
}

TEST_F(CompareOutput, EveryFormatSaysWhatWasFixed) {
  const std::string sides = " --engine soft 'head -c 9 /dev/urandom' 'head -c 9 /dev/urandom'";
  for (const std::string format : {"--html page", "--json", "--markdown"})
    EXPECT_THAT(compare(format + sides).out, ContainsRegex("fixed in every run.*random.bytes"));
  EXPECT_THAT(directory.read("page"), ContainsRegex("fixed in every run.*random.bytes"));
}

TEST_F(CompareOutput, AnEarlierPageNeverPassesForThisRuns) {
  for (const std::string failing :
       {"--html page true false", "--html page true", "--html page --typo true true",
        "--fail-above x --html page true true", "--html page missing.json true",
        "--html page --prepare 'kill -KILL $PPID' true true",
        "--html page --prepare 'kill -TERM $PPID' true true"}) {
    directory.write("page", "passed");
    EXPECT_NE(sh("perftally compare " + failing).status, 0) << failing;
    EXPECT_FALSE(exists("page")) << failing;
  }
  compare("--html page -r 1 true true");
  EXPECT_EQ(sh("ls page*").out, "page\n");
  compare("--typo --html all 'cat all' true", 2);
  EXPECT_TRUE(exists("all"));
}

TEST_F(CompareOutput, AResultThatWasNotRenewedIsNoCandidate) {
  sh(saving + "a true;" + saving + "b true; cp b before");
  for (const std::string failing : {"./missing", "--typo true", "sh -c 'kill -KILL $PPID'"}) {
    sh("touch b;" + saving + "b " + failing);
    EXPECT_EQ(directory.read("b"), directory.read("before"));
    expect_refusal(gate + "a b", "b is an earlier run's");
    EXPECT_THAT(compare(gate + "b a").out, HasSubstr("warning: b is an earlier run's"));
  }
  sh(saving + "b true");
  compare(gate + "a b");
}

}  // namespace
}  // namespace perftally::testing
