// stat's system-wide modes from a meter's sweeps to the output. The meter is a fake.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <deque>

#include "base/text.hpp"
#include "commands/stat/views/views.hpp"
#include "engines/perf_event/layout.hpp"
#include "measure/cpus/cpu_totals.hpp"
#include "measure/cpus/open_meter.hpp"
#include "measure/one_run.hpp"
#include "results/repeats.hpp"
#include "results/saved_result.hpp"
#include "support/files.hpp"
#include "support/saved.hpp"

namespace perftally::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;
using tool::Grouping;
using tool::ResultSection;

Usage whole(std::uint64_t raw) { return {raw, 1000, 1000}; }
constexpr Usage waiting{.enabled_ns = 1000};
constexpr Usage faulty{.fault = Fault::went_backwards};

class SystemWide : public ::testing::Test {
 public:
  /// What the fake meter gives: each of these once, and then `steady` for ever.
  std::deque<Sweep> sweeps;
  std::vector<Slice> steady;
  std::vector<CountedEvent> events;
  static inline SystemWide* current = nullptr;

 protected:
  /// Two sockets of two cores, and CPU N shares a core with N + 4.
  SystemWide() {
    current = this;
    root.write("sys/devices/system/cpu/online", "0-7");
    for (int cpu = 0; cpu < 8; ++cpu) {
      const std::string topology = fmt::format("sys/devices/system/cpu/cpu{}/topology/", cpu);
      root.write(topology + "physical_package_id", std::to_string(cpu % 4 / 2));
      root.write(topology + "core_id", std::to_string(cpu % 2));
    }
    root.write("proc/self/mountinfo", "1 1 0:1 / /groups rw - cgroup2 none rw");
    root.write("groups/a/cgroup.procs", "");
    add_event("cycles");
  }

  CountedEvent& add_event(const std::string& name) {
    const events::Event event{.name = name, .canonical = name};
    events.push_back({.label = perf_event::label_of(event, {}), .event = event});
    return events.back();
  }

  tool::CpuTotals ledger(Grouping grouping, bool by_cgroup = false) {
    MeterTarget target;
    if (by_cgroup) target.cgroups = os::CgroupSelection::parse(".*", files).value();
    return {events, target, grouping, topology};
  }

  tool::CpuTotals ledger(Grouping grouping, const std::vector<Slice>& slices) {
    tool::CpuTotals filled = ledger(grouping, !slices.front().cgroup.empty());
    filled.add({.slices = slices}, 1000);
    return filled;
  }

  Result<tool::Run> count(tool::MeasureOptions options) {
    static tool::ProcessState state = tool::ProcessState::take_over().value();
    if (!options.timeout) options.timeout = std::chrono::milliseconds{1};
    const tool::IntervalSink sink = [](auto) { return true; };
    return tool::run_once({options, {.files = files}}, state, nullptr, sink);
  }

  TempDir root;
  os::FileTree files{root.path()};
  tool::Topology topology{files};
};

class FakeMeter final : public CpuMeter {
 public:
  [[nodiscard]] const std::vector<CountedEvent>& events() const override { return test_.events; }
  Sweep read() override {
    Sweep sweep{.slices = test_.steady};
    if (!test_.sweeps.empty()) {
      sweep = test_.sweeps.front();
      test_.sweeps.pop_front();
    }
    sweep.after_ns = now_ns_ += 1000;
    return sweep;
  }

 private:
  SystemWide& test_ = *SystemWide::current;
  std::uint64_t now_ns_ = 0;
};

/// One event in each section, as "PLACE CGROUP VALUE FLAGS".
std::vector<std::string> brief(const std::vector<ResultSection>& sections, std::size_t event = 0) {
  std::vector<std::string> lines;
  for (const ResultSection& section : sections) {
    if (!section.has(event)) continue;
    const Count& count = section.counts[event];
    std::vector<std::string> words{section.place.name(), section.cgroup,
                                   count.value() ? std::to_string(*count.value()) : "-",
                                   join(names_of(count.flags()), " ")};
    std::erase(words, "");
    lines.push_back(join(words, " "));
  }
  return lines;
}

std::string total(const tool::CpuTotals& ledger, std::size_t event = 0) {
  return brief({ledger.total()}, event).front();
}

