// `perftally stat` by thread, interval, phase, run and region, and on running processes.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

constexpr const char* faults = "page-faults";

/// Starts threads that wait for the file "go", as the process $pid.
constexpr const char* parked =
    "subject threads parked & pid=$!; until test -e ready; do sleep 0.01; done\n";

std::int64_t of_thread(const json& saved, const std::string& name) {
  std::int64_t total = 0;
  for (const json& count : saved["counts"]) {
    if (count["thread_name"] == name && count["event"] == faults && !count["value"].is_null()) {
      total += count["value"].get<std::int64_t>();
    }
  }
  return total;
}

TEST_F(Stat, AttachesToThreadsThatAlreadyRunUntilTheyEnd) {
  const Ran ran = sh(parked + std::string{R"(mkfifo ctl ack
      perftally stat --save saved -e page-faults --per-thread -p $pid --control fifo:ctl,ack &
      echo ping >ctl; read -r <ack; touch go; wait $!)"});
  EXPECT_EQ(ran.status, 0) << ran;
  EXPECT_THAT(of_thread(load(), "light"), about(1000));
  EXPECT_THAT(of_thread(load(), "heavy"), about(10'000));
  EXPECT_EQ(find(load()["counts"], "thread_name", "light")["tid"], load("light"));
  EXPECT_EQ(value(load()["total"], faults), sum(load(), faults));
}

TEST_F(Stat, AnyThreadNamesItsProcessAndMayEndBeforeIt) {
  sh(parked + std::string{R"(mkfifo ctl ack; echo $pid >pid
      perftally stat --save saved -e page-faults -p $(cat light),$pid --control fifo:ctl,ack &
      echo ping >ctl; read -r <ack; touch go; wait $!)"});
  EXPECT_EQ(load()["pids"], nlohmann::json::array({load("pid")}));
  EXPECT_THAT(value(load(), faults), about(11'000));
}

TEST_F(Stat, CountsOneThreadForAsLongAsACommandRuns) {
  sh(parked + std::string{R"(perftally stat --save saved -e page-faults -t $(cat light) -- \
      sh -c "subject pages 5000; touch go; while test -e /proc/$pid/task/$(cat light); do sleep 0.01; done"; wait)"});
  EXPECT_THAT(value(load(), faults), about(1000));
}

TEST_F(Stat, LeavesAnAttachedProcessRunningAtATimeoutOrASignal) {
  const Ran ran =
      sh(parked +
         std::string{R"(perftally stat -p "$pid $$" --timeout 100 -e task-clock sleep 9; echo $?
      timeout --preserve-status -s INT 0.5 perftally stat --save saved -p $pid -e task-clock; echo $?
      touch go; wait $pid)"});
  EXPECT_EQ(ran.out, "0\n0\n");
  EXPECT_EQ(ran.status, 0);
  EXPECT_GT(value(load(), "task-clock"), 0);
}

TEST_F(Stat, SplitsACommandByThreadWithNames) {
  // On one CPU the kernel swaps counters between relatives most often.
  const Ran ran =
      sh("taskset -c 0 perftally stat --save saved -e task-clock,page-faults,cs --per-thread "
         "sh -c 'subject threads; :'");
  const json heavy = find(load()["counts"], "thread_name", "heavy");
  if (heavy["flags"].empty()) {
    EXPECT_THAT(of_thread(load(), "light"), about(1000));
    EXPECT_THAT(of_thread(load(), "heavy"), about(10'000));
    EXPECT_EQ(sum(load(), faults), value(load()["total"], faults));
  } else {
    EXPECT_GT(of_thread(load(), "heavy"), 5000) << "on a kernel that does not report exits";
  }
  EXPECT_THAT(of_thread(load(), "sh"), about(1));
  EXPECT_THAT(ran.err, ContainsRegex("thread [0-9]+ heavy"));
}

TEST_F(Stat, SplitsACommandByThreadAndInterval) {
  const json saved = stat("-e page-faults --per-thread -I 20 subject threads");
  EXPECT_THAT(value(saved["total"], faults), about(11'000));
  EXPECT_GT(of_thread(saved, "heavy"), of_thread(saved, "light"));
  EXPECT_NEAR(sum(saved, faults), value(saved["total"], faults), 500);
}

TEST_F(Stat, IntervalsAddUpAndAnIdleOneSaysSo) {
  const Ran ran =
      sh("perftally stat --save saved -x, -e page-faults:u -I 50 sh -c 'subject pages 1000; sleep "
         "0.5'");
  const json saved = load();
  EXPECT_EQ(sum(saved, "page-faults:u"), value(saved["total"], "page-faults:u"));
  EXPECT_THAT(find(saved["counts"], "status", "unavailable")["reason"], HasSubstr("did not run"));
  EXPECT_GE(saved["counts"][0]["interval_end_ns"], 50'000'000);
  EXPECT_EQ(std::ranges::count(ran.err, '\n'), saved["counts"].size());
  EXPECT_THAT(ran.err, ContainsRegex("^0\\.[0-9]{9},[0-9]*,,page-faults:u,"));
}

TEST_F(Stat, ADelayLeavesTheStartOut) {
  const json saved =
      stat("-e page-faults -D 1000 sh -c 'subject pages 5000; sleep 1.5; exec subject pages 1000'");
  EXPECT_THAT(value(saved, faults), about(1000));
  EXPECT_EQ(row(stat("-e page-faults -D 5000 true"), faults)["status"], "unavailable");
}

TEST_F(Stat, ATimeoutEndsTheCommandAndCountsNothingAfterIt) {
  const json saved = stat(
      "-e page-faults --timeout 500 "
      "sh -c 'trap \"subject pages 9000; exit 3\" TERM; while :; do :; done'",
      3);
  EXPECT_THAT(value(saved, faults), about(1));
  stat("--timeout 100 sleep 30", 143);
  stat("--timeout 500 sh -c 'trap \"\" TERM; exec sleep 30'", 137);
}

TEST_F(Stat, TheProgramControlsWhichPhaseIsCounted) {
  sh("mkfifo ctl ack");
  for (const char* control : {"fifo:ctl,ack", "fd:8,9 8<>ctl 9<>ack"}) {
    const json saved =
        stat(std::string{"-e page-faults -D -1 --control "} + control + " subject phases");
    EXPECT_THAT(value(saved, faults), about(1000));
    EXPECT_THAT(saved["notes"].dump(), HasSubstr("'nonsense' was ignored"));
  }
}

TEST_F(Stat, ACommandThatWasSentBeforeTheLaunchHolds) {
  const auto after = [&](const std::string& command, const std::string& flags) {
    sh("rm -f ctl; mkfifo ctl; exec 5<>ctl; echo " + command +
       " >&5\n"
       "perftally stat --save saved -e page-faults --control fifo:ctl " +
       flags + " subject pages 5000");
    return row(load(), faults)["value"];
  };
  EXPECT_EQ(after("disable", ""), nullptr);
  EXPECT_THAT(after("enable", "-D -1").get<std::int64_t>(), about(5000));
}

TEST_F(Stat, StopsWatchingWhenNoOneReadsTheIntervals) {
  const Ran ran =
      sh("sleep 60 & timeout 20 perftally stat -I 10 -x, -p $! 2>&1 | head -n 2; echo "
         "${PIPESTATUS[0]}; kill $!");
  EXPECT_THAT(ran.out, ::testing::EndsWith("\n125\n"));
}

TEST_F(Stat, AThreadThatOutlivesTheCommandIsUnattributed) {
  const json saved =
      stat("-e page-faults --per-thread sh -c 'subject pages 3000; sleep 1 >/dev/null 2>&1 &'");
  EXPECT_EQ(find(saved["counts"], "thread_name", "(unattributed)")["tid"], 0);
  EXPECT_EQ(sum(saved, faults), value(saved["total"], faults));
}

TEST_F(Stat, RepeatsWithFreshInputAndUncountedHooks) {
  directory.write("input", "line\n");
  const Ran ran = sh(
      "perftally stat --save saved -e page-faults -r 3 --input input "
      "--prepare 'echo before; subject pages 5000' --cleanup 'echo after; subject pages 5000' cat");
  EXPECT_EQ(ran.out, "before\nline\nafter\nbefore\nline\nafter\nbefore\nline\nafter\n");
  const std::vector<std::int64_t> runs = row(load(), faults)["runs"];
  ASSERT_EQ(runs.size(), 3);
  EXPECT_THAT(runs, ::testing::Each(about(1)));
  EXPECT_EQ(value(load(), faults), (runs[0] + runs[1] + runs[2] + 1) / 3);
  EXPECT_THAT(ran.err, AllOf(HasSubstr("mean of 3 runs"), HasSubstr("+-")));
}

TEST_F(Stat, RefusesToRepeatOnInputThatTheFirstRunDrains) {
  directory.write("file", "data\n");
  for (const char* feed : {"echo data |", "<file", "seq 1000000 |", "(sleep 0.3; echo late) |"}) {
    const Ran ran = sh(feed + std::string{" perftally stat -r 2 --save saved wc -l"});
    EXPECT_EQ(ran.status, 125) << feed;
    EXPECT_THAT(ran.err, HasSubstr("--input"));
    EXPECT_EQ(std::ranges::count(ran.out, '\n'), 1) << feed;
    EXPECT_FALSE(exists("saved"));
  }
}

TEST_F(Stat, NoticesAReadFromAPipeThatStaysOpenAndEmpty) {
  EXPECT_EQ(sh("(sleep 0.3; echo a; sleep 0.5) | perftally stat -r 2 head -n 1").status, 125);
  EXPECT_EQ(sh("sleep 0.2 | perftally stat -r 2 sleep 0.3").status, 0);
}

TEST_F(Stat, RepeatsACommandThatLeavesItsInputAlone) {
  const Ran ran =
      sh("echo data | { perftally stat -r 2 true; echo $?; cat; }; : | perftally stat -r 2 cat");
  EXPECT_EQ(ran.out, "0\ndata\n");
  EXPECT_EQ(ran.status, 0);
}

TEST_F(Stat, AFailedHookOrASignalKeepsTheRunsBeforeIt) {
  const Ran ran =
      sh("perftally stat --save saved -r 5 --prepare 'echo >>n; test $(wc -l <n) -lt 3' true");
  EXPECT_EQ(ran.status, 125);
  EXPECT_THAT(ran.err, AllOf(HasSubstr("--prepare"), HasSubstr("only 2 of 5 runs")));
  EXPECT_EQ(row(load(), faults)["runs"].size(), 2);

  const json saved = stat(
      "-r 9 -e page-faults sh -c 'subject regions; echo >>m; test $(wc -l <m) -lt 4 || { kill "
      "$PPID; exec sleep "
      "9; }'",
      143);
  EXPECT_EQ(row(saved, faults)["runs"].size(), 3);
  EXPECT_THAT(value(find(saved["regions"], "name", "all"), faults), about(4000));
}

TEST_F(Stat, NamedRegionsAppearInTheReport) {
  const Ran ran =
      sh("perftally stat --save saved -e page-faults -r 2 --prepare 'subject regions' sh -c 'cd /; "
         "subject regions; :'");
  const json all = find(load()["regions"], "name", "all");
  const json parse = find(load()["regions"], "name", "parse, \"quickly\"");
  EXPECT_EQ(all["calls"], 1);
  EXPECT_EQ(parse["calls"], 2);
  EXPECT_THAT(value(all, faults), about(4000));
  EXPECT_THAT(all["exclusive"][0]["value"].get<std::int64_t>(), about(3000));
  EXPECT_THAT(value(parse, faults), about(2000));
  EXPECT_THAT(ran.err, HasSubstr("region parse, \"quickly\" · 2 calls"));
  EXPECT_THAT(sh("perftally stat -x, -e faults:u subject regions").err,
              HasSubstr(R"(,"parse, ""quickly""/faults:u",)"));
}

TEST_F(Stat, NamedRegionsSurviveAKillAndKeepTheProgramsOwnEvents) {
  const json killed = stat("-e page-faults subject regions die", 137);
  EXPECT_THAT(value(find(killed["regions"], "name", "all"), faults), about(4000));
  EXPECT_EQ(row(find(killed["regions"], "name", "last"), faults)["value"], nullptr);

  const json all = find(stat("-e page-faults subject regions own")["regions"], "name", "all");
  EXPECT_THAT(value(all, faults), about(4000));
  EXPECT_THAT(value(all, "minor-faults:u"), about(4000));
}

}  // namespace
}  // namespace perftally::testing
