// The ways in which a gate could pass or fail wrongly.

#include <fmt/core.h>

#include "commands/compare/fixture.hpp"

namespace perftally::testing {
namespace {

class CompareVerdicts : public CompareCommands {
 protected:
  const std::string gate = "--engine soft -e instructions --fail-above instructions=1 ";

  static json change_of(const json& result, const json& region, const std::string& event) {
    for (const json& change : result["comparisons"][0]["changes"]) {
      if (change["region"] == region && change["event"] == event) return change;
    }
    throw std::runtime_error{"no change of " + event};
  }
};

TEST_F(CompareVerdicts, KernelEventsComeFromNativeRuns) {
  SKIP_UNLESS_COUNTING();
  const std::string sides = " 'compare_varied pages 10' 'compare_varied pages 110'";
  const json whole = result(
      "--engine soft --env NO_REGION=1 --fail-above instructions=1 "
      "--fail-above page-faults=30" +
          sides,
      1);
  const json faults = change_of(whole, nullptr, "page-faults");
  EXPECT_EQ(faults["gate"], "exceeded");
  EXPECT_EQ(faults["baseline"]["flags"], json::array());
  const json native = stat("--repeatable --env NO_REGION=1 -e page-faults compare_varied pages 10");
  EXPECT_NEAR(faults["baseline"]["mean"], value(native, "page-faults"), 10);
  EXPECT_EQ(change_of(whole, nullptr, "instructions")["gate"], "passed");

  const json region = result("--engine soft --fail-above r/page-faults=500" + sides, 1);
  EXPECT_NEAR(change_of(region, "r", "page-faults")["change_percent"], 1000, 100);
  EXPECT_EQ(change_of(region, "r", "instructions")["baseline"]["status"], "exact");
}

TEST_F(CompareVerdicts, ARiseThatNamedRegionsDiluteDoesNotPass) {
  SKIP_UNLESS_COUNTING();
  const std::string sides = " 'compare_varied pages 10' 'compare_varied pages 110'";
  const json found = result("-r 3 --engine perf -e page-faults" + sides);
  const double diluted = first_change(found)["change_percent"];
  const std::string gated = fmt::format("-r 3 --fail-above page-faults={:.0f} ", diluted + 6);
  compare(gated + "--engine perf -e page-faults --env NO_REGION=1" + sides, 1);
  for (const char* engine : {"--engine soft -e instructions", "--engine perf -e page-faults"}) {
    EXPECT_THAT(change_of(result(fmt::format("{}{}{}", gated, engine, sides), 3), nullptr,
                          "page-faults")["doubt"],
                HasSubstr("named regions"));
  }
}

TEST_F(Compare, OurWorkInATotalDecidesNoLimit) {
  const auto status = [this](const char* engine, std::uint64_t before, std::uint64_t after,
                             int calls_before, int calls_after, const std::string& limit = "10") {
    const json row{{"event", "page-faults"},
                   {"status", "counted"},
                   {"engine", engine},
                   {"flags", {"perturbed"}}};
    for (const auto& [name, faults, calls] :
         {std::tuple{"a", before, calls_before}, {"b", after, calls_after}}) {
      json top{{"controls", {{"environment", "fixed"}, {"output", "pipe"}}}};
      if (calls != 0) top["regions"] = {{{"name", "r"}, {"calls", calls}}};
      save(name, {faults, faults}, row, top);
    }
    return sh("perftally compare a b --fail-above page-faults=" + limit).status;
  };
  for (const auto& [engine, calls] : {std::pair{"rusage", 0}, {"perf", 1}}) {
    EXPECT_EQ(status(engine, 200, 219, calls, calls), 3) << engine;
    EXPECT_EQ(status(engine, 200, 200, calls, calls), 0) << engine;
    EXPECT_EQ(status(engine, 200, 221, calls, calls), 1) << engine;
    EXPECT_EQ(status(engine, 20'000, 21'900, calls, calls), 0) << engine;
    EXPECT_EQ(status(engine, 200, 181, calls, calls, "-10"), 3) << engine;
  }
  EXPECT_EQ(status("perf", 2000, 2000, 9, 1), 3);
  EXPECT_EQ(status("perf", 2000, 2400, 1, 9), 3);
  EXPECT_EQ(status("perf", 200, 200, 0, 0), 2);  // Nothing bounds what perturbed these.
}

TEST_F(Compare, ALimitIsRefusedOnATotalWhoseRegionsCostIsUnknown) {
  const json faults{{"event", "page-faults"},
                    {"value", 9000},
                    {"status", "counted"},
                    {"engine", "perf"},
                    {"flags", {"perturbed"}}};
  const json translated{
      {"event", "instructions"}, {"value", 5}, {"status", "exact"}, {"engine", "soft"}};
  for (const auto& [name, row] : {std::pair{"r", translated}, {"(lost regions)", faults}}) {
    const json region{{"name", name}, {"calls", 1}, {"counts", json::array({row})}};
    save("a", {9000, 9000}, faults, {{"regions", json::array({region})}});
    expect_refusal("--fail-above page-faults=5 a a", "perftally's work");
  }
}

TEST_F(CompareVerdicts, AKernelEventThatWasSavedBesideTheTranslatorIsRefused) {
  SKIP_UNLESS_COUNTING();
  stat("--repeatable --engine soft -e instructions,page-faults compare_varied pages 1");
  for (const std::string sides : {" saved saved", " saved 'compare_varied pages 1'"}) {
    for (const std::string limit : {"--fail-above page-faults=25", "--fail-above r/page-faults=25"})
      expect_refusal(limit + sides, "includes the translator's work");
    compare("--fail-above instructions=1" + sides);
  }
}

TEST_F(CompareVerdicts, RegionsKeepTheValueOfEachRun) {
  const json saved =
      stat("--repeatable --engine soft -e instructions -r 10 compare_varied spin 10000 20000");
  const json runs = row(saved["regions"][0], "instructions")["runs"];
  ASSERT_EQ(runs.size(), 10U);
  EXPECT_NEAR(runs[1].get<double>() / runs[0].get<double>(), 2, 0.01);
  EXPECT_EQ(runs[0], runs[8]);
  EXPECT_EQ(saved["regions"][0]["exclusive"][0]["runs"], runs);
  const json found = result("--fail-above r/instructions=50 saved saved");
  EXPECT_EQ(change_of(found, "r", "instructions")["baseline"]["runs"], runs);
}

TEST_F(CompareVerdicts, ARegionThatSomeRunsLackIsRefused) {
  const json saved = stat(
      "--repeatable --engine soft -e instructions -r 2 "
      "--env PATH sh -c 'test -e once || compare_varied spin 1; : >once' ");
  EXPECT_EQ(row(saved["regions"][0], "instructions")["runs"][1], nullptr);
  expect_refusal("--fail-above r/instructions=1 saved saved", "some of its runs have no count");
}

TEST_F(CompareVerdicts, ACountThatRepeatsByChanceIsNotTakenAsExact) {
  // The candidate's first runs seem to settle the matter.
  const auto both = [&](const std::string& amounts) {
    return fmt::format(
        "--engine soft --fail-above r/instructions=1 --cwd . --cwd old "
        "'compare_varied spin 10000' 'compare_varied spin {}'",
        amounts);
  };
  for (const char* amounts :
       {"10000 10000 10000 20000 20000", "11000 11000 11000 11000 11000 11000 5000 5000"}) {
    sh("rm -f old/turn");
    const json found = json::parse(sh("perftally compare --json " + both(amounts)).out);
    EXPECT_FALSE(change_of(found, "r", "instructions")["exact"]) << amounts;
    EXPECT_NE(found["gate"], amounts[1] == '0' ? "passed" : "exceeded") << amounts;
  }
}

TEST_F(CompareVerdicts, WorkThatACacheHidesDoesNotPass) {
  sh("mkdir a b");
  directory.write("cached", "test -e cache || { compare_varied spin $1; : >cache; }");
  const std::string apart = gate + "--env PATH --cwd a --cwd b 'sh ../cached 1000000' ";
  EXPECT_THAT(compare(apart + "'sh ../cached 2000000'", 3).out, HasSubstr("cannot be judged"));
  sh("rm ?/cache");
  compare(apart + "'sh ../cached 1000000'");
  // The baseline fills the cache that they share.
  const std::string together = gate + "--env PATH 'sh cached 1000000' 'sh cached 2000000'";
  compare(together, 3);
  compare("-r 2 --prepare 'rm -f cache' " + together, 1);
}

TEST_F(CompareVerdicts, ACommandHasTheEnvironmentOfABaselineThatWasNotRepeatable) {
  const Ran ran =
      sh("export $(seq -f V%g=1 300); perftally stat --engine soft -e instructions "
         "--save base true; perftally compare --json base true");
  EXPECT_NEAR(first_change(json::parse(ran.out))["change_percent"], 0, 1);
}

TEST_F(CompareVerdicts, ARunThatWasCutShortIsRefusedThoughItEndedWell) {
  directory.write("polite", "trap 'exit 0' TERM; $1; while :; do :; done");
  for (const std::string cut :
       {"--timeout 1000 sh polite :", "sh -c 'exec sh polite \"kill $PPID\"'"}) {
    stat("--engine soft -e instructions " + cut);
    expect_refusal("--fail-above instructions=1 saved saved", "cut the command of saved short");
  }
}

TEST_F(Compare, ALimitIsRefusedOnWhatIsNotTheProgramsAlone) {
  const std::string gated = "--fail-above instructions=1 a b";
  save("a", {1000});
  const std::pair<json, const char*> rows[] = {{{{"flags", {"disturbed"}}}, "disturbed"},
                                               {{{"flags", {"perturbed"}}}, "perftally's work"},
                                               {{{"flags", {"proxy"}}}, "a proxy"}};
  for (const auto& [row, cause] : rows) {
    save("b", {1000}, row);
    expect_refusal(gated, cause);
  }
  const std::pair<const char*, const char*> tops[] = {
      {R"({"cpus": [0]})", "whole CPUs"},
      {R"({"pids": [9]})", "a running process"},
      {R"({"controls": {}})", "--repeatable"},
      {R"({"notes": ["--timeout ended the command"]})", "cut the command"},
      {R"({"notes": ["x still ran when the command ended, and the rest of its work is not counted"]})",
       "x still ran"}};
  for (const auto& [top, cause] : tops) {
    save("b", {1000}, json::object(), json::parse(top));
    expect_refusal(gated, cause);
    compare("a b");
  }
}

TEST_F(Compare, TheKindOfANoteDecidesAndNotItsText) {
  const std::string gated = "--fail-above instructions=1 a b";
  const auto save_b = [&](const char* text, const char* kind, const json& row = json::object()) {
    save("b", {1000}, row, {{"notes", {text}}, {"note_kinds", {kind}}});
  };
  save("a", {1000});
  save_b("--timeout ended the command", "general");
  compare(gated);
  save_b("any words", "never_called");
  expect_refusal(gated, "was never called");
  ASSERT_EQ(sh("perftally merge --save sum b && mv sum b").status, 0);
  expect_refusal(gated, "was never called");
  save_b("some cause; fix: some fix", "uncounted_work", {{"flags", {"partial"}}});
  expect_refusal(gated, "some cause");
  save_b("any words", "repeatable_setup");
  EXPECT_THAT(compare("a b").out, Not(HasSubstr("any words")));
}

TEST_F(Compare, AnOlderTotalThatIncludesOurRegionsLetsNothingPass) {
  const json regions = json::parse(R"([{"name": "r", "calls": 1, "counts":
      [{"event": "instructions", "value": 5, "status": "exact", "engine": "soft"}]}])");
  save("old", {3'000'000}, json::object(), {{"regions", regions}});
  save("new", {2'000'000}, json::object(),
       {{"regions", regions}, {"controls", {{"environment", "fixed"}, {"output", "null"}}}});
  compare("--fail-above instructions=1 old new", 3);
  compare("--fail-above r/instructions=1 old new");
  compare("--fail-above instructions=1 old old");
}

