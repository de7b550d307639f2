// The miss models, on programs whose misses can be calculated.

#include <fmt/ranges.h>

#include <list>
#include <random>
#include <sstream>

#include "translated.hpp"

namespace perftally::testing {
namespace {

/// A straightforward LRU cache, as a reference.
struct PlainCache {
  std::size_t sets;
  std::size_t ways;
  unsigned line;
  std::map<unsigned, std::list<unsigned>> contents;

  bool misses(unsigned address) {
    std::list<unsigned>& set = contents[address / line % sets];
    const bool missed = set.remove(address / line) == 0;
    set.push_front(address / line);
    if (set.size() > ways) set.pop_back();
    return missed;
  }
};

/// A straightforward gshare of the usual size, as a reference.
struct PlainPredictor {
  std::vector<int> counters = std::vector<int>(1 << 16, 1);
  unsigned history = 0;

  bool misses(std::uint64_t pc, bool taken) {
    int& counter = counters[(pc * 0x9e3779b97f4a7c15 >> 40) % (1 << 16) ^ history % (1 << 14)];
    const bool missed = (counter >= 2) != taken;
    counter = std::clamp(counter + (taken ? 1 : -1), 0, 3);
    history = 2 * history + (taken ? 1 : 0);
    return missed;
  }
};

/// All the models, with the usual geometry.
struct PlainModels {
  static constexpr std::array events{"l1d-misses", "llc-misses", "dtlb-misses", "dtlb-store-misses",
                                     "branch-misses"};
  using Counts = std::array<std::int64_t, events.size()>;

  PlainCache l1d{64, 8, 64};
  PlainCache llc{8192, 16, 64};
  PlainCache dtlb{128, 12, 4096};
  PlainPredictor predictor;
  Counts counts{};

  void access(unsigned address, bool stores) {
    const bool missed = l1d.misses(address);
    counts[0] += missed ? 1 : 0;
    counts[1] += missed && llc.misses(address) ? 1 : 0;
    counts[stores ? 3 : 2] += dtlb.misses(address) ? 1 : 0;
  }
  bool branch(std::uint64_t pc, bool taken) {
    counts[4] += predictor.misses(pc, taken) ? 1 : 0;
    return taken;
  }
};

class Models : public Translated {
 protected:
  /// The counts of a program that consists of `code`. rbx points into 64 MiB of zeros, aligned to
  /// 16 MiB.
  std::int64_t misses(const std::string& event, const std::string& code,
                      const std::string& flags = "") {
    assemble("mov $area, %ebx\n" + code + R"(
        mov $60, %eax; mov $0, %edi; syscall
        .bss; .balign 1 << 24; .skip 1 << 24; area: .skip 3 << 24)");
    const json count = row(stat("--engine soft -e " + event + " " + flags + " ./tiny"), event);
    EXPECT_EQ(count["status"], "modelled");
    return count["value"].get<std::int64_t>();
  }

  /// Runs the command with vectors, without optional instructions, and by function.
  void expect_on_every_path(const std::string& command, const PlainModels::Counts& expected) {
    for (const auto& [setting, flags] : paths) {
      const Ran ran = sh(fmt::format("{} perftally stat --engine soft --save saved -e {} {} {}",
                                     setting, fmt::join(PlainModels::events, ","), flags, command));
      ASSERT_EQ(ran.status, 0) << ran;
      EXPECT_EQ(all_counts(), expected) << setting << flags;
    }
  }
  PlainModels::Counts all_counts() {
    const json saved = load();
    PlainModels::Counts counts{};
    for (std::size_t event = 0; event < counts.size(); ++event)
      counts[event] = value(saved, PlainModels::events[event]);
    return counts;
  }
  static constexpr std::pair<const char*, const char*> paths[] = {
      {"", ""}, {"PERFTALLY_PORTABLE_MODELS=1", ""}, {"", "--by function"}};

  static std::string strides(int items, int stride, int passes) {
    return fmt::format(R"(
        mov ${2}, %esi
        1: mov %rbx, %rax; mov ${0}, %ecx
        2: mov (%rax), %rdx; add ${1}, %rax; dec %ecx; jnz 2b
        dec %esi; jnz 1b)",
                       items, stride, passes);
  }

