// The metrics of regions, through the C++ and the C interface.

#include <perftally/perftally.h>

#include <cmath>
#include <sstream>

#include "engines/perf/region/topdown.hpp"
#include "engines/perf/topdown/fixture.hpp"
#include "support/shell.hpp"

namespace perftally::counting {
namespace {

class TopdownMetrics : public Topdown {
 protected:
  /// What users get for a region of `work`.
  Counts measure(const std::string& list, const Work& work) {
    const auto meter = open(list);
    EXPECT_TRUE(meter->reads_in_user_space());
    set_ = metrics::MetricSet{as_opened(meter->interpreter().events),
                              resolve_list(list, machine).value().selection};
    return to_counts(region(*meter, work), &set_);
  }

 private:
  metrics::MetricSet set_;
};

TEST_F(TopdownMetrics, FormATreeThatMarksTheBottleneck) {
  const Counts counts = measure("topdown:u", of(stalled, 10'000'000));
  const Metric memory = counts.metric("Memory_Bound");
  EXPECT_EQ(memory.name(), "tma_memory_bound");
  EXPECT_NEAR(memory.value().value(), 70, 0.5);
  EXPECT_EQ(memory.unit(), "%");
  EXPECT_EQ(memory.level(), 2);
  EXPECT_EQ(memory.parent(), "tma_backend_bound");
  EXPECT_EQ(memory.status(), Status::counted);

  std::vector<std::string> marked;
  for (const Metric& metric : counts.metrics()) {
    if (metric.is_bottleneck()) marked.push_back(metric.name());
  }
  EXPECT_EQ(counts.metrics().size(), 12);
  EXPECT_THAT(marked, ::testing::ElementsAre("tma_backend_bound", "tma_memory_bound"));
  std::ostringstream text;
  text << counts;
  EXPECT_THAT(text.str(), ::testing::ContainsRegex("slots:u.*memory_bound[^\n]*bottleneck"));
  EXPECT_THAT(counts.metric("tma_l1_bound").reason(), HasSubstr("not among the metrics"));
}

TEST_F(TopdownMetrics, SayWhenTheRegionIsTooShort) {
  const Counts counts = measure("TopdownL1", of(stalled, 3000));
  EXPECT_EQ(counts["slots"].value(), 3000);
  EXPECT_EQ(counts.metric("backend_bound").status(), Status::unavailable);
  EXPECT_THAT(counts.metric("backend_bound").reason(), HasSubstr("too short"));
  EXPECT_FALSE(counts.metric("backend_bound").is_bottleneck());
  EXPECT_NEAR(measure("TopdownL1", of(stalled, 30'000)).metric("backend_bound").value().value(), 80,
              2);
}

TEST(ListsWithMetrics, KeepTheEventsAsTheyWereWritten) {
  const auto events_of = [](std::string_view list) {
    const auto resolved = resolve_list(list, fixtures::zen4());
    return resolved ? resolved->list : resolved.error().cause;
  };
  EXPECT_EQ(events_of("{branches,cycles}:u, ipc ,cpu/event=0xc0,umask=0/"),
            "{branches,cycles}:u,cpu/event=0xc0,umask=0/,instructions:u");
  EXPECT_EQ(events_of("ipc:k,page-faults,ghz"), "page-faults,instructions:k,cycles:k,task-clock");
  EXPECT_THAT(events_of("ipc:k,ghz:u"), HasSubstr("modifiers"));
  EXPECT_THAT(events_of("ipc:z"), HasSubstr("modifier"));
  EXPECT_THAT(events_of("topdown,no-such"), HasSubstr("unknown event 'no-such'"));
  EXPECT_THAT(events_of("{ipc,cycles}"), HasSubstr("unknown event 'ipc'"));
  EXPECT_THAT(events_of("TopdownL5"), HasSubstr("end at level 2"));
}

TEST(ListsWithMetrics, TakeLevelOneFromOrdinaryCountersElsewhere) {
  const fixtures::Tree tree;
  constexpr std::uint64_t neoverse_v1 = 0x411fd401;
  tree.add_arm_pmu("armv8_pmuv3_0", 8, 0, neoverse_v1,
                   "cpu_cycles=0x11 br_mis_pred=0x10 op_retired=0x3a op_spec=0x3b stall_slot=0x3f "
                   "stall_slot_backend=0x3d stall_slot_frontend=0x3e");
  for (const auto& machine : {fixtures::skylake(), fixtures::zen4(), tree.arm()}) {
    const auto resolved = resolve_list("TopdownL1:u", machine).value();
    const auto plan = metrics::plan_for_metrics(resolved.events, machine, resolved.selection);
    SCOPED_TRACE(resolved.list);
    EXPECT_FALSE(perf::with_reference(plan));
    std::vector<Count> counts;
    for (const events::Event& event : plan.events) {
      EXPECT_TRUE(event.modifiers.user && !event.encodings.empty());
      counts.emplace_back(perf_event::label_of(event, event.modifiers),
                          Measurement{Status::counted, {}, 1'000'000, 1'000'100, 100});
    }
    const metrics::MetricSet set{plan.events, resolved.selection};
    const Metric retiring = to_counts(counts, &set).metric("tma_retiring");
    EXPECT_TRUE(retiring.value()) << retiring.reason();
  }
}

TEST(MetricsInC, AreThoseThatTheListNames) {
  SKIP_UNLESS_COUNTING();
  perftally_counters* counters =
      perftally_open("cpus-utilized,page-faults:u,topdown", nullptr, nullptr);
  ASSERT_NE(counters, nullptr);
  perftally_metric metric{sizeof metric};
  ASSERT_EQ(perftally_get_metric(counters, 0, &metric), PERFTALLY_OK);
  EXPECT_TRUE(metric.status == PERFTALLY_UNAVAILABLE && std::isnan(metric.value));

  perftally_measure(
      counters, [](void*) { getppid(); }, nullptr);
  ASSERT_EQ(perftally_get_metric(counters, 0, &metric), PERFTALLY_OK);
  EXPECT_STREQ(metric.name, "cpus-utilized");
  EXPECT_GT(metric.value, 0);
  ASSERT_EQ(perftally_get_metric(counters, 1, &metric), PERFTALLY_OK);
  EXPECT_EQ(metric.level, 1);
  EXPECT_EQ(metric.status == PERFTALLY_UNAVAILABLE, *metric.reason != '\0');
  EXPECT_EQ(perftally_get_metric(counters, 100, &metric), PERFTALLY_NOT_FOUND);
  EXPECT_EQ(perftally_find_metric(counters, "CPUs-utilized", &metric), PERFTALLY_OK);
  EXPECT_EQ(perftally_find_metric(counters, nullptr, &metric), PERFTALLY_NOT_FOUND);
  EXPECT_EQ(perftally_note(counters, 100), nullptr);
  perftally_close(counters);
}

TEST(MetricsInC, ComeWithNamedRegions) {
  const auto scenario = [] {
    perftally_regions_configure("page-faults,TopdownL1", nullptr, nullptr);
    perftally_region_begin("one");
    perftally_region_end();
    perftally_regions* regions = perftally_regions_read();
    perftally_region region{sizeof region};
    perftally_metric metric{sizeof metric};
    perftally_regions_get(regions, 0, &region);
    std::cerr << perftally_regions_metric(regions, 0, region.metrics, &metric, nullptr) << ' '
              << perftally_regions_metric(regions, 0, 0, nullptr, &metric) << ' ' << metric.name;
    _exit(metric.level);
  };
  EXPECT_EXIT(scenario(), ::testing::ExitedWithCode(1), "6 0 .*frontend");
}

}  // namespace
}  // namespace perftally::counting
