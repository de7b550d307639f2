// `perftally run`, on programs that count for themselves.

#include <sstream>

#include "base/text.hpp"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class Emulated : public Tool {
 protected:
  void SetUp() override {
    SKIP_UNLESS_COUNTING();
    if (!has_translator) GTEST_SKIP() << "the translator is for x86-64 only";
    if (has_pmu()) GTEST_SKIP() << "nothing is emulated where there is a PMU";
    const Ran ran =
        sh("cp " RUN_PROGRAMS "/{counts_itself,million,random_calls,perf_engine,uses_papi} .");
    ASSERT_EQ(ran.status, 0) << ran;
  }

  Ran run(const std::string& arguments, int status = 0) {
    Ran ran = sh("ulimit -c 0; perftally run " + arguments);
    EXPECT_EQ(ran.status, status) << arguments << ran;
    return ran;
  }

  /// Builds `narrow`, which cannot be translated. False if this kernel does not run it either.
  bool build_32_bit_program() {
    return sh(R"(echo '.globl _start; _start: mov $1, %eax; xor %ebx, %ebx; int $0x80' |
                 gcc -m32 -nostdlib -static -x assembler - -o narrow && ./narrow)")
               .status == 0;
  }
};

TEST_F(Emulated, EachScenarioPasses) {
  const std::string names = sh("./counts_itself").out;
  EXPECT_THAT(names, HasSubstr("rdpmc_reads_a_loop_exactly"));
  std::string skipped;
  for (const std::string_view name : split(trim(names), '\n')) {
    const Ran ran = sh("ulimit -c 0; perftally run ./counts_itself " + std::string{name});
    if (ran.status == 77) {
      skipped += std::string{name} + " " + ran.out;
    } else {
      EXPECT_TRUE(ran.status == 0 && ran.out == "closing loop\n") << name << ran;
    }
  }
  if (!skipped.empty()) GTEST_SKIP() << skipped;
}

TEST_F(Emulated, WithoutItNoHardwareEventOpens) {
  for (const std::string prefix : {"", "perftally stat --engine soft -e instructions "}) {
    EXPECT_THAT(sh(prefix + "./counts_itself a_loop_reads_exactly").out,
                HasSubstr("descriptor >= 0"));
  }
}

TEST_F(Emulated, EventsBehaveAsTheKernelsOwn) {
  const char* setting = std::getenv("PERFTALLY_SEEDS");
  const std::uint64_t seeds = parse_unsigned(setting != nullptr ? setting : "").value_or(20);
  std::string all;
  for (std::uint64_t seed = 1; seed <= seeds; ++seed) {
    const std::string expected = sh("./random_calls faults " + std::to_string(seed)).out;
    ASSERT_EQ(run("./random_calls instructions " + std::to_string(seed)).out, expected) << seed;
    all += expected;
  }
  EXPECT_THAT(all, AllOf(HasSubstr("thread"), HasSubstr("child"), HasSubstr("exec"),
                         ContainsRegex("bytes, [1-9] [1-9]")));
}

TEST_F(Emulated, OurPerfEngineReadsExactlyEitherWay) {
  for (const std::string way : {"rdpmc", "read"})
    EXPECT_EQ(run("./perf_engine " + way).out, "0 0\n10 0\n2000001 1000000\n") << way;
}

TEST_F(Emulated, AutoStillTakesTheSoftEngine) {
  EXPECT_EQ(run("./perf_engine auto").out, "1\n1\n1\n");
  EXPECT_THAT(run("perftally stat -e instructions,loads ./million").err,
              AllOf(HasSubstr("soft engine"), HasSubstr("1,000,001"), ContainsRegex("loads +0")));
}

TEST_F(Emulated, OurToolAndPerfCountACommand) {
  EXPECT_THAT(run("perftally stat --engine perf -x, -e instructions:u ./million").err,
              HasSubstr("1000001,,instructions:u"));
  EXPECT_THAT(run("perftally stat --engine perf -x, -e branch-misses:u ./million").err,
              AllOf(ContainsRegex("^[1-9][0-9]?,,branch-misses"), HasSubstr("misses of a model")));
  if (sh("perf --version").status != 0) GTEST_SKIP() << "perf is not installed";
  EXPECT_THAT(run("perf stat -x, -e '{instructions:u,branches:u}' ./million").err,
              HasSubstr("1000001,,instructions:u"));
}

TEST_F(Emulated, OurPerfEngineSaysThatItCountedUserModeOnly) {
  const std::string stat = "perftally stat --engine perf ";
  EXPECT_THAT(run(stat + "-x, -e instructions ./million").err,
              ContainsRegex("1000001,,instructions[^\n]*user-only"));
  EXPECT_THAT(run(stat + "-e instructions:uk,page-faults ./million").err,
              AllOf(HasSubstr("unsupported: the PMU of"), Not(HasSubstr("1,000,001"))));
}

TEST_F(Emulated, OurPerfEngineSplitsByThread) {
  const std::string err =
      run("perftally stat --engine perf --per-thread -e instructions:u ./million").err;
  EXPECT_THAT(err, ContainsRegex("thread [0-9]+ million\n +instructions:u +1,000,001"));
}

