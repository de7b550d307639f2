// `perftally record` and the Sampler on this machine's kernel, and perf as a second reader.

#include <gmock/gmock.h>

#include "commands/record/recorded.hpp"
#include "lab/lab.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::Pair;

class Record : public ::testing::Test {
 protected:
  void SetUp() override { SKIP_UNLESS_COUNTING(); }

  /// `await COMMAND...` waits until that succeeds, and `has_samples` is one such.
  Ran sh(const std::string& script, int status = 0) {
    Ran ran = shell(directory, R"(
        await() { for _ in {1..3000}; do "$@" &>/dev/null && return; sleep 0.02; done; return 1; }
        has_samples() { [[ $(perftally script) ]]; }
        )" + script);
    EXPECT_EQ(ran.status, status) << script << '\n' << ran;
    return ran;
  }
  Recorded file(const std::string& name = "perf.data") { return Recorded{directory / name}; }
  bool has_perf() { return shell(directory, "perf version").status == 0; }

  TempDir directory;
};

TEST_F(Record, ReportNamesTheHotFunctionAndItsCaller) {
  const Ran ran =
      sh("perftally record -g --user-regs=ip,sp sampled spin 100; stat -c %a perf.data");
  EXPECT_EQ(ran.out, "600\n");
  EXPECT_THAT(ran.err, Not(ContainsRegex("[^\n]{81}")));
  if (!has_pmu()) EXPECT_THAT(ran.err, HasSubstr("cpu-clock is sampled in place of cycles"));
  EXPECT_THAT(sh("perftally report --folded | sort -k2 -nr | head -1").out,
              HasSubstr("outer_caller;spin_hot "));
  EXPECT_THAT(sh("perftally record --call-graph dwarf,4096 sampled threads 50 && "
                 "perftally report --folded")
                  .out,
              HasSubstr("outer_caller;spin_hot "));
}

TEST_F(Record, TakesOneSampleForEachPeriod) {
  sh("perftally record -e page-faults:u -c 10 -d -i sampled touch 3000");
  std::size_t steps = 0;
  const Recorded recorded = file();
  for (std::size_t i = 1; i < recorded.samples.size(); ++i) {
    steps += recorded.samples[i].address - recorded.samples[i - 1].address == 10 << 16;
  }
  EXPECT_EQ(steps, 299);
}

TEST_F(Record, PerfReadsOurFilesAndAgreesWithUs) {
  if (!has_perf()) GTEST_SKIP() << "perf is not installed";
  for (const std::string flags : {"-g --user-regs", "--call-graph dwarf -D 1", "-d -W -I",
                                  "-e cpu-clock:u,page-faults:u", "-o - >perf.data"}) {
    const Ran ran = sh("set -e; perftally record -q " + flags + R"sh( sampled spin 40
        diff <(perf script -G -F tid,ip | awk '{print $1, "0x" $2}' | sort) \
             <(perftally script --json | jq -r '"\(.tid) \(.ip)"' | sort)
        perf report --stdio -n -g none --no-children --sort sym |
          awk '/spin_hot/ {n += $2} END {print "theirs", n}'
        echo ours $(perftally report --json | jq '[.. | objects | select(.function == "spin_hot").self.samples] | add'))sh");
    const Facts facts{ran};
    EXPECT_EQ(ran.err, "") << flags;
    EXPECT_GT(facts["ours"], 0) << flags;
    EXPECT_EQ(facts["ours"], facts["theirs"]) << flags;
  }
  EXPECT_THAT(sh("perftally record -e '{cpu-clock:u,page-faults:u}:S' sampled spin 10 && "
                 "perf report --header-only && perf buildid-list")
                  .out,
              AllOf(HasSubstr("group: {cpu-clock:u,page-faults:u}"), HasSubstr("perftally record"),
                    ContainsRegex("[0-9a-f]{40} /[^\n]*/sampled")));
}

