// Who gets a signal that is meant to stop the tool, and how often.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class StatSignals : public Stat {
 protected:
  /// `tool` runs in a group of its own, whose ID is $!. Its command counts its SIGTERMs.
  std::string signals_seen(const std::string& tool, const std::string& sending) {
    directory.write("tally.c", R"(#include <signal.h>
        #include <stdio.h>
        #include <unistd.h>
        static volatile sig_atomic_t seen;
        static void count(int signal) { seen += signal > 0; }
        int main(void) {
          signal(SIGTERM, count);
          fclose(fopen("ready", "w"));
          while (!seen) {}
          for (int wait = 0; wait < 20; ++wait) usleep(10000);
          return fprintf(fopen("seen", "w"), "%d", seen) < 0;
        })");
    sh("test -e tally || cc tally.c -o tally; rm -f ready seen; set -m; " + tool +
       " & until test -e ready; do sleep 0.01; done; " + sending + "; wait");
    return directory.read("seen");
  }
};

TEST_F(StatSignals, OneSentToTheGroupOrToTheToolReachesTheCommandOnce) {
  // The tool is held back, so that a second signal could not merge with the first.
  const std::string to_group =
      "kill -STOP $!; kill -TERM -$!; sleep 0.05; kill -CONT $!; wait -f $!";
  for (const std::string tool :
       {"perftally stat -e page-faults ./tally", "perftally run ./tally",
        "perftally record -e cpu-clock ./tally", "perftally compare -e page-faults ./tally true"}) {
    if (!has_translator && tool.starts_with("perftally run")) continue;
    EXPECT_EQ(signals_seen(tool, to_group), "1") << tool;
    EXPECT_EQ(signals_seen(tool, "kill -TERM $!"), "1") << tool;
  }
  EXPECT_EQ(signals_seen("perftally stat -e page-faults setsid ./tally", to_group), "1");
  // As `pkill -f perftally` would do, but to this group alone.
  EXPECT_EQ(signals_seen("perftally stat -e page-faults ./tally",
                         "sleep 0.3; kill $(grep -ls perftally $(printf '/proc/%s/cmdline ' "
                         "$(cat /proc/$!/task/$!/children) $!) | cut -d/ -f3)"),
            "1");
}

TEST_F(StatSignals, WhatTheHooksStartedEndsWithTheTool) {
  directory.write("stay", "echo $$ >pid; exec sleep 30");
  for (const std::string flags :
       {"--prepare 'sh stay; :' true", "--cleanup 'sh stay & wait' true",
        "--prepare '(sh stay &); sleep 30' true", "--prepare 'env -i setsid sh stay; :' true",
        "--prepare 'sh stay &' sleep 30", "--prepare \"(trap '' TERM; sh stay) & wait\" true"}) {
    const Ran ran = sh("rm -f pid; perftally stat " + flags + R"( &
        until test -s pid; do sleep 0.01; done; kill $!; wait $!; echo $?
        sleep 0.1; grep -s '^State:.[RS]' /proc/$(cat pid)/status && kill -KILL $(cat pid))");
    EXPECT_THAT(ran.out, ::testing::MatchesRegex("(143|0)\n")) << flags;
  }
}

}  // namespace
}  // namespace perftally::testing