  /// Each item points to the one 7,919 further on, which is prime, so a lap visits them all.
  static std::string chase(int items, int stride, int laps) {
    return fmt::format(R"(
        mov $0, %ecx; mov ${0}, %edi
        1: lea 7919(%rcx), %eax; mov $0, %edx; div %edi
        imul ${1}, %rdx; add %rbx, %rdx; imul ${1}, %rcx, %rax; mov %rdx, (%rbx, %rax)
        inc %ecx; cmp %edi, %ecx; jne 1b
        mov ${0} * {2}, %ecx
        2: mov (%rbx), %rbx; dec %ecx; jnz 2b)",
                       items, stride, laps);
  }

  /// Data that fits misses once. A set with one line too many evicts each line just before it is
  /// needed.
  void expect_capacity(const std::string& event, int sets, int ways, int stride,
                       const std::string& flags = "") {
    const int fits = sets * ways;
    for (const auto& [items, each_pass] :
         {std::pair{fits, 0}, {fits + 1, ways + 1}, {fits + sets, fits + sets}}) {
      SCOPED_TRACE(fmt::format("{} {} with {} items", event, flags, items));
      EXPECT_EQ(misses(event, strides(items, stride, 4), flags), items + 3 * each_pass);
      EXPECT_EQ(misses(event, chase(items, stride, 5), flags) -
                    misses(event, chase(items, stride, 2), flags),
                3 * each_pass);
    }
  }

  /// `code` must touch the lines at these offsets from rbx, and no other.
  void expect_lines(const std::string& code, const std::vector<int>& offsets) {
    std::string again = code + "\nmov $area, %ebx";
    for (const int offset : offsets) again += fmt::format("; cmpb $0, {}(%rbx)", offset);
    EXPECT_EQ(misses("l1d-misses", code), offsets.size()) << code;
    EXPECT_EQ(misses("l1d-misses", again), offsets.size()) << code;
  }

  /// The branch misses in 100,000 rounds of `body`, after 10,000 to train the predictor. ecx counts
  /// down.
  std::int64_t steady_branch_misses(const std::string& body, const std::string& flags = "") {
    const auto after = [&](int rounds) {
      return misses(
          "branch-misses",
          fmt::format("mov ${}, %ecx; mov $1, %r8d\n9: {}\ndec %ecx; jnz 9b", rounds, body), flags);
    };
    return after(110'000) - after(10'000);
  }
};

TEST_F(Models, TheFirstLevelOnBothSidesOfItsCapacity) { expect_capacity("l1d-misses", 64, 8, 64); }
TEST_F(Models, TheLastLevelOnBothSidesOfItsCapacity) {
  expect_capacity("llc-misses", 8192, 16, 64);
}
TEST_F(Models, TheTlbOnBothSidesOfItsCapacity) { expect_capacity("dtlb-misses", 128, 12, 4096); }

TEST_F(Models, AnotherGeometry) {
  expect_capacity("l1d-misses", 64, 12, 64, "--geometry l1d=48K:12");
  expect_capacity("l1d-misses", 1, 16, 32, "--geometry l1d=512:16:32");
  expect_capacity("llc-misses", 1024, 4, 128, "--geometry llc=512K:4:128");
  expect_capacity("dtlb-misses", 2, 4, 2 << 20, "--geometry dtlb=8:4:2M");
  EXPECT_EQ(load()["controls"]["geometry"], "dtlb=8:4:2M");
}

/// TLB updates for first-level hits are deferred. A mistake there shows only if few pages compete.
TEST_F(Models, RandomAccessesMissAsInThePlainestCaches) {
  for (unsigned seed = 0; seed < 6; ++seed) {
    std::mt19937 random{seed};
    const std::size_t ways = 1 + seed;
    PlainCache l1d{std::size_t{1} << seed, ways, 64};
    PlainCache llc{16, 2 * ways, 128};
    PlainCache dtlb{seed % 2 + 1, ways + 1, 4096};
    std::array<std::int64_t, 3> expected{};
    std::vector<unsigned> used{0};
    std::string code;
    for (int access = 0; access < 5000; ++access) {
      const std::size_t back = random() % (1 + random() % std::min<std::size_t>(used.size(), 40));
      // Lines 4 MiB apart share a hint.
      const unsigned fresh = random() % 40'000 + (random() % 3 << 22);
      const unsigned address = random() % 8 == 0 ? fresh : used[used.size() - 1 - back];
      const bool stores = random() % 4 == 0;
      used.push_back(address);
      code += fmt::format("{} $1, {}(%rbx)\n", stores ? "movb" : "cmpb", address);
      const bool missed = l1d.misses(address);
      expected[0] += missed ? 1 : 0;
      expected[1] += missed && llc.misses(address) ? 1 : 0;
      expected[2] += dtlb.misses(address) && !stores ? 1 : 0;
    }
    const std::string flags =
        fmt::format("-e llc-misses,dtlb-misses --geometry l1d={}:{},llc={}:{}:128,dtlb={}:{} {}",
                    l1d.sets * ways * 64, ways, llc.sets * llc.ways * 128, llc.ways,
                    dtlb.sets * dtlb.ways, dtlb.ways, seed % 3 == 0 ? "--by function" : "");
    EXPECT_EQ((std::array{misses("l1d-misses", code, flags), value(load(), "llc-misses"),
                          value(load(), "dtlb-misses")}),
              expected)
        << flags;
  }
}