TEST_F(Record, ScriptPrintsWhatPerfDoes) {
  if (!has_perf()) GTEST_SKIP() << "perf is not installed";
  // Of the frames, only our own innermost: perf misses callers, and names some of libc otherwise.
  for (const std::string flags : {"", "--sample-cpu", "-g", "--call-graph dwarf"}) {
    sh("set -e; perftally record -q -e cpu-clock:u " + flags + R"sh( sampled spin 20
        own() { awk '/^[^\t]/ {n = 0} /^\t/ && n++ {next} /^$|^[a-z]| spin_hot/'; }
        perftally script --no-inline >ours; grep -q spin_hot ours
        diff <(perf script -F +pid --ns --no-inline | own) <(own <ours) >&2
        ! grep -vP '^$|^\s*sampled |^\t[ 0-9a-f]{16} .* \(.*\)$' ours)sh");
  }
}

TEST_F(Record, ALeafWithoutAFrameIsUnderItsTrueCaller) {
  directory.write("leaf.c", R"(
      __attribute__((noinline)) void leaf(long n) { while (n--) __asm__ volatile(""); }
      void (*volatile next)(long) = leaf;
      __attribute__((noinline)) void caller(void) { next(100000000); __asm__ volatile(""); }
      int main(void) { caller(); return 0; })");
  EXPECT_EQ(sh(R"(set -e; gcc -O1 -fno-omit-frame-pointer -momit-leaf-frame-pointer leaf.c -o app
      perftally record -qg ./app; perftally report --folded | grep -o ';main;.*leaf ')")
                .out,
            ";main;caller;leaf \n");
}

TEST_F(Record, TimesAreOnTheMonotonicClockOrTheChosenOne) {
  const std::pair<std::string, std::optional<clockid_t>> cases[] = {
      {"", CLOCK_MONOTONIC},
      {"-k raw", CLOCK_MONOTONIC_RAW},
      {"--clockid CLOCK_REALTIME", CLOCK_REALTIME},
      {"-k perf", {}}};
  for (const auto& [flags, clock] : cases) {
    sh("perftally record -e cpu-clock:u " + flags + " true");
    EXPECT_EQ(file().recording.clock(), clock) << flags;
  }
}

/// The pipe's reader never reads, and the command fills the pipe at once.
TEST_F(Record, AStalledPipeDoesNotKeepItFromStopping) {
  const Ran ran = sh(R"(mkfifo first second; exec 3<>first 4<>second
      start() { exec timeout -s KILL 30 perftally record --call-graph dwarf -c 1 -e page-faults:u "$@"; }
      (start --timeout 500 -o first sh -c 'sampled touch 100; exec sleep 600') 2>timed & timed=$!
      (start -o second sh -c 'sampled touch 100; echo $PPID >pid; exec sleep 600') 2>told & told=$!
      await test -s pid; kill $(<pid)
      wait $timed; echo $?; wait $told; echo $?; cat timed told | grep -c 'has stopped reading')");
  EXPECT_EQ(ran.out, "125\n125\n2\n") << ran;
}

TEST_F(Record, AReaderThatFallsBehindIsBlamedForTheLosses) {
  const Ran ran = sh(R"(
      perftally record --call-graph dwarf,32768 -c 1 -e page-faults:u -o - bash -c '
          until (($(awk "/^RssAnon/ {print \$2}" /proc/$PPID/status) > 65536 || SECONDS > 30))
          do :; done
          sampled touch 3000; touch filled' |
        { await test -e filled; perftally report -i -; })");
  EXPECT_THAT(ran.err, AllOf(HasSubstr("reader fell"), Not(HasSubstr("raise -m"))));
  EXPECT_THAT(ran.out, HasSubstr("page-faults"));
}

TEST_F(Record, ARecordingThatIsKilledAtItsStartLeavesNoDraft) {
  sh(R"(set -e; mkdir out
      for delay in 0 0.001 0.002 0.003 0.005 0.007 0.01 0.015 0.02 0.03 0.05; do
        perftally record -o out/perf.data sleep 600 & sleep $delay; kill -KILL $!; wait $! || true
      done
      ! ls -A out | grep -v '^perf.data')");
}

