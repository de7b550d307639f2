// The fixtures of the tests that run `perftally compare`.
#pragma once

#include "support/tool.hpp"

namespace perftally::testing {

class Compare : public Tool {
 protected:
  Ran compare(const std::string& arguments, int status = 0) {
    const Ran ran = sh("perftally compare " + arguments);
    EXPECT_EQ(ran.status, status) << arguments << '\n' << ran;
    return ran;
  }
  json result(const std::string& arguments, int status = 0) {
    return json::parse(compare("--json " + arguments, status).out);
  }
  void expect_refusal(const std::string& arguments, const std::string& cause) {
    const Ran ran = compare(arguments, 2);
    EXPECT_THAT(ran.err, AllOf(HasSubstr(cause), HasSubstr("fix: ")));
    EXPECT_EQ(ran.out, "");
  }

  /// A saved result with one row. `top` and `row` override what it has.
  void save(const std::string& name, const std::vector<std::uint64_t>& runs,
            const json& row = json::object(), const json& top = json::object()) {
    json count{
        {"event", "instructions"}, {"value", runs[0]}, {"status", "exact"}, {"engine", "soft"}};
    if (runs.size() > 1) count["runs"] = runs;
    count.update(row);
    json saved{{"format", 1},
               {"command", {"./app"}},
               {"elapsed_ns", 1},
               {"machine", {{"arch", "x86_64"}, {"cpu", "One"}}},
               {"controls", {{"environment", "fixed"}}},
               {"counts", {count}}};
    saved.update(top);
    directory.write(name, saved.dump());
  }
};

class CompareCommands : public Compare {
 protected:
  void SetUp() override {
    if (!has_translator) GTEST_SKIP() << "the soft engine is for x86-64";
    ASSERT_EQ(sh("mkdir old a-much-longer-name; cp $(which compare_subject_0) old/app;"
                 "cp $(which compare_subject_1) a-much-longer-name/app")
                  .status,
              0);
  }
};

inline json first_change(const json& result) { return result["comparisons"][0]["changes"][0]; }

}  // namespace perftally::testing
