#include <rapidcheck.h>

#include <cmath>

#include "events/fixtures.hpp"
#include "metrics/statistics.hpp"
#include "results/repeats.hpp"
#include "support/counts.hpp"
#include "support/planning.hpp"

namespace perftally::metrics {
namespace {

using testing::counted;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::missing;
using testing::scaled;

MetricSet set_of(const std::vector<Count>& counts) {
  std::vector<std::string> names(counts.size());
  std::ranges::transform(counts, names.begin(), &Count::event);
  return MetricSet{
      events::fixtures::try_resolve(events::fixtures::skylake(), join(names, ",")).value()};
}

Metric metric(std::string_view name, const std::vector<Count>& counts) {
  for (Metric& one : set_of(counts).evaluate(counts)) {
    if (one.name == name) return one;
  }
  return {.reason = "absent"};
}

std::optional<double> calculate(std::string_view text, const std::vector<double>& values = {}) {
  return Formula::parse(text).value().evaluate(values);
}

TEST(Formula, FollowsTheUsualPrecedence) {
  EXPECT_EQ(calculate("1 + 2 * 3 - 8 / 4 / 2"), 6);
  EXPECT_EQ(calculate(R"((a\-b - c) * a\-b / 1e1)", {5, 1}), 2);
  EXPECT_EQ(calculate("1 / (2 - 2)"), std::nullopt);
}

TEST(Formula, HasAllOfPerfsLanguage) {
  for (const auto& [text, value] : std::initializer_list<std::pair<const char*, double>>{
           {"1 if 0 else 2 if 1 else 3", 2},
           {"min(1, 2) - max(-1, .5 if 1 else 9) + 7.9 % 4", 3.5},
           {"d_ratio(5, 0) + d_ratio(1, 4e0) + 2e-1 * -5", -0.75},
           {"1 | 1 ^ 1", 1},
           {"1 ^ 1 & 0", 1},
           {"2 & 4", 1},
           {"1 + 1 > 1 & 1 < 2 & 2 >= 2 & 2 <= 2", 1},
           {"1 / 0 if 0 else 4", 4}}) {
    EXPECT_EQ(calculate(text), value) << text;
  }
  const Formula names =
      Formula::parse(R"(cpu@a.b\,cmask\=1@k / 4k_x:u + #SMT_on * source_count(a) - a)").value();
  std::vector<std::string> texts;
  for (const Input& input : names.inputs()) texts.push_back(input.text());
  EXPECT_THAT(texts, ElementsAre("cpu/a.b,cmask=1/k", "4k_x:u", "#smt_on", "source_count(a)", "a"));
}

TEST(Formula, AnUnknownInputSpoilsWhatDependsOnIt) {
  for (const char* text :
       {"max(a, 0)", "min(0, a)", "d_ratio(a, 0)", "0 * a", "a > 0", "1 if a else 1"})
    EXPECT_EQ(calculate(text, {NAN}), std::nullopt) << text;
  EXPECT_EQ(calculate("(a | 1) + (a & 0) + (a if 0 else 1)", {NAN}), 2);
}

std::string any_formula(int depth) {
  const auto part = [&] { return any_formula(depth - 1); };
  const int kind = depth == 0 ? 0 : *rc::gen::inRange(0, 4);
  if (kind == 0) return {*rc::gen::elementOf(std::string{"01abc"})};
  if (kind == 1) return fmt::format("({} if {} else {})", part(), part(), part());
  return fmt::format("({} {} {})", part(), *rc::gen::elementOf(std::string{"+-*/%<&|^"}), part());
}

TEST(Formula, FoldingChangesNoValue) {
  EXPECT_TRUE(rc::check([] {
    const Formula whole = Formula::parse(any_formula(4)).value();
    const auto value_of = [](const Input& input) { return input.name[0] - 'a' + 0.0; };
    const std::string known{*rc::gen::elementOf(std::string{"abc"})};
    const auto evaluate = [&](const Formula& formula) {
      std::vector<double> values;
      for (const Input& input : formula.inputs()) values.push_back(value_of(input));
      return formula.evaluate(values);
    };
    return evaluate(whole) == evaluate(whole.folded([&](const Input& input) {
             return input.name == known ? std::optional{value_of(input)} : std::nullopt;
           }));
  }));
}

TEST(Formula, KeepsToItsLimits) {
  const auto repeated = [](std::string_view piece, std::size_t times) {
    std::string text;
    while (times-- > 0) text += piece;
    return text;
  };
  EXPECT_EQ(calculate(repeated("1+", 30'000) + "1"), 30'001);
  EXPECT_EQ(calculate(repeated("-", Formula::max_depth) + "1"), 1);
  for (const char* piece : {"-", "(", "min(1,", "1 if 1 else "})
    EXPECT_THAT(Formula::parse(repeated(piece, 5000) + "1").error().fix, HasSubstr("128 levels"));
  EXPECT_THAT(Formula::parse(repeated("1+", 40'000) + "1").error().cause, HasSubstr("too long"));
}

TEST(Formula, RefusesWhatItCannotRead) {
  for (const std::string& bad :
       {std::string{}, {"1 +"}, {"(1"}, {"1 2"}, {"a\\"}, std::string(100'000, '(')}) {
    EXPECT_FALSE(Formula::parse(bad)) << bad.substr(0, 9);
  }
  EXPECT_TRUE(rc::check([] {
    const auto formula = Formula::parse(
        *rc::gen::container<std::string>(rc::gen::elementOf(std::string{"1a+-*/() \\"})));
    if (!formula) return !formula.error().cause.empty();
    const auto value = formula->evaluate(std::vector<double>(formula->inputs().size(), 1));
    return !value || std::isfinite(*value);
  }));
}

TEST(Metrics, EveryOneIsBuiltFromKnownEventsThatGetOneGroup) {
  const events::Machine machine = events::fixtures::skylake();
  for (const Definition& definition : definitions()) {
    const auto plan = testing::plan_events(join(events_for(definition.name).value(), ","), machine);
    std::vector<Count> counts;
    counts.reserve(plan.events.size());
    for (const events::Event& event : plan.events) counts.push_back(counted(event.name, 10));
    const auto all = MetricSet{plan.events}.evaluate(counts, 10);
    EXPECT_TRUE(std::ranges::find(all, definition.name, &Metric::name)->value) << definition.name;
    EXPECT_LE(std::ranges::count(plan.groups, "cpu", &events::Group::pmu), 1);
  }
  EXPECT_THAT(events_for("ipcc").error().fix, HasSubstr("ipc"));
}

TEST(Metrics, ARatiosInputsShareAGroupWhenEventsTakeTurns) {
  const auto plan = testing::plan_events("branches,r1,r2,r3,r4,r5,r6,r7,branch-misses",
                                         events::fixtures::skylake());
  ASSERT_GT(plan.groups.size(), 1);
  for (const events::Group& group : plan.groups) {
    EXPECT_EQ(std::ranges::count(group.members, 0, &events::Member::event),
              std::ranges::count(group.members, 8, &events::Member::event));
  }
}

TEST(Metrics, TakeTheWeakestStatusAndAllFlags) {
  const Metric rate =
      metric("l1d-miss-rate", {counted("loads", 200, Flag::proxy), scaled("L1D-Misses", 10)});
  EXPECT_EQ(rate.value, 5);
  EXPECT_EQ(rate.status, Status::scaled);
  EXPECT_EQ(rate.flags, Flag::proxy);
}

TEST(Metrics, AMissingInputGivesNeitherZeroNorInfinity) {
  EXPECT_EQ(metric("ipc", {counted("instructions", 5)}).reason, "needs cycles");
  EXPECT_EQ(metric("ipc", {counted("instructions", 5), missing("cycles")}).status,
            Status::unavailable);
  EXPECT_EQ(metric("ipc", {counted("instructions", 5), counted("cycles", 0)}).value, std::nullopt);
}

TEST(Metrics, APartAboveItsWholeIsUnreliableAndNotNegative) {
  const std::vector<Count> counts{scaled("branches", 100), scaled("conditional-branches", 103),
                                  scaled("branch-misses", 103)};
  for (const char* name : {"unconditional-branch-share", "branch-miss-rate"}) {
    EXPECT_EQ(metric(name, counts).value, std::nullopt);
    EXPECT_THAT(metric(name, counts).reason, HasSubstr("unreliable"));
  }
}

TEST(Metrics, NeverMixModes) {
  const std::vector<Count> counts{counted("instructions:u", 6), counted("instructions:k", 1),
                                  counted("cycles:k", 4), counted("cpu-cycles:u", 3)};
  EXPECT_EQ(metric("ipc", counts).value, 2);
  EXPECT_EQ(metric("ipc:k", counts).value, 0.25);
  EXPECT_EQ(metric("ipc", {counted("instructions:u", 6), counted("cycles", 3)}).value,
            std::nullopt);
}

TEST(Statistics, TheMedianIsTheLowerMiddleValue) {
  EXPECT_EQ(median(std::vector<std::uint64_t>{9, 1, 5, 7}), 5);
  EXPECT_TRUE(rc::check([](std::vector<std::uint64_t> samples) {
    const std::uint64_t found = median(samples);
    std::ranges::sort(samples);
    RC_ASSERT(found == (samples.empty() ? 0 : samples[(samples.size() - 1) / 2]));
  }));
}

TEST(Statistics, HoldForHugeCounts) {
  const std::uint64_t most = ~std::uint64_t{0};
  EXPECT_EQ(rounded_mean(std::vector{most, most - 1}), most);
  EXPECT_EQ(median(std::vector{most, most - 2, most - 1}), most - 1);
  EXPECT_NEAR(relative_standard_error(std::vector<std::uint64_t>{90, 100, 110}), 5.7735, 1e-4);
}

TEST(Repeats, GiveTheMeanAndHideNoFailure) {
  std::vector<tool::RunResult> runs(3);
  runs[0].total.counts = {counted("instructions", 10), counted("cycles", 1)};
  runs[1].total.counts = {scaled("instructions", 11), missing("cycles")};
  runs[2].total.counts = {counted("instructions", 11), counted("cycles", 1)};
  runs[1].exit_status = 7;
  const tool::RunResult mean = tool::average(runs, set_of(runs[0].total.counts));
  EXPECT_EQ(mean.total.counts[0].value(), 11);
  EXPECT_EQ(mean.total.counts[0].status(), Status::scaled);
  EXPECT_EQ(mean.total.counts[1].value(), std::nullopt);
  EXPECT_THAT(mean.total.runs[1], ElementsAre(1, std::nullopt, 1));
  EXPECT_EQ(mean.exit_status, 7);
}

}  // namespace
}  // namespace perftally::metrics