/// The phases take turns between few misses and many, so the way of replaying changes to and fro.
/// The addresses fall in few sets, where any mistake in the order of use shows.
TEST_F(Models, EveryPathAgreesWithThePlainestModels) {
  constexpr unsigned area = 1 << 28;
  constexpr unsigned text = 0x401000;
  constexpr unsigned few = 0x18'0000;
  constexpr unsigned many = 0xf8'1840;
  directory.write("tiny.s", fmt::format(R"(
      .globl _start; _start: mov $1, %r11d; mov $20, %r8d; mov ${0}, %r10d
      0: mov $40000, %r9d; xor ${0} ^ {1}, %r10d
      1: imul $1664525, %r11d, %r11d; add $1013904223, %r11d
      mov %r11d, %eax; shr $8, %eax; and %r10d, %eax; mov area(%rax), %dl
      mov %r11d, %edi; shr $5, %edi; and %r10d, %edi; movb $1, area(%rdi)
      mov %eax, %ebx; cmp $0x2000000, %r11d; .org 0x100, 0x90; jae 2f
      mov %r11d, %esi; and ${1}, %esi; add $area + 4090, %esi; mov $8, %ecx; rep lodsb
      2: mov area + 8(%rbx), %dl; dec %r9d; .org 0x140, 0x90; jnz 1b
      dec %r8d; .org 0x150, 0x90; jnz 0b
      mov $60, %eax; mov $0, %edi; syscall
      .bss; area: .skip 1 << 25)",
                                        few, many));
  prepare(fmt::format("as tiny.s -o tiny.o; ld tiny.o -o tiny -Ttext={:x} -Tbss={:x}", text, area));

  PlainModels plain;
  unsigned random = 1;
  int phases = 20;
  do {
    const unsigned mask = phases % 2 == 0 ? many : few;
    int rounds = 40'000;
    do {
      random = random * 1664525 + 1013904223;
      const unsigned loaded = area + (random >> 8 & mask);
      plain.access(loaded, false);
      plain.access(area + (random >> 5 & mask), true);
      if (!plain.branch(text + 0x100, random >= 0x200'0000)) {
        plain.access(area + (random & many) + 4090, false);
        plain.access(area + (random & many) + 4097, false);
      }
      plain.access(loaded + 8, false);
    } while (plain.branch(text + 0x140, --rounds != 0));
  } while (plain.branch(text + 0x150, --phases != 0));
  expect_on_every_path("./tiny", plain.counts);
}

TEST_F(Models, EveryPathAgreesOnARealProgram) {
  prepare("seq 30000 >numbers");
  const std::string command = "--repeatable gzip -9 -n -c numbers >/dev/null";
  stat(fmt::format("--engine soft -e {} {}", fmt::join(PlainModels::events, ","), command));
  expect_on_every_path(command, all_counts());
}

/// Such code seldom tests for room. Each part logs more than its log can hold. Only the second
/// pass stays in the code cache.
TEST_F(Models, CodeThatOnlyMovesForwardKeepsWithinTheLogs) {
  const std::string code = R"(
      mov $2, %r8d; 1: mov %rbx, %rsi; lea 1 << 22(%rbx), %rdi
      .rept 20000; mov $64, %cl; rep movsb; .endr
      test %rbx, %rbx; .rept 100000; jz . + 2; .endr
      dec %r8d; jnz 1b)";
  EXPECT_EQ(misses("l1d-misses", code, std::string{all_models} + ",dtlb-store-misses"), 4 * 20'000);
  EXPECT_NEAR(value(load(), "branch-misses"), 2, 1);
  expect_on_every_path("./tiny", all_counts());
}

