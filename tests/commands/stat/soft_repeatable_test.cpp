// `perftally stat --repeatable`.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class Repeatable : public Tool {
 protected:
  void SetUp() override {
    if (sh("setarch -R true").status != 0) GTEST_SKIP() << "personality() is denied here";
  }
};

class SoftRepeatable : public Repeatable {
 protected:
  void SetUp() override {
    if (!has_translator) GTEST_SKIP() << "the soft engine is x86-64 only";
    Repeatable::SetUp();
  }

  /// Ten runs, from shells with 0 to 900 more variables and other values of the usual ones.
  void expect_identical_counts(const std::string& command) {
    const Ran ran = sh(R"(for run in $(seq 0 9); do
        env -i $(seq -f 'V%g=value' $((run * 100))) HOME=/home/$run LANG=x$run PERL_HASH_SEED=$run \
          PATH=/nowhere/$((10 ** run)):$([ $((run % 2)) = 0 ] && echo /bin:)/usr/bin \
          "$BUILD/bin/perftally" stat --engine soft --repeatable --save saved$run \
          -e instructions,branches,loads,stores -- )" +
                       command + " >out || exit; done");
    ASSERT_EQ(ran.status, 0) << ran;
    for (const char* event : {"instructions", "branches", "loads", "stores"}) {
      const std::int64_t first = value(load("saved0"), event);
      EXPECT_GT(first, 100'000);
      for (int run = 1; run < 10; ++run)
        EXPECT_EQ(value(load("saved" + std::to_string(run)), event), first) << event << run;
    }
  }
};

TEST_F(SoftRepeatable, Gzip) {
  sh("seq 20000 >file");
  expect_identical_counts("gzip -c file");
}

TEST_F(SoftRepeatable, Perl) {
  expect_identical_counts(R"(perl -e '$h{"k$_"} = rand for 1..2000; print join ",", %h')");
}

TEST_F(SoftRepeatable, Sqlite) {
  expect_identical_counts(
      "sqlite3 :memory: 'create table t as select random() r from generate_series(1, 2000); "
      "select * from t order by r'");
}

TEST_F(SoftRepeatable, FixesRandomBytesAndAddressesAndSaysSo) {
  const std::string start = "perftally stat --engine soft --save saved ";
  EXPECT_NE(sh(start + "subject random").out, sh(start + "subject random").out);
  const Ran ran = sh(start + "--repeatable subject random");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(sh(start + "--repeatable subject random").out, ran.out);
  EXPECT_EQ(load()["controls"], json::parse(R"({"aslr": "off", "environment": "fixed",
      "hash_seeds": "fixed", "random": "fixed", "failed": [], "input": "none",
      "output": "file", "errors": "file"})"));
  EXPECT_THAT(ran.err, HasSubstr("fixed the environment, addresses, hash seeds, random bytes"));
}

TEST_F(Repeatable, ReplacesTheEnvironmentAndNamesWhatItDropped) {
  const Ran ran = sh(R"(env -i PATH=/usr/bin TOKEN=secret KEPT=1 LD_LIBRARY_PATH=/lib \
      "$BUILD/bin/perftally" stat --repeatable --env KEPT --env LANG=C --env ABSENT --save saved \
      --prepare 'echo hook $TOKEN' env)");
  EXPECT_THAT(ran.out,
              AllOf(HasSubstr("hook secret\n"), HasSubstr("\nKEPT=1\n"), HasSubstr("\nLANG=C\n"),
                    HasSubstr("\nPYTHONHASHSEED=0\n"), HasSubstr("\nHOME=/"),
                    Not(HasSubstr("TOKEN")), Not(HasSubstr("ABSENT"))));
  EXPECT_EQ(load()["environment"]["passed"], json::array({"KEPT", "LANG", "LD_LIBRARY_PATH"}));
  EXPECT_EQ(load()["environment"]["dropped"], json::array({"PATH", "TOKEN"}));
  EXPECT_THAT(ran.err, HasSubstr("did not pass on PATH, TOKEN"));
  EXPECT_THAT(directory.read("saved"), Not(HasSubstr("secret")));
}

TEST_F(Repeatable, RunsTheProgramThatTheCallersPathFinds) {
  directory.write("own/env", "#!/bin/sh\nsibling\n");
  directory.write("own/sibling", "#!/bin/sh\necho ours\n");
  EXPECT_EQ(sh("chmod +x own/*; PATH=own:$PATH perftally stat --repeatable env").out, "ours\n");
}

// Python's count, for one, changes by 2% with its addresses, so they must not move between
// versions.
TEST_F(Repeatable, TheTranslatorTakesTheRoomThatItTookInTheFirstRelease) {
  if (!has_translator) GTEST_SKIP() << "the translator is for x86-64 only";
  const Ran ran = sh(R"(
    perftally stat --engine soft --repeatable -e instructions -o /dev/null cat /proc/self/maps >maps
    room=0
    while read -r range _ _ _ _ name; do
      size=$((0x${range#*-} - 0x${range%-*}))
      case $name in
        */cat) room=0 ;;
        '[stack]') break ;;
        '[v'*) ;;
        *) room=$((room + size)) ;;
      esac
    done <maps
    printf %x $room)");
  EXPECT_EQ(ran.out, "20b000") << ran;
}

TEST_F(Repeatable, RecordsWhatItCouldNotDo) {
  const Ran ran =
      sh("subject no-personality 1 perftally stat --repeatable --engine perf --save saved true");
  EXPECT_EQ(ran.status, 0) << ran;
  const json controls = load()["controls"];
  EXPECT_EQ(controls["random"], "on");
  EXPECT_THAT(find(controls["failed"], "control", "random")["reason"], HasSubstr("--engine soft"));
  if (sh("cat /proc/sys/kernel/randomize_va_space").out == "0\n")
    GTEST_SKIP() << "this kernel randomises no addresses";
  EXPECT_EQ(controls["aslr"], "on");
  EXPECT_THAT(find(controls["failed"], "control", "aslr")["reason"], HasSubstr("seccomp"));
  EXPECT_THAT(ran.err, HasSubstr("addresses are still randomised"));
}

}  // namespace
}  // namespace perftally::testing
