// Threads and other stacks.

#include <linux/io_uring.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#include "scenario.h"

static pthread_t start(void* (*body)(void*), void* argument) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, body, argument) == 0);
  return thread;
}

static void* join(pthread_t thread) {
  void* result = NULL;
  CHECK(pthread_join(thread, &result) == 0);
  return result;
}

static long total;

static void* add_under_lock(void* times) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  static __thread long own;
  for (; own < (long)times; ++own) {
    pthread_mutex_lock(&lock);
    ++total;
    pthread_mutex_unlock(&lock);
  }
  return (void*)own;
}

SCENARIO(threads_contend) {
  pthread_t threads[8];
  for (int index = 0; index < 8; ++index) threads[index] = start(add_under_lock, (void*)20000);
  for (int index = 0; index < 8; ++index) CHECK(join(threads[index]) == (void*)20000);
  CHECK(total == 160000);
}

SCENARIO(many_threads_come_and_go) {
  for (int round = 0; round < 5; ++round) {
    pthread_t threads[200];
    for (int index = 0; index < 200; ++index) threads[index] = start(add_under_lock, (void*)1);
    for (int index = 0; index < 200; ++index) join(threads[index]);
  }
  CHECK(total == 1000);
}

static void* outlive(void* first) {
  join((pthread_t)first);
  puts("still here");
  return NULL;
}

SCENARIO(first_thread_ends_first) {
  start(outlive, (void*)pthread_self());
  pthread_exit(NULL);
}

static volatile int started;

static void* spin(void* unused) {
  for (;;) started = 1;
  return unused;
}

static void use_a_thread(void) { CHECK(join(start(add_under_lock, (void*)5)) == (void*)5); }

SCENARIO(fork_and_exit_beside_a_busy_thread) {
  start(spin, NULL);
  for (int round = 0; round < 10; ++round) CHECK(status_of_fork(use_a_thread) == 0);
}

static void say(void* text) { puts(text); }

static void* wait_for_cancel(void* asynchronous) {
  pthread_cleanup_push(say, "cleaned up");
  if (asynchronous) {
    pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
    spin(NULL);
  }
  started = 1;
  pause();
  pthread_cleanup_pop(0);
  return NULL;
}

SCENARIO(threads_are_cancelled) {
  for (long asynchronous = 0; asynchronous < 2; ++asynchronous) {
    started = 0;
    const pthread_t thread = start(wait_for_cancel, (void*)asynchronous);
    do usleep(2000);
    while (!started);
    CHECK(pthread_cancel(thread) == 0 && join(thread) == PTHREAD_CANCELED);
  }
}

static __thread volatile sig_atomic_t signalled;
static void note(int signal) { signalled = signal; }

static void* spin_until_signalled(void* unused) {
  (void)unused;
  while (!signalled) started = 1;
  return (void*)(long)signalled;
}

SCENARIO(signal_reaches_a_spinning_thread) {
  signal(SIGUSR1, note);
  for (int round = 0; round < 50; ++round) {
    const pthread_t thread = start(spin_until_signalled, NULL);
    usleep(round * 10);
    CHECK(pthread_kill(thread, SIGUSR1) == 0 && join(thread) == (void*)SIGUSR1 && !signalled);
  }
}

static void wait_for_state(pid_t thread, char state) {
  char path[64];
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
  for (;; usleep(1000)) {
    char line[256];
    FILE* file = fopen(path, "r");
    CHECK(file != NULL && fgets(line, sizeof line, file) != NULL);
    fclose(file);
    if (strrchr(line, ')')[2] == state) return;
  }
}

/// Once the first thread has ended, the process's ID and /proc/self lead to no memory.
static void* run_new_code_alone(void* unused) {
  wait_for_state(getpid(), 'Z');
  struct timespec now;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
  CHECK(raise(SIGUSR1) == 0 && signalled == SIGUSR1);
  return unused;
}

SCENARIO(clock_and_signal_after_the_first_thread_ends) {
  signal(SIGUSR1, note);
  start(run_new_code_alone, NULL);
  pthread_exit(NULL);
}

