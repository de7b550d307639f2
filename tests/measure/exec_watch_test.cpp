// The kernel stops counting at a setuid exec. However busy the command, `stat` flags that.

#include <unistd.h>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

/// Has `other`, a short setuid program.
class Privileged : public Stat {
 protected:
  void SetUp() override {
    Stat::SetUp();
    if (IsSkipped()) return;
    const Ran ran = sh("cp /bin/id other; chown 65534 other && chmod u+s other && ./other -u");
    if (ran.out != "65534\n" || geteuid() != 0)
      GTEST_SKIP() << "needs root, and a file system that honours setuid";
  }
};

TEST_F(Privileged, AChildIsSeenAfterManyThreads) {
  EXPECT_EQ(row(stat("--engine perf -e page-faults " MANY_THREADS " 6000 0 /bin/true"),
                "page-faults")["flags"],
            json::array());
  const json saved = stat("--engine perf -e page-faults " MANY_THREADS " 6000 0 ./other");
  EXPECT_EQ(row(saved, "page-faults")["flags"], json::array({"partial"}));
  EXPECT_THAT(saved["notes"].dump(), HasSubstr("other was not counted"));
}

TEST_F(Privileged, AChildOfAProcessWithThousandsOfThreadsIsSeen) {
  const long cpus = sysconf(_SC_NPROCESSORS_ONLN);
  directory.write("child", "echo >ready; read -r _ <go; $1; echo >done");
  for (const std::string program : {"/bin/true", "./other"}) {
    sh("mkfifo ready go done; " MANY_THREADS " 0 " + std::to_string(4096 / cpus + 1) +
       " sh child " + program + R"( & read -r _ <ready
       perftally stat --save saved -e page-faults -p $!,$(cat /proc/$!/task/$!/children | xargs) \
         sh -c 'echo >go; read -r _ <done'; wait; rm ready go done)");
    const bool is_setuid = program == "./other";
    EXPECT_EQ(row(load(), "page-faults")["flags"].size(), is_setuid ? 1 : 0) << load();
    EXPECT_EQ(load()["notes"].dump().find("other was not") != std::string::npos, is_setuid);
  }
}

/// Attaching to many threads takes long enough for a script to fork in the middle of it.
TEST_F(Privileged, AChildThatIsBornWhileWeAttachIsSeenIfItIsCounted) {
  directory.write("child", R"sh(echo >ready; read -r tool <go
      until set -- /proc/$tool/fd/*; test $# -gt 1003; do :; done
      (read -r _ <go; dd if=/dev/zero of=/dev/null bs=40M count=1; exec ./other); echo >done)sh");
  sh("mkfifo ready go done; " MANY_THREADS R"( 0 1000 sh child & target=$!; read -r _ <ready
      perftally stat --save saved -e page-faults \
        -p $target,$(cat /proc/$target/task/$target/children | xargs) \
        sh -c 'echo >go; read -r _ <done' &
      echo $! >go; wait)");
  const json saved = load();
  const bool is_partial = row(saved, "page-faults")["flags"] == json::array({"partial"});
  EXPECT_TRUE(is_partial || value(saved, "page-faults") < 100) << saved;
}

TEST_F(Stat, LostRecordsOfExecsMakeTheCountsPartial) {
  const json saved = stat("--engine perf -e page-faults sh -c 'kill -STOP $PPID; " MANY_THREADS
                          " 10000 0 /bin/true; kill -CONT $PPID'");
  EXPECT_EQ(row(saved, "page-faults")["flags"], json::array({"partial"}));
  EXPECT_THAT(saved["notes"].dump(), HasSubstr("fell behind"));
}

TEST_F(Stat, ManyOrdinaryExecsAreNotFlagged) {
  directory.write("forks", "for job in 1 2 3 4; do seq 150 | xargs -n 1 true & done; wait");
  EXPECT_EQ(row(stat("--engine perf -e page-faults sh forks"), "page-faults")["flags"],
            json::array());
}

}  // namespace
}  // namespace perftally::testing
