// A limit under --only-in, when work moves into or out of the function.

#include "commands/compare/fixture.hpp"

namespace perftally::testing {
namespace {

class MovedWork : public Compare {
 protected:
  void SetUp() override { build_app(""); }

  void build_app(const std::string& flags) {
    build("cc -O1 -pthread $SOURCE/tests/engines/soft/functions/programs/moved.c -o app " + flags);
  }
  void build(const std::string& script) {
    const Ran ran = sh(script);
    ASSERT_EQ(ran.status, 0) << ran;
  }
  /// The doubt, or null.
  json judge(const std::string& function, const std::string& sides, int status) {
    const std::string gate = "-r 3 -e instructions --fail-above instructions=1 --only-in ";
    return first_change(result(gate + function + ' ' + sides, status))["doubt"];
  }
};

TEST_F(MovedWork, EachRunRecordsItsCallsAndTheRestOfTheProgram) {
  const std::string flags = "--repeatable --engine soft -e instructions --by function ";
  const auto whole = value(stat(flags + "./app 100000 7 0 1000"), "instructions");
  const json saved = stat(flags + "-r 2 --only-in work ./app 100000 7 0 1000");
  ASSERT_EQ(saved["only_in_runs"].size(), 2U);
  const json run = saved["only_in_runs"][1];
  EXPECT_EQ(run["calls"], 7);
  EXPECT_EQ(run["inside"], value(saved, "instructions"));
  // System calls outside are left out.
  EXPECT_NEAR(run["outside"], whole - value(saved, "instructions"), 100);
  EXPECT_EQ(run["other_tasks"], false);
  EXPECT_EQ(run["debug_info"], false);
  build("cp saved twin; perftally merge saved twin --save sum");
  EXPECT_EQ(load("sum")["only_in_runs"][1]["calls"], 14);
}

TEST_F(MovedWork, InlinedCallsDoNotHideARise) {
  const std::string base = "'./app 900000 10 0 1000' ";
  EXPECT_THAT(judge("work", base + "'./app 900000 5 5 2000'", 3), HasSubstr("only have moved"));
  // A cheaper set-up hides that more ran outside.
  EXPECT_THAT(judge("work", base + "'./app 100000 4 6 2000'", 3), HasSubstr("from 10 to 4"));
  EXPECT_THAT(judge("work", "'./app 1 5 5 1000' './app 1 10 0 1000'", 3), HasSubstr("moved into"));
}

TEST_F(MovedWork, ANewCallThatIsInlinedDoesNotPass) {
  const std::string sides = "'./app 100000 10 0 1000' './app 100000 10 5 1000'";
  EXPECT_THAT(judge("work", sides, 3), HasSubstr("no debug information"));
  build_app("-g");
  expect_refusal("--fail-above instructions=1 --only-in work " + sides, "an inlined copy");
}

TEST_F(MovedWork, OrdinaryChangesAreStillJudged) {
  const std::string base = "'./app 100000 10 0 1000' ";
  judge("work", base + "'./app 100010 10 0 1000'", 0);  // Too little to break the limit.
  judge("work", base + "'./app 100000 10 0 500'", 0);
  judge("work", base + "'./app 100000 5 0 1000'", 0);
  judge("work", base + "'./app 100000 20 0 1000'", 1);
  judge("work", base + "'./app 1 10 0 2000'", 1);
  build_app("-g");
  judge("work", base + "'./app 900000 10 0 1000'", 0);  // More set-up.
  judge("work", base + "'./app 100000 4 0 2000'", 0);   // Fewer and larger calls.
}

TEST_F(MovedWork, ATwinThatTheCompilerDroppedDoesNotHideARise) {
  if (sh("rustc --version").status != 0) GTEST_SKIP() << "rustc is missing";
  directory.write("twins.rs", R"(
      use std::hint::black_box;
      #[inline(never)] fn decode(n: u64) { for i in 0..n { black_box(i); } }
      #[inline(never)] fn encode(n: u64) { for i in 0..n { black_box(i); } }
      fn main() { decode(black_box(10000)); encode(black_box(10000)); })");
  build("rustc -O twins.rs -o base");
  const bool kept_decode = sh("nm base | grep -q 6decode").status == 0;
  const std::string kept = kept_decode ? "decode" : "encode";
  build("sed -i '/fn " + kept + "/s/0..n/0..n + n \\/ 2/' twins.rs; rustc -O twins.rs -o head");
  EXPECT_THAT(judge("twins::" + kept, "./base ./head", 3), HasSubstr("fewer calls"));
}

TEST_F(MovedWork, WorkForAPollingThreadDoesNotHideARise) {
  build_app("-g");
  judge("delegates", "'./app 1000 0' './app 1000 0'", 0);
  EXPECT_THAT(judge("delegates", "'./app 1000 0' './app 0 9000'", 3),
              ::testing::AnyOf(HasSubstr("polls"), HasSubstr("only have moved")));

  // In this pair, less ran outside.
  const auto save_runs = [this](const std::string& name, int inside, int outside, int noise) {
    json top{{"controls", {{"only_in", "f"}}}};
    for (const int extra : {0, noise}) {
      top["only_in_runs"].push_back({{"calls", 1},
                                     {"inside", inside},
                                     {"outside", outside + extra},
                                     {"other_tasks", true},
                                     {"debug_info", true}});
    }
    save(name, std::vector<std::uint64_t>(2, static_cast<std::uint64_t>(inside)), json::object(),
         top);
  };
  save_runs("base", 1000, 90'000, 5000);
  save_runs("polled", 10, 50'000, 5000);
  save_runs("steady", 10, 50'000, 0);
  EXPECT_THAT(compare("--fail-above instructions=1 base polled", 3).out, HasSubstr("polls"));
  compare("--fail-above instructions=1 base steady");
}

TEST_F(MovedWork, AnOlderResultCannotShowThatAFallIsReal) {
  const json top{{"controls", {{"only_in", "f"}}}};
  save("old", {1000}, json::object(), top);
  save("less", {500}, json::object(), top);
  compare("--fail-above instructions=1 old old");
  compare("--fail-above instructions=1 old less", 3);
}

}  // namespace
}  // namespace perftally::testing
