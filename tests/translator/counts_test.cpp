// The translator's counts, against the single-stepping oracle's.

#include <sstream>

#include "oracle/stepper.hpp"
#include "random/program.hpp"
#include "translated.hpp"

namespace perftally::testing {
namespace {

constexpr const char* zero = "000000000";

/// The count of `rounds` rounds that cost the same, given those of one and two.
Events extrapolate(const Events& one, const Events& two, std::int64_t rounds) {
  return one + (two - one) * (rounds - 1);
}

class Counted : public Translated {
 protected:
  void SetUp() override {
    if (!single_step({program("bare"), "nothing", zero, zero}, directory.path(), decoded))
      GTEST_SKIP() << "ptrace is denied here";
  }

  /// Each tier twice: the second run uses the translations that the first has saved.
  static constexpr const char* cold_and_warm[] = {"", "", all_hot, all_hot};

  Stepped oracle(const std::vector<std::string>& command, const Classifier& classify = decoded) {
    return single_step(command, directory.path(), classify).value();
  }
};

TEST_F(Counted, TheOracleFollowsTheRules) {
  assemble(R"(
      lea -64(%rsp), %rdi; mov $5, %ecx; rep stosb
      mov $3, %ecx; 1: loop 1b
      call 2f; xchg %rax, (%rsp); mov $60, %eax; mov $7, %edi; syscall
      2: ret)");
  const Stepped stepped = oracle({"./tiny"});
  EXPECT_EQ(stepped.status, 7);
  EXPECT_EQ(stepped.events, (Events{{13, 5, 3, 2, 3, 1}}));
}

TEST_F(Counted, AProgramWithTheCLibrary) {
  // String functions take other paths with a long name, or one that is near the end of the stack.
  prepare("cp '" + program("sorts") + "' .");
  const std::string padding(200, 'x');
  const Stepped stepped = oracle({"./sorts", padding});
  EXPECT_EQ(directory.read("stepped"), "abcdefghijklmnopqrst");
  const Ran ran = translated("./sorts " + padding, "-i");
  EXPECT_EQ(ran.out, directory.read("stepped")) << ran;
  EXPECT_EQ(counted(), stepped.events);
}

class Random : public Counted, public ::testing::WithParamInterface<unsigned> {
 protected:
  void generate(unsigned seed) {
    const RandomProgram source = random_program(seed);
    directory.write("random.s", source.assembly);
    prepare(fmt::format("as random.s -o random.o; ld -Ttext={:x} random.o -o random",
                        source.text_address));
  }

  Stepped step_rounds(int rounds) {
    return oracle(std::vector<std::string>(rounds, "./random"),
                  declared_in(directory.read("random")));
  }