tool::RunResult report_of(const tool::CpuTotals& ledger) {
  return {.cpus = ledger.cpus(), .total = ledger.total(), .places = ledger.rows()};
}

TEST_F(SystemWide, EachCpuIsScaledByItsOwnTimesSoThatEverySplitSumsToTheTotal) {
  std::vector<Slice> slices(8, {.usages = {whole(100)}});
  for (int cpu = 0; Slice & slice : slices) slice.cpu = cpu++;
  slices[0].usages = {Usage{100, 1000, 300}};
  slices[6].usages = {Usage{1, 1000, 7}};

  EXPECT_EQ(total(ledger(Grouping::all, slices)), "1076");
  EXPECT_EQ(ledger(Grouping::all, slices).total().counts[0].status(), Status::scaled);
  EXPECT_THAT(brief(ledger(Grouping::socket, slices).rows()), ElementsAre("S0 633", "S1 443"));
  EXPECT_THAT(brief(ledger(Grouping::core, slices).rows()),
              ElementsAre("S0-D0-C0 433", "S0-D0-C1 200", "S1-D0-C0 243", "S1-D0-C1 200"));
  const std::vector<ResultSection> cpus = ledger(Grouping::cpu, slices).rows();
  EXPECT_EQ(brief(cpus).at(6), "CPU6 143");
  EXPECT_EQ(cpus.at(1).counts[0].status(), Status::counted);
}

TEST_F(SystemWide, APartWithoutACountMakesTheSumPartialAndIsNeverZero) {
  for (const Usage& bad : {waiting, faulty}) {
    const auto some = ledger(Grouping::cpu, {{0, "", {whole(5)}}, {1, "", {bad}}});
    EXPECT_THAT(brief(some.rows()), ElementsAre("CPU0 5", "CPU1 -"));
    EXPECT_EQ(total(some), "5 partial");
    EXPECT_EQ(total(ledger(Grouping::all, {{0, "a", {Usage{}}}, {1, "a", {bad}}})), "-");
  }
  EXPECT_THAT(ledger(Grouping::all, {{0, "", {waiting}}}).total().counts[0].reason(),
              StartsWith("never scheduled"));
  const Usage huge = whole(std::uint64_t{1} << 63);
  EXPECT_EQ(total(ledger(Grouping::all, {{0, "", {huge}}, {1, "", {huge}}})), "-");
}

TEST_F(SystemWide, ASumThatRestsOnLessThanOneTurnIsFlagged) {
  const Slice brief_turn{0, "a", {Usage{80'000, 3'000'000, 200'000}}};
  const Slice long_run{1, "a", {Usage{50'000'000, 100'000'000, 50'000'000}}};
  EXPECT_EQ(total(ledger(Grouping::all, {brief_turn})), "1200000 disturbed");
  EXPECT_EQ(total(ledger(Grouping::all, {brief_turn, long_run})), "101200000");
}

TEST_F(SystemWide, AnEventThatThePmuMayLackIsZeroOnlyOnceItHasCountedSomewhere) {
  events[0].traits.doubts_zero = true;
  auto run = ledger(Grouping::cpu, {{0, "", {whole(0)}}, {1, "", {whole(0)}}});
  EXPECT_EQ(total(run), "-");
  run.add({.slices = {{1, "", {whole(7)}}}}, 1000);
  EXPECT_THAT(brief(run.rows()), ElementsAre("CPU0 0", "CPU1 7"));
}

TEST_F(SystemWide, OneFaultyIntervalDoesNotVoidTheRun) {
  auto run = ledger(Grouping::all, {{0, "", {faulty}}});
  EXPECT_THAT(run.total().counts[0].reason(), StartsWith("impossible times"));
  run.add({.slices = {{0, "", {whole(7)}}}}, 1000);
  EXPECT_EQ(total(run), "7 partial");
}

