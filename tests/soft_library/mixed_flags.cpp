// Compiled twice into one program: with optimisation, and without.

#include <iostream>
#include <perftally/perftally.hpp>

namespace {

std::uint64_t count_ten_nops() {
  auto counters = perftally::Counters::open("instructions", {.engine = perftally::Engine::soft});
  const auto counts = counters->measure([] { asm volatile(".rept 10; nop; .endr"); });
  return counts.at(0).value().value_or(0);
}

}  // namespace

std::uint64_t count_unoptimised();

#ifdef __OPTIMIZE__
int main() {  // NOLINT(bugprone-exception-escape)
  std::cout << count_ten_nops() << ' ' << count_unoptimised() << '\n';
}
#else
std::uint64_t count_unoptimised() { return count_ten_nops(); }
#endif
