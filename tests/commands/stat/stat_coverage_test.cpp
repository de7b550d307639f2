// Work of a command that `perftally stat` cannot count shows on the counts themselves.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

/// Leaves a process that goes on until the test's directory is removed.
constexpr const char* leaver =
    " sh -c '(while test -e $PWD; do sleep 0.05; done) >/dev/null 2>&1 & subject regions'";

TEST_F(Stat, WorkLeftRunningMakesEveryCountPartial) {
  for (const std::string tool :
       {"perftally stat --engine perf", "subject filtered 1 perftally stat",
        has_translator ? "perftally stat --engine soft" : "perftally stat"}) {
    const Ran ran = sh(tool + " --save saved -j -e page-faults,task-clock" + leaver);
    EXPECT_THAT(ran.err, HasSubstr("partial")) << tool;
    const json saved = load();
    EXPECT_THAT(row(saved, "page-faults")["flags"].dump(), HasSubstr("partial")) << tool;
    EXPECT_THAT(saved["metrics"][0]["flags"].dump(), HasSubstr("partial")) << tool;
    EXPECT_THAT(saved["notes"].dump(), HasSubstr("still ran when the command ended"));
  }
  const json saved = stat(std::string{"-e page-faults"} + leaver);
  EXPECT_THAT(row(saved["regions"][0], "page-faults")["flags"].dump(), HasSubstr("partial"));
  EXPECT_THAT(sh(std::string{"perftally stat -x, -I 60000 -e faults"} + leaver).err,
              ContainsRegex(",faults,[^\n]*partial"));
  if (!has_translator) return;
  EXPECT_EQ(
      row(stat(std::string{"--engine soft -e instructions"} + leaver), "instructions")["flags"],
      json::array({"partial"}));
}

TEST_F(Stat, SoDoesWorkThatEndsSoonAfterTheCommand) {
  int flagged = 0;
  for (int trial = 0; trial < 5; ++trial) {
    const json saved = stat(
        "-e page-faults sh -c '(while grep -qs ^State:.[RS] /proc/$$/status; do :; done; exec "
        "subject pages 9000) & exit'");
    // On a busy machine it may have ended before the tool looks.
    const bool partial = row(saved, "page-faults")["flags"] == json::array({"partial"});
    EXPECT_TRUE(partial || value(saved, "page-faults") > 9000) << saved;
    flagged += partial ? 1 : 0;
  }
  EXPECT_GT(flagged, 0);
}

TEST_F(Stat, OrphansThatEndInTimeAreCountedWholeAndReaped) {
  directory.write("orphan", R"(sh -c 'subject pages 5000 & echo $! >pid'
      while test -e /proc/$(cat pid); do sleep 0.01; done
      sleep 30 & kill $!)");
  for (const std::string tool : {"perftally", "subject filtered 1 perftally"}) {
    ASSERT_EQ(sh("timeout 20 " + tool + " stat --save saved -e page-faults sh orphan").status, 0);
    EXPECT_GT(value(load(), "page-faults"), 5000) << tool;
    EXPECT_THAT(row(load(), "page-faults")["flags"].dump(), Not(HasSubstr("partial"))) << tool;
  }
}

TEST_F(Stat, AHelperThatEndsWithItsInputIsCountedWhole) {
  directory.write("helped", "exec > >(cat >/dev/null; subject pages 9000); echo line");
  for (const std::string engine : {"perf", has_translator ? "soft" : "auto"}) {
    const json saved = stat("--engine " + engine + " -e page-faults bash helped");
    EXPECT_THAT(row(saved, "page-faults")["flags"].dump(), Not(HasSubstr("partial"))) << engine;
    EXPECT_GT(value(saved, "page-faults"), 9000) << engine;
  }
  directory.write("stays", "exec > >(while test -e $PWD; do sleep 0.05; done 2>&-)");
  EXPECT_EQ(row(stat("-e page-faults bash stays"), "page-faults")["flags"],
            json::array({"partial"}));
}

