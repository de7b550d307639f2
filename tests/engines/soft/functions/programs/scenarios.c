// Each scenario calls the functions of known.S in another setting. The first argument names it.

#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef void Spinner(long turns);
Spinner spin;
void caller(void);
void before_fault(const void* address);
void faults(const void* address);
void makes_call(long first, long second, long number);
void jumps_wild(void);

static char** arguments;

static void blocks(void) {
  for (int turn = 0; turn < 1000; ++turn) {
    caller();
    makes_call(0, 0, SYS_getppid);
    getpgrp();
  }
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
}

static void* spin_100(void* unused) {
  spin(100);
  makes_call(0, 0, SYS_getppid);
  return unused;
}

static void once(void) { spin_100(NULL); }

/// Once by itself, and in 40 threads, 2 forked children and the program that one of those execs.
static void family(void) {
  once();
  for (int count = 0; count < 40; ++count) {
    pthread_t thread;
    pthread_create(&thread, NULL, spin_100, NULL);
    pthread_join(thread, NULL);
  }
  for (int child = 0; child < 2; ++child) {
    if (fork() == 0) {
      once();
      if (child == 1) execl(arguments[0], arguments[0], "once", NULL);
      _exit(0);
    }
    wait(NULL);
  }
}

/// Takes pairs of a library and its function, and prints where each function was.
static void plugins(void) {
  long turns = 100;
  for (char** pair = arguments + 2; *pair != NULL; pair += 2, turns *= 10) {
    void* library = dlopen(pair[0], RTLD_NOW);
    Spinner* function = (Spinner*)dlsym(library, pair[1]);
    function(turns);
    printf("%p\n", (void*)function);
    dlclose(library);
  }
}

/// Names one of two copies of `spin` in its perf map, and prints the path of that.
static void generated(void) {
  char* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char path[64];
  snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
  dprintf(open(path, O_WRONLY | O_CREAT | O_TRUNC, 0600), "%lx 10 (1) made\n", (long)code);
  fputs(path, stdout);
  ((Spinner*)memcpy(code, (void*)spin, 16))(100);
  ((Spinner*)memcpy(code + 64, (void*)spin, 16))(1000);
}

/// More blocks than the code cache holds.
static void huge(void) {
  const size_t count = 700000;
  char* code =
      mmap(NULL, 2 * count + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (size_t index = 0; index < count; ++index) code[2 * index] = 0x70;  // jo to the next
  code[2 * count] = (char)0xc3;
  mprotect(code, 2 * count + 1, PROT_READ | PROT_EXEC);
  once();
  ((Spinner*)code)(0);
  once();
}

static sigjmp_buf way_out;
static void leave(int number) { siglongjmp(way_out, number); }

static void handled_faults(void) {
  signal(SIGSEGV, leave);
  for (volatile int turn = 0; turn < 10; ++turn) {
    if (sigsetjmp(way_out, 1) == 0) before_fault(NULL);
    if (sigsetjmp(way_out, 1) == 0) faults(NULL);
  }
  before_fault(arguments);
}

static volatile sig_atomic_t alarms;
static void count_alarm(int number) { alarms += number == SIGALRM; }

/// Prints how many turns it took to be interrupted 300 times.
static void interrupted(void) {
  signal(SIGALRM, count_alarm);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  long turns = 0;
  for (; alarms < 300; ++turns) {
    caller();
    if (turns % 64 == 0) makes_call(0, 0, SYS_getppid);
  }
  printf("%ld", turns);
}

static void crash(void) { before_fault(NULL); }

static void killed(void) {
  spin(100);
  makes_call(getpid(), SIGKILL, SYS_kill);
}

static void command(const char* word) {
  char answer[8];
  if (dprintf(open("ctl", O_WRONLY), "%s\n", word) < 0) abort();
  if (read(open("ack", O_RDONLY), answer, sizeof answer) <= 0) abort();
}

static void phases(void) {
  for (int phase = 0; phase < 2; ++phase) {
    family();
    caller();
    command("enable");
    family();
    command("disable");
  }
  caller();
}

/// One turn more in each run.
static void growing(void) {
  const int file = open("runs", O_WRONLY | O_CREAT | O_APPEND, 0600);
  dprintf(file, "x");
  spin(lseek(file, 0, SEEK_END));
}

static void vanishing(void) {
  spin(1000000);
  unlink(arguments[0]);
}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {
      {"blocks", blocks},         {"once", once},
      {"family", family},         {"plugins", plugins},
      {"generated", generated},   {"huge", huge},
      {"faults", handled_faults}, {"interrupted", interrupted},
      {"crash", crash},           {"wild", jumps_wild},
      {"killed", killed},         {"phases", phases},
      {"growing", growing},       {"vanishing", vanishing},
  };
  arguments = words;
  for (size_t index = 0; count > 1 && index < sizeof scenarios / sizeof *scenarios; ++index) {
    if (strcmp(words[1], scenarios[index].name) != 0) continue;
    scenarios[index].run();
    return 0;
  }
  return 2;
}
