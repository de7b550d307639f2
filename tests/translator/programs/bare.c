// Usage: bare SCENARIO ROUNDS DISTURB, the last two as nine digits each.
//
// With no C library and no optimisation, its counts are a linear function of ROUNDS, which the
// oracle can find from one round and two. The exception is a piece of assembly that runs as often
// as chance has it: the lines "extra N" say how often. DISTURB is 0 or 1, and moves nothing else.

#define _GNU_SOURCE
#include <cpuid.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

typedef unsigned long Word;

long system_call(long number, ...);
/// Starts a thread that calls `body` and exits. The kernel clears `*alive` after that.
void start_thread(void (*body)(void), void* stack_top, int* alive);
/// Returns how many times it looked.
long spin_until(volatile int* flag);
void count_signal(void);
void return_from_signal(void);

volatile long signals;

__asm__(
    ".pushsection .text; .globl _start\n"
    "_start: mov %rsp, %rdi; call start\n"

    "system_call:\n"
    "  mov %rdi, %rax; mov %rsi, %rdi; mov %rdx, %rsi; mov %rcx, %rdx\n"
    "  mov %r8, %r10; mov %r9, %r8; xor %r9d, %r9d; syscall; ret\n"

    "start_thread:\n"  // CLONE_VM | FS | FILES | SIGHAND | THREAD | CHILD_CLEARTID
    "  mov %rdi, %r9; mov %rdx, %r10; mov $0x210f00, %edi; mov $56, %eax; syscall\n"
    "  test %eax, %eax; jz 1f; ret\n"
    "1: call *%r9; xor %edi, %edi; mov $60, %eax; syscall\n"

    // An extra: 6 instructions, 3 branches, 1 of them conditional, 2 loads and 1 store.
    "spin_until: xor %eax, %eax; lea 2f(%rip), %rdx\n"
    "1: call *%rdx; nop; cmpl $0, (%rdi); je 1b; ret\n"
    "2: inc %rax; ret\n"

    // An extra: 5 instructions, 1 branch, 2 loads, 1 store and 1 atomic.
    "count_signal: lock incq signals(%rip); xor %ecx, %ecx; ret\n"
    "return_from_signal: mov $15, %eax; syscall\n"
    ".popsection");

static long rounds;
static long disturb;
static char** arguments;
static char stacks[3][1 << 14] __attribute__((aligned(16)));

static void say(const char label[6], Word number) {
  char line[27];
  for (int at = 0; at < 6; ++at) line[at] = label[at];
  for (int at = 25; at >= 6; --at, number /= 10) line[at] = (char)('0' + number % 10);
  line[26] = '\n';
  system_call(SYS_write, 1, line, sizeof line);
}

static void* map(long size, long protection, long flags) {
  return (void*)system_call(SYS_mmap, 0, size, protection, flags | MAP_ANONYMOUS, -1L);
}

static void block(int signal) {
  const Word set = 1UL << (signal - 1);
  system_call(SYS_rt_sigprocmask, SIG_BLOCK, &set, 0L, sizeof set);
}

static Word scramble(Word value) { return value * 6364136223846793005UL + 1; }

/// The carry has to last across a jump, a call and a return.
static Word carry(Word value) {
  __asm__(
      "lea -128(%%rsp), %%rsp; add %0, %0; jmp 2f\n"
      "1: ret\n"
      "2: call 1b; adc $0, %0; lea 128(%%rsp), %%rsp"
      : "+r"(value)
      :
      : "cc");
  return value;
}

static Word copy(Word value) {
  Word from[2] = {0, value};
  Word to[2];
  void* source = from;
  void* target = to;
  long size = sizeof to;
  __asm__ volatile("rep movsb" : "+S"(source), "+D"(target), "+c"(size) : : "memory");
  return to[1];
}

static Word recurse(Word value, int depth) {
  static Word (*const steps[])(Word) = {scramble, carry, copy};
  return depth == 0 ? value : recurse(steps[depth % 3](value), depth - 1) ^ depth;
}

static void storm(void) {
  const Word restorer = 0x04000000;
  const Word action[] = {(Word)count_signal, restorer, (Word)return_from_signal, 0};
  system_call(SYS_rt_sigaction, SIGALRM, action, 0L, sizeof(Word));
  const struct itimerval timer = {{0, 100 * disturb}, {0, 100 * disturb}};
  system_call(SYS_setitimer, ITIMER_REAL, &timer, 0L);
  Word value = 1;
  for (long round = 0; round < rounds; ++round)
    value = recurse(value, 24) + system_call(SYS_close, -1L);
  block(SIGALRM);
  say("value ", value);
  say("extra ", signals);
}

static void pauses(void) {
  volatile int* done = map(sizeof *done, PROT_READ | PROT_WRITE, MAP_SHARED);
  const long parent = system_call(SYS_getpid);
  if (system_call(SYS_fork) != 0) {
    say("extra ", spin_until(done));
    system_call(SYS_wait4, -1L, 0L, 0L, 0L);
    return;
  }
  const struct timespec moment = {0, 200000};
  for (long round = 0; round < rounds; ++round) {
    system_call(SYS_kill, parent, disturb * SIGSTOP);
    system_call(SYS_nanosleep, &moment, 0L);
    system_call(SYS_kill, parent, disturb * SIGCONT);
    system_call(SYS_nanosleep, &moment, 0L);
  }
  *done = 1;
}

