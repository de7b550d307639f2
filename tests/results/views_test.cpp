#include <nlohmann/json.hpp>

#include "commands/stat/views/views.hpp"
#include "events/fixtures.hpp"
#include "results/saved_result.hpp"
#include "support/counts.hpp"

namespace perftally::tool {
namespace {

using nlohmann::json;
using testing::counted;
using testing::missing;
using testing::scaled;

RunResult sample() {
  RunResult report{
      .command = {"./index", "corpus.txt"}, .elapsed_ns = 412'300'000, .user_space_only = true};
  report.total.counts = {counted("cycles", 1'498'220'431),
                         counted("instructions", 3'612'004'118),
                         scaled("cache-misses", 2'140'000),
                         counted("loads", 12, Flag::proxy),
                         missing("stores"),
                         missing("atomics")};
  const auto events =
      events::fixtures::try_resolve(events::fixtures::skylake(), "cycles,instructions");
  report.total.metrics = metrics::MetricSet{events.value()}.evaluate(report.total.counts);
  return report;
}

TEST(Render, TextSaysHowEachNumberWasObtained) {
  EXPECT_EQ(as_text(sample()), R"(412.3 ms · exit 0 · perf engine · user space only

  cycles         1,498,220,431
  instructions   3,612,004,118   2.41 per cycle
  cache-misses      ~2,140,000   estimated: counted 50% of the time
  loads                     12   proxy
  stores                     -   unsupported on this CPU
  atomics                    -   unavailable, as stores
)");
}

TEST(Render, ARegionDoesNotRepeatWhyTheTotalLacksAMetric) {
  RunResult report = sample();
  report.total.metrics = {{.name = "retiring",
                           .definition = std::make_shared<const metrics::Definition>(),
                           .beside = metrics::Metric::no_count,
                           .reason = "no PMU"}};
  report.regions = {{.name = "parse", .calls = 1, .inclusive = report.total}};
  const auto region = [&] { return as_text(report).substr(as_text(report).find("region parse")); };
  EXPECT_EQ(region().find("retiring"), std::string::npos) << region();
  report.regions[0].inclusive.metrics[0].reason = "too short";
  EXPECT_NE(region().find("too short"), std::string::npos) << region();
}

TEST(Render, AMetricShowsTheFlagsOfItsOtherInputsAndARequestedOneComesFirst) {
  RunResult report;
  report.total.counts = {counted("l1d-misses", 5), counted("loads", 100, Flag::proxy),
                         counted("instructions", 1000)};
  metrics::MetricSet set{
      events::fixtures::try_resolve(events::fixtures::skylake(), "l1d-misses,loads,instructions")
          .value()};
  report.total.metrics = set.evaluate(report.total.counts);
  EXPECT_THAT(as_text(report), ::testing::HasSubstr("5.00% of loads (proxy)\n"));
  EXPECT_THAT(csv(final_rows_of(report, false), {}),
              ::testing::HasSubstr("of all loads [metric-proxy]\n"));
  set.request("L1D-mpki");
  report.total.metrics = set.evaluate(report.total.counts);
  EXPECT_THAT(as_text(report), ::testing::HasSubstr("5.00 per 1,000 instructions\n"));
}

TEST(Render, TextFitsEightyColumns) {
  RunResult report = sample();
  std::string words;
  for (int word = 0; word < 40; ++word) words += "word ";
  report.total.counts.push_back(missing("branches", words + "; fix: " + words));
  report.notes = {words};
  const std::string out = as_text(report);
  for (const std::string_view line : split(out, '\n')) EXPECT_LE(line.size(), 80) << line;
}

TEST(Render, CsvHasPerfsFieldsAndNoPlaceholderForANumber) {
  EXPECT_EQ(csv(final_rows_of(sample(), false), {}), R"(1498220431,,cycles,1000,100.00,,
3612004118,,instructions,1000,100.00,2.411,insn per cycle
2140000,,cache-misses,500,50.00,,
12,,loads,1000,100.00,,[proxy]
,,stores,0,0.00,,[unavailable]
,,atomics,0,0.00,,[unavailable]
)");
}

TEST(Render, AnEstimateNeverLooksLikeAWholeCount) {
  RunResult report;
  report.total.counts = {
      testing::count_of("cycles", {Status::scaled, {}, 5, 5, 0, 10'000'000, 9'999'999})};
  EXPECT_EQ(csv(final_rows_of(report, false), {}), "5,,cycles,9999999,99.99,,\n");
  EXPECT_THAT(as_text(report), ::testing::HasSubstr("~5   estimated: counted 99% of the time"));
}

TEST(Render, UsersTextStaysText) {
  RunResult report{.command = {"\xff\"\n"}};
  report.threads = {
      {.thread = ThreadName{7, "=\"a\",\x1b\xff"}, .counts = {counted("pmu/a=1,b=2/", 3)}}};
  const auto rows = final_rows_of(report, false);
  EXPECT_EQ(csv(rows, {.thread = true}),
            "\"'=\"\"a\"\",\x1b\xff-7\",3,,\"pmu/a=1,b=2/\",1000,100.00,,\n");
  EXPECT_EQ(json::parse(json_lines(rows, {}))["thread"], "=\"a\",\x1b\uFFFD-7");
  EXPECT_EQ(json::parse(saved_result(report))["command"][0], "\uFFFD\"\n");
  EXPECT_EQ(as_text(report).find('\x1b'), std::string::npos);
}

TEST(Render, JsonLinesHavePerfsKeys) {
  const RunResult report = sample();
  const std::string out = json_lines(final_rows_of(report, false), 1000);
  const auto lines = split(trim(out), '\n');
  const json instructions = json::parse(lines.at(1));
  EXPECT_EQ(instructions["counter-value"], "3612004118.000000");
  EXPECT_EQ(instructions["event-runtime"], 1000);
  EXPECT_EQ(instructions["pcnt-running"], 100);
  EXPECT_EQ(instructions["metric-unit"], "insn per cycle");
  EXPECT_EQ(instructions["per_element"], 3612004.118);
  EXPECT_EQ(json::parse(lines.at(4))["counter-value"], nullptr);
  EXPECT_EQ(json::parse(lines.at(4))["status"], "unavailable");
}

TEST(Render, TheSavedResultIsFormatOne) {
  RunResult report = sample();
  report.total.counts.push_back(counted("huge", ~std::uint64_t{0}));
  const json saved = json::parse(saved_result(report));
  EXPECT_EQ(saved["format"], 1);
  EXPECT_EQ(saved["controls"]["aslr"], "on");
  EXPECT_EQ(saved["counts"][2],
            json::parse(R"({"event": "cache-misses", "counted_as": "cache-misses",
      "value": 2140000, "raw": 1070000, "bias": 0, "unit": "", "scale": 1, "status": "scaled",
      "flags": [], "engine": "perf", "enabled_ns": 1000, "running_ns": 500})"));
  EXPECT_EQ(saved["counts"][4]["value"], nullptr);
  EXPECT_EQ(saved["counts"][4]["reason"], "unsupported on this CPU");
  EXPECT_EQ(saved["counts"][6]["value"], ~std::uint64_t{0});
  EXPECT_EQ(saved["metrics"][0]["name"], "ipc");
  EXPECT_EQ(saved["metrics"][0]["status"], "counted");
}

}  // namespace
}  // namespace perftally::tool
