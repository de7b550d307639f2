#include <gmock/gmock.h>
#include <perftally/perftally.h>

#include <array>
#include <cstring>
#include <thread>
#include <vector>

#include "support/pages.hpp"
#include "support/shell.hpp"

// For the sanitized build: a pointer into a frame that has returned must be caught.
extern "C" const char* __asan_default_options() { return "detect_stack_use_after_return=1"; }

namespace {

using perftally::testing::FreshPages;
using ::testing::HasSubstr;

void touch(void* pages) { static_cast<FreshPages*>(pages)->touch(); }

TEST(CInterface, CountsThroughMacrosFunctionsAndMeasure) {
  SKIP_UNLESS_COUNTING();
  perftally_counters* counters = perftally_open("task-clock,page-faults:u", nullptr, nullptr);
  ASSERT_NE(counters, nullptr);
  perftally_count count{sizeof count};
  ASSERT_EQ(perftally_size(counters), 2);
  ASSERT_EQ(perftally_get(counters, 0, &count), PERFTALLY_OK);
  EXPECT_EQ(count.status, PERFTALLY_UNAVAILABLE);
  EXPECT_STREQ(count.unit, "msec");

  std::array<std::uint64_t, 3> values{};
  for (std::size_t way = 0; way < 6; ++way) {
    FreshPages pages{50};
    if (way % 3 == 0) {
      perftally_start(counters);
      touch(&pages);
      perftally_stop(counters);
    } else if (way % 3 == 1) {
      (perftally_start)(counters);
      touch(&pages);
      (perftally_stop)(counters);
    } else {
      perftally_measure(counters, touch, &pages);
    }
    ASSERT_EQ(perftally_find(counters, "page-faults:u", &count), PERFTALLY_OK);
    values[way % 3] = count.value;
  }
  EXPECT_THAT(values, ::testing::Each(50));
  EXPECT_EQ(count.status, PERFTALLY_COUNTED);
  EXPECT_STREQ(count.engine, "perf");

  EXPECT_EQ(perftally_find(counters, "cycles", &count), PERFTALLY_NOT_FOUND);
  EXPECT_THAT(count.reason, HasSubstr("not among"));
  EXPECT_EQ(perftally_get(counters, 2, &count), PERFTALLY_NOT_FOUND);
  perftally_close(counters);
}

TEST(CInterface, ARefusedThreadLeavesTheOwnersResultAlone) {
  SKIP_UNLESS_COUNTING();
  perftally_counters* counters = perftally_open("page-faults:u", nullptr, nullptr);
  FreshPages pages{50};
  perftally_measure(counters, touch, &pages);
  perftally_count count{sizeof count};
  std::thread{[&] {
    perftally_measure(counters, touch, &pages);
    perftally_get(counters, 0, &count);
    EXPECT_THAT(count.reason, HasSubstr("thread that opened them"));
  }}.join();
  perftally_get(counters, 0, &count);
  EXPECT_GE(count.value, 50);
  perftally_close(counters);
}

/// Remembers what strings said when they were handed out.
class HandedOut {
 public:
  void add(const char* text) { strings_.emplace_back(text, text); }
  void add(const perftally_count& count) {
    for (const char* text : {count.event, count.counted_as, count.unit, count.engine, count.reason})
      add(text);
  }
  void add(const perftally_metric& metric) {
    for (const char* text :
         {metric.name, metric.unit, metric.parent, metric.core_type, metric.reason})
      add(text);
  }

  /// First reuses the stack and the heap, so that a stale pointer shows without a sanitizer too.
  [[gnu::noinline]] bool unchanged() const {
    std::array<volatile char, 16384> stack;
    for (volatile char& byte : stack) byte = 'X';
    std::vector<std::string> heap;
    for (std::size_t size = 16; size < 1000; size += 4) heap.emplace_back(size, 'X');
    return !strings_.empty() && std::ranges::all_of(strings_, [](const auto& string) {
      return string.first == string.second;
    });
  }

