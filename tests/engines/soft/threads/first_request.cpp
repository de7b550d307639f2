// Asks the translator for counts as the library of version 0.1.0 does.

#include <array>
#include <cstdint>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

struct FirstRequest {
  std::uint32_t kind = 0;
  std::uint32_t padding = ~0U;
  const char* decoder = nullptr;
  const char* single_threaded = "\1";
  std::array<std::uint32_t, 4> status{};
  std::array<std::uint64_t, 10> counts{};
  std::array<std::uint64_t, 4> lapses{};
  std::uint64_t beyond = 77;
};

SCENARIO(first_request) {
  FirstRequest before;
  FirstRequest after;
  asm volatile(R"(
    mov %0, %%rdi
    .byte 0x0f, 0x1f, 0x80, 0x70, 0x74, 0x6c, 0x79
    .rept 9; nop; .endr
    mov %1, %%rdi
    .byte 0x0f, 0x1f, 0x80, 0x70, 0x74, 0x6c, 0x79)"
               :
               : "r"(&before), "r"(&after)
               : "rdi", "memory");
  std::printf("instructions %lu, beyond it %lu\n", after.counts[0] - before.counts[0],
              after.beyond);
}

}  // namespace
}  // namespace perftally::testing
