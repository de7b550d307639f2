// Critical sections of restartable sequences, on threads that share one CPU.

#include <sched.h>
#include <sys/rseq.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <thread>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

long total = 0;

rseq* libc_area() {
  return reinterpret_cast<rseq*>(static_cast<char*>(__builtin_thread_pointer()) + __rseq_offset);
}

/// Launched programs have no area registered, and both calls fail.
void register_again(unsigned signature) {
  syscall(SYS_rseq, libc_area(), 32, RSEQ_FLAG_UNREGISTER, RSEQ_SIG);
  syscall(SYS_rseq, libc_area(), 32, 0, signature);
}

/// Slow between its load and its store, with a loop and a jump, so that it is often preempted
/// there.
template <unsigned Signature = RSEQ_SIG>
void add_one() {
  rseq* const area = libc_area();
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
               : "i"(Signature)
               : "rax", "rcx", "cc");
}

template <unsigned Signature = RSEQ_SIG>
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
      if (Signature != RSEQ_SIG) register_again(Signature);
      const Counts counts = open_soft(events).measure([] {
        for (long round = 0; round < additions; ++round) add_one<Signature>();
      });
      if (counts.at(0).value() > additions * 600) ++counted;
    }};
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("total %ld, counted %d\n", total, counted.load());
}

SCENARIO(restartable) { add_on_one_cpu("instructions"); }

SCENARIO(restartable_with_own_signature) { add_on_one_cpu<0x12345678>("instructions"); }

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

/// Has the layout of a descriptor, and values that one could have.
struct alignas(32) Operation {
  long id;
  int (*run)(int);
  long size;
  const char* name;
};
Operation doubling{0, [](int number) { return 2 * number; }, 8, "twice"};

SCENARIO(table_like_a_descriptor) {
  int result = 0;
  show_status("table", open_soft().measure([&] {
    const Operation* volatile operation = &doubling;
    result = operation->run(21);
  }));
  std::printf("%d\n", result);
}

}  // namespace
}  // namespace perftally::testing