TEST_F(Stat, SoAreTheHelpersOfPythonsMultiprocessing) {
  if (sh("python3 -c 'import multiprocessing.synchronize'").status != 0)
    GTEST_SKIP() << "needs python3";
  directory.write("pool.py", R"(import multiprocessing, sys
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool: pool.map(abs, [1]))");
  for (const std::string method : {"spawn", "forkserver", "spawn", "forkserver"}) {
    EXPECT_THAT(stat("--engine perf -e page-faults python3 pool.py " + method)["notes"].dump(),
                Not(HasSubstr("still ran")))
        << method;
  }
}

TEST_F(Stat, ANoteNamesThePartialRegions) {
  if (!has_translator) GTEST_SKIP() << "the soft engine is for x86-64";
  EXPECT_THAT(stat("--engine soft -e instructions subject regions")["notes"].dump(),
              HasSubstr("some work of region 'all' is not counted"));
}

TEST_F(Stat, ADaemonOfOneRunCanBeStoppedAndAwaitedLater) {
  directory.write("start", "sleep 30 >/dev/null 2>&1 & echo $! >pid");
  directory.write("stop", R"(test -e pid || exit 0
      kill $(cat pid); while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done; rm pid)");
  for (const std::string rest : {"--cleanup 'sh stop' sh start", "--prepare 'sh stop' sh start",
                                 "sh -c 'sh stop; sh start'"}) {
    EXPECT_EQ(sh("timeout -k 1 15 perftally stat -r 2 -e page-faults " + rest).status, 0) << rest;
    sh("test -e pid && kill $(cat pid); rm -f pid");
  }
}

TEST_F(Stat, AShortPrivilegedChildMakesTheCountsPartial) {
  if (sh("cp /bin/id other; chown 65534 other && chmod u+s other && ./other -u").out != "65534\n" ||
      geteuid() != 0)
    GTEST_SKIP() << "needs root, and a file system that honours setuid";
  for (int trial = 0; trial < 10; ++trial) {
    const json saved = stat("--engine perf -e page-faults sh -c 'subject pages 9000; ./other; :'");
    EXPECT_EQ(row(saved, "page-faults")["flags"], json::array({"partial"}));
    EXPECT_THAT(saved["notes"].dump(), HasSubstr("other was not counted"));
  }
  sh(R"(mkfifo go done; sh -c 'read -r _ <go; ./other; echo >done' &
        perftally stat --save saved -e page-faults -p $! sh -c 'echo >go; read -r _ <done')");
  EXPECT_EQ(row(load(), "page-faults")["flags"], json::array({"partial"}));
}

TEST_F(Stat, RegionsThatCannotLeaveASandboxMakeTheOthersPartial) {
  const std::string sandbox = "unshare -Urpfn --mount-proc ";
  if (sh(sandbox + "true").status != 0) GTEST_SKIP() << "namespaces are refused here";
  const std::string counting = "--engine perf -e page-faults sh -c 'subject regions; ";
  const json whole = stat(counting + "subject regions'");
  EXPECT_EQ(row(find(whole["regions"], "name", "all"), "page-faults")["flags"], json::array());

  const json saved = stat(counting + sandbox + "subject regions'");
  EXPECT_EQ(row(find(saved["regions"], "name", "all"), "page-faults")["flags"],
            json::array({"partial"}));
  EXPECT_EQ(saved["regions"].back()["name"], "(lost regions)");
}

TEST_F(Stat, ResourceUsageLeavesOurOwnLaunchOut) {
  const auto counted = value(stat("-e page-faults /bin/true"), "page-faults");
  sh("subject filtered 1 perftally stat --save saved -e page-faults /bin/true");
  EXPECT_NEAR(value(load(), "page-faults"), counted, 7);
}

}  // namespace
}  // namespace perftally::testing