TEST_F(Compare, AdviceInMarkdownKeepsItsCommandInOneCodeSpan) {
  save("a", {1000}, {{"status", "counted"}, {"engine", "perf"}});
  EXPECT_THAT(compare("--markdown a a").out, HasSubstr("save with `stat -r 10`, or compare"));
}

TEST_F(CompareVerdicts, AnOlderTotalWithRegionsIsDoubtedOnlyIfOurWorkCouldDecide) {
  const auto status_at = [this](std::int64_t total) {
    EXPECT_EQ(sh("perftally stat --engine soft --repeatable -e instructions --save saved true "
                 ">/dev/null")
                  .status,
              0);
    json result = load();
    result["regions"] = json::array({{{"name", "r"},
                                      {"calls", 1},
                                      {"counts", result["counts"]},
                                      {"exclusive", result["counts"]}}});
    result["counts"][0]["value"] = total - 2'000'000;
    directory.write("new.json", result.dump());
    result["counts"][0]["value"] = total;
    for (const char* key : {"output", "errors"}) result["controls"].erase(key);
    directory.write("old.json", result.dump());
    return sh("perftally compare --fail-above instructions=1 old.json new.json").status;
  };
  EXPECT_EQ(status_at(10'000'000), 3);
  EXPECT_EQ(status_at(1'000'000'000), 0);
}

}  // namespace
}  // namespace perftally::testing
