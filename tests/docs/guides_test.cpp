// Runs the commands and programs of the README and the guides, except those that need root.

#include "docs/guide.hpp"
#include "support/tool.hpp"

namespace perftally::testing {
namespace {

TEST(GuideShape, IgnoresNumbersAndSpacingButNotWords) {
  EXPECT_TRUE(has_shape({"  loads   1,000   5.01 each"}, {"loads 7 0.2 each"}));
  EXPECT_TRUE(has_shape({"loads 55.44 M"}, {"loads 99,991"}));
  EXPECT_FALSE(has_shape({"loads 1,000"}, {"stores 1,000"}));
  EXPECT_FALSE(has_shape({"loads 1,000"}, {"loads -"}));
  EXPECT_FALSE(has_shape({"loads 1,000"}, {"loads ~1,000"}));
}

TEST(GuideShape, OnlyDotsStandForOtherLines) {
  EXPECT_TRUE(has_shape({"a", "...", "d", "..."}, {"a", "b", "c", "d"}));
  EXPECT_FALSE(has_shape({"a", "d"}, {"a", "b", "d"}));
  EXPECT_FALSE(has_shape({"...", "b", "...", "a"}, {"a", "b"}));
  EXPECT_FALSE(has_shape({}, {"warning"}));
}

class Guides : public Tool {
 protected:
  void SetUp() override {
    if (!has_translator) GTEST_SKIP() << "the guides use the soft engine, which is for x86-64";
  }

  void follow(const std::string& page, const std::string& set_up = "") {
    const Guide guide{page};
    const Ran ran = sh(set_up + guide.script());
    EXPECT_EQ(ran.err, "");
    guide.check(ran.out);
  }

  void install_and_follow(const std::string& page) {
    follow(page, R"sh(cmake --install "$BUILD" --prefix "$PWD/prefix" >/dev/null
        export PKG_CONFIG_PATH=$(dirname "$(find "$PWD/prefix" -name perftally.pc)")
        )sh");
  }
};

TEST_F(Guides, Readme) {
  if (has_pmu()) GTEST_SKIP() << "the README shows the output of a machine with no PMU";
  install_and_follow("README.md");
}

TEST_F(Guides, GateAPullRequest) { follow("docs/guides/gate-a-pull-request.md"); }

TEST_F(Guides, TuneALoop) { install_and_follow("docs/guides/tune-a-loop.md"); }

TEST_F(Guides, FindAHotSpot) {
  SKIP_UNLESS_COUNTING();
  follow("docs/guides/find-a-hot-spot.md");
}

TEST_F(Guides, EachHasATest) {
  const Ran ran = sh(R"sh(cd "$SOURCE"; for page in docs/guides/*.md; do
      grep -qF "\"$page\"" tests/docs/*_test.cpp || echo "$page"; done)sh");
  EXPECT_EQ(ran.out + ran.err, "");
}

}  // namespace
}  // namespace perftally::testing
