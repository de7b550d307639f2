// The placement rules of data/counter_rules.inc.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <set>

#include "base/text.hpp"
#include "kmod/pmu/events.h"
#include "support/files.hpp"

namespace perftally {
namespace {

using nlohmann::json;

TEST(Rules, GoByUnitMaskAndCounterMask) {
  const struct {
    const char* core;
    std::uint64_t config;
    std::uint64_t counters;
  } cases[] = {{"haswell", 0x0148, 0x4},      {"haswell", 0x0248, PMU_ALL_GENERAL},
               {"haswell", 0x080008a3, 0x4},  {"haswell", 0x0c000ca3, 0x4},
               {"haswell", 0x040004a3, 0xf},  {"haswell", 0x010001a3, PMU_ALL_GENERAL},
               {"haswell", 0x01c0, 0x2},      {"haswell", 0x00c0, PMU_ALL_GENERAL},
               {"skylake", 0x0a8001c0, 0xd},  {"skylake", 0x01c0, 0x2},
               {"icelake", 0x140014a3, 0xff}, {"icelake", 0x0c000ca3, 0xf},
               {"goldencove", 0x412e, 0xff},  {"goldencove", 0x08a4, 0x1},
               {"lioncove", 0x87d0, 0x3ff},   {"lioncove", 0x81d0, 0xf},
               {"", 0x0148, PMU_ALL_GENERAL}};
  for (const auto& one : cases) {
    EXPECT_EQ(pmu_placement_rule(PMU_INTEL, one.core, one.config | PMU_USER), one.counters)
        << fmt::format("{} {:#x}", one.core, one.config);
  }
}

TEST(Rules, OfAmdFamily15hGoByTheBitsOfTheUnitMask) {
  const auto rule = [](std::uint64_t config) {
    return pmu_placement_rule(PMU_AMD, "bulldozer", config) & 0x3f;
  };
  for (std::uint64_t mask = 0; mask <= 0xff; ++mask) {
    const bool one_bit = (mask & (mask - 1)) == 0;
    EXPECT_EQ(rule(mask << 8), (mask & 0xf) != 0 && mask > 0xf ? 0x8 : 0x38) << mask;
    EXPECT_EQ(rule(mask << 8 | 0x04), one_bit ? 0x38 : 0x8) << mask;
    EXPECT_EQ(rule(mask << 8 | 0x31), one_bit ? 0x7 : 0) << mask;
  }
  EXPECT_EQ(rule(0x1'0000'00c0), 0x38);
  EXPECT_EQ(rule(0x1'0000'00d6), 0x3f);
  EXPECT_EQ(rule(0xc0), 0x3f);
  EXPECT_EQ(rule(0xe0), 0);  // The northbridge's.
}

/// Of a list, the first.
std::uint64_t number(const json& event, const char* key) {
  const std::string text = event.value(key, "0");
  return parse_unsigned(trim(split(text, ',').front())).value();
}

std::uint64_t config_of(const json& event) {
  return number(event, "EventCode") | number(event, "UMask") << 8 |
         number(event, "EdgeDetect") << 18 | number(event, "AnyThread") << 21 |
         number(event, "Invert") << 23 | number(event, "CounterMask") << 24 |
         number(event, "Equal") << 36 | number(event, "UMaskExt") << 40;
}

/// With hyper-threading off, when there are more of them.
std::uint64_t general_counters_of(const json& event) {
  const std::string list = event.value("CounterHTOff", event.value("Counter", ""));
  std::uint64_t counters = 0;
  for (const std::string_view item : split(list, ',')) {
    const auto counter = parse_unsigned(trim(item));
    if (counter && *counter < PMU_FIXED) counters |= PMU_BIT(*counter);
  }
  return counters;
}

/// The core that a row of mapfile.csv is for, such as "GenuineIntel-6-55-[01234]".
pmu_layout core_of(const std::vector<std::string_view>& row) {
  const auto hex = [](std::string_view text) {
    return static_cast<std::uint32_t>(
        parse_unsigned(text.substr(text.starts_with("0x") ? 2 : 0), 16).value_or(0));
  };
  const auto id = split(row[0], '-');
  return {.select_bits = ~std::uint64_t{0},
          .vendor = PMU_INTEL,
          .family = static_cast<std::uint32_t>(parse_unsigned(id[1]).value()),
          .model = hex(id[2]),
          .core_type = hex(row[4]) << 24 | hex(row[5])};
}

/// The direct engine sets no such register, so it must refuse these events, and only these.
bool needs_extra_register(const json& event) {
  // The bare OFFCORE_RESPONSE leaves the choice of the register to the user.
  return number(event, "MSRIndex") != 0 || event["EventName"] == "OFFCORE_RESPONSE";
}

void expect_placed_as_in(const json& events, pmu_layout core) {
  for (const json& event : events) core.counters |= general_counters_of(event);
  for (const json& event : events) {
    const std::uint64_t listed = general_counters_of(event);
    if (listed == 0) continue;
    const std::uint64_t allowed = pmu_counters_for(&core, config_of(event) | PMU_USER);
    EXPECT_EQ(allowed & ~listed, 0) << event["EventName"];
    EXPECT_EQ(allowed == 0, needs_extra_register(event)) << event["EventName"];
  }
}

TEST(Corpus, NoEventIsPlacedWhereIntelsTablesForbidIt) {
  SKIP_WITHOUT_CORPUS();
  const std::string root = testing::corpus() + "/events/intel-perfmon";
  std::ifstream mapfile{root + "/mapfile.csv"};
  std::set<std::string> tables;
  for (std::string line; std::getline(mapfile, line);) {
    const auto row = split(trim(line), ',');
    if (row[3] != "core" && row[3] != "hybridcore") continue;
    std::ifstream table{root + std::string{row[2]}};
    if (!table || !tables.emplace(row[2]).second) continue;
    SCOPED_TRACE(line);
    expect_placed_as_in(json::parse(table).at("Events"), core_of(row));
  }
  EXPECT_GE(tables.size(), 15);
}

}  // namespace
}  // namespace perftally
