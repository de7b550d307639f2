// `perftally report` on made-up files, on the corpus, and beside perf.

#include <fcntl.h>

#include <random>
#include <set>

#include "base/text.hpp"
#include "cli/progress.hpp"
#include "commands/report/recordings.hpp"
#include "os/descriptor.hpp"

namespace perftally::testing {
namespace {

using Report = Recordings;

json function_row(const json& event, const std::string& name) {
  return find(event.at("rows"), "function", name);
}

void expect_fits(const std::string& text) {
  EXPECT_EQ(as_utf8(text), text);
  for (const std::string_view line : split(text, '\n')) {
    EXPECT_EQ(printable(line), line);
    EXPECT_LE(std::ranges::count_if(line, [](char byte) { return (byte & 0xc0) != 0x80; }), 80)
        << line;
  }
}

TEST_F(Report, WeighsByPeriodAndCountsRecursionOnce) {
  start(with(PERF_SAMPLE_CALLCHAIN));
  add({"main", "walk", "walk", "visit"}, {.period = 6000});
  add({"main", "walk", "walk", "walk"}, {.period = 1000});
  add({"main", "walk"}, {.period = 2000});
  add({"main"}, {.period = 1000});
  EXPECT_EQ(report().out, R"(perf.data · 4 samples in 0.00 ms

cycles · 4 samples · 10,000 events

    self    total  samples  function  module
  60.00%   60.00%        1  visit     [JIT] tid 1
  30.00%   90.00%        2  walk      [JIT] tid 1
  10.00%  100.00%        1  main      [JIT] tid 1
)");
  EXPECT_EQ(events("--children")[0]["rows"][0]["function"], "main");
  EXPECT_EQ(events("--no-children")[0]["rows"][0]["total"], nullptr);
  EXPECT_THAT(report("--limit 1").out, AllOf(HasSubstr("and 2 more rows"), Not(HasSubstr("walk"))));
  EXPECT_EQ(events("--percent-limit 30")[0]["rows"].size(), 2);
}

TEST_F(Report, RandomStacksAddUpAsAPlainCountDoes) {
  start(with(PERF_SAMPLE_CALLCHAIN));
  std::mt19937 random{1};
  std::map<std::string, std::uint64_t> self, total, stacks;
  for (int sample = 0; sample < 3000; ++sample) {
    Stack stack(1 + random() % 9);
    for (std::string& name : stack) name = "f" + std::to_string(random() % (1 + random() % 40));
    const std::uint64_t period = 1 + random() % 1000;
    add(stack, {.period = period});
    self[stack.back()] += period;
    for (const std::string& name : std::set(stack.begin(), stack.end())) total[name] += period;
    stacks["app;" + join(stack, ";")] += period;
  }
  for (const char* keys : {"function", "comm,dso,sym"}) {
    const json event = events(std::string{"--sort "} + keys)[0];
    EXPECT_EQ(event["rows"].size(), total.size());
    for (const auto& [name, weight] : total) {
      EXPECT_EQ(function_row(event, name)["total"]["weight"], weight) << name;
      EXPECT_EQ(function_row(event, name)["self"]["weight"], self[name]) << name;
    }
  }
  const std::string folded = report("--folded").out;
  for (const std::string_view line : split(trim(folded), '\n')) {
    const auto fields = split(line, ' ');
    EXPECT_EQ(parse_unsigned(fields.at(1)), stacks[std::string{fields[0]}]) << line;
    stacks.erase(std::string{fields[0]});
  }
  EXPECT_THAT(stacks, ::testing::IsEmpty());
}

TEST_F(Report, GroupsByThreadProcessAndCpu) {
  start(with(PERF_SAMPLE_CPU));
  file.fork(1, 2, 1);
  add({"f"}, {.tid = 2, .cpu = 1, .period = 2});
  file.name(1, 2, "worker");
  add({"f"}, {.tid = 2, .cpu = 3, .period = 5});
  add({"g"}, {.tid = 1, .cpu = 3, .period = 3});
  EXPECT_THAT(report("--by thread").out, HasSubstr("70.00%        2       2  worker\n"));
  EXPECT_THAT(report("--by process").out, HasSubstr("100.00%        3        1  app\n"));
  EXPECT_EQ(find(events("--by cpu")[0]["rows"], "cpu", 3)["self"]["percent"], 80);
  EXPECT_EQ(find(events("-s comm")[0]["rows"], "command", "worker")["self"]["percent"], 50);
}

TEST_F(Report, AProcessWhoseFirstThreadSleepsKeepsItsName) {
  start(with(0));
  file.fork(1, 2, 1);
  file.name(1, 2, "worker");
  add({"f"}, {.tid = 2});
  EXPECT_THAT(report("--by process").out, HasSubstr("1  app\n"));
  EXPECT_THAT(report("--by process,comm").out, HasSubstr("worker"));
}

TEST_F(Report, UnknownAddressesAreToldApartByModule) {
  start(with(0));
  file.mapping({.start = 0x1000, .length = 0x1000, .path = "/gone/libgone.so"});
  for (const std::uint64_t ip : {0x1010, 0x1010, 0x1020, 0x9000}) file.sample({.ip = ip});
  const Ran ran = report();
  EXPECT_THAT(ran.out, HasSubstr("75.00%        3  [unknown]  libgone.so"));
  EXPECT_THAT(ran.err, AllOf(HasSubstr("warning: "), HasSubstr("libgone.so")));
  EXPECT_THAT(report("--by address").out, HasSubstr("50.00%        2  libgone.so+0x10"));
  EXPECT_THAT(report("--folded").out, HasSubstr("app;[libgone.so] 3\n"));
  EXPECT_EQ(events("--by line")[0]["rows"][0]["line"], nullptr);
}

TEST_F(Report, FunctionsOfOneNameStayApartInTablesButNotInStacks) {
  start(with(0));
  for (const std::uint64_t offset : {0x4, 0x4, 0x8, 0x14}) file.sample({.ip = 0x10000000 + offset});
  save();
  directory.write("tmp/perf-1.map", "10000000 10 _Z5parsei\n10000010 10 _Z5parsed\n");
  const auto shown = [&](const std::string& flags) {
    return sh("perftally report --symfs . " + flags + " | tr -s ' '").out;
  };
  EXPECT_THAT(shown(""), AllOf(HasSubstr("75.00% 3 parse "), HasSubstr("25.00% 1 parse ")));
  EXPECT_THAT(shown("--by address"), HasSubstr("50.00% 2 parse+0x4 "));
  EXPECT_EQ(shown("--folded"), "app;parse 4\n");
}

TEST_F(Report, CountsReadWithSamplesGoToTheirEventsAsDifferences) {
  perf_event_attr attributes = with(PERF_SAMPLE_READ | PERF_SAMPLE_ID);
  attributes.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID;
  attributes.inherit = 1;
  file.event("cycles:u", attributes);
  file.event("instructions:u", attributes);
  start();
  file.fork(1, 2, 1);
  add({"slow"}, {.counts = {100, 10}});
  add({"fast"}, {.tid = 2, .counts = {150, 500}});
  add({"fast"}, {.counts = {250, 410}});
  add({"slow"}, {.counts = {350, 410}});
  const json both = events();
  EXPECT_EQ(function_row(both[0], "slow")["self"]["weight"], 200);
  EXPECT_EQ(function_row(both[0], "fast")["self"]["weight"], 300);
  EXPECT_EQ(function_row(both[1], "slow")["self"]["weight"], 10);
  EXPECT_EQ(function_row(both[1], "fast")["self"]["weight"], 900);
  EXPECT_EQ(json::parse(report("--json").out)["samples"], 4);
  EXPECT_EQ(events("-e instructions"), json::array({both[1]}));
  EXPECT_THAT(report("--folded").err, HasSubstr("cycles:u only"));
  EXPECT_EQ(report("--folded -e instructions").out, "app;fast 900\napp;slow 10\n");
}

TEST_F(Report, ValuesComeFromThePreciseRecordAndSayWhenTheyAreApproximate) {
  perf_event_attr attributes = with(PERF_SAMPLE_REGS_USER | PERF_SAMPLE_REGS_INTR);
  attributes.sample_regs_user = attributes.sample_regs_intr = 1;
  attributes.precise_ip = 2;
  start(attributes);
  const auto hold = [&](const char* function, std::uint64_t value) {
    add({function}, {.user_registers = {0xdead}, .interrupt_registers = {value}});
  };
  for (const std::uint64_t value : {31, 31, 31, -1}) hold("few", value);
  for (std::uint64_t index = 0; index < 4000; ++index)
    hold("many", index >= 2000 && index % 2 == 0 ? 7 : 1000 + index);
  add({"few"});

  const json values = events("--values rax")[0]["values"];
  EXPECT_EQ(values["samples_without"], 1);
  EXPECT_EQ(find(values["functions"], "function", "few")["values"][0],
            json::parse(R"({"value": "0x1f", "samples": 3, "exact": true, "at_most": 3})"));
  const json many = find(values["functions"], "function", "many")["values"];
  EXPECT_EQ(many.size(), 256);
  EXPECT_EQ(many[0]["value"], "0x7");
  EXPECT_EQ(many[0]["samples"], 1000);
  EXPECT_LE(many[0]["at_most"], 1000 + 4000 / 256);
  EXPECT_THAT(report("--values ax").out,
              AllOf(HasSubstr("75.00%        3    0x1f = 31\n"), HasSubstr("ffff = -1\n"),
                    HasSubstr("≥1,000    0x7\n"), HasSubstr("approximate")));
  EXPECT_THAT(report("--values bx").err, AllOf(HasSubstr("only ax"), HasSubstr("--user-regs=bx")));
}

TEST_F(Report, GivesLatenciesBySourceAndTheHottestBranches) {
  start(with(PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_BRANCH_STACK));
  constexpr std::uint64_t hit = PERF_MEM_S(LVL, HIT);
  for (std::uint64_t latency = 1; latency <= 100; ++latency)
    add({"f"}, {.weight = latency, .data_source = hit | PERF_MEM_S(LVL, L2)});
  add({"f"}, {.data_source = hit | PERF_MEM_S(LVL, L1) | PERF_MEM_S(OP, STORE)});
  const std::uint64_t from = address_of("f"), to = address_of("g");
  add({"g"}, {.branches = {{from, to, 1}, {to, from, 0}, {from, to, 2}, {0, 0, 0}}});

  const json event = events()[0];
  EXPECT_EQ(event["memory"][0], json::parse(R"({"source": "L2 hit", "samples": 100, "mean": 50.5,
      "median": 50, "p90": 90, "p99": 99, "most": 100})"));
  EXPECT_EQ(find(event["memory"], "source", "store: L1 hit")["mean"], nullptr);
  EXPECT_EQ(event["branches"].size(), 2);
  EXPECT_EQ(event["branches"][1]["mispredicted"], nullptr);
  EXPECT_THAT(report().out, HasSubstr("66.67%      2   50.00%  f+0x8        g+0x8\n"));
}

TEST_F(Report, WarnsOfLostThrottledAndCutOffSamples) {
  file = PerfFileBuilder{{.pipe = true}};
  start(with(0));
  file.lost(7);
  file.throttle();
  for (int sample = 0; sample < 4; ++sample) add({"f"});
  save();
  const std::string cut = "head -c -5 perf.data | perftally report --symfs . ";
  const Ran ran = sh(cut);
  EXPECT_EQ(ran.status, 0);
  EXPECT_THAT(ran.out, AllOf(HasSubstr("3 samples"), HasSubstr("7 lost · throttled · cut off")));
  EXPECT_THAT(ran.err, AllOf(HasSubstr("lost 7"), HasSubstr("throttled sampling once")));
  expect_fits(ran.err);
  const json all = json::parse(sh(cut + "--json").out);
  EXPECT_EQ(all["samples"], 3);
  EXPECT_EQ(all["lost"], 7);
  EXPECT_EQ(all["warnings"].size(), 3);
}

TEST_F(Report, AnyNameStaysTextAndFits) {
  start(with(PERF_SAMPLE_CALLCHAIN));
  const std::string vector = "std::vector<std::pair<int, long>, std::allocator<int> >";
  add({"a;b\x1b[2J\xff\"\\", vector + "::operator<<(" + vector + " const&)"});
  add({std::string(300, 'x') + "é_end"});
  for (const char* keys : {"function", "address,line,thread,process,cpu,file"})
    expect_fits(report(std::string{"--by "} + keys).out);
  EXPECT_THAT(report().out, AllOf(HasSubstr("std::vector<…>::operator<<(…)"), HasSubstr("x…x"),
                                  HasSubstr("é_end")));
  EXPECT_THAT(report("--wide").out, HasSubstr(std::string(300, 'x')));
  EXPECT_THAT(report("--folded").out, HasSubstr(R"(app;a:b\x1b[2J\xff"\;std)"));
  EXPECT_NO_THROW(function_row(events()[0], "a;b\x1b[2J\\xff\"\\"));
}

TEST_F(Report, BadRequestsGetACauseAndAFixAndLoseNothing) {
  start(with(0));
  EXPECT_THAT(report().err, HasSubstr("has no samples"));
  add({"f"});
  const std::pair<const char*, const char*> cases[] = {{"--by colour", "use function, module"},
                                                       {"-e cycle", "choose from cycles"},
                                                       {"--values ax", "--user-regs=ax"},
                                                       {"--values nonsense", "nonsense"},
                                                       {"--json --folded", "choose one"},
                                                       {"--folded --by module", "drop --by"},
                                                       {"--limit -1", "whole number"},
                                                       {"--percent-limit nan", "0 to 100"},
                                                       {"--html ./perf.data", "overwrite"},
                                                       {"--html no/page.html", "no/page.html"},
                                                       {"-i absent", "absent"}};
  for (const auto& [flags, message] : cases) {
    const Ran ran = report(flags);
    EXPECT_EQ(ran.status, 2) << flags;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(message), HasSubstr("fix: ")));
    EXPECT_EQ(ran.out, "");
    EXPECT_EQ(directory.read("perf.data"), file.bytes());
  }
}

TEST_F(Report, APageReplacesNoRecordingAndNothingUnlessItIsWhole) {
  start(with(0));
  add({"f"});
  save();
  directory.write("other.data", file.bytes());
  directory.write("threads/data", file.bytes());
  directory.write("threads/data.0", "records");
  for (const std::string command :
       {"perftally report --html other.data", "cat other.data | perftally report --html other.data",
        "perftally report -i threads --html ./threads/data.0"}) {
    EXPECT_THAT(sh(command).err, HasSubstr("would overwrite the recording")) << command;
  }
  EXPECT_EQ(directory.read("other.data"), file.bytes());
  EXPECT_EQ(directory.read("threads/data.0"), "records");

  directory.write("out/page.html", "old");
  for (const std::string start : {"ulimit -f 4; perftally report", "perftally report -e absent"}) {
    EXPECT_EQ(sh(start + " --html out/page.html").status, 2) << start;
    EXPECT_EQ(sh("ls -A out; cat out/page.html.stale").out, "page.html.stale\nold");
  }
}

TEST_F(Report, RunningOutOfMemoryIsAnErrorLikeAnother) {
  start(with(0));
  for (std::uint64_t offset = 0; offset < 150'000; ++offset)
    file.sample({.ip = 0x10000000 + offset});
  save();
  for (const std::string command : {"report", "script"}) {
    const Ran ran = sh("ulimit -d 16000; perftally " + command + " --symfs . >/dev/null");
    EXPECT_EQ(ran.status, 2) << ran;
    EXPECT_THAT(ran.err, AllOf(HasSubstr("perftally: out of memory"), HasSubstr("fix: ")));
  }
}

TEST_F(Report, EveryCorpusFileGivesTheCountsOfItsManifest) {
  SKIP_WITHOUT_CORPUS();
  const Ran ran = sh("files=" + corpus() + R"(/perf-data
    tail -n +2 "$files/manifest.tsv" | cut -f 1,18,19 | while read -r name samples exact; do
      perftally report -i "$files/$name" --json 2>/dev/null |
        jq -r "if [.samples, .exact_ip_samples] == [$samples, $exact] then \"ok\" else \"$name\" end"
      perftally report -i "$files/$name" >>text 2>/dev/null || echo "$name failed"
    done | uniq -c)");
  EXPECT_EQ(trim(ran.out), "30 ok") << ran;
  expect_fits(directory.read("text"));

  const json memory = json::parse(
      sh("perftally report --json -i " + corpus() + "/perf-data/pebs-load-latency-skylakex.data")
          .out)["events"][0]["memory"];
  int samples = 0;
  for (const json& source : memory) {
    samples += source["samples"].get<int>();
    EXPECT_GE(source["median"], 64) << "the event's threshold";
  }
  EXPECT_EQ(samples, 14);
}

TEST_F(Report, AgreesWithPerfOnAFileThatPerfRecorded) {
  SKIP_UNLESS_COUNTING();
  const Ran recorded = sh("perf record -N -g -e cpu-clock:u -F 4000 report_subject");
  if (recorded.status != 0) GTEST_SKIP() << "perf cannot record here: " << recorded.err;
  const auto ours = [&](const std::string& flags) {
    return json::parse(sh("perftally report --json " + flags).out)["events"][0];
  };
  const json event = ours("");
  const std::string theirs = sh(R"(perf report --stdio -g none --no-inline -s sym -q |
    tr -d % | awk '$4 ~ /^(hot|descend|main)$/ {print $4, $1, $2}')")
                                 .out;
  const auto lines = split(trim(theirs), '\n');
  ASSERT_EQ(lines.size(), 3) << theirs;
  for (const std::string_view line : lines) {
    const auto fields = split(line, ' ');
    const json row = function_row(event, std::string{fields[0]});
    EXPECT_NEAR(row["total"]["percent"], parse_double(fields[1]).value(), 0.006) << line;
    EXPECT_NEAR(row["self"]["percent"], parse_double(fields[2]).value(), 0.006) << line;
  }

  EXPECT_EQ(event["rows"][0]["function"], "hot");
  EXPECT_EQ(event["rows"][0]["inlined_parts"][0]["function"], "mix");
  EXPECT_EQ(function_row(event, "mix")["total"], event["rows"][0]["inlined_parts"][0]["self"]);
  EXPECT_EQ(ours("--by module")["rows"][0]["module"], "report_subject");
  EXPECT_THAT(sh("perftally report --by line --limit 1").out, HasSubstr("subject.c:6  mix"));
  EXPECT_THAT(sh("perftally report --folded").out, HasSubstr(";main;hot;mix "));
  EXPECT_THAT(sh("perftally report --no-inline").out, Not(HasSubstr("mix")));
}

/// What a progress line writes to `writer` for one update.
std::string progress_on(int reader, int writer, std::chrono::hours patience) {
  tool::ProgressLine{"Reading", writer, patience}.update(1, 4);
  EXPECT_EQ(write(writer, "$", 1), 1);
  std::string shown;
  for (char byte = 0; read(reader, &byte, 1) == 1 && byte != '$';) shown += byte;
  return shown;
}

TEST_F(Report, ShowsProgressOnATerminalWhileALongFileComes) {
  file = PerfFileBuilder{{.pipe = true}};
  start(with(0));
  for (int sample = 0; sample < 5000; ++sample) add({"f"});
  save();
  // More than a pipe holds, so the pause begins when the reading has.
  EXPECT_THAT(sh("script -qec '{ head -c -5 perf.data; sleep 1; tail -c 5 perf.data; } |"
                 "perftally report -i -' /dev/null")
                  .out,
              ContainsRegex("\rReading samples 0 MB\r.*\r +\rstandard input · 5,000 samples"));
}

TEST(Progress, ShowsOnlyOnATerminalAfterAWhileAndIsRubbedOut) {
  const os::Descriptor master{posix_openpt(O_RDWR | O_NOCTTY)};
  if (!master || unlockpt(master.get()) != 0) GTEST_SKIP() << "no pseudo-terminals here";
  const os::Descriptor terminal{open(ptsname(master.get()), O_RDWR | O_NOCTTY)};
  EXPECT_THAT(progress_on(master.get(), terminal.get(), {}),
              ::testing::MatchesRegex("\rReading \\[#{6} +\\]  25%.*\r +\r"));
  EXPECT_EQ(progress_on(master.get(), terminal.get(), std::chrono::hours{1}), "");
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  const os::Descriptor reader{ends[0]}, writer{ends[1]};
  EXPECT_EQ(progress_on(reader.get(), writer.get(), {}), "");

  EXPECT_TRUE(tool::may_reach_terminal(terminal.get()));
  EXPECT_TRUE(tool::may_reach_terminal(writer.get()));
  EXPECT_FALSE(tool::may_reach_terminal(os::Descriptor{open("/dev/null", O_WRONLY)}.get()));
}

}  // namespace
}  // namespace perftally::testing
