// The names of functions under --by function and --only-in: as written in the source, folded,
// inlined and generated.

#include <cstdio>

#include "base/text.hpp"
#include "engines/soft/functions/function_match.hpp"
#include "support/tool.hpp"
#include "text/fitting.hpp"

namespace perftally::testing {
namespace {

using Match = soft::FunctionPattern::Match;

struct Spelling {
  const char* symbol;
  const char* name;
  Match match = Match::full;
};

void expect_matches(std::initializer_list<Spelling> spellings, bool is_go = false) {
  for (const auto& [symbol, name, match] : spellings)
    EXPECT_EQ(soft::FunctionPattern{name}.match(symbol, is_go), match) << symbol << ' ' << name;
}

TEST(SourceNames, OfCpp) {
  constexpr const char* push_back = "_ZNSt6vectorIiSaIiEE9push_backERKi";
  constexpr const char* find =
      "_ZN2db5Table4findERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
  expect_matches({{"_ZN3MatorERKS_", "Mat::operator|"},
                  {"_ZN3MatorERKS_", "Mat::operator |"},
                  {"_ZN3MatoRERKS_", "Mat::operator|", Match::none},
                  {"_ZN3MatixEi", "Mat::operator[]"},
                  {"_ZNK3MatcvbEv", "Mat::operator bool"},
                  {"_Znam", "operator new []"},
                  {"_ZN3MatD2Ev", "Mat::~Mat"},
                  {"_ZN3MatD2Ev", "Mat::Mat", Match::none},
                  {"_Z4nameB5cxx11v", "::name"},
                  {"_Z4fillILm8EEvv", "fill<8>"},
                  {"_ZN3BoxISt4pairIiiEE3putEv", "Box<std::pair<int,int>>::put"},
                  {"_ZZ3runiENKUlcE_clEc", "run::{lambda#1}::operator()"},
                  {"_ZNSt7__cxx114listIiSaIiEE4sortEv", "std::list::sort"},
                  {"_Z5parsei", "parse(int)"},
                  {"_Z5parsel", "parse(int)", Match::none},
                  {"_Z5parsePKc", "parse(const char*)", Match::shortened},
                  {push_back, "std::vector<int>::push_back", Match::shortened},
                  {push_back, "std::vector<long>::push_back", Match::none},
                  {find, "Table::find(const std::string&)", Match::shortened},
                  {find, "::Table::find", Match::none},
                  {find, "db::find", Match::none},
                  {find, "find", Match::none}});
}

TEST(SourceNames, OfRust) {
  constexpr const char* sub =
      "_ZN4core3ptr7mut_ptr31_$LT$impl$u20$$BP$mut$u20$T$GT$3sub17h0123456789abcdefE";
  constexpr const char* of_trait = "_ZN33_$LT$app..S$u20$as$u20$app..T$GT$2go17h0123456789abcdefE";
  constexpr const char* inherent_v0 = "_RNvMCs1234_3appNtB2_1S3new";
  expect_matches({{sub, "core::ptr::mut_ptr::<impl *mut T>::sub"},
                  {sub, "<*mut T>::sub"},
                  {sub, "<impl *mut T>::sub", Match::shortened},
                  {sub, "core::ptr::mut_ptr::sub", Match::none},
                  {of_trait, "<app::S as app::T>::go"},
                  {of_trait, "<S as T>::go", Match::shortened},
                  {of_trait, "S::go", Match::shortened},
                  {of_trait, "crate::T::go", Match::shortened},
                  {of_trait, "U::go", Match::none},
                  {inherent_v0, "app::S::new"},
                  {inherent_v0, "S::new", Match::shortened},
                  {"_RINvCs1234_3app3sumhEB2_", "app::sum::<u8>"},
                  {"_RINvCs1234_3app3sumhEB2_", "app::sum"}});
}

TEST(SourceNames, OfGo) {
  constexpr const char* next = "example.org/a/yaml%2ev3.(*Reader).Next";
  expect_matches({{next, "example.org/a/yaml.v3.(*Reader).Next"},
                  {next, next},
                  {next, "yaml.(*Reader).Next", Match::shortened},
                  {next, "(*yaml.Reader).Next", Match::shortened},
                  {next, "Reader.Next", Match::shortened},
                  {next, "Writer.Next", Match::none},
                  {"example.org/chi/v5.Route", "chi.Route", Match::shortened},
                  {"main.(*Ring[go.shape.string_0]).Turn", "main.Ring.Turn"},
                  {"main.sum.abi0", "main.sum"},
                  {"main.run.func1", "main.run", Match::none}},
                 true);
}

TEST(SourceNames, KeepWhatTellsThemApartWhenShortened) {
  const char* cases[][2] = {
      {"example.org/acme/ledger/storage.(*Reader).Next", "…storage.(*Reader).Next"},
      {"example.org/x/a_long_package_name.(*Ring[go.shape.int]).Turn", "…(*Ring).Turn"},
      {"core::ptr::mut_ptr::<impl *mut T>::sub", "…<impl *mut T>::sub"},
      {"<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop", "<Vec as drop::Drop>::drop"},
      {"core::ptr::drop_in_place::<alloc::string::String>", "core::ptr::drop_in_place"},
      {"geometry::Matrix<double, 3>::operator/", "…Matrix::operator/"},
      {"Matrix::operator*(Matrix const&, long)", "Matrix::operator*(…)"},
      {"JS:*hot /home/someone/project/app.js:1:17", "JS:*hot …app.js:1:17"},
      {"codec::base64::decode or codec::base64::encode", "…decode or …base64::encode"}};
  for (const auto& [name, shortened] : cases) EXPECT_EQ(symbol_to_fit(name, 26), shortened);
}

class Names : public Tool {
 protected:
  bool lacks(const std::string& program) { return sh("command -v " + program).status != 0; }

