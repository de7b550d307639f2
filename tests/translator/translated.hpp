// The fixture of the tests that compare a translated run with a native one.
#pragma once

#include <fmt/core.h>

#include "oracle/events.hpp"
#include "support/tool.hpp"

namespace perftally::testing {

/// The path of a program that is built from programs/.
inline std::string program(const std::string& name) { return PROGRAMS "/" + name; }

class Translated : public Tool {
 protected:
  /// `command` is a program and its arguments, as a shell would split them.
  Ran native(const std::string& command) { return run(command); }

  Ran translated(const std::string& command, const std::string& env_options = "") {
    return run(env_options +
               " \"$BUILD/bin/perftally\" stat --engine soft -o report --save saved "
               "-e instructions,branches,conditional-branches,loads,stores,atomics " +
               more_flags + " -- " + command);
  }

  /// The modelled events. They add code to every block, which must not change its behaviour or
  /// counts.
  static constexpr const char* all_models = "-e l1d-misses,llc-misses,dtlb-misses,branch-misses";
  std::string more_flags = "$PERFTALLY_STAT_FLAGS";

  /// For `env_options`: makes hot traces of all code that has run.
  static constexpr const char* all_hot = "PERFTALLY_HOT_PASSES=1";
  static constexpr const char* both_tiers[] = {"", all_hot};
  /// The `env_options` of expect_same_output().
  std::string tier;

  /// The counts of the last translated run. They must be exact and whole.
  Events counted() {
    const json saved = load();
    Events events;
    bool whole = true;
    for (std::size_t event = 0; event < events.of.size(); ++event) {
      const json count = row(saved, Events::names[event]);
      whole = whole && count["status"] == "exact" && count["flags"].empty();
      events.of[event] = count.at("value");
    }
    EXPECT_TRUE(whole) << directory.read("report");
    return events;
  }

  /// Expects `command` to end with `status`, and translation to make no difference to what it does.
  Ran expect_same_output(const std::string& command, int status = 0) {
    SCOPED_TRACE(command);
    Ran expected = native(tier + " " + command);
    EXPECT_EQ(expected.status, status) << expected;
    const Ran ran = translated(command, tier);
    EXPECT_EQ(ran.status, status) << ran;
    EXPECT_EQ(ran.out, expected.out);
    EXPECT_EQ(ran.err, expected.err);
    return expected;
  }

  /// Also expects at least `floor` instructions, which a run that went native early would not
  /// reach.
  void expect_same(const std::string& command, std::int64_t floor, int status = 0) {
    expect_same_output(command, status);
    EXPECT_GE(counted().of[0], floor) << command;
  }

  void expect_partial() {
    EXPECT_EQ(row(load(), "instructions")["flags"], json::array({"partial"}));
  }

  void prepare(const std::string& script) {
    const Ran ran = sh("set -e\n" + script);
    ASSERT_EQ(ran.status, 0) << ran;
  }

  /// Assembles these instructions into the program ./tiny.
  void assemble(const std::string& instructions) {
    directory.write("tiny.s", ".globl _start; _start: " + instructions + '\n');
    prepare("as tiny.s -o tiny.o; ld tiny.o -o tiny");
  }

 private:
  /// bash puts the path of the program that it starts in `_`. A hang ends with all its processes.
  Ran run(const std::string& command) {
    return sh("ulimit -Sc 0 -Ss 8192; exec timeout -s KILL 120 env -u _ " + command);
  }
};

}  // namespace perftally::testing
