// `perftally stat` on a command: its counts, its output, and what the command sees.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

TEST_F(Tool, StatPrintsRealCountsOfGzip) {
  const Ran ran = sh("cp \"$BUILD/bin/perftally\" file; perftally stat -- gzip -9 -k file");
  EXPECT_EQ(ran.status, 0);
  EXPECT_TRUE(exists("file.gz"));
  EXPECT_EQ(ran.out, "");
  EXPECT_THAT(ran.err,
              AllOf(HasSubstr("exit 0"), ContainsRegex("task-clock +[1-9][0-9,]*\\.[0-9]+ msec"),
                    ContainsRegex("page-faults +[1-9][0-9]+")));
}

TEST_F(Stat, CountsTheCommandAndItsChildren) {
  const std::string two = " -e page-faults sh -c 'subject pages 4000; subject pages 6000; :'";
  EXPECT_THAT(value(stat(two), "page-faults"), about(10'200));
  EXPECT_THAT(value(stat("--no-inherit" + two), "page-faults"), about(0));
}

TEST_F(Stat, ManyShortChildrenAreNotTakenForLostWork) {
  const json saved = stat("-e task-clock sh -c 'for run in $(seq 500); do /bin/true; done'");
  EXPECT_EQ(row(saved, "task-clock")["flags"], json::array());
}

TEST_F(Stat, AgreesWithPerf) {
  const Ran ran =
      sh(R"(setarch -R perf stat -x, -e page-faults:u subject pages 1000 2>&1 | cut -d, -f1
                        setarch -R perftally stat --save saved -e page-faults:u subject pages 1000)");
  EXPECT_NEAR(value(load(), "page-faults:u"), std::stoi(ran.out), 10);
  EXPECT_EQ(load()["controls"]["aslr"], "off");
}

TEST_F(Stat, KeepsTheOtherEventsWhereThereIsNoPmu) {
  if (has_pmu()) GTEST_SKIP() << "this machine has a PMU";
  const Ran ran =
      sh("perftally stat --engine perf --save saved -e instructions,cycles,page-faults true");
  EXPECT_EQ(ran.status, 0);
  EXPECT_EQ(row(load(), "instructions")["value"], nullptr);
  EXPECT_EQ(row(load(), "instructions")["status"], "unavailable");
  EXPECT_GT(value(load(), "page-faults"), 0);
  EXPECT_EQ(find(load()["metrics"], "name", "ipc")["value"], nullptr);
  EXPECT_EQ(ran.err.find("PMU"), ran.err.rfind("PMU")) << ran;
  EXPECT_THAT(ran.err, HasSubstr("PMU"));
}

TEST_F(Stat, TellsAnUnprivilegedUserWhatIsDeniedAndTheFix) {
  if (sh("cat /proc/sys/kernel/perf_event_paranoid").out != "2\n")
    GTEST_SKIP() << "needs paranoid level 2";
  const std::string as_user =
      geteuid() == 0 ? "setpriv --reuid=65534 --regid=65534 --clear-groups" : "";
  const Ran ran = sh("chmod 777 .; cp \"$BUILD/bin/perftally\" .; " + as_user +
                     " ./perftally stat --save saved -e page-faults:k,page-faults true");
  EXPECT_THAT(row(load(), "page-faults:k")["reason"],
              AllOf(HasSubstr("is 2"), HasSubstr("paranoid=1")));
  EXPECT_EQ(row(load(), "page-faults")["counted_as"], "page-faults:u");
  EXPECT_THAT(ran.err,
              AllOf(HasSubstr("user space only"), HasSubstr("kernel mode is not counted")));
  EXPECT_THAT(sh(as_user + " ./perftally stat -x, -e faults true").err,
              ::testing::EndsWith(",[user-only]\n"));
}

TEST_F(Tool, StatNamesSeccompAndFallsBackOnResourceUsage) {
  for (const int refusal : {EPERM, ENOSYS}) {
    const std::string filtered = "subject filtered " + std::to_string(refusal) + " perftally ";
    const Ran ran = sh(filtered +
                       "stat --save saved --per-thread --timeout 60000 -e page-faults,migrations "
                       "subject pages 2000");
    EXPECT_EQ(ran.status, 0) << ran;
    EXPECT_THAT(row(load(), "migrations")["reason"],
                AllOf(HasSubstr("seccomp"), Not(HasSubstr("paranoid"))));
    EXPECT_THAT(value(load(), "page-faults"), about(2000));
    EXPECT_EQ(row(load(), "page-faults")["engine"], "rusage");
    EXPECT_EQ(row(load(), "page-faults")["flags"], json::array({"perturbed"}));
    EXPECT_EQ(sh(filtered + "stat -p $$").status, 125);
  }
}

TEST_F(Stat, DoctorNamesASeccompFilter) {
  SKIP_IF_REGISTERS_ARE_IN_REACH();
  for (const int error : {EPERM, ENOSYS}) {
    EXPECT_THAT(sh("subject filtered " + std::to_string(error) + " perftally doctor").out,
                HasSubstr("seccomp"));
  }
}

TEST_F(Stat, RaisesItsOwnDescriptorLimitAndNotTheCommands) {
  const std::string thirty = "-e $(printf 'faults,%.0s' {1..29})faults ";
  const Ran raised = sh("ulimit -Sn 16; perftally stat " + thirty + "sh -c 'ulimit -Sn'");
  EXPECT_EQ(raised.status, 0) << raised;
  EXPECT_EQ(raised.out, "16\n");

  const Ran stuck = sh("ulimit -n 16; perftally stat " + thirty + "touch ran");
  EXPECT_EQ(stuck.status, 125);
  EXPECT_THAT(stuck.err, AllOf(HasSubstr("30 file descriptors"), HasSubstr("ulimit -n")));
  EXPECT_FALSE(exists("ran"));
}

TEST_F(Stat, TheCommandSeesNothingOfOurs) {
  directory.write("look",
                  "env | grep -v '^_='; ls /proc/self/fd; grep -E '^(Sig[BI]|Tracer)' "
                  "/proc/self/status; echo \"$@\"");
  // The second run is forked by a tool that has had a thread.
  const std::string script = R"(trap '' CHLD HUP; rm -f ctl; mkfifo ctl
      set -- sh look -e '' '[a,b]' --save
      for run in 1 2; do env "$@"; done >native
      perftally stat -r 2 -o out --save saved --control fifo:ctl --engine $engine "$@" >counted)";
  for (const std::string engine : {"perf", has_translator ? "soft" : "auto"}) {
    const Ran ran = sh(("engine=" + engine + '\n').append(script));
    EXPECT_EQ(ran.status, 0) << ran;
    EXPECT_EQ(directory.read("counted"), directory.read("native")) << engine;
  }
}

TEST_F(Stat, MachineOutputIgnoresTheLocaleAndTheCommandKeepsIt) {
  const Ran ran = sh(R"(localedef -i de_DE -f UTF-8 ./de_DE.UTF-8
      export LOCPATH=$PWD LC_ALL=de_DE.UTF-8
      perftally stat -x, -o csv -e task-clock /usr/bin/printf '%.1f' 1
      perftally stat -j -o json --per 0.5 -e task-clock true)");
  EXPECT_EQ(ran.out, "1,0");
  EXPECT_THAT(
      directory.read("csv"),
      ContainsRegex("^[0-9]+\\.[0-9]+,msec,task-clock,[0-9]+,100\\.00,[0-9.]+,CPUs utilized\n$"));
  EXPECT_EQ(load("json")["event"], "task-clock");
}

TEST_F(Stat, ACommaInANameShiftsNoColumn) {
  const Ran ran = sh("perftally stat -x, -e 'software/config=2,period=1000/u, PAGE-FAULTS:u' true");
  EXPECT_THAT(ran.err,
              ContainsRegex("^[0-9]+,,\"software/config=2,period=1000/u\",[0-9]+,100.00,,\n"
                            "[0-9]+,,PAGE-FAULTS:u,[0-9]+,100.00,,\n$"));
}

TEST_F(Stat, ExitsWithTheCommandsStatus) {
  EXPECT_EQ(stat("sh -c 'exit 43'", 43)["exit_status"], 43);
  EXPECT_EQ(stat("sh -c 'ulimit -c 0; kill -SEGV $$'", 139)["exit_status"], 139);
  EXPECT_GT(value(stat("sh -c 'kill -KILL $$'", 137), "page-faults"), 0);
  EXPECT_EQ(stat("-r 2 sh -c 'test -e once || { touch once; exit 5; }'", 5)["exit_status"], 5);
  EXPECT_EQ(stat("sh -c 'exit 127'", 127)["exit_status"], 127);
}

TEST_F(Stat, ForwardsSignalsReapsTheCommandAndStillReports) {
  for (const auto& [signal, status] : {std::pair{"TERM", 143}, std::pair{"INT", 130}}) {
    const Ran ran = sh(
        std::string{"timeout --foreground --preserve-status -s "} + signal +
        " 1 env --default-signal perftally stat --save saved sh -c 'echo $$ >pid; exec sleep 30'\n"
        "echo $?; test ! -e /proc/$(cat pid)");
    EXPECT_EQ(ran.out, std::to_string(status) + "\n");
    EXPECT_EQ(ran.status, 0) << "the command is still there";
    EXPECT_GT(value(load(), "page-faults"), 0);
  }
}

TEST_F(Stat, TheCommandEndsWhenTheToolIsKilled) {
  const Ran ran = sh(R"(perftally stat --save saved sh -c 'echo $$ >pid; exec sleep 30' &
      until test -s pid; do sleep 0.01; done; kill -KILL $!
      timeout 10 sh -c 'while grep -qs "^State:.[RS]" /proc/$(cat pid)/status; do sleep 0.01; done')");
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_FALSE(exists("saved"));
}

TEST_F(Stat, TheCommandMayBeADebugger) {
  const Ran ran =
      sh("perftally stat --save saved -- gdb -nx -batch -ex run --args subject pages 50000");
  EXPECT_THAT(ran.out, HasSubstr("exited normally")) << ran;
  EXPECT_GT(value(load(), "page-faults"), 50'000);
}

TEST_F(Stat, WritesToAFileAndAppends) {
  const Ran ran = sh(R"(echo old >out; perftally stat -x';' -e faults:u -o out true
                        perftally stat -x '\t' -e faults:u -o out --append true)");
  EXPECT_EQ(ran.err, "");
  EXPECT_THAT(directory.read("out"),
              ContainsRegex("^[0-9]+;;faults:u;[^\n]*\n[0-9]+\t\tfaults:u\t"));
}

TEST_F(Stat, GivesFiguresPerElementAndMetricsByName) {
  const json saved = stat("-e page-faults -M cpus-utilized --per 1e3 subject pages 8000");
  EXPECT_DOUBLE_EQ(row(saved, "page-faults")["per_element"], value(saved, "page-faults") / 1000.0);
  EXPECT_GT(find(saved["metrics"], "name", "cpus-utilized")["value"], 0);
}

TEST_F(Stat, AMetricAddsOnlyTheEventsThatAreMissing) {
  EXPECT_EQ(stat("-e '{instructions,cpu-cycles}' -M ipc true")["counts"].size(), 2);
  EXPECT_EQ(stat("-e instructions:u -M ipc true")["counts"][1]["event"], "cycles:u");
  EXPECT_THAT(stat("-e cycles:u -M ghz true")["notes"].dump(), HasSubstr("ghz is unavailable"));
}

TEST_F(Stat, HasPerfsTimeEvents) {
  const json saved = stat("-e duration_time,user_time,system_time,task-clock subject pages 50000");
  EXPECT_EQ(value(saved, "duration_time"), saved["elapsed_ns"]);
  EXPECT_GT(value(saved, "user_time") + value(saved, "system_time"),
            value(saved, "task-clock") / 10);
}

TEST_F(Stat, SavesToStandardOutputAmongOtherWriters) {
  sh("(perftally stat --save /dev/stdout true; echo after) >out");
  EXPECT_THAT(directory.read("out"),
              AllOf(::testing::StartsWith("{\n  \"format\""), ::testing::EndsWith("}\nafter\n")));
}

TEST_F(Stat, CtrlCReachesTheCommandAndEndsTheShellsLoop) {
  directory.write(
      "loop",
      "for run in 1 2; do perftally stat sh -c 'touch ready; exec sleep 20'; echo next; done");
  const Ran ran = sh(R"((until test -e ready; do sleep 0.01; done; printf '\3') |
                        script -qec 'exec env --default-signal bash loop' /dev/null)");
  EXPECT_THAT(ran.out,
              AllOf(HasSubstr("exit 130"), HasSubstr("page-faults"), Not(HasSubstr("next"))));
}

TEST_F(Stat, CountsSysfsEvents) {
  if (!may_count_kernel() ||
      sh("test -e /sys/bus/event_source/devices/msr/events/tsc").status != 0) {
    GTEST_SKIP() << "needs the msr PMU, and the right to count kernel mode";
  }
  EXPECT_GT(value(stat("-e msr/tsc/ true"), "msr/tsc/"), 10'000);
}

}  // namespace
}  // namespace perftally::testing