  void build(const std::string& command) {
    const Ran ran = sh("P=$SOURCE/tests/engines/soft/functions/programs; " + command);
    ASSERT_EQ(ran.status, 0) << ran;
  }

  /// Instructions by the functions' names.
  std::map<std::string, std::int64_t> rows(const std::string& command, const std::string& module) {
    last = sh("perftally stat --by function -e instructions --save saved " + command);
    EXPECT_EQ(last.status, 0) << last;
    remove_perf_maps(last);
    std::map<std::string, std::int64_t> found;
    const json saved = load();
    for (const json& function : saved.at("functions")) {
      if (function["module"] == module)
        found[function["name"]] = function["counts"]["instructions"];
    }
    return found;
  }

  static void remove_perf_maps(const Ran& generator) {
    for (const std::string_view path : split(generator.out, '\n')) {
      if (path.starts_with("/tmp/perf-")) std::remove(std::string{path}.c_str());
    }
  }

  /// The notes if the count is flagged, and else "exact".
  std::string verdict(const std::string& function) {
    const json saved = stat("-e instructions --only-in '" + function + "' ./app");
    if (row(saved, "instructions")["flags"] != json::array()) return saved["notes"].dump();
    EXPECT_GT(value(saved, "instructions"), 0) << function;
    return "exact";
  }

