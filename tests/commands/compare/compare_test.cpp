// `perftally compare`, as a user runs it.

#include <fmt/core.h>

#include "commands/compare/fixture.hpp"
#include "commands/report/browser.hpp"

namespace perftally::testing {
namespace {

json one_function(const std::string& name, const std::string& module, int count) {
  return {{"name", name}, {"module", module}, {"counts", {{"instructions", count}}}};
}

constexpr const char* gated = "--engine soft --fail-above instructions=0.1 ";

TEST_F(CompareCommands, TheGateCatchesHalfAPercentAndNamesTheFunction) {
  for (const std::string sides :
       {"old/app a-much-longer-name/app", "--cwd old --cwd a-much-longer-name ./app"}) {
    const json found = result(gated + sides, 1);
    EXPECT_NEAR(first_change(found)["change_percent"].get<double>(), 0.5, 0.15);
    EXPECT_EQ(first_change(found)["verdict"], "more instructions");
    EXPECT_EQ(found["sides"][1]["runs"], 10);
    EXPECT_EQ(found["comparisons"][0]["functions"].at(0)["name"], "checksum");
    EXPECT_THAT(found["warnings"].dump(), HasSubstr("differ in length"));
  }
}

TEST_F(CompareCommands, ABuildPassesAgainstItselfWhereverItLies) {
  sh("cp old/app a-much-longer-name/app");
  const json found = result(std::string{gated} + "old/app a-much-longer-name/app");
  EXPECT_EQ(found["sides"][0]["command"][0], "old" + std::string(16, '/') + "app");
  EXPECT_NEAR(first_change(found)["change_percent"].get<double>(), 0, 0.001);
  EXPECT_EQ(first_change(result(std::string{gated} + "old/app old/app"))["verdict"], "same");
}

TEST_F(CompareCommands, ARegionHasALimitOfItsOwn) {
  const std::string sides = " --engine soft 'old/app io/sum' 'a-much-longer-name/app io/sum'";
  EXPECT_THAT(
      compare("--fail-above instructions=5 --fail-above io/sum/instructions=5" + sides, 1).out,
      AllOf(HasSubstr("passed: instructions"),
            HasSubstr("exceeded: io/sum/instructions: +12.0% is above the limit of +5%")));
  expect_refusal("--fail-above sum/instructions=5" + sides, "regions: io/sum");
}

TEST_F(CompareCommands, ACommandMeetsASavedResult) {
  sh("perftally stat --repeatable --engine soft -e loads --save base -- old/app </dev/null");
  const json found = result("base old/app");
  EXPECT_EQ(first_change(found)["event"], "loads");
  EXPECT_NEAR(first_change(found)["change_percent"].get<double>(), 0, 0.001);
}

TEST_F(CompareCommands, ACommandRunsOnTheEngineOfTheSavedResult) {
  sh("for engine in perf soft; do perftally stat --repeatable --engine $engine "
     "-e page-faults,instructions --save $engine.json -- true; done");
  EXPECT_THAT(compare("-r 1 perf.json true").out, Not(HasSubstr("perftally's work")));
  expect_refusal("-e page-faults perf.json soft.json", "different engines");
  EXPECT_EQ(result("-e instructions soft.json true")["comparisons"][0]["changes"].size(), 1U);
}

TEST_F(CompareCommands, AProgramIsTheSameAsItsSavedResultAndAsItself) {
  const std::string engine = has_pmu() ? "--engine soft " : "";
  // With a named region, with a model, and with a look at /proc/self/maps.
  for (const auto& [event, command] : {std::pair{"instructions", "old/app sum"},
                                       {"branch-misses", "sort old/app"},
                                       {"instructions", "grep -c sum old/app"}}) {
    sh(fmt::format("perftally stat --repeatable {} --save base -e {} -- {} >/dev/null", engine,
                   event, command));
    for (const std::string& sides :
         {fmt::format("<(cat base) '{}'", command),
          fmt::format("{0} -e {1} '{2}' '{2}'", engine, event, command)}) {
      const json found = result(sides);
      EXPECT_EQ(first_change(found)["verdict"], "same") << sides;
      EXPECT_EQ(found["sides"][1]["runs"], 2) << sides;
    }
  }
}

TEST_F(CompareCommands, ASavedResultAndACommandMustDoTheSameWork) {
  const std::string save = "perftally stat --repeatable --engine soft -e instructions --save base ";
  sh("seq 1000 >in");
  for (const std::string& fed :
       {save + "--input in wc", save + "wc <in", "cat in | " + save + "wc"}) {
    ASSERT_EQ(sh(fed).status, 0) << fed;
    expect_refusal("base wc", "base had a standard input, and wc none");
    compare("--input in base wc");
  }
  sh(save + "wc /dev/stdin <in");
  expect_refusal("base 'wc /dev/stdin'", "base had a standard input");
  compare("--input in base 'wc /dev/stdin'");
  compare("base 'wc /dev/stdin' <in");
  sh("cat in | " + save + "true; cp base whole");
  compare("base true");
  for (const std::string flag : {"-D 1", "--no-inherit"}) {
    sh(save + flag + " old/app");
    expect_refusal("base old/app", "base was counted with " + flag + ", and old/app in full");
    compare("base base");
    EXPECT_THAT(sh("perftally merge base whole").err, HasSubstr("in full"));
  }
  sh(save + "--env SIZE=9 true");
  EXPECT_THAT(compare("base true").out, HasSubstr("the same --env"));
  EXPECT_THAT(compare("--env SIZE=9 base true").out, Not(HasSubstr("the same --env")));
}

TEST_F(CompareCommands, AWarmUpThatDiffersCallsForMoreRuns) {
  const std::string sides =
      "--engine soft --fail-above instructions=1e9 true "
      "\"sh -c 'test -e c || : >c'\"";
  EXPECT_EQ(result(sides)["sides"][1]["runs"], 5);
  sh("rm c");
  EXPECT_EQ(result("-r 1 " + sides, 3)["gate"], "inconclusive");
}

TEST_F(CompareCommands, WorkThatIsLeftRunningIsPointedOut) {
  directory.write("leave",
                  "sh -c ': >up; while test -e up; do sleep 0.01; done' &\n"
                  "until test -e up; do :; done");
  EXPECT_THAT(compare("--engine soft -r 1 --warmup 0 true 'sh leave'").out,
              HasSubstr("still ran when the command ended"));
  sh("rm up");
  EXPECT_THAT(compare("--engine soft true \"sh -c 'true & wait'\"").out,
              Not(HasSubstr("still ran")));
}

TEST_F(CompareCommands, OneFunctionCanBeJudgedAlone) {
  const std::string sides = " --fail-above instructions=5 old/app a-much-longer-name/app";
  EXPECT_THAT(compare("--only-in checksum" + sides, 1).out,
              AllOf(HasSubstr("+12.0% is above"), HasSubstr("only 'checksum' and what it calls")));
  sh("perftally stat --repeatable --only-in parse --save part -- old/app;"
     "perftally stat --repeatable --engine soft --save whole -- old/app");
  EXPECT_EQ(first_change(result("part a-much-longer-name/app"))["verdict"], "same");
  expect_refusal("part whole", "part counts only 'parse', and whole the whole program");
  expect_refusal("--only-in checksum part old/app", "the same --only-in");
  expect_refusal("--only-in parse whole whole", "cannot change a saved result");
}

TEST_F(CompareCommands, ModelsHaveOneGeometry) {
  sh("perftally stat --repeatable --geometry l1d=1K -e l1d-misses,loads --save small -- old/app");
  EXPECT_NEAR(first_change(result("small old/app"))["change_percent"].get<double>(), 0, 1);
  compare("-e loads small old/app");
  expect_refusal("--geometry l1d=64K small old/app", "the same --geometry");
  EXPECT_EQ(result("--engine soft -e l1d-misses true true")["comparisons"][0]["function_event"],
            "l1d-misses");
}

TEST_F(CompareCommands, ACommandMayBeContinuedOnTheNextLine) {
  directory.write("command", "true a\\\nb \\\n  \"c\\\nd\" 'e\\\nf'");
  EXPECT_EQ(result(R"sh(--engine soft "$(<command)" true)sh")["sides"][0]["command"],
            json({"true", "ab", "cd", "e\\\nf"}));
}

TEST_F(CompareCommands, AFileInTheSameDirectoryIsAPathToo) {
  EXPECT_THAT(compare("--engine soft 'true old' 'true a-much-longer-name'").out,
              HasSubstr("warning: the paths"));
  EXPECT_THAT(compare("--engine soft 'true 1' 'true 100'").out, Not(HasSubstr("warning")));
}

TEST_F(CompareCommands, ARunThatWasInterruptedIsNotJudgedThoughItEndsWell) {
  directory.write("polite", "trap 'exit 0' TERM; kill -TERM $PPID; while :; do :; done");
  expect_refusal("--engine soft 'sh polite' 'sh polite'", "cut a run short");
}

TEST_F(CompareCommands, AnInterruptEndsItAsAShellExpectsAlsoBetweenRuns) {
  EXPECT_EQ(sh("env --default-signal=INT perftally compare --engine soft "
               "--cleanup 'kill -INT $PPID' true true; echo $?")
                .out,
            "130\n");
}

TEST_F(CompareCommands, RunsAlternateBetweenTheirHooks) {
  compare(R"(--engine soft -r 2 --prepare 'printf [ >>log' --cleanup 'printf ] >>log' )"
          R"("sh -c 'printf a >>log'" 'sh -c "printf b >>log"')");
  EXPECT_EQ(directory.read("log"), "[a][b][b][a][a][b]");
}

TEST_F(CompareCommands, ATerminalShowsProgressThatIsGoneBeforeTheResult) {
  const std::string slow = "--engine soft -r 2 --prepare 'sleep 0.15' true true";
  EXPECT_THAT(sh(fmt::format(R"(script -qec "perftally compare {}" /dev/null)", slow)).out,
              ContainsRegex("\rCounting \\[#+ *\\] +[0-9]+%.*\r +\r2 interleaved pairs"));
  EXPECT_EQ(compare(slow).err, "");
}

TEST_F(CompareCommands, EveryRunGetsTheInputAndTheCallersSignals) {
  directory.write("in", "x\n");
  expect_refusal("--engine soft cat cat <in", "--input FILE");
  EXPECT_EQ(compare("--engine soft --input in --cwd old --show-output cat cat").err,
            "x\nx\nx\nx\nx\nx\n");
  EXPECT_EQ(sh("g='grep SigBlk /proc/self/status'; { $g; perftally compare --engine soft "
               "--show-output \"$g\" \"$g\" 2>&1 >/dev/null; } | uniq | wc -l")
                .out,
            "1\n");
}

TEST_F(CompareCommands, ACacheThatTheWarmUpLeftIsPointedOut) {
  const std::string sides = "--engine soft true \"sh -c 'test -e c || { old/app; : >c; }'\"";
  EXPECT_THAT(compare(sides).out, HasSubstr("warning: the first run of sh"));
  EXPECT_THAT(compare("--prepare 'rm -f c' " + sides).out, Not(HasSubstr("first run")));
}

TEST_F(CompareCommands, SoIsACacheThatOnlyARegionShows) {
  const json found = result("--engine soft -e instructions true 'old/app sum cache'");
  EXPECT_THAT(found["warnings"].dump(), ContainsRegex("first run of .* sum/instructions, and"));
}

TEST_F(CompareCommands, TimeThatTheCountsDoNotShowIsPointedOut) {
  // Far fewer instructions, and more time, unless the machine is too busy to tell.
  const json found = result("--engine soft -e instructions --time -r 4 old/app 'sleep 0.1'");
  EXPECT_EQ(first_change(found)["verdict"], "fewer instructions");
  const json time = found["comparisons"][0]["changes"][1];
  EXPECT_EQ(time["event"], "wall-time");
  EXPECT_GE(time["candidate"]["mean"], 1e8);
  EXPECT_EQ(found["warnings"].dump().find("time and instructions disagree") != std::string::npos,
            time["interval_percent"][0] > 5);
}

TEST_F(CompareCommands, WhatCannotBeJudgedIsRefused) {
  expect_refusal("--engine soft true \"sh -c 'echo no disk >&2; exit 3'\"",
                 "exited with 3 after it wrote \"no disk\"");
  expect_refusal("--engine soft true ./missing", "cannot run './missing'");
  expect_refusal("--engine soft --fail-above cycles=1 true true", "cannot judge cycles");
  expect_refusal("--engine soft --prepare false true true", "--prepare 'false'");
  expect_refusal("--cwd nowhere true true", "cannot enter nowhere");
}

TEST_F(Compare, MistakesGetACauseAndAFix) {
  save("a", {1});
  expect_refusal("true", "it takes two");
  expect_refusal("true 'sort <x'", "no shell");
  expect_refusal("true 'X=1 sort'", "starts with a variable");
  expect_refusal("true \"echo 'x\"", "lacks a closing");
  expect_refusal("--cwd a --cwd b true true true", "2 of --cwd for 3 commands");
  expect_refusal("--html a a a", "would overwrite");
  sh("mkdir d; : >d/in");
  expect_refusal("--html d/in 'cat d/in' true", "would overwrite d/in");
  expect_refusal("--html d/in --cwd d 'cat in' true", "would overwrite d/in");
  expect_refusal("-e wall-time true true", "use --time");
  expect_refusal("--time a true", "cannot time a saved result");
  for (const std::string limit : {"instructions", "=1", "instructions=nan", "r/=1"})
    expect_refusal("a a --fail-above " + limit, "[REGION/]EVENT=PERCENT");
  expect_refusal("a a --fail-above instructions=1,loads=2", "a --fail-above of its own");
  EXPECT_THAT(compare("a missing.json", 2).err, HasSubstr("missing.json"));
  sh(": >empty; iconv -t UTF-16 a >wide");
  expect_refusal("a empty", "empty is empty");
  expect_refusal("a wide", "wide is not in UTF-8");
}

TEST_F(Compare, TheGateHasThreeAnswers) {
  save("a", {1000});
  save("b", {1010});
  EXPECT_THAT(compare("--fail-above instructions=1 a b").out, HasSubstr("taken as exact"));
  compare("--fail-above instructions=0.99% a a b", 1);

  const json counter{{"status", "counted"}, {"engine", "perf"}, {"event", "cpu/event=0xc0/u"}};
  save("a", {1000, 1020, 980}, counter);
  save("b", {1010, 1030, 990}, counter);
  compare("--fail-above cpu/event=0xc0/u=10 a b");
  EXPECT_THAT(compare("--fail-above cpu/event=0xc0/u=1 a b", 3).out,
              AllOf(HasSubstr("inconclusive"), HasSubstr("-3.46..+5.66%")));
  save("one", {1000}, counter);
  EXPECT_THAT(compare("one b").out, HasSubstr("taken to be as noisy"));
  EXPECT_THAT(compare("--fail-above cpu/event=0xc0/u=50 one one", 3).out, HasSubstr("stat -r 10"));
}

TEST_F(Compare, RoundingNeverHidesWhyALimitWasExceeded) {
  const json breakpoint{{"event", "mem:0x1000/8:w"}};
  save("a", {1'000'000}, breakpoint);
  save("b", {1'001'003}, breakpoint);
  EXPECT_THAT(compare("--fail-above mem:0x1000/8:w=0.1 a b", 1).out,
              HasSubstr("+0.1003% is above the limit of +0.1%"));
}

TEST_F(Compare, AnEventThatNoFileHoldsIsShownAsUnavailable) {
  save("a", {1000});
  const json changes =
      result("-e '{instructions,cpu/event=1,umask=2/}:u' a a")["comparisons"][0]["changes"];
  ASSERT_EQ(changes.size(), 2U);
  EXPECT_EQ(changes[1]["event"], "cpu/event=1,umask=2/");
  EXPECT_EQ(changes[1]["verdict"], "unavailable");
}

TEST_F(Compare, WhatQualifiesASavedCountIsPassedOn) {
  save("a", {1000}, {{"flags", {"proxy", "disturbed", "perturbed"}}},
       {{"notes", {"only 1 of 9 runs were made"}}, {"cpus", {0, 1}}});
  save("b", {1000});
  sh("cp b c; perftally merge b c --save sum");
  const json found = result("a sum");
  EXPECT_THAT(found["notes"].dump(), AllOf(HasSubstr("is a proxy"), HasSubstr("was disturbed"),
                                           HasSubstr("perftally's work"), HasSubstr("1 of 9")));
  EXPECT_THAT(found["warnings"].dump(),
              HasSubstr("a is a count of whole CPUs, and sum is the sum of 2 counts of a program"));
}

TEST_F(Compare, OppositeVerdictsOnTimeAndInstructionsArePointedOut) {
  const auto warnings = [&](int instructions, int time) {
    const auto rows = [](int work, int elapsed) {
      const auto row = [](const char* event, int value) {
        return json{{"event", event}, {"value", value}, {"status", "exact"}, {"engine", "soft"}};
      };
      return json{{"counts", {row("instructions", work), row("wall-time", elapsed)}}};
    };
    save("a", {0}, json::object(), rows(1000, 1000));
    save("b", {0}, json::object(), rows(instructions, time));
    return result("a b")["warnings"].dump();
  };
  EXPECT_THAT(warnings(1000, 2300), HasSubstr("+130.0% time, but +0.0% instructions"));
  EXPECT_THAT(warnings(800, 1040), HasSubstr("+4.0% time, but -20.0% instructions"));
  EXPECT_THAT(warnings(1200, 960), HasSubstr("disagree"));
  EXPECT_EQ(warnings(800, 950), "[]");
  EXPECT_EQ(warnings(999, 1020), "[]");
}

TEST_F(Compare, SavedResultsMustBeAlike) {
  save("a", {1000});
  save("b", {1000}, {{"engine", "perf"}});
  expect_refusal("a b", "different engines: soft for a, and perf for b");
  save("b", {1000}, {{"counted_as", "instructions:k"}});
  expect_refusal("a b", "as different events");
  save("b", {1000}, {{"unit", "MiB"}, {"scale", 0.5}});
  expect_refusal("a b", "in different units: 1 for a, and 0.5 MiB for b");
  save("b", {1000}, json::object(), {{"exit_status", 9}});
  expect_refusal("a b", "exited with 9");
  save("b", {1000}, {{"flags", {"partial"}}});
  expect_refusal("--fail-above instructions=1 a b", "was not counted");
  expect_refusal("--fail-above loads=1 a a", "no count of loads");
  save("b", {1000}, {{"event", "loads"}});
  expect_refusal("a b", "no event was counted for both");
  save("b", {1000}, json::object(), {{"machine", {{"cpu", "Two"}}}, {"controls", json::object()}});
  EXPECT_THAT(compare("a b").out, AllOf(HasSubstr("the CPUs differ"), HasSubstr("--repeatable")));
}

TEST_F(Compare, FunctionsMatchThoughTheProgramWasRenamed) {
  save("a", {3'612'000'000}, json::object(),
       {{"functions",
         {one_function("main", "old", 100), one_function("sort", "old", 900'000),
          one_function("sort", "libc.so.6", 7), one_function("hash", "old", 50)}}});
  save("b", {3'251'000'000}, json::object(),
       {{"functions",
         {one_function("main", "new", 100), one_function("sort", "new", 600'000),
          one_function("sort", "libc.so.6", 7), one_function("probe", "new", 20)}}});
  EXPECT_EQ(compare("a b").out, R"(2 saved results · soft engine
baseline   a
candidate  b

                baseline  candidate  change  95% interval
  instructions   3.612 G    3.251 G  -9.99%         exact  fewer instructions

  instructions by function  baseline  candidate     moved  change
  sort (new)                 900.0 k    600.0 k  -300.0 k  -33.3%
  hash (new)                      50          -       -50    gone
  probe (new)                      -         20       +20     new
)");
}

TEST_F(Compare, FunctionsMatchThoughALibraryWentAndTheirHashesChanged) {
  save("a", {1000}, json::object(),
       {{"functions",
         {one_function("_init", "libgone.so", 6), one_function("_init", "old", 6),
          one_function("sort.llvm.123", "old", 900), one_function("hash.__uniq.4", "old", 50)}}});
  save("b", {1000}, json::object(),
       {{"functions",
         {one_function("_init", "new", 6), one_function("sort.llvm.456", "new", 907),
          one_function("hash.__uniq.5", "new", 50)}}});
  EXPECT_EQ(result("a b")["comparisons"][0]["functions"], json::parse(R"([
      {"name": "sort", "module": "new", "baseline": 900, "candidate": 907, "difference": 7},
      {"name": "_init", "module": "libgone.so", "baseline": 6, "candidate": null, "difference": -6}
  ])"));
}

TEST_F(Compare, ModulesThatShareLittleAreNotOne) {
  for (const std::string module : {"a", "b"}) {
    save(module, {1000}, json::object(),
         {{"functions",
           {one_function("_init", module, 6), one_function(module + "_work", module, 9)}}});
  }
  EXPECT_EQ(find(result("a b")["comparisons"][0]["functions"], "name", "a_work")["module"], "a");
}

TEST_F(Compare, NamesStayText) {
  const std::string name = "<img src=x>|`@all\x1b[2J" + std::string(90, 'n');
  save("a", {100, 101, 103}, {{"event", name}});
  save("b", {200, 205, 207}, {{"event", name}});
  const std::string text = compare("--html page.html a b").out;
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  directory.write("text", text);
  EXPECT_LE(std::stoi(sh("LC_ALL=C.UTF-8 wc -L <text").out), 80);
  EXPECT_EQ(first_change(result("a b"))["event"], name);
  EXPECT_THAT(compare("--markdown a b").out, HasSubstr("\n| `` <img src=x>\\|`@all"));

  if (sh("command -v chromium").status != 0) GTEST_SKIP() << "chromium is not installed";
  Browser browser{directory / "page.html"};
  EXPECT_THAT(browser.evaluate("document.querySelector('td').textContent").get<std::string>(),
              HasSubstr("<img src=x>"));
  EXPECT_EQ(browser.evaluate("document.querySelectorAll('figure circle').length"), 6);
  EXPECT_EQ(browser.requests, 1);
  EXPECT_THAT(browser.complaints, ::testing::IsEmpty());
}

}  // namespace
}  // namespace perftally::testing
