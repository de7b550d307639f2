#include "engines/perf_event/workloads.hpp"

#include <atomic>

#include "os/mapping.hpp"

namespace perftally::perf_event {

void run_known_loop() {
  std::uint64_t rounds = known_loop_branches;
  std::uint64_t sum = 0;
#ifdef __x86_64__
  asm volatile("1: .rept 62; add %1, %0; .endr; dec %1; jnz 1b" : "+r"(sum), "+r"(rounds) : : "cc");
#else
  asm volatile("1: .rept 62; add %0, %0, %1; .endr; subs %1, %1, 1; b.ne 1b"
               : "+r"(sum), "+r"(rounds)
               :
               : "cc");
#endif
}

void run_mixed_work() {
  // A fresh page is in no TLB.
  const auto page = os::Mapping::anonymous(4096);
  if (!page) return;
  auto* const words = reinterpret_cast<std::uint64_t*>(page->bytes().data());
  std::uint64_t random = 1;
  for (std::size_t round = 0; round < 64; ++round) {
    std::uint64_t& word = words[8 * round];  // Each round has a cache line of its own.
    random = random * 6364136223846793005 + 1442695040888963407 +
             std::atomic_ref{word}.load(std::memory_order_relaxed);
    if (random >> 63 != 0) std::atomic_ref{word}.fetch_add(1);
#ifdef __x86_64__
    asm volatile("movq $0, %0; clflush %0; mfence; cmpq $0, %0" : "+m"(word) : : "cc");
#endif
  }
}

}  // namespace perftally::perf_event
