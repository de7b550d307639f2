// Critical sections of restartable sequences, on threads that share one CPU.

#include <sched.h>
#include <sys/rseq.h>
#include <sys/time.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

long total = 0;

/// Slow between its load and its store, with a loop and a jump, so that it is often preempted
/// there.
void add_one() {
  auto* area =
      reinterpret_cast<rseq*>(static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset);
  asm volatile(R"(
    .pushsection .data
    .balign 32
9:  .long 0, 0
    .quad 1f, 2f - 1f, 4f
    .popsection
0:  lea 9b(%%rip), %%rax
    mov %%rax, %1
1:  mov %0, %%rax
    mov $200, %%ecx
    jmp 7f
6:  imul $1, %%rax
7:  dec %%ecx
    jnz 6b
    inc %%rax
    mov %%rax, %0
2:  jmp 5f
    .long %c2
4:  jmp 0b
5:)"
               : "+m"(total), "=m"(area->rseq_cs)
               : "i"(RSEQ_SIG)
               : "rax", "rcx", "cc");
}

void add_on_one_cpu(const char* events) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  constexpr long additions = 100'000;
  std::atomic<int> counted = 0;
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      const Counts counts = open_soft(events).measure([] {
        for (long round = 0; round < additions; ++round) add_one();
      });
      if (counts.at(0).value() > additions * 600) ++counted;
    }};
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("total %ld, counted %d\n", total, counted.load());
}

SCENARIO(restartable) { add_on_one_cpu("instructions"); }

SCENARIO(restartable_with_models) { add_on_one_cpu("instructions,l1d-misses,branch-misses"); }

SCENARIO(restartable_with_signals) {
  std::signal(SIGALRM, [](int) {
    add_one();
    asm volatile("decq %0" : "+m"(total));
  });
  const itimerval often{{0, 100}, {0, 100}};
  setitimer(ITIMER_REAL, &often, nullptr);
  add_on_one_cpu("instructions");
}

}  // namespace
}  // namespace perftally::testing
