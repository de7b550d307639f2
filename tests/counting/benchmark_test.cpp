// <perftally/benchmark.hpp>, through what Google Benchmark reports for counted_benchmarks.cpp.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class CountedBenchmark : public Tool {
 protected:
  /// The rows of the benchmarks whose names start with a match of `filter`.
  json rows(const std::string& filter, const std::string& before = "") {
    const Ran ran =
        sh(before + " counted_benchmarks --benchmark_format=json --benchmark_filter='^" + filter +
           "'");
    EXPECT_EQ(ran.status, 0) << ran;
    return json::parse(ran.out).at("benchmarks");
  }
  static std::string label(const json& row) { return row.value("label", ""); }
};

class TranslatedBenchmark : public CountedBenchmark {
 protected:
  void SetUp() override {
    if (!has_translator || has_pmu()) GTEST_SKIP() << "the soft engine is not chosen here";
  }
  /// Entering and leaving the loop take a few instructions, once in 1,000 iterations.
  static auto exactly(double count) { return ::testing::DoubleNear(count + 0.004, 0.0041); }
};

TEST_F(TranslatedBenchmark, OneLineCountsAnIterationAndSaysThatTimesArePerturbed) {
  for (const json& row : rows("(one_line|calibrated)")) {
    const double excess = row.at("instructions").get<double>() - 102;
    EXPECT_NEAR(excess * row.at("iterations").get<double>(), 4, 4.1) << row;
    EXPECT_EQ(row.at("translated"), 1);
    EXPECT_EQ(label(row), "times perturbed by translation");
    EXPECT_FALSE(row.contains("instructions/item"));
  }
}

TEST_F(TranslatedBenchmark, CountsForEachItemAndByteAndKeepsTheLabel) {
  const json row = rows("per_item").at(0);
  EXPECT_THAT(row.at("instructions").get<double>(), exactly(100));
  EXPECT_THAT(row.at("instructions/item").get<double>(), exactly(10));
  EXPECT_THAT(row.at("instructions/byte").get<double>(), exactly(2));
  EXPECT_THAT(row.at("branches").get<double>(), exactly(1));
  EXPECT_EQ(label(row), "mine; times perturbed by translation");
}

TEST_F(TranslatedBenchmark, APauseCountsNothing) {
  EXPECT_THAT(rows("paused").at(0).at("instructions").get<double>(), exactly(102));
}

TEST_F(CountedBenchmark, APauseOfThePlainStateGivesAReasonAndNoNumber) {
  SKIP_UNLESS_COUNTING();
  const json row = rows("plainly_paused").at(0);
  EXPECT_FALSE(row.contains("instructions") || row.contains("page-faults:u")) << row;
  EXPECT_THAT(label(row), HasSubstr("page-faults:u unavailable (it would include paused work"));
}

TEST_F(TranslatedBenchmark, APartialCountSaysSoEvenIfTheLabelIsReplaced) {
  const json row = rows("relabelled").at(0);
  EXPECT_EQ(label(row), "mine");
  EXPECT_EQ(row.value("instructions partial", 0.0), 1);
}

TEST_F(TranslatedBenchmark, ThreadsAreSummedBeforeDividing) {
  const json row = rows("threaded").at(0);
  EXPECT_EQ(row.at("iterations"), 2000);
  EXPECT_THAT(row.at("instructions").get<double>(), exactly(200));
  EXPECT_THAT(row.at("instructions/item").get<double>(), exactly(100));
}

TEST_F(TranslatedBenchmark, ABatchThatOvershootsIsDividedByWhatRan) {
  const json row = rows("batches").at(0);
  EXPECT_EQ(row.at("iterations"), 1200);
  EXPECT_NEAR(row.at("instructions").get<double>(), 100, 0.1);
}

TEST_F(TranslatedBenchmark, AnUnavailableEventHasNoNumber) {
  const json row = rows("one_line", "PERFTALLY_BENCHMARK_EVENTS=cycles,instructions").at(0);
  EXPECT_FALSE(row.contains("cycles"));
  EXPECT_THAT(row.at("instructions").get<double>(), exactly(102));
  EXPECT_THAT(label(row), HasSubstr("; cycles unavailable ("));
}

TEST_F(CountedBenchmark, KernelEventsLeavePausesOutAndPerturbNothing) {
  SKIP_UNLESS_COUNTING();
  const json all = rows("faults");
  ASSERT_EQ(all.size(), 2U);
  for (const json& row : all) {
    EXPECT_NEAR(row.at("page-faults:u").get<double>(), 3, 0.1) << row;
    EXPECT_FALSE(row.contains("translated"));
    EXPECT_EQ(label(row), "");
  }
}

TEST_F(CountedBenchmark, ACountThatOneThreadLacksIsUnavailable) {
  const json row = rows("lacking_on_one_thread").at(0);
  EXPECT_FALSE(row.contains("page-faults:u"));
  EXPECT_THAT(label(row), HasSubstr("page-faults:u unavailable ("));
}

TEST_F(CountedBenchmark, AnEmptyListRunsNatively) {
  const json all = rows("(per_item|paused|batches)", "PERFTALLY_BENCHMARK_EVENTS=");
  ASSERT_EQ(all.size(), 3U);
  for (const json& row : all) {
    EXPECT_GE(row.at("iterations"), 1000);
    EXPECT_FALSE(row.contains("instructions") || row.contains("translated")) << row;
  }
  EXPECT_EQ(label(all[0]), "mine");
}

TEST_F(CountedBenchmark, AnUnknownEventFailsEachKindOfLoop) {
  const json all = rows("(one_line|threaded|batches)", "PERFTALLY_BENCHMARK_EVENTS=instrucions");
  ASSERT_EQ(all.size(), 3U);
  for (const json& row : all) {
    EXPECT_THAT(row.at("error_message").get<std::string>(),
                AllOf(HasSubstr("perftally: "), HasSubstr("instrucions")));
  }
}

TEST_F(CountedBenchmark, ABenchmarkThatGivesUpLeavesTheNextOneWhole) {
  const json all = rows("(gives_up|calibrated)");
  EXPECT_EQ(all.at(0).at("error_message"), "gave up");
  EXPECT_FALSE(all.at(1).contains("error_message"));
  EXPECT_TRUE(all.at(1).contains("instructions") || !label(all.at(1)).empty());
}

}  // namespace
}  // namespace perftally::testing