/// A branch is logged ahead of time as taken, which the predictor would not expect.
TEST_F(Models, ABranchThatAFaultPreventsIsNotSimulated) {
  for (const std::string base : {"rax", "r10"}) {
    assemble(fmt::format("mov $4096, %{0}; cmpb $0, (%{0}); jne 1f; 1: ud2", base));
    const json saved = stat("--engine soft -e branch-misses,l1d-misses ./tiny", 128 + SIGSEGV);
    EXPECT_EQ(value(saved, "branch-misses"), 0) << base;
    EXPECT_EQ(value(saved, "l1d-misses"), 1) << base;
  }
}

TEST_F(Models, TheProgramKeepsItsVectorRegisters) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "this CPU has no AVX-512";
  const std::string each = ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 31; ";
  const std::string code =
      each + "mov $100 + \\n, %eax; vpbroadcastd %eax, %zmm\\n; .endr; kmovw %eax, %k1\n" +
      strides(100'000, 64, 2) + "\nkmovw %k1, %eax; cmp $131, %eax; jne 3f\n" + each +
      "mov $100 + \\n, %eax; vpbroadcastd %eax, %zmm30; vpcmpneqd %zmm30, %zmm\\n, %k1\n"
      "kortestw %k1, %k1; jnz 3f; .endr; jmp 4f; 3: ud2; 4:";
  EXPECT_EQ(misses("l1d-misses", code, all_models), 200'000);
}

TEST_F(Models, TheStackMissesOnceForEachLineOfADeepRecursion) {
  const std::string down_and_up = R"(
      mov %rbx, %rsp; mov $8000, %ecx; call 1f; jmp 3f
      1: push %rax; push %rax; push %rax; dec %ecx; jz 2f; call 1b
      2: pop %rax; pop %rax; pop %rax; ret; 3:)";
  EXPECT_NEAR(misses("l1d-misses", down_and_up), 2 * 4000 - 512, 2);
}

TEST_F(Models, StridesThatShareLinesOrSets) {
  EXPECT_EQ(misses("l1d-misses", strides(1 << 16, 8, 2)), 2 * (1 << 13));
  EXPECT_EQ(misses("l1d-misses", strides(8, 4096, 100)), 8);
  EXPECT_EQ(misses("l1d-misses", strides(9, 4096, 100)), 900);
  EXPECT_EQ(misses("llc-misses", strides(9, 4096, 100)), 9);
  EXPECT_EQ(misses("dtlb-misses", "movb $1, (%rbx); cmpb $0, 8(%rbx); incb 4096(%rbx)"), 1);
  EXPECT_EQ(misses("dtlb-store-misses", "movb $1, (%rbx); movb $1, 8192(%rbx); incb 4096(%rbx)"),
            2);
  EXPECT_EQ(misses("dtlb-misses", "movups 4088(%rbx), %xmm0"), 2);
}

TEST_F(Models, EveryWayToFormAnAddress) {
  expect_lines("mov 60(%rbx), %eax; movups 120(%rbx), %xmm0", {0, 64, 128});
  expect_lines("mov $3, %ecx; mov %rbx, %r11; addl $1, -0x1000(%r11, %rcx, 8); mov %ecx, 512(%r11)",
               {-0x1000, 512});
  expect_lines("mov %rbx, %r13; mov $64, %r12d; mov (%r13, %r12, 4), %al", {256});
  expect_lines("cmpl $1, area + 640(%rip); movabs area + 1280, %al", {640, 1280});
  expect_lines("movups %xmm0, area + 120(%rip); fxsave area + 1024(%rip)",
               {64, 128, 1024, 1088, 1152, 1216, 1280, 1344, 1408, 1472});
  expect_lines("lea 56(%rbx), %r12; mov $0, %r11d; movups (%r12), %xmm0; mov 256(%r12, %r11), %eax",
               {0, 64, 256});
  expect_lines("bts $40, %rbx; mov 64(%ebx), %eax", {64});
  expect_lines("lea 64(%rbx), %rsp; call 1f; jmp 2f; 1: push 512(%rbx); pop %rax; ret; 2:",
               {0, 512});
  expect_lines("lea 256(%rbx), %rbp; leave", {256});
  expect_lines("mov %rbx, %rsi; lea 1024(%rbx), %rdi; movsq", {0, 1024});
  expect_lines("fxsave 448(%rbx)", {448, 512, 576, 640, 704, 768, 832, 896});
  expect_lines("lea 64(%rbx), %rax; nopl 128(%rbx); prefetcht0 192(%rbx); clflush 256(%rbx)", {});
  for (const auto& [segment, request] : {std::pair{"fs", 0x1002}, {"gs", 0x1001}}) {
    expect_lines(
        fmt::format("mov $158, %eax; mov ${0}, %edi; mov %rbx, %rsi; syscall\n"
                    "mov %{1}:-8, %rax; mov $128, %ecx; mov %{1}:(%rcx), %rax\n"
                    "mov $-512, %r10; movups %{1}:-8(%r10), %xmm0; mov %{1}:64(%rcx, %rcx), %al",
                    request, segment),
        {-64, 128, -576, -512, 320});
  }
}