  Ran last;
};

using Rows = std::map<std::string, std::int64_t>;
using ::testing::Contains;
using ::testing::Key;

TEST_F(Names, AGateRefusesAFoldedFunctionAndNamesItsTwin) {
  if (lacks("ld.lld")) GTEST_SKIP() << "lld is missing";
  build(
      "cc -O1 -ffunction-sections -c $P/twins.c && cc -fuse-ld=lld twins.o -o base &&"
      "cc -fuse-ld=lld -Wl,--icf=all twins.o -o app");
  const std::string compare =
      "perftally compare -e instructions --only-in encode --fail-above instructions=1 ./base ";
  EXPECT_EQ(sh(compare + "./base").status, 0);
  const Ran ran = sh(compare + "./app");
  EXPECT_EQ(ran.status, 2) << ran;
  EXPECT_THAT(ran.err, HasSubstr("decode"));
  EXPECT_THAT(rows("./app", "app"), Contains(Key("decode or encode")));
  EXPECT_EQ(verdict("decode or encode"), "exact");
}

TEST_F(Names, FoldingIsFoundWhoeverDidIt) {
  for (const std::string how :
       {"-O1 -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all",
        "-O2 '-DKIND=static __attribute__((noinline))'",
        "-O2 -g '-DKIND=static __attribute__((noinline))'",
        "-O2 -fno-inline-functions -DKIND=", "-O2 -g -fno-inline-functions -DKIND="}) {
    build("gcc " + how + " $P/twins.c -o app");
    EXPECT_THAT(verdict("encode"), HasSubstr("shares its code with decode")) << how;
    EXPECT_THAT(verdict("decode"), HasSubstr("shares its code with encode")) << how;
  }
}

TEST_F(Names, ClangsMergedFunctionsAreFound) {
  if (lacks("clang")) GTEST_SKIP() << "clang is missing";
  for (const std::string debug : {"", "-g"}) {
    build("clang -O2 -Xclang -fmerge-functions " + debug + " $P/twins.c -o app");
    EXPECT_THAT(verdict("encode"), HasSubstr("shares its code with decode")) << debug;
  }
}

TEST_F(Names, AliasesAndWrappersAreNoTwins) {
  for (const std::string how : {"", "-static -fuse-ld=gold", "-g -fuse-ld=gold"}) {
    build("gcc -O2 " + how + " $P/twins.c -o app");
    for (const char* name : {"hash", "weak_name", "forwards", "callback", "__libc_malloc"})
      EXPECT_EQ(verdict(name), "exact") << name << ' ' << how;
    // Only DWARF tells a strong alias from what this linker could have folded.
    EXPECT_EQ(verdict("second_name") == "exact", !how.starts_with("-static")) << how;
  }
  directory.write("box.cpp", "struct Box { Box(); }; Box::Box() {} int main() { Box box; }");
  build("c++ -fuse-ld=gold box.cpp -o app");
  EXPECT_EQ(verdict("_ZN3BoxC1Ev"), "exact");
}

TEST_F(Names, AnInlinedCopyThatRanMakesTheCountPartial) {
  build("gcc -O2 -g $P/inlined.c -o app");
  EXPECT_THAT(verdict("both_ways"), HasSubstr("an inlined copy of 'both_ways' ran"));
  EXPECT_EQ(verdict("never_inlined_here"), "exact");
  EXPECT_THAT(sh("perftally stat --only-in only_inlined ./app").err, HasSubstr("was inlined into"));
  EXPECT_EQ(verdict("cloned"), "exact");
  EXPECT_LT(value(load(), "instructions"), 30);  // Its resolver takes more.
  build("gcc -O2 $P/inlined.c -o app");
  EXPECT_THAT(verdict("split"), HasSubstr("an inlined copy"));
}

TEST_F(Names, AShortenedNameMustMeanOneFunction) {
  directory.write("two.cpp",
                  "namespace a { struct S { static void f() {} static void g() {} }; }"
                  "namespace b { struct S { static void f() {} }; }"
                  "int main() { a::S::f(); a::S::g(); b::S::f(); }");
  build("c++ two.cpp -o app");
  EXPECT_EQ(verdict("S::g"), "exact");
  EXPECT_THAT(sh("perftally stat --only-in S::f ./app").err, HasSubstr("several functions"));
}

TEST_F(Names, OfAProgramThatHasAnotherPathInItsSandbox) {
  const std::string sandbox =
      "bwrap --ro-bind /usr /usr --symlink usr/lib /lib --symlink usr/lib64 /lib64 "
      "--ro-bind . /inside --unshare-all ";
  const std::string with_proc = sandbox + "--proc /proc /inside/app";
  build("echo 'void work(void) {} int main(void) { work(); }' | gcc -x c - -o app");
  if (sh(with_proc).status != 0) GTEST_SKIP() << "bwrap cannot make a sandbox here";
  const std::int64_t outside = rows("./app", "app").at("work");
  EXPECT_EQ(rows(with_proc, "app")["work"], outside) << last;
  const json count = row(stat("-e instructions --only-in work " + with_proc), "instructions");
  EXPECT_EQ(count["value"], outside);
  EXPECT_EQ(count["flags"], json::array());

  const Ran blind = sh("perftally stat --only-in work " + sandbox + "/inside/app");
  EXPECT_EQ(blind.status, 125) << blind;
  EXPECT_THAT(blind.err, HasSubstr("run perftally inside the sandbox"));
}

TEST_F(Names, OfAStrippedGoProgram) {
  if (lacks("go")) GTEST_SKIP() << "Go is missing";
  build("cp -r $P/ledger/* . && GOCACHE=$PWD/cache go build -ldflags='-s -w' -o app");
  const std::string package = "example.org/acme/ledger/store.v2";
  const Rows found = rows("./app", "app");
  EXPECT_THAT(last.err, AllOf(HasSubstr("(*Reader).Next"), HasSubstr("(*Writer).Next")));
  ASSERT_THAT(found, Contains(Key(package + ".(*Writer).Next")));
  EXPECT_GT(found.at(package + ".(*Writer).Next"), 4'000'000);
  // The runtime may end the call early, which is why its count is flagged.
  EXPECT_THAT(verdict("store.(*Reader).Next"), HasSubstr("Go moves a call"));
  EXPECT_GT(value(load(), "instructions"), 0);
}

TEST_F(Names, OutliveTheirFile) {
  build("cp " FUNCTION_PROGRAMS "/by_function " FUNCTION_PROGRAMS "/generator .");
  const Rows found =
      rows("sh -c 'cp by_function app; ./app once; cp generator app; ./app replaced dump; rm app'",
           "app");
  EXPECT_THAT(found, AllOf(Contains(std::pair{"spin", 201}), Contains(Key("generate"))));
}

class Generated : public Names {
 protected:
  Rows counted(const std::string& arguments) {
    return rows(FUNCTION_PROGRAMS "/generator " + arguments, "[JIT]");
  }