 private:
  std::vector<std::pair<const char*, std::string>> strings_;
};

HandedOut all_strings_of(perftally_counters* counters) {
  HandedOut strings;
  perftally_count count{sizeof count};
  perftally_metric metric{sizeof metric};
  for (std::size_t index = 0; index <= perftally_size(counters); ++index)
    perftally_get(counters, index, &count), strings.add(count);
  for (const char* name : {"page-faults:u", "cycles:k", "x", "a long name that was not opened"}) {
    perftally_find(counters, name, &count), strings.add(count);
    perftally_find_metric(counters, name, &metric), strings.add(metric);
  }
  perftally_find_metric(counters, "ipc", &metric), strings.add(metric);
  for (std::size_t index = 0; perftally_get_metric(counters, index, &metric) == 0; ++index)
    strings.add(metric);
  for (std::size_t index = 0; perftally_note(counters, index) != nullptr; ++index)
    strings.add(perftally_note(counters, index));
  strings.add(perftally_version());
  return strings;
}

constexpr const char* events_and_metrics = "page-faults:u,task-clock:u,cycles:k,ipc,TopdownL1";
constexpr perftally_options on_perf{.size = sizeof on_perf, .engine = PERFTALLY_ENGINE_PERF};

void nothing(void* /*unused*/) {}

TEST(CInterface, StringsLastUntilTheNextRegionEnds) {
  SKIP_UNLESS_COUNTING();
  perftally_counters* counters = perftally_open(events_and_metrics, &on_perf, nullptr);
  ASSERT_NE(counters, nullptr);
  for (int round = 0; round < 10; ++round) {
    const HandedOut strings = all_strings_of(counters);
    all_strings_of(counters);
    perftally_start(counters);
    EXPECT_TRUE(strings.unchanged());
    perftally_stop(counters);
  }
  perftally_count count{sizeof count};
  perftally_get(counters, 0, &count);
  EXPECT_STREQ(count.reason, "");
  EXPECT_LE(perftally_reads_in_user_space(counters), 1);
  perftally_close(counters);
}

TEST(CInterface, ARefusalOutlastsItsThreadAndTheRefusalsOfOtherCounters) {
  SKIP_UNLESS_COUNTING();
  perftally_counters* first = perftally_open(events_and_metrics, &on_perf, nullptr);
  perftally_counters* second = perftally_open("page-faults:u", nullptr, nullptr);
  perftally_measure(first, nothing, nullptr);
  HandedOut strings;
  std::thread{[&] {
    perftally_measure(first, nothing, nullptr);
    strings = all_strings_of(first);
    perftally_measure(second, nothing, nullptr);
    perftally_count count{sizeof count};
    perftally_get(first, 0, &count);
    EXPECT_EQ(count.status, PERFTALLY_UNAVAILABLE);
  }}.join();
  EXPECT_TRUE(strings.unchanged());
  perftally_close(first);
  perftally_close(second);
}

bool strings_of_regions_last() {
  perftally_regions_configure(events_and_metrics, &on_perf, nullptr);
  for (const char* name : {"a", "a name that is too long to lie inside a string"}) {
    perftally_region_begin(name);
    perftally_region_end();
  }
  perftally_regions* regions = perftally_regions_read();
  HandedOut strings;
  perftally_region region{sizeof region};
  std::array<perftally_count, 2> counts{{{sizeof counts[0]}, {sizeof counts[0]}}};
  std::array<perftally_metric, 2> metrics{{{sizeof metrics[0]}, {sizeof metrics[0]}}};
  for (std::size_t index = 0; perftally_regions_get(regions, index, &region) == 0; ++index) {
    strings.add(region.name);
    for (std::size_t event = 0; event < region.events; ++event) {
      perftally_regions_count(regions, index, event, &counts[0], &counts[1]);
      strings.add(counts[0]), strings.add(counts[1]);
    }
    for (std::size_t metric = 0; metric < region.metrics; ++metric) {
      perftally_regions_metric(regions, index, metric, &metrics[0], &metrics[1]);
      strings.add(metrics[0]), strings.add(metrics[1]);
    }
  }
  perftally_regions_free(perftally_regions_read());
  const bool lasted = region.metrics > 0 && strings.unchanged();
  perftally_regions_free(regions);
  return lasted;
}

TEST(CInterface, StringsOfRegionsLastUntilTheyAreFreed) {
  EXPECT_EXIT(_exit(strings_of_regions_last() ? 0 : 1), ::testing::ExitedWithCode(0), "");
}

TEST(CInterface, TrackingPutsItsErrorsInTheCallersMemory) {
  std::array<perftally_error, 5> errors{};
  std::uint64_t value = 0;
  perftally_core_init(99, &errors[0]);
  perftally_core_start_tracking(99, &errors[1]);
  perftally_core_get_value(PERFTALLY_CORE_CLOCK, &value, nullptr, &errors[2]);
  perftally_core_stop_tracking(PERFTALLY_CORE_CLOCK, &errors[3]);
  perftally_core_deinit(&errors[4]);
  for (const perftally_error& error : errors) {
    EXPECT_NE(error.code, PERFTALLY_OK);
    EXPECT_STRNE(error.cause, "");
  }
}

TEST(CInterface, AnErrorGivesTheCauseAndTheFix) {
  perftally_error error{};
  EXPECT_EQ(perftally_open("instrucions", nullptr, &error), nullptr);
  EXPECT_EQ(error.code, PERFTALLY_UNKNOWN_EVENT);
  EXPECT_THAT(error.fix, HasSubstr("instructions"));
  EXPECT_EQ(perftally_open(nullptr, nullptr, nullptr), nullptr);
  EXPECT_EQ(perftally_open(std::string(5000, 'x').c_str(), nullptr, &error), nullptr);
  EXPECT_LT(std::strlen(error.cause), sizeof error.cause);
  perftally_close(nullptr);
}

TEST(CInterface, StructuresOfOtherReleasesAreUnderstood) {
  const auto opens = [](const perftally_options& options) {
    perftally_counters* counters = perftally_open("page-faults:u", &options, nullptr);
    perftally_close(counters);
    return counters != nullptr;
  };
  EXPECT_TRUE(opens({.size = offsetof(perftally_options, engine), .engine = 99}));
  EXPECT_FALSE(opens({.size = sizeof(perftally_options), .engine = 99}));
  EXPECT_FALSE(opens({}));
  struct {
    perftally_options known;
    std::int64_t newer;
  } later{{sizeof later}, 0};
  EXPECT_TRUE(opens(later.known));
  later.newer = 1;
  EXPECT_FALSE(opens(later.known));

  perftally_counters* counters = perftally_open("page-faults:u", nullptr, nullptr);
  perftally_count older{.size = offsetof(perftally_count, raw), .raw = 77};
  EXPECT_EQ(perftally_get(counters, 0, &older), PERFTALLY_OK);
  EXPECT_EQ(older.raw, 77);
  perftally_count unsized{};
  EXPECT_EQ(perftally_get(counters, 0, &unsized), PERFTALLY_INVALID_ARGUMENT);
  perftally_close(counters);
}

void named_regions() {
  std::cerr << perftally_regions_configure("page-faults:u", nullptr, nullptr);
  perftally_region_end();
  perftally_region_begin("outer");
  (perftally_region_begin)("inner");
  FreshPages{1000}.touch();
  (perftally_region_end)();
  perftally_region_end();

  perftally_regions* regions = perftally_regions_read();
  perftally_region region{sizeof region};
  perftally_count inclusive{sizeof inclusive};
  perftally_count exclusive{sizeof exclusive};
  for (std::size_t index = 0; perftally_regions_get(regions, index, &region) == PERFTALLY_OK;
       ++index) {
    perftally_regions_count(regions, index, 0, &inclusive, &exclusive);
    std::cerr << ' ' << region.name << ' ' << region.calls << ' ' << inclusive.value / 100 << ' '
              << exclusive.value / 100;
  }
  std::cerr << " of " << perftally_regions_size(regions);
  perftally_regions_free(regions);
}

TEST(CInterface, HasNamedRegions) {
  SKIP_UNLESS_COUNTING();
  EXPECT_EXIT((named_regions(), _exit(0)), ::testing::ExitedWithCode(0),
              ::testing::Eq("0 outer 1 10 0 inner 1 10 10 of 2"));
}

}  // namespace