TEST_F(SystemWide, AnEventHasRowsOnlyWhereItBelongs) {
  CountedEvent& on_big_cores = add_event("slots");
  on_big_cores.event.partial = true;
  on_big_cores.traits = {.flags = Flag::partial, .scalable = false};
  add_event("uncore_imc/reads/");
  add_event("loads").traits.unavailable = "unsupported";
  const std::vector<Slice> slices{{0, "", {whole(1), Usage{10, 1000, 500}, whole(30), {}}},
                                  {1, "", {whole(1), {}, {}, {}}},
                                  {2, "", {whole(1), whole(5), whole(40), {}}}};

  const auto cpus = ledger(Grouping::cpu, slices);
  EXPECT_THAT(brief(cpus.rows(), 1), ElementsAre("CPU0 20", "CPU2 5"));
  EXPECT_EQ(total(cpus, 1), "25 partial");
  EXPECT_THAT(brief(cpus.rows(), 2), ElementsAre("CPU0 30", "CPU2 40"));
  EXPECT_EQ(total(cpus, 2), "70");
  EXPECT_THAT(brief(cpus.rows(), 3), ElementsAre("CPU0 -", "CPU1 -", "CPU2 -"));
  EXPECT_THAT(tool::as_text(report_of(cpus)), HasSubstr("CPU1\n    cycles   1\n    loads    -\n"));
  EXPECT_THAT(tool::csv(tool::rows_of(ledger(Grouping::socket, slices).rows()),
                        {.grouping = Grouping::socket}),
              AllOf(HasSubstr("S0,2,2,,cycles,"), HasSubstr("S0,1,30,,uncore_imc/reads/,")));
}

TEST_F(SystemWide, ACpuKeepsItsCoreWhileOfflineAndIsPartialOnceBack) {
  auto cores = ledger(Grouping::core, {{0, "", {whole(1)}}, {7, "", {whole(10)}}});
  root.write("sys/devices/system/cpu/cpu7/topology/physical_package_id", "");
  cores.add({.slices = {{0, "", {whole(1)}}, {7, "", {whole(10)}, true}}}, 1000);
  cores.add({.slices = {{0, "", {whole(1)}}}}, 1000);
  EXPECT_THAT(brief(cores.rows()), ElementsAre("S0-D0-C0 3", "S1-D0-C1 20"));
  cores.add({.slices = {{0, "", {whole(1)}}}, .newcomers = {{7, "", {Usage{}}}}}, 1000);
  cores.add({.slices = {{0, "", {whole(1)}}, {7, "", {whole(10)}}}}, 1000);
  EXPECT_THAT(brief(cores.rows()), ElementsAre("S0-D0-C0 5", "S1-D0-C1 30 partial"));
}

TEST_F(SystemWide, WhatCameSinceTheReadBeforeIsMissingFromThatVeryInterval) {
  auto cgroups = ledger(Grouping::all, true);
  const Sweep sweep{
      .slices = {{0, "kept", {whole(1)}},
                 {0, "again", {whole(2)}, true},
                 {0, "idle", {Usage{}}, true}},
      .newcomers = {{0, "again", {Usage{}}}, {0, "idle", {Usage{}}}, {0, "new", {Usage{}}}}};
  cgroups.add(sweep, 1000);
  EXPECT_THAT(brief(cgroups.rows()), ElementsAre("kept 1", "again 2 partial", "idle -", "new -"));
  EXPECT_THAT(cgroups.rows().back().counts[0].reason(), HasSubstr("between two reads"));
  EXPECT_EQ(total(cgroups), "3 partial");

  cgroups.clear();
  cgroups.skip(sweep);
  cgroups.add({.slices = {{0, "new", {whole(4)}}}}, 1000);
  cgroups.skip(sweep);
  EXPECT_EQ(total(cgroups), "4") << "nothing is missed while counting is off";
}

TEST_F(SystemWide, NestedCgroupsAreInTheTotalOnceAndAnIdleOneIsZero) {
  std::vector<Slice> slices{{0, "b/c/d", {whole(1)}},
                            {0, "b", {whole(10)}},
                            {0, "bb", {whole(100)}},
                            {0, "idle", {Usage{}}}};
  const auto cgroups = ledger(Grouping::all, slices);
  EXPECT_THAT(brief(cgroups.rows()), ElementsAre("b/c/d 1", "b 10", "bb 100", "idle 0"));
  EXPECT_EQ(total(cgroups), "110");
  EXPECT_THAT(tool::as_text(report_of(cgroups)),
              AllOf(HasSubstr("cgroup idle · did not run\n"), HasSubstr("cgroup b\n")));
  slices.push_back({0, "/", {whole(500)}});
  EXPECT_EQ(total(ledger(Grouping::all, slices)), "500");
  EXPECT_EQ(total(ledger(Grouping::all, true)), "-");
}

