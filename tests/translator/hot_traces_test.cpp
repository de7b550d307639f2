// Hot traces change neither what a program does nor its counts, however often they guess wrong.

#include <csignal>
#include <random>

#include "oracle/stepper.hpp"
#include "translated.hpp"

namespace perftally::testing {
namespace {

/// Writes a program whose branches, call targets and return addresses follow random numbers. The
/// odds of each change from round to round. r15 is a checksum, r14 the random number, and r13 the
/// rounds that are left.
class Gambler {
 public:
  Gambler(unsigned seed, int rounds) : random_{seed} {
    line("lea slot(%rip), %rsp");  // The flags depend on the stack's address.
    line("mov ${}, %r13d; mov ${}, %r14d", rounds, seed);
    line("round: lea (%r13), %r12d; shl $22, %r12d");
    call("f0");
    line("dec %r13; jnz round");
    line("push %r15; mov %rsp, %rsi; mov $8, %edx; mov $1, %edi; mov $1, %eax; syscall");
    line("xor %edi, %edi; mov $60, %eax; syscall");
    for (function_ = 0; function_ < function_count; ++function_) function();
    line(".data; .skip 4096; slot: .quad 0");
  }

  std::string assembly;

 private:
  static constexpr int function_count = 8;

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    assembly += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }
  int below(int end) { return static_cast<int>(random_() % static_cast<unsigned>(end)); }

  /// Sets the carry flag: seldom, half the time, nearly always, or by the round.
  void toss() {
    constexpr const char* odds[] = {"$0x03000000", "$0x80000000", "$0xf8000000", "%r12d"};
    line("imul $1664525, %r14d, %r14d; add $1013904223, %r14d; cmp {}, %r14d", odds[below(4)]);
  }

  /// A callee may skip the `not`. Half the callers read the flags that it leaves.
  void call(const std::string& operand) {
    line("call {}; not %r15", operand);
    if (below(2) == 0) line("lahf; seto %al; movzwl %ax, %eax; lea (%rax,%r15,2), %r15");
    line("add %rcx, %r15; add %r11, %r15; rol $5, %r15");
  }

  std::string callee() {
    return fmt::format("f{}", function_ + 1 + below(function_count - function_ - 1));
  }

  void indirect_call() {
    const char* holder = below(2) == 0 ? "%rcx" : "%rdx";
    toss();
    line("lea {}(%rip), {}; lea {}(%rip), %rsi", callee(), holder, callee());
    line("cmovc %rsi, {0}; mov {0}, slot(%rip)", holder);
    call(below(2) == 0 ? "*slot(%rip)" : fmt::format("*{}", holder));
  }

  void statement(int depth) {
    const int label = ++labels_;
    switch (below(depth == 0 ? 2 : function_ + 1 == function_count ? 4 : 7)) {
      case 0:
        return line("lea 7(%r14,%r15), %rcx; nopl 0(%rax); xor %rcx, %r11");
      case 1:
        return line("mov %r15, slot(%rip); endbr64; xchg %eax, %r8d; sub %r14, %r15");
      case 2:
        toss();
        line("{} l{}", below(2) == 0 ? "jc" : "jnc", label);
        statement(depth - 1);
        return line("l{}:", label);
      case 3:
        line("l{}:", label);
        statement(0);
        return line("imul $69069, %r14d, %r14d; inc %r14d; cmp $0x50000000, %r14d; ja l{}", label);
      case 4:
        return indirect_call();
      default:
        return call(callee());
    }
  }

  /// Now and then moves the return address, which lies `offset` above rsp, past the caller's `not`.
  void move_return_address(int offset) {
    toss();
    line("sbb %rax, %rax; and $3, %eax; add {}(%rsp), %rax; lea {}(%rsp), %rsi", offset, offset);
    const std::string stores[] = {fmt::format("mov %rax, {}(%rsp)", offset), "mov %rax, (%rsi)",
                                  fmt::format("mov %ax, {}(%rsp)", offset)};
    line("{}", stores[below(3)]);
  }

  void function() {
    const int frame = below(3);
    constexpr const char* prologues[] = {"", "push %rbx; sub $16, %rsp",
                                         "push %rbp; mov %rsp, %rbp; sub $16, %rsp"};
    constexpr const char* epilogues[] = {"", "add $16, %rsp; pop %rbx", "leave"};
    line("f{}: {}", function_, prologues[frame]);
    for (int left = 1 + below(4); left > 0; --left) statement(2);
    if (below(3) == 0) move_return_address(frame == 0 ? 0 : 24);
    line("{}; ret", epilogues[frame]);
  }

  std::mt19937 random_;
  int function_ = 0;
  int labels_ = 0;
};

class HotTraces : public Translated {
 protected:
  /// A guard tests a low address in another way than a high one.
  void build(unsigned seed, int rounds) {
    constexpr const char* addresses[] = {"400000", "7f1280000000", "12c540000000"};
    assemble(Gambler{seed, rounds}.assembly);
    prepare(fmt::format("ld -Ttext={} tiny.o -o tiny", addresses[seed % 3]));
  }

  void expect_counts(const Events& expected) {
    for (const char* passes : {"1", "6", "100"}) {
      tier = fmt::format("PERFTALLY_HOT_PASSES={}", passes);
      SCOPED_TRACE(tier);
      expect_same_output("./tiny");
      EXPECT_EQ(counted(), expected);
    }
  }
};

TEST_F(HotTraces, AgreeWithTheOracle) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    SCOPED_TRACE(seed);
    build(seed, 30);
    const auto stepped = single_step({"./tiny"}, directory.path(), decoded);
    if (!stepped) GTEST_SKIP() << "ptrace is denied here";
    expect_counts(stepped->events);
  }
}

TEST_F(HotTraces, AgreeWithFirstTranslationsAsTheOddsChange) {
  for (unsigned seed = 6; seed < 36; ++seed) {
    SCOPED_TRACE(seed);
    build(seed, 3000);
    translated("./tiny", "PERFTALLY_HOT_PASSES=0");
    const Events expected = counted();
    more_flags = seed % 5 == 0 ? "--by function" : "";
    expect_counts(expected);
  }
}

/// The guard of this return reads the frame before `leave` does.
TEST_F(HotTraces, ACrashOnABadFrameIsCountedExactly) {
  assemble(R"(
      mov $100000, %ebx
      1: call 2f; jmp 1b
      2: push %rbp; mov %rsp, %rbp; dec %ebx; cmovz %rbx, %rbp
      xor %eax, %eax; mov $1, %ecx; leave; ret)");
  EXPECT_EQ(translated("./tiny").status, 128 + SIGSEGV);
  EXPECT_EQ(counted().of[0], 1 + 100'000 * 10 - 3);
}

/// An outer run counts the instructions of the inner one's translated code.
TEST_F(HotTraces, TakeFewInstructionsForACallInALoop) {
  const auto cost = [this](int rounds) {
    assemble(fmt::format(R"(
        mov ${}, %ebx
        1: call 2f; test %ebx, %ebx; js 3f; sub $1, %ebx; jnz 1b
        xor %edi, %edi; mov $60, %eax; syscall
        2: push %rbx; add %ebx, %eax; pop %rbx; ret
        3: ud2)",
                         rounds));
    translated("\"$BUILD/bin/perftally\" stat --engine soft -e instructions ./tiny",
               "PERFTALLY_CACHE=off");
    return counted().of[0];
  };
  // A round has 9 instructions, and some 22 in its first translation.
  EXPECT_LT(cost(11'000'000) - cost(1'000'000), 10 * 10'000'000);
}

}  // namespace
}  // namespace perftally::testing