  void expect_rounds(int rounds, int status, const Events& events) {
    const std::string command = fmt::format("./random $(seq 2 {})", rounds);
    const Ran expected = native(command);
    ASSERT_EQ(expected.status, status) << expected.err;
    ASSERT_FALSE(expected.out.empty());
    for (const char* setting : cold_and_warm) {
      SCOPED_TRACE(setting);
      const Ran ran = translated(command, setting);
      ASSERT_EQ(ran.status, status) << ran.err;
      EXPECT_TRUE(ran.out == expected.out) << "the checksum or the data differ";
      EXPECT_EQ(counted(), events);
    }
  }
};

constexpr unsigned seeds_per_test = 8;

/// PERFTALLY_SEEDS asks for more programs than the usual.
unsigned seed_count() {
  const char* asked = std::getenv("PERFTALLY_SEEDS");
  return asked != nullptr ? std::stoul(asked) : 64;
}

TEST_P(Random, ProgramsAgreeOnEveryEvent) {
  for (unsigned seed = GetParam(); seed < GetParam() + seeds_per_test; ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    ASSERT_NO_FATAL_FAILURE(generate(seed));
    const Stepped one = step_rounds(1);
    expect_rounds(1, one.status, one.events);
    const std::string usual = std::exchange(more_flags, all_models);
    if (seed % 2 == 0) more_flags += " --by function";
    expect_rounds(1, one.status, one.events);
    if (seed % 8 != 0) more_flags = usual;
    // Code that has run before is linked, and its branches are predicted.
    if (seed % 4 == 0)
      expect_rounds(100, one.status, extrapolate(one.events, step_rounds(2).events, 100));
    more_flags = usual;
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Random, ::testing::Range(0U, seed_count(), seeds_per_test),
                         ::testing::PrintToStringParamName());

/// See programs/bare.c.
class Bare : public Counted {
 protected:
  static constexpr Events spin{{6, 3, 1, 2, 1, 0}};
  static constexpr Events handler{{5, 1, 0, 2, 1, 1}};

  struct Output {
    std::int64_t extras = 0;
    std::uint64_t value = 0;
  };

  static Output parse(const std::string& text) {
    Output output;
    std::istringstream lines{text};
    std::string label;
    for (std::uint64_t number = 0; lines >> label >> number;) {
      if (label == "extra") output.extras += static_cast<std::int64_t>(number);
      if (label == "value") output.value = number;
    }
    return output;
  }

  /// Expects a translated run to count its rounds and its extras, and nothing else.
  Output expect_exact(const std::string& scenario, int rounds, const Events& extra = {}) {
    const auto step = [&](const char* few) {
      const Stepped stepped = oracle({program("bare"), scenario, few, zero});
      EXPECT_EQ(stepped.status, 0);
      return stepped.events - extra * parse(directory.read("stepped")).extras;
    };
    const Events base = extrapolate(step("000000001"), step("000000002"), rounds);

    const std::string command =
        fmt::format("'{}' {} {:09} 000000001", program("bare"), scenario, rounds);
    const std::uint64_t value = parse(native(command).out).value;
    Output output;
    for (const char* setting : cold_and_warm) {
      SCOPED_TRACE(setting);
      const Ran ran = translated(command, setting);
      EXPECT_EQ(ran.status, 0) << ran;
      output = parse(ran.out);
      EXPECT_EQ(output.value, value);
      EXPECT_EQ(counted(), base + extra * output.extras) << output.extras << " extras";
    }
    return output;
  }
};

TEST_F(Bare, AStormOfSignalsAddsOnlyItsHandlers) {
  EXPECT_GT(expect_exact("storm", 200'000, handler).extras, 20);
}

TEST_F(Bare, StoppingAndContinuingAddsNothing) { expect_exact("pauses", 100, spin); }

TEST_F(Bare, TheCodeCacheIsEmptiedWhileOtherThreadsRun) {
  EXPECT_EQ(expect_exact("compiler", 800'000, spin).value, 800'000);
}

TEST_F(Bare, HotGeneratedCodeIsPatchedUnderAnotherThread) {
  EXPECT_EQ(expect_exact("jit", 100 * 50'000, spin).value, 50'000 * (99 * 100 / 2));
}

TEST_F(Bare, ThousandsOfShortThreads) { EXPECT_EQ(expect_exact("threads", 5000).value, 5000); }

// Each new counter page would cost a page fault at least.
TEST_F(Bare, ShortThreadsTakeOverEachOthersCounterPages) {
  more_flags += " -e page-faults";
  ASSERT_EQ(translated(fmt::format("'{}' threads 000003000 {}", program("bare"), zero)).status, 0);
  const json faults = row(load(), "page-faults")["value"];
  if (faults.is_null()) GTEST_SKIP() << "perf_event_open is denied here";
  EXPECT_LT(faults, 1000);
}

TEST_F(Bare, ForkVforkAndExec) { expect_exact("family", 50); }

TEST_F(Bare, ChildrenAndGrandchildrenThatShareCounterPages) { expect_exact("generations", 200); }

TEST_F(Bare, DispatchFindsAvx512AndItRuns) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "this CPU has no AVX-512";
  EXPECT_EQ(expect_exact("widest", 1000).value, 512);
}

}  // namespace
}  // namespace perftally::testing
