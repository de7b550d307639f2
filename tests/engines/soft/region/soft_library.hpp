// Runs the scenarios, with no launcher and under `stat`.
#pragma once

#include "support/tool.hpp"

namespace perftally::testing {

inline constexpr const char* launcher =
    "perftally stat --engine soft -e instructions -o report -- ";

class SoftLibrary : public Tool {
 protected:
  std::string output_of(const std::string& command) {
    const Ran ran = sh("LD_LIBRARY_PATH=$BUILD/lib " + command);
    EXPECT_EQ(ran.status, 0) << ran;
    return ran.out;
  }
  std::string normally(const std::string& name) { return output_of("soft_scenarios " + name); }
  std::string launched(const std::string& name) {
    return output_of(launcher + ("soft_scenarios " + name));
  }

  void expect_both_ways(const std::string& name, const std::string& output) {
    EXPECT_EQ(normally(name), output);
    EXPECT_EQ(launched(name), output);
  }
};

}  // namespace perftally::testing