TEST_F(Models, ARepTouchesAllThatItPasses) {
  const std::string ends = "mov %rbx, %rsi; lea 1024(%rbx), %rdi; ";
  expect_lines(ends + "mov $129, %ecx; rep movsb", {0, 64, 128, 1024, 1088, 1152});
  expect_lines(ends + "mov $9, %ecx; std; rep stosq", {1024, 960});
  expect_lines(ends + "mov $0, %ecx; rep movsb", {});
  expect_lines(ends + "mov $-1, %rcx; movb $1, 1100(%rbx); mov $1, %al; repne scasb", {1024, 1088});
}

TEST_F(Models, AGatherTouchesEachLane) {
  if (!__builtin_cpu_supports("avx2")) GTEST_SKIP() << "this CPU has no AVX2";
  expect_lines(R"(
      movl $-32, 4(%rbx); movl $64, 28(%rbx); vmovdqu (%rbx), %ymm9; vpcmpeqd %ymm1, %ymm1, %ymm1
      vpgatherdd %ymm1, 1024(%rbx, %ymm9, 4), %ymm0)",
               {0, 1024 - 128, 1024, 1024 + 256});
}

TEST_F(Models, EvexScalesDisplacementsAndHasMoreVectors) {
  if (!__builtin_cpu_supports("avx512f")) GTEST_SKIP() << "this CPU has no AVX-512";
  expect_lines("mov %rbx, %rbp; vmovups 0(%rbp), %zmm1; vmovups 640(%rbp), %zmm1", {0, 640});
  expect_lines(R"(
      movq $100, 56(%rbx); vmovups (%rbx), %zmm27; kxnorw %k1, %k1, %k1
      vpscatterqq %zmm0, 256(%rbx, %zmm27, 8){%k1})",
               {0, 256, 1056});
}

