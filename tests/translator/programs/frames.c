// Signals: contexts, frames and alternate stacks.

#include <execinfo.h>
#include <fenv.h>
#include <setjmp.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include "signals.h"

static char alternate[1 << 17];
static sigjmp_buf escape;
static void* volatile fault_address;

static void use_alternate_stack(unsigned flags) {
  const stack_t stack = {.ss_sp = alternate, .ss_flags = (int)flags, .ss_size = sizeof alternate};
  CHECK(sigaltstack(&stack, NULL) == 0);
}

static int is_alternate(const void* address) {
  return (unsigned long)address - (unsigned long)alternate < sizeof alternate;
}

static void show_stack(int signal, siginfo_t* info, void* context) {
  const ucontext_t* interrupted = context;
  stack_t now;
  CHECK(sigaltstack(NULL, &now) == 0);
  CHECK(is_alternate(&now) == is_alternate(info) && is_alternate(info) == is_alternate(context));
  printf("signal %d: alternate %d, before %d, flags %x, in the context %x of %zu\n", signal,
         is_alternate(&now), is_alternate((void*)interrupted->uc_mcontext.gregs[REG_RSP]),
         now.ss_flags, interrupted->uc_stack.ss_flags, interrupted->uc_stack.ss_size);
  if (now.ss_flags == SS_ONSTACK) CHECK(sigaltstack(&now, NULL) == -1 && errno == EPERM);
  if (signal == SIGUSR1) raise(SIGUSR2);
}

SCENARIO(handlers_nest_on_an_alternate_stack) {
  const unsigned auto_disarm = 1U << 31;
  for (int choice = 0; choice < 8; ++choice) {
    use_alternate_stack(choice & 4 ? auto_disarm : 0);
    handle(SIGUSR1, show_stack, choice & 1 ? SA_ONSTACK : 0);
    handle(SIGUSR2, show_stack, choice & 2 ? SA_ONSTACK : 0);
    raise(SIGUSR1);
  }
  const stack_t tiny = {.ss_sp = alternate, .ss_size = 100};
  CHECK(sigaltstack(&tiny, NULL) == -1 && errno == ENOMEM);
}

static void jump_out(int signal, siginfo_t* info, void* context) {
  (void)context;
  fault_address = info->si_addr;
  siglongjmp(escape, signal);
}

static int overflow(int depth) {
  volatile char frame[2000];
  frame[0] = 1;
  return depth < 0 ? 0 : overflow(depth + 1) + frame[0];
}

static void overflow_twice(void) {
  handle(SIGSEGV, jump_out, SA_ONSTACK);
  if (sigsetjmp(escape, 1) == 0) overflow(0);
  if (sigsetjmp(escape, 1) == 0) overflow(0);
}

SCENARIO(stack_overflow_needs_an_alternate_stack) {
  CHECK(status_of_fork(overflow_twice) == 128 + SIGSEGV);
  use_alternate_stack(0);
  CHECK(status_of_fork(overflow_twice) == 0);
}

SCENARIO(jumps_out_of_handlers) {
  handle(SIGALRM, jump_out, 0);
  for (volatile int round = 0; round < 200; ++round) {
    if (sigsetjmp(escape, 1) == SIGALRM) continue;
    const struct itimerval once = {.it_value = {0, 50}};
    setitimer(ITIMER_REAL, &once, NULL);
    for (;;) continue;
  }
}

SCENARIO(bus_error_beyond_a_file) {
  char* beyond = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, memfd_create("empty", 0), 0);
  handle(SIGBUS, jump_out, 0);
  if (sigsetjmp(escape, 1) == 0) printf("%d\n", beyond[5]);
  CHECK(fault_address == beyond + 5);
  if (sigsetjmp(escape, 1) == 0) ((void (*)(void))beyond)();
  CHECK(fault_address == beyond);
}

SCENARIO(instruction_runs_off_its_page) {
  unsigned char* code =
      mmap(NULL, 8192, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  code[4093] = 0x90;  // nop
  code[4094] = 0xb8;  // mov $0, %eax
  CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
  handle(SIGSEGV, jump_out, 0);
  if (sigsetjmp(escape, 1) == 0) ((void (*)(void))(code + 4093))();
  CHECK(fault_address == code + 4096);
}

// HotSpot does this to tell which CPU it runs on.
SCENARIO(alignment_checks_are_switched_on) {
  __asm__ volatile(
      "lea -128(%%rsp), %%rsp; pushf; pushf; orl $0x40000, (%%rsp); popf\n"
      "call 1f; jmp 2f\n"
      "1: ret\n"
      "2: popf; lea 128(%%rsp), %%rsp"
      :
      :
      : "cc", "memory");
}

extern char endless[];
extern char way_out[];

static void redirect(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  ucontext_t* interrupted = context;
  greg_t* registers = interrupted->uc_mcontext.gregs;
  if (registers[REG_RIP] != (greg_t)endless) return;
  CHECK(fegetround() == FE_TONEAREST);
  registers[REG_RIP] = (greg_t)way_out;
  registers[REG_RBX] += 1;
  registers[REG_EFL] |= 1;
  interrupted->uc_mcontext.fpregs->_xmm[5].element[0] += 100;
  sigaddset(&interrupted->uc_sigmask, SIGALRM);
}

SCENARIO(handler_edits_its_context) {
  handle(SIGALRM, redirect, 0);
  fesetround(FE_UPWARD);
  ualarm(1000, 1000);
  long general = 10;
  int vector = 20;
  __asm__ volatile(
      "movd %1, %%xmm5; clc\n"
      "endless: jmp endless\n"
      "way_out: adc $0, %0; movd %%xmm5, %1"
      : "+b"(general), "+r"(vector)
      :
      : "xmm5", "cc");
  sigset_t mask;
  sigprocmask(SIG_BLOCK, NULL, &mask);
  CHECK(general == 12 && vector == 120 && sigismember(&mask, SIGALRM));
  CHECK(fegetround() == FE_UPWARD);
}

static void find_caller(int signal, siginfo_t* info, void* context) {
  (void)info, (void)context;
  void* frames[32];
  for (int index = backtrace(frames, 32); index-- > 0;) {
    if (frames[index] == fault_address) siglongjmp(escape, signal);
  }
  fail("the caller is in the backtrace", __FILE__, __LINE__);
}

SCENARIO(backtrace_crosses_a_signal_frame) {
  fault_address = __builtin_return_address(0);
  handle(SIGILL, find_caller, 0);
  if (sigsetjmp(escape, 1) == 0) __builtin_trap();
}
