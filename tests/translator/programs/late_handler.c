// A fault handler that is installed once code is hot, and while other threads run it.

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "scenario.h"

static long word;
static atomic_long rounds;
static atomic_int is_over;
static volatile greg_t flags_at_fault;

/// The `add` overwrites the flags, but a fault handler sees those from before it.
static long add_with_carry_set(long* operand) {
  long sum = 0;
  __asm__ volatile("stc; jc 1f; 1: add (%1), %0" : "+r"(sum), "+a"(operand) : : "cc", "memory");
  return sum;
}

static void* spin(void* unused) {
  while (!is_over) rounds += 1 + add_with_carry_set(&word);
  return unused;
}

static void retry(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  flags_at_fault = registers[REG_EFL];
  registers[REG_RAX] = (greg_t)&word;
}

static void fault_after_a_while(void) {
  for (int round = 0; round < 100000; ++round) add_with_carry_set(&word);
  const struct sigaction action = {.sa_sigaction = retry, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
  add_with_carry_set(NULL);
  CHECK((flags_at_fault & 1) == 1);
}

SCENARIO(a_late_fault_handler_sees_the_flags) { fault_after_a_while(); }

SCENARIO(a_late_fault_handler_sees_the_flags_of_generated_code) {
  enum { size = 4096, returns = 1000, ret = 0xc3 };
  char* code = mmap(NULL, size, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANON, -1, 0);
  memset(code, ret, size);
  // mov %rdi, %rax; stc; jc 1f; 1: add (%rax), %rdi
  const unsigned char bytes[] = {0x48, 0x89, 0xf8, 0xf9, 0x72, 0, 0x48, 0x03, 0x38};
  void (*const add)(long*) = memcpy(code + returns, bytes, sizeof bytes);
  for (int index = 0; index < returns; ++index) ((void (*)(void))(code + index))();
  add(&word);
  const struct sigaction action = {.sa_sigaction = retry, .sa_flags = SA_SIGINFO};
  CHECK(sigaction(SIGSEGV, &action, NULL) == 0);
  add(NULL);
  CHECK((flags_at_fault & 1) == 1);
}

SCENARIO(a_late_fault_handler_among_threads) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, spin, NULL) == 0);
  while (rounds < 100000) continue;
  fault_after_a_while();
  for (const long seen = rounds; rounds < seen + 100000;) continue;
  is_over = 1;
  CHECK(pthread_join(thread, NULL) == 0);
}
