// What `perftally stat` refuses, and that nothing is lost when it does.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

TEST_F(Tool, StatRefusesBadInputBeforeTheCommandStarts) {
  directory.write("plain", "text");
  const std::pair<const char*, const char*> cases[] = {
      {"-e instrucions", "did you mean instructions"},
      {"-e '{cycles'", "{"},
      {"-e cycles:z", "modifier"},
      {"-e ''", "-e needs a value"},
      {"-M ipcc", "unknown metric"},
      {"--event-dir nowhere", "nowhere"},
      {"--engine quantum", "auto, perf, soft, direct or bpf"},
      {"--env HOME", "--repeatable"},
      {"--repeatable --env =1", "no name"},
      {"--repeatable -p $$", "already runs"},
      {"--per-tread", "did you mean --per-thread"},
      {"--sav x", "did you mean --save"},
      {"--json=yes", "takes no value"},
      {"-Z", "unknown flag -Z"},
      {"-r three", "-r: cannot use 'three'"},
      {"-r -1", "whole number"},
      {"-I 0", "from 1"},
      {"--timeout 1.5", "whole number"},
      {"-D -1", "--control"},
      {"--per 0", "above 0"},
      {"--per nan", "above 0"},
      {"-p 2147483647", "no process"},
      {"-t 2147483647", "no thread"},
      {"-p $$ -t $$", "exclude each other"},
      {"-r 2 -I 10", "exclude each other"},
      {"-A", "add -a or -C"},
      {"-a -A --per-core", "exclude each other"},
      {"-a -p $$", "exclude -a"},
      {"-a --engine soft", "perf or bpf"},
      {"-C 0 --engine direct", "perf or bpf"},
      {"-a --per-thread", "cannot split"},
      {"-a --no-inherit", "drop --no-inherit"},
      {"--engine bpf --per-thread", "tell them apart"},
      {"-C 3-1", "such as 0-3,8"},
      {"-C 65000", "no CPU 65000"},
      {"-x, -j", "exclude each other"},
      {"-x '\"'", "separate fields"},
      {"--input nowhere", "cannot read nowhere"},
      {"--input .", "is a directory"},
      {"-r 2 --input <(echo)", "is a pipe"},
      {"--input plain -o plain", "same file"},
      {"-o new --save ./new", "same file"},
      {"-o nowhere/out", "cannot write nowhere/out"},
      {"--save nowhere/out", "cannot write nowhere/out"},
      {"--save .", "directory"},
      {"--control ctl", "fifo:CTL"},
      {"--control fifo:nowhere", "mkfifo"},
      {"--control fifo:plain", "not a FIFO"},
      {"--control fd:77", "not an open file descriptor"},
      {"--prepare false", "exited with 1"},
  };
  for (const auto& [flags, message] : cases) {
    const Ran ran = sh(std::string{"perftally stat "} + flags + " touch ran");
    EXPECT_EQ(ran.status, 125) << flags;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(message), HasSubstr("\n  fix: "))) << flags;
    ASSERT_EQ(sh("ls -A").out, "plain\n") << flags;
  }
  EXPECT_EQ(directory.read("plain"), "text");
  EXPECT_THAT(sh("perftally stat").err, HasSubstr("nothing to count"));
  EXPECT_THAT(sh("perftally stat --save").err, HasSubstr("--save needs a value"));
}

TEST_F(Tool, ACommandThatCannotStartLeavesTheBaselineAlone) {
  for (const char* name : {"saved", "out", "plain"}) directory.write(name, "old");
  for (const auto& [command, status] :
       {std::pair{"no-such-program", 127}, std::pair{"./plain", 126}, std::pair{"/", 126}}) {
    const Ran ran = sh(std::string{"perftally stat -I 1000 --save saved -o out "} + command);
    EXPECT_EQ(ran.status, status) << command;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(command), HasSubstr("fix: ")));
    EXPECT_EQ(directory.read("saved"), "old");
  }
}

TEST_F(Tool, NoEarlierReportPassesForThatOfAStatThatFailed) {
  for (const std::string failing :
       {"$files -e typo true", "--typo $files true", "-r x $files true", "$files ./missing",
        "$files --prepare false true", "$files --prepare 'kill -KILL $PPID' true"}) {
    for (const char* name : {"out", "graph"}) directory.write(name, "old");
    EXPECT_GE(sh("files='-o out --callgrind graph'; perftally stat " + failing).status, 125);
    EXPECT_EQ(sh("cat out").out, "") << failing;
    EXPECT_FALSE(exists("graph")) << failing;
    EXPECT_EQ(directory.read("graph.stale"), "old") << failing;
  }
}

TEST_F(Stat, AClosedStandardOutputBringsNoStrayMessage) {
  const Ran ran = sh("perftally stat -e page-faults sleep 0.3 >&-");
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.err, Not(HasSubstr("cat:")));
}

TEST_F(Tool, AMistypedFlagLosesNoLog) {
  directory.write("log", "old");
  EXPECT_THAT(sh("perftally stat -o log --apend true").err, HasSubstr("log.stale"));
  EXPECT_EQ(sh("cat log.stale").out, "old");
  directory.write("saved", "old");
  EXPECT_EQ(sh("perftally stat -o saved --save saved true").status, 125);
  EXPECT_EQ(directory.read("saved"), "old");
}

TEST_F(Tool, AnOutputThatIsAlsoNeededIsKeptUntilItIsWritten) {
  for (const std::string reader : {"cat data", "sh -c 'cat <./data'", "cat <data"}) {
    directory.write("data", "old");
    EXPECT_EQ(sh("perftally stat -o data " + reader).out, "old") << reader;
    EXPECT_THAT(directory.read("data"), HasSubstr("exit 0"));
  }
  for (const std::string slip :
       {"-o app", "-o data --append ./missing", "--typo -odata --input data true"}) {
    sh("cp /bin/true app; echo old >data; perftally stat " + slip);
    EXPECT_EQ(sh("./app && cat data").out, "old\n") << slip;
  }
}

TEST_F(Tool, ASavedFileIsWrittenWholeOrNotAtAll) {
  directory.write("saved", "old");
  const Ran ran =
      sh("(ulimit -f 1; perftally stat --save saved true 2>&1; echo status $?) | cat; ls -A");
  EXPECT_THAT(ran.out, AllOf(HasSubstr("page-faults"), HasSubstr("cannot write saved"),
                             ::testing::EndsWith("status 125\nsaved\n")));
  EXPECT_EQ(directory.read("saved"), "old");
}

TEST_F(Tool, TheResultIsSavedEvenIfItCannotBeShown) {
  EXPECT_EQ(sh("perftally stat --save saved -o /dev/full true").status, 125);
  EXPECT_EQ(load()["format"], 1);
  EXPECT_EQ(sh("perftally stat --save closed sh -c 'test ! -e /dev/fd/2' 2>&- <&-").status, 0);
  EXPECT_EQ(load("closed")["format"], 1);
}

}  // namespace
}  // namespace perftally::testing
