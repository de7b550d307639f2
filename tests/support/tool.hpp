// The fixture of the tests that run the tool.
#pragma once

#include <gmock/gmock.h>

#include "support/saved.hpp"
#include "support/shell.hpp"

namespace perftally::testing {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

#ifdef __x86_64__
constexpr bool has_translator = true;
#else
constexpr bool has_translator = false;
#endif

/// A program's own start adds a few hundred page faults.
inline auto about(std::int64_t faults) {
  return AllOf(::testing::Ge(faults), ::testing::Lt(faults + 500));
}

class Tool : public ::testing::Test {
 protected:
  Ran sh(const std::string& script) { return shell(directory, script); }
  bool exists(const std::string& name) { return access((directory / name).c_str(), F_OK) == 0; }
  json load(const std::string& name = "saved") { return json::parse(directory.read(name)); }

  /// What `perftally stat` saves, given that it exits with `status`.
  json stat(const std::string& arguments, int status = 0) {
    const Ran ran = sh("perftally stat --save saved " + arguments);
    EXPECT_EQ(ran.status, status) << ran;
    return load();
  }

  TempDir directory;
};

class Stat : public Tool {
 protected:
  void SetUp() override { SKIP_UNLESS_COUNTING(); }
};

}  // namespace perftally::testing
