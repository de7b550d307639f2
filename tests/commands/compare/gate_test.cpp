// The gate, many times over, on zlib's minigzip while another process keeps a core busy.

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

class GateOnMinigzip : public Tool {
 protected:
  static constexpr int trials = 20;

  void SetUp() override {
    if (!has_translator) GTEST_SKIP() << "the soft engine is for x86-64";
    if (sh("cp /usr/share/doc/zlib1g-dev/examples/minigzip.c .").status != 0)
      GTEST_SKIP() << "the examples of zlib1g-dev are not installed";
    const Ran made = sh("mkdir base a-branch-with-a-longer-name; seq 30000 >numbers");
    ASSERT_EQ(made.status, 0) << made;
    build("base");
  }

  void build(const std::string& place) {
    const Ran built = sh("cc -O2 -fno-inline -w minigzip.c -lz -o " + place + "/minigzip");
    ASSERT_EQ(built.status, 0) << built;
  }

  /// The exit status and the comparison of each trial.
  std::vector<std::pair<int, json>> judge_under_load() {
    const Ran ran = sh("trials=" + std::to_string(trials) + R"sh(
        timeout 280 sh -c 'while :; do :; done' &
        for ((trial = 0; trial < trials; ++trial)); do
          perftally compare --engine soft --fail-above instructions=0.1 --input numbers --json \
            base/minigzip a-branch-with-a-longer-name/minigzip >$trial.json
          echo $? >$trial.status
        done
        kill $!)sh");
    EXPECT_EQ(ran.status, 0) << ran;
    std::vector<std::pair<int, json>> judged;
    for (int trial = 0; trial < trials; ++trial) {
      const std::string name = std::to_string(trial);
      judged.emplace_back(std::stoi(directory.read(name + ".status")),
                          load(name + ".json")["comparisons"][0]);
    }
    return judged;
  }
};

TEST_F(GateOnMinigzip, FailsHalfAPercentEveryTimeAndNamesTheFunction) {
  const json base = stat("--engine soft -e instructions --input numbers base/minigzip");
  const auto passes = base["counts"][0]["value"].get<std::uint64_t>() / 200 / 2;
  const Ran patched = sh("passes=" + std::to_string(passes) + R"sh(
      work='__asm__ volatile("mov $'$passes', %%ecx; 1: dec %%ecx; jnz 1b" : : : "rcx");'
      sed -i "/^void gz_compress(/,/^}/s/for (;;)/$work &/" minigzip.c; grep -F jnz minigzip.c)sh");
  ASSERT_EQ(patched.status, 0) << patched;
  build("a-branch-with-a-longer-name");

  for (const auto& [status, comparison] : judge_under_load()) {
    EXPECT_EQ(status, 1);
    EXPECT_NEAR(comparison["changes"][0]["change_percent"].get<double>(), 0.5, 0.001);
    EXPECT_EQ(comparison["functions"].at(0)["name"], "gz_compress");
  }
}

TEST_F(GateOnMinigzip, PassesTheSameBuildEveryTime) {
  sh("cp base/minigzip a-branch-with-a-longer-name");
  for (const auto& [status, comparison] : judge_under_load()) {
    EXPECT_EQ(status, 0);
    EXPECT_NEAR(comparison["changes"][0]["change_percent"].get<double>(), 0, 0.001);
  }
}

}  // namespace
}  // namespace perftally::testing