TEST_F(SystemWide, TimeWithCountingOffIsLeftOut) {
  auto cgroups = ledger(Grouping::all, true);
  cgroups.skip({.slices = {{0, "a", {whole(1)}}, {0, "gone", {whole(1)}, true}}});
  EXPECT_THAT(brief(cgroups.rows()), ElementsAre("a -", "gone -"));
  cgroups.add({.slices = {{0, "a", {whole(20)}}}}, 1000);
  cgroups.skip({.slices = {{0, "a", {whole(300)}}}});
  EXPECT_THAT(brief(cgroups.rows()), ElementsAre("a 20"));
}

TEST_F(SystemWide, VanishedCgroupsAreFoldedIntoTheTotal) {
  auto cgroups = ledger(Grouping::all, true);
  for (int job = 0; job < 1000; ++job) {
    const std::string name = std::to_string(job);
    cgroups.add({.slices = {{0, "a", {whole(3)}},
                            {0, "a/" + name, {whole(2)}, true},
                            {0, name, {whole(1)}, true}}},
                1000);
    cgroups.fold_vanished(10);
    ASSERT_LE(cgroups.rows().size(), 11);
  }
  EXPECT_EQ(cgroups.total().counts[0].value(), 4000);
}

TEST_F(SystemWide, FieldsComeInPerfsOrder) {
  const auto first_line = [&](Grouping grouping, bool as_json) {
    std::vector<ResultSection> rows = ledger(grouping, {{2, "a", {whole(5)}}}).rows();
    rows[0].interval_end_ns = 1'500'000'000;
    const tool::CsvFormat format{.interval = true, .grouping = grouping, .cgroup = true};
    return as_json ? tool::json_lines(tool::rows_of(rows), {})
                   : tool::csv(tool::rows_of(rows), format);
  };
  EXPECT_EQ(first_line(Grouping::all, false), "1.500000000,5,,cycles,a,1000,100.00,,\n");
  EXPECT_EQ(first_line(Grouping::cpu, false), "1.500000000,CPU2,5,,cycles,a,1000,100.00,,\n");
  EXPECT_EQ(first_line(Grouping::core, false),
            "1.500000000,S1-D0-C0,1,5,,cycles,a,1000,100.00,,\n");
  EXPECT_EQ(first_line(Grouping::socket, false), "1.500000000,S1,1,5,,cycles,a,1000,100.00,,\n");
  const std::string rest =
      R"("counter-value":"5.000000","unit":"","event":"cycles","cgroup":"a","event-runtime":1000)";
  EXPECT_THAT(first_line(Grouping::cpu, true), StartsWith(R"({"interval":1.5,"cpu":"2",)" + rest));
  EXPECT_THAT(first_line(Grouping::core, true),
              StartsWith(R"({"interval":1.5,"core":"S1-D0-C0","aggregate-number":1,)" + rest));
  EXPECT_THAT(first_line(Grouping::socket, true),
              StartsWith(R"({"interval":1.5,"socket":"S1","aggregate-number":1,)" + rest));
}