TEST_F(Emulated, DebiansPapiCountsALoop) {
  const Ran native = sh("./uses_papi");
  if (native.status == 77) GTEST_SKIP() << native.out;
  EXPECT_EQ(native.status, 1) << native;

  std::istringstream counts{run("./uses_papi").out};
  std::array<std::int64_t, 2> one_million{};
  std::array<std::int64_t, 2> three_million{};
  for (auto* loop : {&one_million, &three_million}) counts >> (*loop)[0] >> (*loop)[1];
  // PAPI leaves its own code in the count, and that is the same for both loops.
  EXPECT_THAT(one_million[0], AllOf(::testing::Ge(2'000'000), ::testing::Lt(2'005'000)));
  EXPECT_EQ(three_million[0] - one_million[0], 4'000'000);
  EXPECT_EQ(three_million[1] - one_million[1], 2'000'000);
}

TEST_F(Emulated, SysfsShowsACorePmuWhileTheCommandRuns) {
  const Ran ran = sh(R"(mkdir temporary; TMPDIR=$PWD/temporary perftally run sh -ec '
      pmus=/sys/bus/event_source/devices
      ls $pmus | grep -x -e cpu -e software; ls -lR $pmus/ >/dev/null
      cat $pmus/cpu/type $pmus/software/type; test ! -e $pmus/cpu/cpus'
      ls temporary)");
  EXPECT_EQ(ran.out, "cpu\nsoftware\n4\n1\n") << ran;
  EXPECT_EQ(ran.err, "");
}

TEST_F(Emulated, TheCorePmuIsFoundByAnyWayOfLooking) {
  EXPECT_EQ(run(R"(sh -ec 'cd /; pmus=/sys/bus/event_source/devices
      find $pmus/cpu -type f | wc -l; grep -r 24-31 $pmus//./cpu/../cpu')")
                .out,
            "8\n/sys/bus/event_source/devices//./cpu/../cpu/format/cmask:config:24-31\n");
}

TEST_F(Emulated, SigkillLeavesNothingBehind) {
  const Ran ran = sh(R"(mkdir temporary
      TMPDIR=$PWD/temporary setsid -w perftally run sh -c 'kill -KILL 0'; ls -A temporary)");
  EXPECT_EQ(ran.out, "") << ran;
}

TEST_F(Emulated, ACountThatWasNotGivenIsToldEvenWhenQuiet) {
  EXPECT_THAT(run("-q ./counts_itself a_count_that_lacks_native_work_is_an_error").err,
              AllOf(HasSubstr("warning: 1 event gave no count, but an error: part of the work ran"),
                    HasSubstr("an error, to native code")));
  EXPECT_EQ(run("./counts_itself a_native_exec_that_fails_changes_nothing").err, "");
  if (!build_32_bit_program()) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  const std::string err = sh("perftally run perftally stat --engine perf -x, -e instructions:u "
                             "sh -c './narrow; :'")
                              .err;
  EXPECT_THAT(err, AllOf(HasSubstr("gave no count"), Not(ContainsRegex("[0-9],,instructions"))));
}

TEST_F(Emulated, AProfileOfTranslatedCodeIsRefused) {
  const Ran ran = sh("perftally run --quiet perftally record -e cpu-clock:u ./million");
  EXPECT_EQ(ran.status, 125) << ran;
  EXPECT_THAT(ran.err, HasSubstr("would record addresses of translated code"));
}

TEST_F(Emulated, NotesSayWhatWasRefusedOrChanged) {
  EXPECT_EQ(run("./counts_itself a_loop_reads_exactly").err, "");
  EXPECT_EQ(run("./counts_itself kernel_mode_is_left_out").err,
            "perftally: note: 1 event also asked for kernel mode, and counted user mode only\n");
  EXPECT_THAT(run("./counts_itself the_rest_is_refused").err,
              AllOf(HasSubstr("2 events did not open: cycles"), HasSubstr("no such event"),
                    HasSubstr("sampling"), HasSubstr("only user mode"),
                    HasSubstr("command's own threads")));
  EXPECT_EQ(run("--quiet ./counts_itself the_rest_is_refused").err, "");
}

TEST_F(Emulated, TheStatusAndStreamsAreTheCommands) {
  const Ran ran = run("-- sh -c 'cat; echo $0 >&2; exit 7' --quiet <<<text", 7);
  EXPECT_EQ(ran.out, "text\n");
  EXPECT_EQ(ran.err, "--quiet\n");
  run("sh -c 'kill -SEGV $$'", 139);
  EXPECT_THAT(run("no-such-program", 127).err, HasSubstr("fix:"));
  EXPECT_THAT(run("/dev/null", 126).err, HasSubstr("fix:"));
  run("sh -c 'trap \"exit 9\" TERM; kill $PPID; while :; do sleep 0.01; done'", 9);
}

/// The inner one finds a PMU, and so only runs the command.
TEST_F(Emulated, ItMayBeNested) { run("perftally run ./counts_itself rdpmc_reads_a_loop_exactly"); }

TEST_F(Emulated, AProgramThatCannotBeTranslatedIsRefusedOrNamed) {
  EXPECT_THAT(run("./perf_engine far").err,
              AllOf(HasSubstr("ran natively"), Not(HasSubstr("--engine"))));
  if (!build_32_bit_program()) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  EXPECT_THAT(run("./narrow", 125).err, AllOf(HasSubstr("32-bit"), Not(HasSubstr("--engine"))));
  EXPECT_THAT(run("sh -c ./narrow").err, HasSubstr("ran natively"));
}

TEST_F(Tool, RunSaysWhatItLacks) {
  for (const std::string command : {"perftally run", "perftally run --loud touch ran",
                                    "subject filtered 1 perftally run touch ran"}) {
    const Ran ran = sh(command);
    EXPECT_EQ(ran.status, 125) << ran;
    EXPECT_THAT(ran.err, HasSubstr("fix:"));
    EXPECT_FALSE(exists("ran"));
  }
}

}  // namespace
}  // namespace perftally::testing