TEST_F(Models, PatternsAreLearntAndChanceIsNot) {
  const std::string alternates = "test $1, %cl; jz 1f; nop; 1:";
  const std::string next_random = "imul $1664525, %r8d, %r8d; add $1013904223, %r8d; ";
  const std::string two_targets = "and $1, %eax; lea 1f(%rax), %eax; jmp *%rax; 1: nop; nop";
  EXPECT_EQ(steady_branch_misses(alternates), 0);
  EXPECT_GE(steady_branch_misses(alternates, "--geometry branch=4K:0"), 50'000);
  EXPECT_NEAR(steady_branch_misses(next_random + "js 1f; nop; 1:"), 50'000, 2'000);
  EXPECT_EQ(steady_branch_misses("mov %ecx, %eax; " + two_targets), 0);
  EXPECT_NEAR(steady_branch_misses(next_random + "mov %r8d, %eax; shr $31, %eax; " + two_targets),
              50'000, 1'000);
  // A loop's exit is predicted only if the history reaches back to the loop's start.
  EXPECT_EQ(steady_branch_misses("mov %ecx, %edx; mov $8, %ecx; 1: loop 1b; mov %edx, %ecx"), 0);
  EXPECT_EQ(steady_branch_misses("mov $40, %edx; 1: dec %edx; jnz 1b"), 100'000);
}

TEST_F(Models, CountUpToACrash) {
  assemble("mov %rsp, %rax; cmpb $0, -128(%rax); cmpb $0, -256(%rax); jne 1f; 1: ud2");
  EXPECT_EQ(value(stat("--engine soft -e l1d-misses ./tiny", 128 + SIGILL), "l1d-misses"), 2);
}

/// The handler makes the rest of the area writable, on a stack with little to spare.
TEST_F(Models, ARepThatIsInterruptedKeepsWhatItHasDone) {
  directory.write("rep.c", R"c(
      #include <signal.h>
      #include <sys/auxv.h>
      #include <sys/mman.h>
      static char* area;
      static void mend(int signal) { mprotect(area, 8 << 20, 3); }
      int main(void) {
        char* memory = mmap(0, 9 << 20, 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        long size = getauxval(AT_MINSIGSTKSZ) ?: 12 << 10, count = 4 << 20;
        mprotect(memory, 4096, 0);
        sigaltstack(&(stack_t){.ss_sp = memory + 4096, .ss_size = size + 768}, 0);
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = mend, .sa_flags = SA_ONSTACK}, 0);
        area = memory + (1 << 20);
        mprotect(area + (7 << 20), 4096, 0);
        char *from = area, *to = area + count;
        __asm__ volatile("rep movsb" : "+S"(from), "+D"(to), "+c"(count) : : "memory");
      })c");
  prepare("cc -O1 -static rep.c -o rep");
  EXPECT_NEAR(value(stat("--engine soft -e l1d-misses ./rep"), "l1d-misses"), 131072, 1500);
}

TEST_F(Models, RunOnlyWhenAskedFor) {
  const json saved = stat("--engine soft true");
  EXPECT_THAT(row(saved, "branch-misses")["reason"], HasSubstr("-e branch-misses"));
  EXPECT_FALSE(saved["controls"].contains("geometry"));
}

/// Misses depend on them, and so does the work of a program that hashes pointers.
TEST_F(Models, NoFlagMovesTheProgramsAddresses) {
  const auto libraries = [&](const std::string& flags) {
    return sh("perftally stat --engine soft --repeatable " + flags + " grep /libc /proc/self/maps")
        .out;
  };
  const std::string plain = libraries("-e instructions");
  ASSERT_THAT(plain, HasSubstr("libc"));
  for (const char* flags : {"--by function", "--only-in malloc", "-e branch-misses",
                            "-e llc-misses --geometry llc=64M"})
    EXPECT_EQ(libraries(flags), plain) << flags;
}

TEST_F(Models, ABadGeometryIsRefusedWithItsFix) {
  for (const auto& [flags, words] : std::vector<std::pair<std::string, std::string>>{
           {"l1d=48K", "with 8 of them give 32K or 64K"},
           {"l1d=32K:0", "at least one way"},
           {"l1d=32K:8:48", "power of two"},
           {"l1d=32K:8:64:1", "SIZE:WAYS:LINE"},
           {"l1d=", "SIZE:WAYS:LINE"},
           {"l1d=64K:8:128", "shorter line"},
           {"llc=64G", "at most 16M"},
           {"dtlb=64:4:1K", "4K to 1G"},
           {"branch=1K", "branch=1K:10"},
           {"l2=1M", "l1d=32K:8:64,llc=8M:16:64,dtlb=1536:12:4K,branch=64K:14"},
           {"llc=1M --engine perf", "soft engine"}}) {
    const Ran ran = sh("perftally stat -e llc-misses --geometry " + flags + " touch ran");
    EXPECT_THAT(ran.err, AllOf(HasSubstr(words), HasSubstr("fix:"))) << flags;
  }
  EXPECT_THAT(sh("perftally stat --geometry llc=1M touch ran").err, HasSubstr("-e l1d-misses"));
  EXPECT_FALSE(exists("ran"));
}

TEST_F(Models, AgreeWithCachegrind) {
  prepare(R"sh(seq 100000 >numbers
      valgrind -q --tool=cachegrind --cache-sim=yes --D1=32768,8,64 --LL=8388608,16,64 \
        --cachegrind-out-file=theirs xz -1 <numbers >packed)sh");
  // "summary: Ir I1mr ILmr Dr D1mr DLmr Dw D1mw DLmw"
  std::istringstream summary{sh("sed -n 's/^summary://p' theirs").out};
  std::array<double, 9> theirs{};
  for (double& number : theirs) summary >> number;
  const json saved = stat("--engine soft -e l1d-misses,llc-misses xz -1 <numbers >packed");
  EXPECT_NEAR(value(saved, "l1d-misses") / (theirs[4] + theirs[7]), 1, 0.05);
  EXPECT_NEAR(value(saved, "llc-misses") / (theirs[5] + theirs[8]), 1, 0.05);
}

}  // namespace
}  // namespace perftally::testing
