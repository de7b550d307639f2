// Files beyond the limits are refused, and those below them cost in step with their size.

#include <fmt/core.h>

#include "support/tool.hpp"

namespace perftally::testing {
namespace {

#if defined(__SANITIZE_ADDRESS__)
constexpr bool is_sanitized = true;
#elif defined(__has_feature)
constexpr bool is_sanitized = __has_feature(address_sanitizer);
#else
constexpr bool is_sanitized = false;
#endif

class FileLimits : public Tool {
 protected:
  void expect_refused(const std::string& command, const std::string& cause, int status = 2) {
    const Ran ran = sh(command);
    EXPECT_EQ(ran.status, status) << command << '\n' << ran;
    EXPECT_THAT(ran.err, AllOf(HasSubstr(cause), HasSubstr("fix: "))) << command;
  }

  const std::vector<std::string> readers{"perftally merge file.json", "perftally metrics file.json",
                                         "perftally compare file.json file.json",
                                         "perftally plan -e cycles --event-dir file.json"};
};

TEST_F(FileLimits, AHugeFileIsRefusedUnread) {
  sh("echo '{}' >file.json; truncate -s 100G file.json");
  for (const std::string& reader : readers) expect_refused(reader, "larger than the limit of");
}

TEST_F(FileLimits, DeepNestingAndLongNamesAreRefused) {
  directory.write("file.json",
                  R"({"format": 1, "x": )" + std::string(65, '[') + std::string(65, ']') + '}');
  for (const std::string& reader : readers) expect_refused(reader, "the limit is 64 levels");
  directory.write("file.json", R"({"format": 1, "elapsed_ns": 1, "counts": [{"event": ")" +
                                   std::string(5000, 'e') + "\"}]}");
  expect_refused("perftally merge file.json", "limit of 4,096 bytes");
}

/// ASan needs terabytes of address space, and distorts times.
class FileCosts : public FileLimits {
 protected:
  void SetUp() override {
    if (is_sanitized) GTEST_SKIP() << "this build is sanitized";
  }

  /// In CPU seconds, which other processes do not add to.
  double cost(const std::string& command, const char* kind, int count) {
    const Ran ran = sh(fmt::format(R"(make="$SOURCE/bench/many_counts {} {}"; $make 1 >a; $make 2 >b
        LC_ALL=C TIMEFORMAT='%U'; time perftally {} >out)",
                                   kind, count, command));
    EXPECT_EQ(ran.status, 0) << ran;
    return std::stod(ran.err);
  }
};

TEST_F(FileCosts, JsonTakesLittleMoreMemoryThanItsText) {
  const auto zeros = [&](int count) {
    sh(fmt::format(R"((printf '{{"format": 1, "elapsed_ns": 1, "counts": [], "x": ['
        yes 0, | head -n {} | tr -d '\n'; echo '0]}}') >file.json)",
                   count));
  };
  zeros(9'000'000);
  EXPECT_EQ(sh("ulimit -v 100000; perftally merge file.json").status, 0);
  zeros(10'000'000);
  expect_refused("ulimit -v 100000; perftally merge file.json", "limit of 10,000,000 items");
}

TEST_F(FileCosts, RunningOutOfMemoryIsAnOrdinaryFailure) {
  sh("echo '{}' >file.json; truncate -s 60M file.json");
  for (const std::string& reader : readers)
    expect_refused("ulimit -v 50000; " + reader, "out of memory");
  for (const char* wrapper : {"stat", "record"}) {
    expect_refused(
        fmt::format("ulimit -v 50000; perftally {} -e x --event-dir file.json true", wrapper),
        "out of memory", 125);
  }
}

TEST_F(FileCosts, MergeNeverAbortsWhereverMemoryRunsOut) {
  sh(R"("$SOURCE/bench/many_counts" events 3000 >a)");
  const Ran ran = sh(R"(for cap in $(seq 10000 1000 40000); do
      ulimit -Sv unlimited; (ulimit -v $cap; perftally --version) >/dev/null || continue
      (ulimit -v $cap; perftally merge --json a) >/dev/null; echo $?; done | uniq | sort -u)");
  EXPECT_EQ(ran.out, "0\n2\n");
}

TEST_F(FileCosts, TenTimesTheEventsTakeAboutTenTimesAsLong) {
  for (const auto& [command, kind] :
       {std::pair{"metrics a", "csv-events"}, {"merge a b", "events"}}) {
    const double small = std::max(cost(command, kind, 3'000), 0.02);
    EXPECT_LT(cost(command, kind, 30'000), 20 * small) << command;
  }
}

}  // namespace
}  // namespace perftally::testing
