// The tool on the soft engine.

#include <sys/statvfs.h>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;

constexpr const char* instructions = "instructions";
constexpr std::int64_t million = 1'000'001;
constexpr std::int64_t spin = 999'999;

class Soft : public Tool {
 protected:
  void SetUp() override { build("million", ""); }

  /// One of the programs in known.S.
  void build(const std::string& name, const std::string& flags) {
    const Ran ran = sh("cc -nostdlib -static " + flags +
                       " \"$SOURCE/tests/support/programs/known.S\" -o " + name);
    ASSERT_EQ(ran.status, 0) << ran;
  }
  json soft(const std::string& arguments, int status = 0) {
    return stat("--engine soft -e instructions " + arguments, status);
  }
  static std::string flags(const json& saved, const std::string& event) {
    return row(saved, event)["flags"].dump();
  }

  /// `tool` is what to type for perftally. The program exits with `status` when it runs.
  void expect_named(const std::string& tool, const std::string& program, const std::string& cause,
                    int status) {
    const std::string start = tool + " stat --save saved --engine soft -e instructions ";
    const Ran refused = sh(start + program);
    EXPECT_EQ(refused.status, 125) << refused;
    EXPECT_THAT(refused.err, AllOf(HasSubstr(program), HasSubstr(cause), HasSubstr("fix: ")));
    EXPECT_FALSE(exists("saved"));

    const Ran child = sh(start + "sh -c './million; " + program + "; exit $?'");
    EXPECT_EQ(child.status, status) << child;
    EXPECT_EQ(flags(load(), instructions), R"(["partial"])");
    EXPECT_THAT(value(load(), instructions),
                AllOf(::testing::Gt(million), ::testing::Lt(2 * million)));
    EXPECT_THAT(load()["notes"].dump(), AllOf(HasSubstr(program), HasSubstr(cause)));
  }

  /// Returns what to type for perftally as a user who is not root.
  std::string unprivileged_tool() {
    sh("chmod 777 .; cp \"$BUILD/bin/perftally\" .");
    return geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups ./perftally"
                          : "./perftally";
  }
};