  /// The names of the samples in generated code, in the order of time and without repeats.
  std::string sampled(const std::string& arguments, const std::string& flags = "") {
    const Ran recorded = sh("perftally record -q -e cpu-clock:u -F 5000 " + flags +
                            " " FUNCTION_PROGRAMS "/generator " + arguments + " 300000");
    const Ran ran = sh(R"(perftally script --json | jq -r 'select(.module // "" | test("JIT|code"))
                          | .function // "?"' | uniq | paste -sd,)");
    remove_perf_maps(recorded);
    EXPECT_EQ(recorded.status, 0) << recorded;
    return std::string{trim(ran.out)};
  }
};

TEST_F(Generated, CodeIsCountedUnderTheNameThatItHadWhenItRan) {
  for (const std::string kind : {"map", "dump"})
    EXPECT_EQ(counted("replaced " + kind), (Rows{{"old", 201}, {"new", 401}})) << kind;
  EXPECT_EQ(counted("replaced buffered"), (Rows{{"new or old", 602}}));
  EXPECT_EQ(counted("moved dump"), (Rows{{"mover", 201 + 601}, {"heir", 401}}));
}

TEST_F(Generated, CodeIsCountedWhereverItIsMapped) {
  for (const std::string kind : {"map", "buffered", "dump"}) {
    EXPECT_EQ(counted("everywhere " + kind),
              (Rows{{"in_anonymous", 201}, {"in_memfd", 201}, {"in_file", 201}, {"in_heap", 201}}));
  }
}

TEST_F(Generated, AChildHasOnlyTheNamesFromBeforeItsFork) {
  for (const std::string kind : {"map", "dump"}) {
    EXPECT_EQ(counted("forks " + kind),
              (Rows{{"inherited", 201}, {"childs_own", 401}, {"[unknown]", 601 + 801}}))
        << kind;
  }
}

TEST_F(Generated, CodeIsNotNamedFromTheMapOfAnEarlierProcess) {
  directory.write("stale",
                  "echo /tmp/perf-$$.map; echo 0 7fffffffffff stale > /tmp/perf-$$.map;"
                  "echo 0 7fffffffffff also_stale >> /tmp/perf-$$.map;"
                  "touch -d yesterday /tmp/perf-$$.map; exec \"$@\"");
  EXPECT_EQ(rows("sh stale " FUNCTION_PROGRAMS "/by_function huge", "[JIT]"),
            (Rows{{"[unknown]", 700001}}));
}

TEST_F(Generated, SamplesAreNamedFromAJitdump) {
  SKIP_UNLESS_COUNTING();
  EXPECT_EQ(sampled("moved dump"), "mover,heir,mover");
  EXPECT_EQ(sampled("forks dump"), "inherited,childs_own,?");
  EXPECT_EQ(sampled("replaced dump", "-k perf"), "new or old");
  for (const std::string kind : {"map", "dump"})
    EXPECT_EQ(sampled("everywhere " + kind), "in_anonymous,in_memfd,in_file,in_heap") << kind;
}

TEST_F(Generated, NodesFunctionsAreNamedFromItsJitdump) {
  SKIP_UNLESS_COUNTING();
  if (lacks("node")) GTEST_SKIP() << "node is missing";
  directory.write("hot.js",
                  "function hotLoop(n) { let s = 1; while (n--) s = s * 33 ^ n; return s }"
                  "for (let k = 0; k < 100; k++) hotLoop(1e6)");
  EXPECT_THAT(sh("perftally record -q node --perf-prof hot.js && perftally report --limit 1").out,
              HasSubstr("hotLoop"));
}

TEST_F(Generated, TenTimesTheMappingsTakeAboutTenTimesAsLong) {
  const auto seconds = [this](int mappings) {
    const Ran ran =
        sh("TIMEFORMAT='%U %S'; time perftally stat --by function -e instructions "
           "--save saved " FUNCTION_PROGRAMS "/generator many dump " +
           std::to_string(mappings) + " 2>/dev/null");
    EXPECT_EQ(find(load()["functions"], "name", "one_of_many")["counts"]["instructions"],
              3 * mappings);
    const auto times = split(trim(ran.err), ' ');
    return parse_double(times.at(0)).value() + parse_double(times.at(1)).value();
  };
  EXPECT_LT(seconds(20'000), 15 * seconds(2'000));
}

}  // namespace
}  // namespace perftally::testing