TEST_F(Record, PerfWeighsAGroupsSamplesAsWeDo) {
  if (!has_perf()) GTEST_SKIP() << "perf is not installed";
  const Facts facts{sh(R"sh(set -e
      perftally record -q -i -c 10 -e '{page-faults:u,minor-faults:u}:S' sampled touch 3000
      perf script -F event,period | awk '/minor-faults/ {n += $1} END {print "theirs", n}'
      echo ours $(perftally report --json | jq '[.events[1].rows[].self.weight] | add'))sh")};
  EXPECT_GE(facts["ours"], 3000);
  EXPECT_EQ(facts["ours"], facts["theirs"]);
}

TEST_F(Record, NamesAProgramThatWasReplacedSinceItStarted) {
  sh(R"sh(cp $(which sampled) server; ./server spin 600000 & pid=$!
        trap 'kill $pid' EXIT
        await cmp /proc/$pid/exe server
        mkdir -p copy$PWD; cp server copy$PWD; rm server; cp /bin/true server
        perftally record -p $pid & await has_samples
        kill $!; wait $!)sh");
  EXPECT_THAT(sh("perftally report").err, HasSubstr("server (deleted)"));
  EXPECT_THAT(sh("perftally report --symfs copy").out, HasSubstr("spin_hot"));
}

TEST_F(Record, TheFileThatMakesWayIsFreedOnlyAfterTheRecording) {
  directory.write("perf.data", "new");
  directory.write("perf.data.old", "old");
  sh(R"sh(perftally record sampled spin 600000 & pid=$!
        trap 'kill $pid; wait' EXIT
        await has_samples && ls -l /proc/$pid/fd | grep -F 'perf.data (deleted)')sh");
  EXPECT_EQ(directory.read("perf.data.old"), "new");
}

TEST_F(Record, AttachesToProcessesAndThreadsThatAlreadyRun) {
  sh(R"sh(sampled threads 600000 & pid=$!
        trap 'kill $pid' EXIT
        two() { (($(ls /proc/$pid/task | wc -l) == 2)); }; await two
        for target in "-p $pid" "-t $(ls /proc/$pid/task | grep -vx $pid)"; do
          rm -f perf.data
          perftally record $target & await has_samples
          kill $!; wait $! && perftally report | grep -q spin_hot || exit
        done)sh");
  const Recorded recorded = file();
  EXPECT_EQ(recorded.names.at(recorded.samples.at(0).tid), "sampled");
  EXPECT_THAT(recorded.build_ids,
              Contains(Pair(::testing::EndsWith("/sampled"), ::testing::SizeIs(20))));
}

TEST_F(Record, ControlSamplesOnePhaseAndStillKnowsTheMappings) {
  sh(R"(mkfifo ctl ack
        perftally record -e page-faults:u -c 1 -D -1 --control fifo:ctl,ack bash -c '
          say() { echo $1 >ctl; read <ack; }
          sampled touch 5000; say enable; sampled touch 1000; say disable; sampled touch 5000')");
  EXPECT_EQ(sh("perftally script | grep -c touch_pages").out, "1000\n");
}

TEST_F(Record, AKilledRecorderLeavesAFileThatReads) {
  sh(R"(perftally record -e cpu-clock/name=ticks/u sampled spin 600000 & await has_samples
        kill -KILL $!; wait $!)",
     137);
  EXPECT_EQ(file().samples.at(0).event, "ticks");
  if (has_perf()) EXPECT_THAT(sh("perf script").out, HasSubstr("ticks"));
}

TEST_F(Record, AFileThatCannotGrowStopsTheSamplingButNotTheCommand) {
  const Ran ran = sh(R"(ulimit -f 16
      perftally record -e page-faults:u -c 1 sh -c 'sampled touch 3000; echo done')",
                     125);
  EXPECT_EQ(ran.out, "done\n");
  EXPECT_THAT(ran.err, AllOf(HasSubstr("cannot write perf.data"),
                             HasSubstr(std::to_string(file().samples.size()) + " samples")));
  EXPECT_GT(file().samples.size(), 100);
  // With no command of its own, the recording just ends.
  sh(R"(sampled spin 600000 & trap "kill $!" EXIT
        ulimit -f 16; perftally record -e cpu-clock:u -p $!)",
     125);
}

