// The work of `compare` grows in step with its input. The soft engine counts it, so load is no
// matter.

#include <fmt/core.h>

#include "commands/compare/fixture.hpp"

namespace perftally::testing {
namespace {

class CompareScale : public CompareCommands {
 protected:
  /// `add` puts item number `index` into the result of one side.
  void expect_linear(
      const std::function<void(json& top, int index, const std::string& side)>& add) {
    const auto cost = [&](int items, const std::string& format) {
      for (const std::string side : {"a", "b"}) {
        json top{{"counts", {count("instructions", 1)}}};
        for (int index = 0; index < items; ++index) add(top, index, side);
        save(side, {1}, json::object(), top);
      }
      return value(stat("--engine soft -e instructions perftally compare a b " + format),
                   "instructions");
    };
    for (const std::string format : {"--html page", "--markdown", "--json"})
      EXPECT_LT(cost(2000, format), 13 * cost(200, format)) << format;
  }

  static json count(const std::string& event, int value) {
    return {{"event", event}, {"value", value}, {"status", "exact"}, {"engine", "soft"}};
  }
};

TEST_F(CompareScale, WithRegions) {
  expect_linear([](json& top, int index, const std::string& side) {
    top["regions"].push_back({{"name", fmt::format("{}{}", index % 2 == 0 ? side : "r", index)},
                              {"calls", 1},
                              {"counts", {count("instructions", side[0])}}});
  });
}

TEST_F(CompareScale, WithEventsAndNotes) {
  expect_linear([](json& top, int index, const std::string& side) {
    top["counts"].push_back(count(fmt::format("e{}", index), side[0]));
    top["notes"].push_back(fmt::format("note {}", index));
  });
}

TEST_F(CompareScale, WithModulesThatWereRenamed) {
  expect_linear([](json& top, int index, const std::string& side) {
    for (const std::string& name : {std::string{"_init"}, fmt::format("f{}", index), side}) {
      top["functions"].push_back({{"name", name},
                                  {"module", fmt::format("{}{}", side, index)},
                                  {"counts", {{"instructions", side[0]}}}});
    }
  });
  EXPECT_EQ(find(result("a b")["comparisons"][0]["functions"], "name", "f77"),
            json::parse(R"({"name": "f77", "module": "b77", "baseline": 97, "candidate": 98,
                            "difference": 1})"));
}

}  // namespace
}  // namespace perftally::testing
