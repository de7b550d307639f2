// What the scenarios share. Each uses the library on the soft engine, and prints what it counted.
#pragma once

#include <cstdio>
#include <perftally/perftally.hpp>

/// Defines a function that `soft_scenarios NAME` runs.
#define SCENARIO(name)                                    \
  void name();                                            \
  const bool name##_is_known = add_scenario(#name, name); \
  void name()

namespace perftally::testing {

bool add_scenario(std::string_view name, void (*run)());

void show(const char* name, const Counts& counts);
/// For counts whose values are not known beforehand.
void show_status(const char* name, const Counts& counts);
void expect(bool holds, const char* what);
/// A program that was started normally must run natively again.
void expect_released();

template <int Count>
[[gnu::always_inline]] inline void nops() {
  asm volatile(".rept %c0; nop; .endr" : : "i"(Count));
}

/// 2,000,001 instructions.
[[gnu::always_inline]] inline void spin() {
  asm volatile("mov $1000000, %%ecx; 1: dec %%ecx; jnz 1b" : : : "ecx", "cc");
}

inline void far_return() {
  asm volatile(
      "sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq;"
      "1: add $128, %%rsp"
      :
      :
      : "rax", "cc", "memory");
}

[[gnu::noinline]] inline void throw_one() { throw 1; }

inline Counters open_soft(const char* events = "instructions", Scope scope = Scope::thread) {
  return Counters::open(events, {.scope = scope, .engine = Engine::soft}).value();
}

inline Counts ten_nops(Counters& counters) {
  return counters.measure([] { nops<10>(); });
}

}  // namespace perftally::testing
