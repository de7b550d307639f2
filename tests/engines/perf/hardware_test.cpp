// What only the host's own hardware counters can show.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class HostPmu : public Tool {
 protected:
  void SetUp() override { SKIP_UNLESS_PMU(); }
};

TEST_F(HostPmu, InstructionsAgreeWithPerf) {
  const Ran ran = sh(R"(seq 200000 >file
      taskset -c 0 perf stat -x, -e instructions:u gzip -c file 2>&1 >/dev/null | grep -m1 '^[0-9]'
      taskset -c 0 perftally stat --save saved -e instructions:u,cycles:u gzip -c file >/dev/null)");
  const double expected = std::stod(ran.out);
  EXPECT_NEAR(value(load(), "instructions:u"), expected, expected / 100);
  EXPECT_GT(find(load()["metrics"], "name", "ipc")["value"], 0);
}

TEST_F(HostPmu, RegionsOfKnownLengthReadExactly) {
  const json checks = json::parse(sh("taskset -c 0 perftally selftest --json").out)["checks"];
  for (const char* name : {"empty region: instructions", "1,000 nops", "1,000 nops, by read(2)"}) {
    EXPECT_EQ(find(checks, "name", name)["status"], "ok") << find(checks, "name", name);
  }
}

}  // namespace
}  // namespace perftally::testing
