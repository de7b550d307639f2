// Compiled twice into one program: with optimisation, and without.

#include <perftally/perftally.h>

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
void show_unoptimised();
perftally::Counters open_unoptimised();
void show(const perftally::Counts& counts);

#ifdef __OPTIMIZE__
asm(R"(.pushsection .text
  .globl ten_nops
  .type ten_nops, @function
ten_nops:
  .rept 10; nop; .endr
  ret
  .popsection)");

void show(const perftally::Counts& counts) {
  const perftally::Count count = counts.at(0);
  std::cout << (count.flags().empty() ? std::to_string(count.value().value_or(0)) : "flagged")
            << ' ';
}

int main(int argc, char** /*argv*/) {  // NOLINT(bugprone-exception-escape)
  if (argc > 1) {
    show_unoptimised();
    show(open_unoptimised().measure([] { asm volatile("call ten_nops"); }));
    return 0;
  }
  std::cout << count_nops() << ' ' << count_unoptimised() << '\n';
}
#else
std::string count_unoptimised() { return count_nops(); }

perftally::Counters open_unoptimised() {
  return perftally::Counters::open("instructions", {.engine = perftally::Engine::soft}).value();
}

void show_unoptimised() {
  perftally::Counters counters = open_unoptimised();
  counters.start();
  asm volatile("nop");
  show(counters.stop());

  perftally::configure_regions("instructions", {.engine = perftally::Engine::soft}).value();
  { const perftally::Region region{"object"}; }
  perftally_region_begin("macros");
  asm volatile(".rept 10; nop; .endr");
  perftally_region_end();
  for (const auto& region : perftally::regions()) show(region.inclusive);
}
#endif
