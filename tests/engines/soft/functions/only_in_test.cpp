// `stat --only-in`, on the functions of programs/confined.cpp.

#include "engines/soft/functions/function_match.hpp"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class OnlyIn : public Tool {
 protected:
  /// What the program does before and after each scenario.
  static constexpr std::int64_t elsewhere = 2'000'000;
  static constexpr std::int64_t tail_call = 2 + 21;

  void SetUp() override { ASSERT_EQ(sh("cp " FUNCTION_PROGRAMS "/confined .").status, 0); }

  std::int64_t count(const std::string& function, const std::string& scenario,
                     const std::string& flags = "", const std::string& event = "instructions") {
    const Ran ran = sh("perftally stat --repeatable --save saved -e " + event + " " + flags +
                       " --only-in '" + function + "' ./confined " + scenario);
    EXPECT_EQ(ran.status, 0) << ran;
    return value(load(), event);
  }

  std::string refusal(const std::string& arguments) {
    const Ran ran = sh("perftally stat " + arguments + " ./confined plain 2>&1 | tr -s ' \n' ' '");
    EXPECT_THAT(ran.out, HasSubstr("fix:"));
    return ran.out;
  }
};

using NamePairs = std::vector<std::pair<const char*, const char*>>;

TEST(FunctionMatch, ANameMayLeaveOutArgumentsTagsAndUnnamedNamespaces) {
  for (const auto& [symbol, name] :
       NamePairs{{"Box<int>::put", "Box::put"},
                 {"Box<int>::as<long>", "Box<int>::as"},
                 {"sum<Box<int>::Part>", "sum"},
                 {"a::(anonymous namespace)::f[abi:cxx11]", "a::f"},
                 {"(anonymous namespace)::f", "f"},
                 {"operator< <int>", "operator<"},
                 {"operator<< <int>", "operator<<"},
                 {"operator<=><int>", "operator<=>"},
                 {"app::apply::<fn() -> u8>", "app::apply"},
                 {"<app::S<u8> as app::T>::go", "<app::S as app::T>::go"},
                 {"main.Sum[go.shape.[]int]", "main.Sum"},
                 {"fopen@@GLIBC_2.2.5", "fopen"},
                 {"fopen@plt", "fopen@plt"}}) {
    EXPECT_TRUE(soft::is_called(symbol, name)) << symbol;
    EXPECT_TRUE(soft::is_called(symbol, symbol)) << symbol;
  }
  for (const auto& [symbol, name] : NamePairs{{"Box<int>::put", "Box"},
                                              {"Box<int>::put", "Box<long>::put"},
                                              {"operator<< <int>", "operator<"},
                                              {"operator<=>", "operator"},
                                              {"operator new[]", "operator new"},
                                              {"f()::{lambda()#1}::operator()", "f"},
                                              {"fopen@plt", "fopen"},
                                              {"a::f", "f"}})
    EXPECT_FALSE(soft::is_called(symbol, name)) << symbol;
}

TEST(FunctionMatch, ANamesakeHasAnotherScopeOrParameters) {
  EXPECT_TRUE(soft::has_last_name_of("app::m::parse", "parse"));
  EXPECT_TRUE(soft::has_last_name_of("main.parse", "parse"));
  EXPECT_TRUE(soft::has_last_name_of("parse<std::string>", "parse(std::string)"));
  EXPECT_FALSE(soft::has_last_name_of("gconv_parse", "parse"));
  EXPECT_FALSE(soft::has_last_name_of("parse::step", "parse"));
}

TEST_F(OnlyIn, CountsCalleesTailCallsAndRecursionOnce) {
  EXPECT_EQ(count("tail_calls", "plain"), 1000 * tail_call);
  EXPECT_EQ(load()["controls"]["only_in"], "tail_calls");
  EXPECT_EQ(row(load(), "instructions")["status"], "exact");
  EXPECT_EQ(count("recurses", "plain"), 49 * 5 + 4);
  EXPECT_EQ(count("burn", "none"), 2 * (elsewhere + 1));
}

TEST_F(OnlyIn, TakesCppNamesAndLibraries) {
  const std::int64_t one = count("space::instance<1000>", "plain");
  EXPECT_NEAR(one, 2001, 10);
  EXPECT_EQ(count("space::instance", "plain"), 2 * one + 2000);
  EXPECT_EQ(count("_ZN5space8instanceILi1000EEEvv", "plain"), one);
  EXPECT_THAT(count("strdup", "plain"), AllOf(::testing::Gt(20), ::testing::Lt(5000)));
}

TEST_F(OnlyIn, EndsWithALongjmpOrAnException) {
  for (const char* scenario : {"longjmp", "throw"}) {
    EXPECT_THAT(count("target", scenario), AllOf(::testing::Gt(20), ::testing::Lt(elsewhere / 10)));
    EXPECT_EQ(row(load(), "instructions")["flags"], json::array());
  }
}