static void exit_by_int_0x80(void) { __asm__ volatile("int $0x80" : : "a"(1), "b"(7)); }

static void* read_by_int_0x80(void* descriptor) {
  char* byte = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);
  long result = 3;
  started = gettid();
  __asm__ volatile("int $0x80" : "+a"(result) : "b"(descriptor), "c"(byte), "d"(1) : "memory");
  CHECK(result == 1 && *byte == 'x');
  return NULL;
}

SCENARIO(partial_when_the_cache_is_emptied_around_int_0x80) {
  if (status_of_fork(exit_by_int_0x80) != 7) skip("this kernel has no 32-bit system calls");
  int channel[2];
  CHECK(pipe(channel) == 0);
  const pthread_t reader = start(read_by_int_0x80, (void*)(long)channel[0]);
  while (!started) usleep(1000);
  wait_for_state(started, 'S');
  signal(SIGSEGV, note);  // The first handler of faults empties the code cache.
  CHECK(write(channel[1], "x", 1) == 1);
  join(reader);
}

enum { patches = 300, patched_at = 14 };
static volatile int patched;
static volatile int waiting;

static void* patch_each_round(void* code) {
  for (int round = 1; round <= patches; ++round) {
    while (waiting != round) sched_yield();
    usleep(50);
    *(volatile int*)((char*)code + patched_at) = round;
    patched = 1;
  }
  return NULL;
}

SCENARIO(code_that_another_thread_patches_is_seen_after_its_flag) {
  // 1: pause; cmpl $0, (%rdi); je 1b; push %rbx; xor %eax, %eax; cpuid; pop %rbx; mov $N, %eax; ret
  static const char wait_and_run[] =
      "\xf3\x90\x83\x3f\x00\x74\xf9\x53\x31\xc0\x0f\xa2\x5b\xb8\0\0\0\0\xc3";
  void* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(code, wait_and_run, sizeof wait_and_run);
  const pthread_t patcher = start(patch_each_round, code);
  for (int round = 1; round <= patches; ++round) {
    patched = 0;
    waiting = round;
    CHECK(((int (*)(volatile int*))code)(&patched) == round);
  }
  join(patcher);
}

static ucontext_t caller;
static ucontext_t coroutine;

static void count_up(void) {
  for (total = 0; total < 1000; ++total) swapcontext(&coroutine, &caller);
}

SCENARIO(contexts_are_swapped) {
  static char stack[1 << 16];
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  coroutine.uc_link = &caller;
  makecontext(&coroutine, count_up, 0);
  for (int round = 0; round <= 1000; ++round)
    CHECK(swapcontext(&caller, &coroutine) == 0 && total == round);
}

static void* write_later(void* descriptor) {
  usleep(20000);
  CHECK(write(*(int*)descriptor, "x", 1) == 1);
  return NULL;
}

static void* map_ring(int ring, off_t part) {
  void* memory = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, part);
  CHECK(memory != MAP_FAILED);
  return memory;
}

SCENARIO(io_uring_waits_while_a_thread_writes) {
  struct io_uring_params layout = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
  if (ring < 0) skip("io_uring is denied here");
  char* submissions = map_ring(ring, IORING_OFF_SQ_RING);
  char* completions = map_ring(ring, IORING_OFF_CQ_RING);
  struct io_uring_sqe* entry = map_ring(ring, IORING_OFF_SQES);

  int channel[2];
  char byte = 0;
  CHECK(pipe(channel) == 0);
  *entry = (struct io_uring_sqe){
      .opcode = IORING_OP_READ, .fd = channel[0], .addr = (unsigned long)&byte, .len = 1};
  __atomic_store_n((unsigned*)(submissions + layout.sq_off.tail), 1, __ATOMIC_RELEASE);
  const pthread_t writer = start(write_later, &channel[1]);
  CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
  CHECK(((struct io_uring_cqe*)(completions + layout.cq_off.cqes))->res == 1 && byte == 'x');
  join(writer);
}
