// Compiled twice into one program: with optimisation, and without.

#include <iostream>
#include <perftally/perftally.hpp>

namespace {

/// Ten nops, with their call and return.
std::string count_nops() {
  auto counters = perftally::Counters::open("instructions", {.engine = perftally::Engine::soft});
  const auto value = counters->measure([] { asm volatile("call ten_nops"); }).at(0).value();
  return value ? std::to_string(*value) : "none";
}

}  // namespace

std::string count_unoptimised();

#ifdef __OPTIMIZE__
asm(R"(.pushsection .text
  .globl ten_nops
  .type ten_nops, @function
ten_nops:
  .rept 10; nop; .endr
  ret
  .popsection)");

int main() {  // NOLINT(bugprone-exception-escape)
  std::cout << count_nops() << ' ' << count_unoptimised() << '\n';
}
#else
std::string count_unoptimised() { return count_nops(); }
#endif