TEST_F(OnlyIn, ACallThatACoroutineSuspendsIsPartial) {
  count("target", "coroutine");
  EXPECT_EQ(row(load(), "instructions")["flags"], json::array({"partial"}));
  EXPECT_THAT(load()["notes"].dump(), HasSubstr("was suspended"));
}

TEST_F(OnlyIn, ACallThatAnotherThreadResumesIsPartial) {
  for (const std::string scenario : {"migrates-below", "migrates-above"}) {
    const json saved = stat("-e instructions --only-in target ./confined " + scenario);
    EXPECT_EQ(row(saved, "instructions")["flags"], json::array({"partial"})) << scenario;
    EXPECT_THAT(saved["notes"].dump(), HasSubstr("was suspended")) << scenario;
  }
}

TEST_F(OnlyIn, FollowsThreadsForksAndExecs) {
  EXPECT_EQ(count("tail_calls", "family"), 1002 * tail_call);
}

TEST_F(OnlyIn, ASignalNeitherEndsNorProlongsACall) {
  EXPECT_THAT(count("target", "signal"), AllOf(::testing::Gt(20'200), ::testing::Lt(25'000)));
  // One that hid a return would have the caller counted.
  const json whole = stat("--by function --only-in tail_calls ./confined storm");
  for (const json& function : whole["functions"])
    EXPECT_THAT(function["name"], Not(::testing::EndsWith("::run")));
  EXPECT_EQ(find(whole["functions"], "name", "burn")["counts"]["instructions"], 200'000 * 21);
}

TEST_F(OnlyIn, FindsTheCachesAsTheSetUpLeftThem) {
  EXPECT_EQ(count("reads_lines", "warm", "--by function", "l1d-misses"), 100);
  EXPECT_EQ(load()["functions"][0]["name"], "reads_lines");
}

TEST_F(OnlyIn, AGoFunctionIsPartial) {
  // Only the names say that it is Go.
  ASSERT_EQ(sh("objcopy --redefine-sym never_called=runtime.goexit1 "
               "--redefine-sym recurses=main.recurses confined")
                .status,
            0);
  EXPECT_EQ(count("main.recurses", "plain"), 49 * 5 + 4);
  EXPECT_EQ(row(load(), "instructions")["flags"], json::array({"partial"}));
  EXPECT_THAT(load()["notes"].dump(), HasSubstr("Go moves a call"));
  EXPECT_THAT(refusal("--only-in runtime"), HasSubstr("is no function"));
}

TEST_F(OnlyIn, TakesTheCompilersCopies) {
  ASSERT_EQ(sh("objcopy --redefine-sym recurses=recurses.constprop.0 confined").status, 0);
  EXPECT_EQ(count("recurses", "plain"), 49 * 5 + 4);
}

TEST_F(OnlyIn, NoGatePassesForWantOfACall) {
  const std::string compare =
      "perftally compare --only-in tail_calls --fail-above instructions=1 './confined plain' ";
  ASSERT_EQ(sh("perftally stat --repeatable --only-in tail_calls --save idle ./confined no").status,
            0);
  for (const std::string candidate : {"'./confined none'", "idle"}) {
    const Ran ran = sh(compare + candidate);
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_THAT(ran.err, HasSubstr("never"));
  }
}

TEST_F(OnlyIn, SaysWhenThereIsNothingToCount) {
  EXPECT_EQ(count("never_called", "plain"), 0);
  EXPECT_THAT(load()["notes"].dump(), HasSubstr("'never_called' was never called"));
  EXPECT_THAT(refusal("--only-in instance"), HasSubstr("did you mean space::instance<1000>"));
  EXPECT_THAT(refusal("--only-in no_such_thing"), HasSubstr("is no function of the command"));
  EXPECT_EQ(sh("perftally stat --only-in no_such_thing true").status, 125);
  EXPECT_THAT(sh("perftally stat --only-in no_such_thing sh -c 'exit 42'").err, HasSubstr("42"));
  EXPECT_THAT(refusal("--only-in 'burn(long)'"), HasSubstr("did you mean burn?"));
  EXPECT_THAT(refusal("--only-in wcslen"), HasSubstr("wcslen@plt"));
  EXPECT_THAT(refusal("--only-in strlen"), HasSubstr("strlen@plt"));  // The loader has one too.
  EXPECT_THAT(refusal("--only-in burn -e instructions,page-faults"), HasSubstr("page-faults"));
  EXPECT_THAT(refusal("--only-in burn --only-in target"), HasSubstr("once"));
  EXPECT_THAT(refusal("--only-in burn --engine perf"), HasSubstr("only the soft engine"));
  ASSERT_EQ(sh("strip confined").status, 0);
  EXPECT_THAT(refusal("--only-in target"), HasSubstr("/confined has no symbol table"));
}

}  // namespace
}  // namespace perftally::testing
