#include <gmock/gmock.h>
#include <perftally/perftally.h>

#include <array>
#include <cstring>
#include <thread>

#include "support/pages.hpp"
#include "support/shell.hpp"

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