static volatile int compiled;
static int channel[2];

static void spinner(void) { say("extra ", spin_until(&compiled)); }
static void sleeper(void) { system_call(SYS_read, channel[0], stacks[2], 1L); }

/// Makes a block of code in each round, and runs them while two threads spin and one sleeps.
static void compiler(void) {
  static int alive[3];
  system_call(SYS_pipe, channel);
  for (int thread = 0; thread < 3; ++thread)
    start_thread(thread < 2 ? spinner : sleeper, stacks[thread + 1], &alive[thread]);

  const long size = (rounds + 1) * (long)sizeof(Word);
  Word* code = map(size, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  for (long round = 0; round < rounds; ++round)
    code[round] = 0x007401c783489090;  // nop; nop; add $1, %rdi; jz .+2
  code[rounds] = 0xc3f88948;           // mov %rdi, %rax; ret
  system_call(SYS_mprotect, code, size, PROT_READ | PROT_EXEC);
  say("value ", ((Word(*)(Word))code)(0));
  compiled = 1;
  system_call(SYS_write, channel[1], "", 1L);
}

static unsigned char* generated;
enum { spin_until_size = 32 };

static void generated_spinner(void) {
  say("extra ", ((long (*)(volatile int*))(generated + 64))(&compiled));
}

/// Runs generated code in each round, and now and then patches it, while a thread spins on its
/// page.
static void jit(void) {
  generated = map(4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE);
  *(Word*)generated = 0xc300000000878d48;  // lea 0(%rdi), %rax; ret
  for (int at = 0; at < spin_until_size; ++at) generated[64 + at] = ((char*)spin_until)[at];
  static int alive;
  start_thread(generated_spinner, stacks[1], &alive);
  unsigned char spare = 0;
  unsigned char* const places[] = {&spare, generated + 3};
  Word value = 0;
  for (long round = 0; round < rounds; ++round) {
    *places[round % 50000 == 0] = (unsigned char)(round / 50000);
    value = ((Word(*)(Word))generated)(value);
  }
  say("value ", value);
  compiled = 1;
}

static long visits;
static void visit(void) { __atomic_fetch_add(&visits, 1, __ATOMIC_RELAXED); }

static void threads(void) {
  int* alive = map(rounds * (long)sizeof(int), PROT_READ | PROT_WRITE, MAP_PRIVATE);
  for (long round = 0; round < rounds; ++round) {
    alive[round] = 1;
    start_thread(visit, stacks[1], &alive[round]);
    system_call(SYS_futex, &alive[round], FUTEX_WAIT, 1L, 0L);
  }
  say("value ", visits);
}

static void family(void) {
  const char* words[] = {arguments[0], "nothing", arguments[2], arguments[3], 0};
  for (long round = 0; round < rounds; ++round) {
    if (system_call(SYS_fork) == 0) return;
    long child = SYS_vfork;
    __asm__ volatile("syscall" : "+a"(child) : : "rcx", "r11", "memory");
    if (child == 0) system_call(SYS_execve, words[0], words, &words[4]);
    system_call(SYS_wait4, -1L, 0L, 0L, 0L);
    system_call(SYS_wait4, -1L, 0L, 0L, 0L);
  }
}

/// Children that count in their parent's table, and then need one of their own: to run new code, to
/// start a thread, or because their parent has ended.
static void generations(void) {
  system_call(SYS_prctl, PR_SET_CHILD_SUBREAPER, 1L);
  for (long round = 0; round < rounds; ++round) {
    if (system_call(SYS_fork) == 0) {
      recurse(1, 3);
      if (system_call(SYS_fork) == 0) recurse(1, 1);
      return;
    }
    if (system_call(SYS_fork) == 0) {
      static int alive;
      start_thread(visit, stacks[1], &alive);
      return;
    }
    if (system_call(SYS_fork) == 0) return;
    for (int child = 0; child < 4; ++child) system_call(SYS_wait4, -1L, 0L, 0L, 0L);
  }
}

/// Says how wide a register it chose.
static void widest(void) {
  unsigned unused = 0;
  unsigned features = 0;
  unsigned enabled = 0;
  __cpuid_count(7, 0, unused, features, unused, unused);
  __asm__("xgetbv" : "=a"(enabled) : "c"(0) : "rdx");
  const int has_avx512 = (features & bit_AVX512F) != 0 && (enabled & 0xe0) == 0xe0;
  for (long round = 0; has_avx512 && round < rounds; ++round)
    __asm__ volatile("vpaddd %zmm1, %zmm2, %zmm3");
  say("value ", has_avx512 ? 512 : 128);
}

static long number(const char* digits) {
  long value = 0;
  for (int at = 0; at < 9; ++at) value = value * 10 + digits[at] - '0';
  return value;
}

void start(char** stack) {
  arguments = stack + 1;
  rounds = number(arguments[2]);
  disturb = number(arguments[3]);
  block(SIGCHLD);  // The oracle cannot step over an ignored signal.
  const char scenario = arguments[1][0];
  if (scenario == 's') storm();
  if (scenario == 'p') pauses();
  if (scenario == 'c') compiler();
  if (scenario == 'j') jit();
  if (scenario == 't') threads();
  if (scenario == 'f') family();
  if (scenario == 'g') generations();
  if (scenario == 'w') widest();
  system_call(SYS_exit, 0L);  // Of this thread alone, so that the others count in full.
}