TEST_F(SystemWide, CgroupNamesStayTextAndFitTheScreen) {
  const std::string odd = "=a,\"b\"\x1b\xff\xed\xa0\x80é";
  std::string deep = "kubepods.slice/";
  for (int letter = 0; letter < 90; ++letter) deep += "é";
  const tool::RunResult report =
      report_of(ledger(Grouping::cpu, {{3, odd, {whole(5)}}, {3, deep, {whole(6)}}}));

  EXPECT_THAT(tool::csv(tool::rows_of(report.places), {.cgroup = true}),
              StartsWith(R"(5,,cycles,"'=a,""b""\x1b\xff\xed\xa0\x80é",1000)"));
  const json saved = json::parse(tool::saved_result(report));
  EXPECT_EQ(saved["counts"][0]["cgroup"], "=a,\"b\"\x1b\\xff\\xed\\xa0\\x80é");
  EXPECT_EQ(saved["counts"][0]["cpu"], 3);
  EXPECT_EQ(value(saved["total"], "cycles"), 11);
  const std::string text = tool::as_text(report);
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
  EXPECT_EQ(as_utf8(text), text);
  for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 80) << line;
}

TEST_F(SystemWide, RepeatsAverageEachRow) {
  const std::vector<tool::RunResult> runs{
      report_of(ledger(Grouping::all, {{0, "a", {whole(10)}}})),
      report_of(ledger(Grouping::all, {{0, "b", {whole(4)}}, {0, "a", {whole(20)}}}))};
  const tool::RunResult mean = tool::average(runs, {});
  EXPECT_THAT(brief(mean.places), ElementsAre("a 15", "b 4 partial"));
  EXPECT_THAT(mean.places[1].runs[0], ElementsAre(std::nullopt, 4));
  EXPECT_EQ(mean.total.counts[0].value(), 17);
}

TEST_F(SystemWide, ARunHasMetricsInEachRowAndDoesNotCallIdleCpusBusy) {
  add_event("instructions");
  add_event("cpu-clock");
  steady = {{0, "", {whole(100), whole(200), whole(1000)}},
            {1, "", {whole(100), whole(50), whole(1000)}}};
  sweeps = {{.notes = {"from the meter"}}};
  const tool::RunResult report =
      count({.all_cpus = true, .grouping = Grouping::cpu}).value().result;
  EXPECT_THAT(tool::as_text(report),
              AllOf(HasSubstr("CPUs 0-1"), HasSubstr("1.25 per cycle"), HasSubstr("2.00 per cycle"),
                    HasSubstr("0.50 per cycle"), HasSubstr("0.10 GHz"),
                    HasSubstr("2.00 CPUs, busy or idle"), HasSubstr("note: from the meter")));
  tool::RunResult wide = report;
  wide.per = 1e-9;
  const std::string text = tool::as_text(wide);
  for (const std::string_view line : split(text, '\n')) EXPECT_LE(line.size(), 80) << line;

  steady = {{0, "a", {whole(100), whole(200), whole(250)}}};
  EXPECT_THAT(tool::as_text(count({.cgroups = "a"}).value().result), HasSubstr("0.25 CPUs busy"));
}

TEST_F(SystemWide, VanishingCgroupsDoNotCrowdOutOtherNotes) {
  sweeps = {{}, {.notes = {"no file descriptor is left"}}};
  for (int job = 0; job < 60; ++job)
    sweeps.front().slices.push_back({0, fmt::format("job{}", job), {whole(1)}, true});
  EXPECT_THAT(texts_of(count({.cgroups = ".*"}).value().result.notes),
              ::testing::IsSupersetOf({"cgroup job0 vanished, so its rows end there",
                                       "50 more cgroups vanished", "no file descriptor is left"}));
}

TEST_F(SystemWide, ARunSaysWhatItCouldNotFind) {
  root.write("sys/devices/system/cpu/online", "0-5");
  EXPECT_THAT(count({.cpus = {6}}).error().message(), HasSubstr("CPU 6 is offline"));
  EXPECT_THAT(count({.cpus = {8}}).error().message(),
              AllOf(HasSubstr("no CPU 8"), HasSubstr("choose from 0-5")));
  EXPECT_THAT(count({.cgroups = "x,y"}).error().message(), HasSubstr("matches 'x', 'y'"));
  const tool::RunResult waited = count({.engine = Engine::bpf, .cgroups = "x"}).value().result;
  EXPECT_THAT(texts_of(waited.notes), ElementsAre("no cgroup matched 'x' at the start"));
  EXPECT_THAT(waited.total.counts[0].reason(), HasSubstr("no cgroup matched"));
}

}  // namespace
}  // namespace perftally::testing

// Takes the place of the product's, so that nothing here can count the host.
perftally::Result<std::unique_ptr<perftally::CpuMeter>> perftally::tool::open_meter(
    Engine /*engine*/, const events::Plan& /*plan*/, const MeterTarget& /*target*/,
    const events::Machine& /*machine*/) {
  return std::unique_ptr<CpuMeter>{std::make_unique<testing::FakeMeter>()};
}