TEST_F(Soft, CountsAKnownProgramExactly) {
  const json saved = soft("-e branches,conditional-branches,loads,stores,atomics:u ./million");
  const json count = row(saved, instructions);
  EXPECT_EQ(count["value"], million);
  EXPECT_EQ(count["raw"], million);
  EXPECT_EQ(count["counted_as"], "instructions:u");
  EXPECT_EQ(count["status"], "exact");
  EXPECT_EQ(count["engine"], "soft");
  EXPECT_EQ(count["flags"], json::array());
  EXPECT_EQ(value(saved, "branches"), 499'999);
  EXPECT_EQ(value(saved, "conditional-branches"), 499'999);
  EXPECT_EQ(value(saved, "loads") + value(saved, "stores") + value(saved, "atomics:u"), 0);
}

TEST_F(Soft, SaysWhatItCannotCount) {
  const json saved = soft("-e instructions:k,cycles,mem:0x401000:x -M ipc ./million");
  for (const char* event : {"instructions:k", "cycles", "mem:0x401000:x"}) {
    EXPECT_EQ(row(saved, event)["status"], "unavailable") << event;
    EXPECT_NE(row(saved, event)["reason"], "") << event;
  }
  EXPECT_THAT(row(saved, "instructions:k")["reason"], HasSubstr("user mode only"));
  EXPECT_EQ(find(saved["metrics"], "name", "ipc")["reason"], "needs cycles");
}

TEST_F(Soft, FlagsTimesAndKernelCountsOfTheSameRun) {
  const json saved = soft(
      "-e task-clock,page-faults,duration_time,user_time,branches:u,conditional-branches "
      "./million");
  for (const char* event : {"task-clock", "page-faults", "duration_time", "user_time"})
    EXPECT_EQ(flags(saved, event), R"(["perturbed"])") << event;
  EXPECT_EQ(saved["elapsed_flags"], json::array({"perturbed"}));
  EXPECT_EQ(find(saved["metrics"], "name", "cpus-utilized")["flags"], json::array({"perturbed"}));
  const json share = find(saved["metrics"], "name", "unconditional-branch-share");
  EXPECT_EQ(share["status"], "exact");
  EXPECT_EQ(share["value"], 0);
}

TEST_F(Soft, CountsSurviveACrashAndAKill) {
  build("crash", "-DCRASH");
  build("killed", "-DKILLED");
  EXPECT_EQ(sh("ulimit -c 0; perftally stat --save saved --engine soft ./crash").status, 132);
  EXPECT_EQ(value(load(), instructions), spin);
  EXPECT_EQ(value(soft("./killed", 137), instructions), spin + 7);
}

TEST_F(Soft, CountsChildrenUnlessToldNotTo) {
  const std::string three = " sh -c './million; ./million; exec ./million'";
  EXPECT_EQ(value(soft(three), instructions) / million, 3);
  EXPECT_EQ(value(soft("--no-inherit" + three), instructions) / million, 1);
}

TEST_F(Soft, FindsTheCommandAsExecvpDoes) {
  sh("mkdir first second; touch first/million; mv million second; "
     "echo 'exit $1' >second/bare; chmod +x second/bare");
  const auto status = [&](const std::string& command) {
    return sh("PATH=/nowhere:first:second:$PATH perftally stat --save saved --engine soft " +
              command)
        .status;
  };
  EXPECT_EQ(status("million"), 0);
  EXPECT_EQ(value(load(), instructions), million);
  EXPECT_EQ(status("bare 7"), 7);
  EXPECT_EQ(flags(load(), instructions), "[]");
  EXPECT_EQ(status("first/million"), 126);
  EXPECT_EQ(status("no-such-program"), 127);
}

TEST_F(Soft, AMalformedProgramCannotBeRun) {
  sh("head -c 7 million >stub; head -c 100 million >cut; cp million foreign; "
     "printf '\\377' | dd of=foreign bs=1 seek=18 conv=notrunc; head -c 99 /dev/zero >zeros; "
     "chmod +x stub cut foreign zeros");
  for (const std::string engine : {"--engine soft", "--engine perf -e page-faults", ""}) {
    for (const char* file : {" ./stub", " ./cut", " ./foreign", " ./zeros"}) {
      const Ran ran = sh("perftally stat " + engine + file);
      EXPECT_EQ(ran.status, 126) << engine << file << ran;
      EXPECT_THAT(ran.err, HasSubstr("Exec format error"));
    }
  }
}

TEST_F(Soft, NamesA32BitProgram) {
  build("narrow", "-m32 -DNARROW");
  if (sh("./narrow").status != 32) GTEST_SKIP() << "this kernel runs no 32-bit programs";
  expect_named("perftally", "./narrow", "32-bit", 32);
}

TEST_F(Soft, NamesASetuidProgram) {
  struct statvfs mount {};
  statvfs(directory.path().c_str(), &mount);
  if (geteuid() != 0 || (mount.f_flag & ST_NOSUID) != 0)
    GTEST_SKIP() << "needs root, and a file system that honours setuid";
  sh("cp million privileged; chmod 4755 privileged");
  expect_named(unprivileged_tool(), "./privileged", "setuid", 0);
}

TEST_F(Soft, NamesAnUnreadableProgram) {
  sh("cp million secret; chmod 111 secret");
  expect_named(unprivileged_tool(), "./secret", "unreadable", 0);
}

TEST_F(Soft, TheCommandMayBeATracer) {
  for (const auto& [tracer, says] :
       {std::pair{"gdb -nx -batch -ex run ./million", "exited normally"},
        std::pair{"strace -o /dev/stdout ./million", "exit(0)"}}) {
    const Ran ran = sh(std::string{"perftally stat --save saved --engine soft -- "} + tracer);
    EXPECT_EQ(ran.status, 0) << ran;
    EXPECT_THAT(ran.out, HasSubstr(says)) << ran;
    EXPECT_EQ(flags(load(), instructions), R"(["partial"])") << tracer;
    EXPECT_THAT(load()["notes"].dump(), HasSubstr("traced"));
  }
}

TEST_F(Soft, AutoTakesItWhereNoHardwareEventOpens) {
  const Ran ran = sh("subject filtered 1 perftally stat --save saved ./million");
  EXPECT_EQ(value(load(), instructions), million);
  EXPECT_THAT(ran.err, ContainsRegex("\nnote: the soft engine counted user mode, since [^\n]*\n"));
  EXPECT_EQ(row(load(), "page-faults")["engine"], "rusage");
  EXPECT_EQ(flags(load(), "page-faults"), R"(["perturbed"])");

  EXPECT_EQ(row(stat("./million"), instructions)["engine"], has_pmu() ? "perf" : "soft");
  EXPECT_FALSE(stat("-e page-faults,cycles ./million").contains("elapsed_flags"));
}

TEST_F(Soft, AutoRunsWhatItCannotTranslateOnlyIfTheKernelHasSomethingToCount) {
  sh("cp /bin/echo secret; chmod 111 secret");
  const std::string start = "subject filtered 1 " + unprivileged_tool() + " stat --save saved ";
  const Ran refused = sh(start + "-e instructions ./secret once");
  EXPECT_EQ(refused.status, 125);
  EXPECT_EQ(refused.out, "");

  EXPECT_EQ(sh(start + "./secret once").out, "once\n");
  EXPECT_EQ(row(load(), instructions)["status"], "unavailable");
  EXPECT_THAT(load()["notes"].dump(), AllOf(HasSubstr("./secret"), HasSubstr("unreadable")));
}

TEST_F(Soft, NamesTheCommandToRelaunchARunningProcessWith) {
  for (const char* start : {"perftally stat --engine soft", "subject filtered 1 perftally stat"}) {
    const Ran ran = sh(std::string{"sh -c 'touch up; sleep 9; :' 'a b' & "
                                   "until test -e up; do sleep 0.01; done; rm up\n"} +
                       start + " -e instructions,cycles -p $! 2>&1 | tr -s ' \\n' ' '; kill $!");
    EXPECT_THAT(ran.out, HasSubstr("perftally stat --engine soft -e instructions -- sh -c "
                                   "'touch up; sleep 9; :' 'a b'"));
  }
}

TEST_F(Soft, IntervalsAddUp) {
  const json saved = soft("-I 10 sh -c './million; sleep 0.2; ./million'");
  EXPECT_GT(saved["counts"].size(), 2);
  EXPECT_EQ(sum(saved, instructions), value(saved["total"], instructions));
  EXPECT_EQ(find(saved["counts"], "value", 0)["status"], "exact");
}

TEST_F(Soft, SplitsByThreadWithNames) {
  for (const std::string more : {"", "-e page-faults", "-I 10", "-I 10 -e page-faults"}) {
    const json saved = soft("--per-thread " + more + " sh -c './million; exec subject threads'");
    std::map<std::string, std::int64_t> by_name;
    for (const json& count : saved["counts"]) {
      // An interval that ends before the first thread starts has only a total.
      if (count["event"] == instructions && count.contains("thread_name"))
        by_name[count["thread_name"]] += count["value"].get<int>();
    }
    EXPECT_EQ(sum(saved, instructions), value(saved["total"], instructions)) << more;
    EXPECT_GT(by_name["heavy"], by_name["light"]) << more;
    EXPECT_GT(by_name["light"], 0) << more;
    if (more.starts_with("-I")) continue;  // An interval may end before a thread has its name.
    EXPECT_EQ(by_name["million"] / million, 1) << more;
    EXPECT_EQ(by_name.count("sh"), 0) << more;
  }
}

TEST_F(Soft, TheProgramControlsWhichPhaseIsCounted) {
  build("phases", "-DPHASES");
  sh("mkfifo ctl ack");
  // Each order is obeyed somewhere in the five instructions between its write and its read.
  EXPECT_NEAR(value(soft("-D -1 --control fd:8,9 ./phases 8<>ctl 9<>ack"), instructions), spin + 10,
              5);
}

TEST_F(Soft, ADelayAndATimeoutLeaveWorkOut) {
  const std::string script = " sh -c './million; ./million; sleep 1.5; ./million'";
  EXPECT_EQ(value(soft("-D 1000" + script), instructions) / million, 1);
  const json saved = soft(
      "--timeout 1000 sh -c './million; trap \"./million; kill \\$!; exit 3\" TERM; sleep 9 & "
      "wait'",
      3);
  EXPECT_EQ(value(saved, instructions) / million, 1);
}

TEST_F(Soft, ACountThatWasNeverSwitchedOnIsNotZero) {
  EXPECT_EQ(row(soft("-D 60000 ./million"), instructions)["status"], "unavailable");
}

TEST_F(Soft, RepeatsAndWritesEveryFormat) {
  const std::vector<std::int64_t> runs = row(soft("-r 3 ./million"), instructions)["runs"];
  EXPECT_THAT(runs, ElementsAre(million, million, million));
  const std::string start = "perftally stat --engine soft -e instructions ";
  EXPECT_THAT(sh(start + "-x, --per 2 ./million").err,
              ContainsRegex("^1000001,,instructions,[0-9]+,100.00,,,500000.5\n$"));
  EXPECT_EQ(json::parse(sh(start + "-j ./million").err)["counter-value"], "1000001.000000");
  EXPECT_THAT(sh(start + "./million").err,
              AllOf(HasSubstr("soft engine · user space only"), HasSubstr("1,000,001")));
}

TEST_F(Soft, NamedRegionsAppearInTheReport) {
  const json saved = soft("subject regions");
  const json all = find(saved["regions"], "name", "all");
  EXPECT_EQ(row(all, instructions)["engine"], "soft");
  EXPECT_THAT(value(all, instructions),
              AllOf(::testing::Gt(4000), ::testing::Lt(value(saved, instructions))));
}

TEST_F(Soft, NamedRegionsComeOutOfASandbox) {
  const std::string sandbox = "unshare -Urpfn --mount-proc ";
  if (sh(sandbox + "true").status != 0) GTEST_SKIP() << "namespaces are refused here";
  const json saved = soft(sandbox + "sh -c 'subject regions'");
  EXPECT_EQ(flags(saved, instructions), "[]");
  EXPECT_GT(value(find(saved["regions"], "name", "all"), instructions), 4000);
}

TEST_F(Soft, ReusesTheRoomOfEndedAndKilledThreads) {
  build("killed", "-DKILLED");
  // 64 MiB has room for 11 sheets and tables.
  const Ran ran = sh(R"(ulimit -f 65536; perftally stat --save saved --engine soft -e instructions \
      sh -c 'subject churn 200; for run in $(seq 12); do ./killed; done; :')");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_EQ(flags(load(), instructions), "[]");
  EXPECT_GT(value(load(), instructions), 12 * million);

  const Ran cramped = sh("ulimit -f 1024; perftally stat --engine soft touch ran");
  EXPECT_EQ(cramped.status, 125);
  EXPECT_THAT(cramped.err, HasSubstr("ulimit -f"));
  EXPECT_FALSE(exists("ran"));
}

TEST_F(Soft, DoctorKnowsIt) {
  SKIP_IF_REGISTERS_ARE_IN_REACH();
  EXPECT_THAT(sh("subject filtered 1 perftally doctor").out,
              AllOf(ContainsRegex("ok +instruction translator +known loop counted exactly"),
                    ContainsRegex("no +hardware counters"), HasSubstr("stat --engine soft")));
}

TEST_F(Soft, ListAndSelftestKnowIt) {
  const json events = json::parse(sh("perftally list --json").out)["events"];
  EXPECT_EQ(find(events, "name", "atomics")["engines"].back(), "soft");
  EXPECT_THAT(sh("perftally list loads").out, HasSubstr("soft]"));

  const Ran ran = sh("perftally selftest --engine soft --json");
  EXPECT_EQ(ran.status, 0) << ran;
  const json checks = json::parse(ran.out)["checks"];
  std::vector<std::string> statuses;
  for (const json& check : checks) statuses.push_back(check["status"]);
  EXPECT_THAT(statuses, AllOf(::testing::SizeIs(8), Each("ok")));
}

}  // namespace
}  // namespace perftally::testing
