// What one thread's Counters read, alone and together.

#include <array>
#include <cstring>
#include <numeric>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

constexpr const char* all_six = "instructions,branches,conditional-branches,loads,stores,atomics";

SCENARIO(exact) {
  Counters counters = open_soft(all_six);
  counters.start();
  const Counts none = counters.stop();
  counters.start();
  nops<1>();
  const Counts one = counters.stop();
  counters.start();
  nops<1000>();
  const Counts thousand = counters.stop();
  for (const Counts& counts : {none, one, thousand}) show("bare", counts);
  show("measure", counters.measure([] {}));
  show("measure", counters.measure([] { nops<1000>(); }));
  show("mixed", counters.measure([] {
    asm volatile(
        "mov $100, %%ecx; 1: lock incl -8(%%rsp); mov -8(%%rsp), %%eax; jmp 2f; 2: dec %%ecx; jnz "
        "1b"
        :
        :
        : "eax", "ecx", "cc", "memory");
  }));
  expect(none.at(0).bias() > 0 && none.at(0).raw() == none.at(0).bias(), "the bias is readable");
}

/// 16 KiB fit the first level, and 64 KiB do not.
SCENARIO(misses) {
  alignas(64) static const std::array<char, 64 << 10> lines{1};
  Counters counters = open_soft("l1d-misses,instructions");
  std::string misses;
  for (const std::size_t size : {16 << 10, 16 << 10, 64 << 10, 64 << 10}) {
    const Counts counts = counters.measure([size] {
      for (std::size_t at = 0; at < size; at += 64) asm volatile("cmpb $0, %0" : : "m"(lines[at]));
    });
    expect(counts.at(0).status() == Status::modelled, "misses are modelled");
    // Rounded, since the edges have a few lines of their own.
    misses += std::to_string(counts.at(0).value().value_or(0) / 128 * 128) + ' ';
  }
  std::fputs(misses.c_str(), stdout);
  expect(ten_nops(counters).at(1).value() == 10, "the other events stay exact");

  Counters late = open_soft("dtlb-misses");
  const Counts pages = late.measure([] {
    for (std::size_t at = 48 << 10; at < lines.size(); at += 4096 + 64)
      asm volatile("cmpb $0, %0" : : "m"(lines[at]));
  });
  expect(pages.at(0).value() >= 3, "a TLB that starts late sees lines that were cached before");
}

SCENARIO(automatic) {
  Counters counters = Counters::open("instructions,instructions:k,cycles").value();
  const Counts counts = ten_nops(counters);
  show_status(counts.at(0).counted_as().c_str(), counts);
  for (const std::string& note : counters.notes()) std::puts(note.c_str());
}

SCENARIO(beside_the_kernel) {
  Counters both = open_soft("task-clock,instructions,page-faults:u");
  show_status("both", ten_nops(both));
  expect(ten_nops(both).at(1).value() == 10, "the kernel's reads are part of the bias");

  Counters kernel = Counters::open("task-clock", {.engine = Engine::perf}).value();
  Counts inside;
  both.measure([&] { inside = ten_nops(kernel); });
  show_status("inside", inside);
  show_status("around", kernel.measure([&] { ten_nops(both); }));
  show_status("apart", ten_nops(kernel));
}

SCENARIO(nested) {
  Counters outer = open_soft();
  Counters inner = open_soft();
  Counts inside;
  show_status("outer", outer.measure([&] { inside = ten_nops(inner); }));
  show("inner", inside);
  expect_released();

  outer.start();
  inner.start();
  const Counts first = outer.stop();
  const Counts second = inner.stop();
  show_status("overlapping", first);
  show_status("overlapping", second);
  expect_released();

  show_status("reused", outer.measure([&] { inside = ten_nops(outer); }));
  show("inner", inside);
  outer.start();
  outer.start();
  nops<3>();
  const Counts restarted = outer.stop();
  show("restarted", restarted);
  open_soft().start();
}

SCENARIO(untranslatable) {
  Counters counters = open_soft();
  Counters inner = open_soft();
  show("lapsed", counters.measure(far_return));
  show("afterwards", ten_nops(counters));
  counters.start();
  far_return();
  inner.start();
  show_status("attached again", counters.stop());
  inner.stop();
  expect_released();

  configure_regions("instructions", {.engine = Engine::soft}).value();
  {
    const Region lapsed{"lapsed"};
    far_return();
    const Region later{"later"};
    nops<10>();
  }
  for (const RegionCounts& region : regions()) show_status(region.name.c_str(), region.inclusive);
}

#define EACH_VECTOR(instruction) \
  ".irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n" instruction "\n.endr"

/// Nothing between the loads and the stores is a call, so the compiler leaves the registers alone.
template <bool Wide>
[[gnu::noinline]] void carry_vectors(Counters& counters) {
  std::array<unsigned char, 512> before{};
  std::array<unsigned char, 512> after{};
  std::iota(before.begin(), before.end(), 1);
  const perftally_edge* edge = counters.before_start_edge();
  if (Wide) {  // NOLINT(bugprone-branch-clone): the assembly differs.
    asm volatile(EACH_VECTOR("vmovdqu 32*\\n(%0), %%ymm\\n") : : "r"(&before) : "memory");
  } else {
    asm volatile(EACH_VECTOR("movdqu 16*\\n(%0), %%xmm\\n") : : "r"(&before) : "memory");
  }
  PERFTALLY_START_EDGE(edge);
  PERFTALLY_STOP_EDGE();
  if (Wide) {  // NOLINT(bugprone-branch-clone): the assembly differs.
    asm volatile(EACH_VECTOR("vmovdqu %%ymm\\n, 32*\\n(%0)") : : "r"(&after) : "memory");
  } else {
    asm volatile(EACH_VECTOR("movdqu %%xmm\\n, 16*\\n(%0)") : : "r"(&after) : "memory");
  }
  show_status("vectors", counters.after_stop_edge());
  expect(std::memcmp(&before, &after, Wide ? 512 : 256) == 0, "the registers were kept");
}

SCENARIO(vectors) {
  constexpr unsigned round_toward_zero = 0x6000;
  const unsigned control = __builtin_ia32_stmxcsr() | round_toward_zero;
  __builtin_ia32_ldmxcsr(control);
  Counters counters = open_soft();
  (__builtin_cpu_supports("avx") ? carry_vectors<true> : carry_vectors<false>)(counters);
  expect((__builtin_ia32_stmxcsr() ^ control) < 0x40, "the rounding mode was kept");
}

}  // namespace
}  // namespace perftally::testing
