// Usage: random_calls faults|instructions SEED
// Makes random calls on events, and prints what they give, in units of work. Page faults are the
// kernel's, so with them it shows what an emulated event must give too.

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

// All that is not work adds up to less than one unit.
enum { faults_per_unit = 1500, instructions_per_unit = 4000000 };
enum { first_slot = 40, slots = 6, all_steps = 90 };

static char** arguments;
static int by_faults;
static unsigned state;
static int births_left = 4;
static pid_t last_thread;

static unsigned below(unsigned limit) { return (unsigned)rand_r(&state) % limit; }
static int any_slot(void) { return first_slot + (int)below(slots); }

/// Mostly an open one.
static int used_slot(void) {
  int slot = any_slot();
  for (int tries = 0; tries < 6 && fcntl(slot, F_GETFD) < 0; ++tries) slot = any_slot();
  return slot;
}

static void show(const char* what, long result) { printf("%s %d\n", what, result < 0 ? errno : 0); }

static void work(void) {
  if (!by_faults) {
    uint64_t passes = instructions_per_unit / 2;
    __asm__ volatile("1: dec %0; jnz 1b" : "+r"(passes));
    return;
  }
  usleep(200);  // A member whose leader was closed starts only at the next switch.
  const size_t size = (size_t)faults_per_unit * 4096;
  volatile char* pages = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  madvise((void*)pages, size, MADV_NOHUGEPAGE);
  for (size_t at = 0; at < size; at += 4096) (void)pages[at];
  munmap((void*)pages, size);
}

/// Else the kernel may swap the events of parent and child, and which is the original shows.
static void keep_own_context(void) {
  struct perf_event_attr dummy = {
      .type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY, .exclude_kernel = 1};
  syscall(SYS_perf_event_open, &dummy, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

/// Of the variable that has the event's read format, and so lasts through an exec.
static const char* name_of(int descriptor) {
  static char name[32];
  uint64_t id = 0;
  ioctl(descriptor, PERF_EVENT_IOC_ID, &id);
  snprintf(name, sizeof name, "FORMAT_%lu", id);
  return name;
}

static void open_event(void) {
  struct perf_event_attr attributes = {.type = PERF_TYPE_SOFTWARE, .exclude_kernel = 1};
  attributes.size = sizeof attributes;
  attributes.config = PERF_COUNT_SW_ALIGNMENT_FAULTS;
  if (below(4) != 0) {
    attributes.type = by_faults ? PERF_TYPE_SOFTWARE : PERF_TYPE_HARDWARE;
    attributes.config = by_faults ? PERF_COUNT_SW_PAGE_FAULTS : PERF_COUNT_HW_INSTRUCTIONS;
  }
  attributes.read_format = below(32);
  attributes.disabled = below(3) == 0;
  attributes.inherit = below(3) != 0;
  attributes.inherit_thread = attributes.inherit && below(4) == 0;
  attributes.enable_on_exec = below(3) == 0;
  const int leader = below(3) != 0 ? used_slot() : -1;
  const int slot = any_slot();
  const int flags = below(5) == 0 ? O_CLOEXEC : 0;
  const int opened = (int)syscall(SYS_perf_event_open, &attributes, 0, -1, leader, 0);
  printf("%d in %d: format %llu%s%s%s, ", slot, leader, attributes.read_format,
         attributes.disabled ? " disabled" : "", attributes.inherit ? " inherit" : "",
         attributes.enable_on_exec ? " on exec" : "");
  show("open", opened);
  if (opened < 0) return;
  const char format[] = {(char)('A' + attributes.read_format), 0};
  setenv(name_of(opened), format, 1);
  dup3(opened, slot, flags);
  close(opened);
}

static void read_event(int slot) {
  uint64_t words[128];
  const long size = read(slot, words, sizeof words);
  printf("read %d: %ld bytes,", slot, size < 0 ? -errno : size);
  const int format = size > 0 ? *getenv(name_of(slot)) - 'A' : 0;
  const int grouped = (format & PERF_FORMAT_GROUP) != 0;
  const int first = grouped ? 1 + __builtin_popcount(format & 3) : 0;
  const int stride = grouped ? 1 + __builtin_popcount(format & (PERF_FORMAT_ID | 16)) : 128;
  for (long index = first; index < size / 8; index += stride)
    printf(" %lu", words[index] / (by_faults ? faults_per_unit : instructions_per_unit));
  printf("\n");
}

static void read_all(void) {
  for (int slot = first_slot; slot < first_slot + slots; ++slot) read_event(slot);
}

static void control(void) {
  const unsigned long requests[] = {PERF_EVENT_IOC_ENABLE, PERF_EVENT_IOC_ENABLE,
                                    PERF_EVENT_IOC_DISABLE, PERF_EVENT_IOC_RESET};
  const int slot = used_slot();
  const unsigned long request = requests[below(4)];
  const unsigned flags = below(2) == 0 ? PERF_IOC_FLAG_GROUP : 0;
  printf("%d: %lx %u, ", slot, request, flags);
  show("ioctl", ioctl(slot, request, flags));
}

static void take_steps(int steps, int may_exec);

static void* in_thread(void* unused) {
  last_thread = gettid();
  keep_own_context();
  work();
  take_steps(6, 0);
  return unused;
}

static void give_birth(void) {
  fflush(stdout);
  if (below(2) == 0) {
    puts("thread");
    pthread_t thread;
    pthread_create(&thread, NULL, in_thread, NULL);
    pthread_join(thread, NULL);
    while (tgkill(getpid(), last_thread, 0) == 0) usleep(100);  // Its events end last.
  } else if (fork() == 0) {
    puts("child");
    keep_own_context();
    births_left = 0;
    work();
    take_steps(12, 1);
    exit(0);
  } else {
    wait(NULL);
  }
  puts("back");
}

static void go_on_after_exec(int steps) {
  char words[3][16];
  snprintf(words[0], sizeof *words, "%u", state);
  snprintf(words[1], sizeof *words, "%d", steps);
  snprintf(words[2], sizeof *words, "%d", births_left - 1);
  puts("exec");
  fflush(stdout);
  execl(arguments[0], arguments[0], arguments[1], words[0], words[1], words[2], NULL);
  abort();
}

static void take_steps(int steps, int may_exec) {
  while (steps-- > 0) {
    const unsigned choice = below(32);
    const int slot = used_slot();
    if (choice < 9) {
      open_event();
    } else if (choice < 17) {
      control();
    } else if (choice < 23) {
      work();
      read_all();
    } else if (choice < 24) {
      show("close", close(slot));
    } else if (choice < 25) {
      show("dup", dup2(slot, any_slot()));
    } else if (choice < 27) {
      const int on = (int)below(2);
      show(on ? "enable all" : "disable all",
           prctl(on ? PR_TASK_PERF_EVENTS_ENABLE : PR_TASK_PERF_EVENTS_DISABLE));
    } else if (choice < 30 && may_exec && births_left > 0) {
      --births_left;
      give_birth();
    } else if (choice == 31 && may_exec && births_left >= 0) {
      go_on_after_exec(steps);
    }
  }
  read_all();
}

int main(int count, char** words) {
  if (count != 3 && count != 5) return 2;
  arguments = words;
  by_faults = strcmp(words[1], "faults") == 0;
  state = (unsigned)strtoul(words[2], NULL, 10);
  if (count == 5) births_left = (int)strtol(words[4], NULL, 10);
  keep_own_context();
  take_steps(count == 5 ? (int)strtol(words[3], NULL, 10) : all_steps, 1);
  return 0;
}
