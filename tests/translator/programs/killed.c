// Processes that share their memory, and are killed or stopped one at a time.

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

enum { rounds = 40, blocks = 1 << 14 };
static char stack[1 << 16];

/// Code that is new keeps a translator busy, with its lock held.
static void run_new_code(void) {
  const size_t size = (blocks + 1) * sizeof(unsigned);
  unsigned* code = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (int block = 0; block < blocks; ++block) code[block] = 0x0074c0ff;  // inc %eax; jz .+2
  code[blocks] = 0xc3;
  CHECK(mprotect(code, size, PROT_READ | PROT_EXEC) == 0);
  ((void (*)(void))code)();
  munmap(code, size);
}

static void die_soon(long round) {
  const struct itimerval timer = {.it_value = {.tv_usec = 300 + 37 * round}};
  setitimer(ITIMER_REAL, &timer, NULL);
}

static int die_at_work(void* round) {
  die_soon((long)round);
  for (;;) run_new_code();
  return 0;
}

static void* keep_making_code(void* stop) {
  while (!*(volatile int*)stop) run_new_code();
  return NULL;
}

static void kill_children(int flags) {
  static int stop;
  pthread_t other;
  for (long round = 0; round < rounds; ++round) {
    if (round == rounds - 5) CHECK(pthread_create(&other, NULL, keep_making_code, &stop) == 0);
    const pid_t child = clone(die_at_work, stack + sizeof stack, flags | SIGCHLD, (void*)round);
    // It stays a zombie meanwhile.
    CHECK(waitid(P_PID, child, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    CHECK(status_of(child) == 128 + SIGALRM);
  }
  stop = 1;
  CHECK(pthread_join(other, NULL) == 0);
}

SCENARIO(vfork_child_is_killed_at_work) { kill_children(CLONE_VM | CLONE_VFORK); }
SCENARIO(child_in_the_same_memory_is_killed_at_work) { kill_children(CLONE_VM); }

static int spin_until_killed(void* unused) {
  (void)unused;
  die_soon(1000);
  for (;;) continue;
  return 0;
}

SCENARIO(cache_is_emptied_after_a_child_died_in_it) {
  const pid_t child = clone(spin_until_killed, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL);
  CHECK(status_of(child) == 128 + SIGALRM);
  signal(SIGSEGV, _exit);  // The first handler of faults empties the code cache.
}

static volatile pid_t worker;

static void* work_for_ever(void* unused) {
  worker = gettid();
  for (;;) run_new_code();
  return unused;
}

/// As LeakSanitizer does.
static int stop_worker(void* unused) {
  (void)unused;
  for (int round = 0; round < 10; ++round) {
    if (ptrace(PTRACE_ATTACH, worker, 0, 0) != 0) return 77;
    CHECK(waitpid(worker, NULL, __WALL) == worker);
    munmap(mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1);
    CHECK(ptrace(PTRACE_DETACH, worker, 0, 0) == 0);
    usleep(500);
  }
  return 0;
}

SCENARIO(a_thread_is_stopped_by_a_tracer_in_the_same_memory) {
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, work_for_ever, NULL) == 0);
  while (worker == 0) usleep(100);
  const int status = status_of(clone(stop_worker, stack + sizeof stack, CLONE_VM | SIGCHLD, NULL));
  if (status == 77) skip("ptrace is denied here");
  CHECK(status == 0);
}

static int channel[2];

static int outlive_parent(void* parent) {
  while (getppid() == (pid_t)(long)parent) usleep(200);
  run_new_code();
  return (int)write(channel[1], "x", 1);
}

static void die_before_child(void) {
  clone(outlive_parent, stack + sizeof stack, CLONE_VM | SIGCHLD, (void*)(long)getpid());
  die_at_work((void*)20);
}

SCENARIO(parent_in_the_same_memory_is_killed_at_work) {
  CHECK(pipe(channel) == 0 && prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  for (int round = 0; round < 10; ++round) {
    char byte = 0;
    CHECK(status_of_fork(die_before_child) == 128 + SIGALRM);
    CHECK(read(channel[0], &byte, 1) == 1 && wait(NULL) > 0);
  }
}

static void wait_in_vfork(void) {
  const pid_t parent = getpid();
  if (vfork() != 0) return;
  kill(parent, SIGTERM);
  for (int tries = 0; tries < 5000 && getppid() == parent; ++tries) usleep(1000);
  _exit(getppid() == parent);
}

SCENARIO(a_fatal_signal_ends_the_wait_in_vfork) {
  CHECK(prctl(PR_SET_CHILD_SUBREAPER, 1) == 0);
  CHECK(status_of_fork(wait_in_vfork) == 128 + SIGTERM);
  int status = 1;
  CHECK(wait(&status) > 0 && status == 0);
}