TEST_F(Record, LossesAreReportedToTheLastSample) {
  // The recorder is stopped while the command fills its ring.
  const Ran ran = sh(R"(perftally record -e page-faults:u -c 1 -m 1 sh -c '
      kill -STOP $PPID; sampled touch 3000; kill -CONT $PPID; sampled touch 3000' & wait -f $!)");
  EXPECT_THAT(ran.err, HasSubstr("the kernel lost"));
  EXPECT_GT(file().summary.lost, 2500);
}

TEST_F(Record, ExitsAsTheCommandDidAndKeepsTheOldFile) {
  sh("echo first >perf.data; perftally record sh -c 'exit 43'", 43);
  EXPECT_EQ(directory.read("perf.data.old"), "first\n");
  sh("ln -s later link; perftally record -o link true && test -L link && test -s later");
  sh("perftally record sh -c 'kill -SEGV $$'", 139);
  EXPECT_THAT(sh("perftally record --timeout 10 sleep 600", 143).err, HasSubstr("--timeout ended"));
  EXPECT_THAT(sh("perftally record -o - echo -I --user-regs | perftally report -i -").err,
              HasSubstr("-I --user-regs\n"));
  EXPECT_THAT(sh("perftally record --help").out, Not(ContainsRegex("[^\n]{81}")));
}

TEST_F(Record, ARecordingThatDoesNotStartSaysWhyAndLosesNothing) {
  directory.write("perf.data", "new");
  directory.write("perf.data.old", "old");
  sh("perftally record no-such-program", 127);
  sh("perftally record ./perf.data", 126);
  for (const std::string arguments :
       {"", "-e nonsense true", "-c 0 true", "-c 1 -F 1 true", "--call-graph dwarf,99999 true",
        "--user-regs=zz true", "-j sideways true", "-e cpu-clock -b true", "-m 0 true",
        "-k sundial true", "-p 2147483647", "-p 1,x", "-D -1 true", "-o no/such/file true",
        "-o . true", "-e duration_time true", "-C 9999 true"}) {
    EXPECT_THAT(sh("perftally record " + arguments, 125).err, HasSubstr("fix: ")) << arguments;
  }
  EXPECT_EQ(sh("ls -A; cat perf.data perf.data.old").out, "perf.data\nperf.data.old\nnewold");
}

TEST_F(Record, TheLibrarySamplesRegionsAndSurvivesAFork) {
  const Ran ran = sh("sampled library");
  const Facts facts{ran};
  EXPECT_EQ(ran.err, "");
  EXPECT_EQ(facts["thread.right"], 1000);
  EXPECT_EQ(facts["thread.size"], file("thread.data").samples.size());
  EXPECT_EQ(facts["again"], 7);
  EXPECT_LT(facts["again.total"], 50) << "none of the first region's 1,000";
  EXPECT_EQ(facts["stop_alone_fails"], 1);
  EXPECT_EQ(facts["child.status"], 0);
  EXPECT_EQ(facts["process"], 120);
  EXPECT_LT(facts["limited.kept"], 20'000 / 32);
  EXPECT_GT(facts["limited.lost"], 0);
  EXPECT_EQ(facts["cancelled_afterwards"], 1);
  EXPECT_EQ(facts["reused.start_fails"], 1);
  EXPECT_EQ(facts["reused.closed"], 0);
  EXPECT_EQ(facts["reused.written"], 0);
}

}  // namespace
}  // namespace perftally::testing
