// Work of known length, and restricted surroundings, for the tests of the bpf engine.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

static void require(int holds, const char* what) {
  if (holds) return;
  perror(what);
  exit(1);
}

/// Ten million instructions.
static void* work(void* result) {
  long turns = 5000000;
#ifdef __aarch64__
  __asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#else
  __asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#endif
  return result;
}

/// Moves itself, with no context switch.
static void enter(const char* cgroup) {
  require(chdir("/sys/fs/cgroup") == 0 && chdir(cgroup) == 0, cgroup);
  const int procs = open("cgroup.procs", O_WRONLY);
  require(write(procs, "0", 1) == 1, cgroup);
  close(procs);
}

/// Makes, enters, leaves and removes so many cgroups in `parent`.
static void churn(const char* parent, int count) {
  for (int number = 0; number < count; ++number) {
    char path[256];
    snprintf(path, sizeof path, "/sys/fs/cgroup/%s/%d", parent, number);
    require(mkdir(path, 0755) == 0, path);
    enter(path);
    enter(parent);
    require(rmdir(path) == 0, path);
  }
}

static pthread_barrier_t gate;

static void* work_after_gate(void* result) {
  pthread_barrier_wait(&gate);
  return work(result);
}

/// Once the FIFO opens: work in this thread, an older one, a newer one and a child.
static void family(const char* fifo) {
  pthread_t older, newer;
  pthread_barrier_init(&gate, NULL, 2);
  require(pthread_create(&older, NULL, work_after_gate, NULL) == 0, "pthread_create");
  require(open(fifo, O_RDONLY) >= 0, fifo);
  work_after_gate(NULL);
  require(pthread_create(&newer, NULL, work, NULL) == 0, "pthread_create");
  pthread_join(older, NULL);
  pthread_join(newer, NULL);
  if (fork() == 0) _exit(work(NULL) != NULL);
  wait(NULL);
}

/// Becomes nobody, with those of "bpf" and "perfmon" that `names` has.
static void keep_only(const char* names) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2] = {0};
  const unsigned kept = (strstr(names, "bpf") ? CAP_TO_MASK(CAP_BPF) : 0) |
                        (strstr(names, "perfmon") ? CAP_TO_MASK(CAP_PERFMON) : 0);
  sets[1].effective = sets[1].permitted = sets[1].inheritable = kept;
  require(prctl(PR_SET_KEEPCAPS, 1) == 0 && setgid(65534) == 0 && setuid(65534) == 0, "setuid");
  require(syscall(SYS_capset, &header, sets) == 0, "capset");
  for (int capability = CAP_PERFMON; capability <= CAP_BPF; ++capability) {
    if (!(kept & CAP_TO_MASK(capability))) continue;
    require(prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0, "prctl");
  }
}

static void filter_bpf(void) {
  struct sock_filter rules[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_bpf, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
  require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0, "seccomp");
}

/// How many programs, maps and links the kernel has. Whatever is pinned is among them.
static int loaded(void) {
  const int commands[] = {BPF_PROG_GET_NEXT_ID, BPF_MAP_GET_NEXT_ID, BPF_LINK_GET_NEXT_ID};
  int count = 0;
  for (size_t kind = 0; kind < sizeof commands / sizeof *commands; ++kind) {
    union bpf_attr cursor;
    memset(&cursor, 0, sizeof cursor);
    for (; syscall(SYS_bpf, commands[kind], &cursor, sizeof cursor) == 0; ++count) {
      cursor.start_id = cursor.next_id;
    }
    require(errno == ENOENT, "bpf");
  }
  return count;
}

int main(int count, char** words) {
  require(count > 1 && getenv("PERFTALLY_LAB") != NULL, "this runs only in the lab");
  const char* task = words[1];
  if (strcmp(task, "work-in") == 0) {
    for (char** cgroup = words + 2; *cgroup; ++cgroup) {
      enter(*cgroup);
      work(NULL);
    }
    _exit(0);
  } else if (strcmp(task, "churn") == 0) {
    churn(words[2], atoi(words[3]));
  } else if (strcmp(task, "family") == 0) {
    family(words[2]);
  } else if (strcmp(task, "real-time") == 0) {
    require(sched_setscheduler(atoi(words[2]), SCHED_FIFO, &(struct sched_param){1}) == 0, task);
  } else if (strcmp(task, "loaded") == 0) {
    printf("%d\n", loaded());
  } else if (strcmp(task, "with") == 0) {
    keep_only(words[2]);
    require(execvp(words[3], words + 3) == 0, words[3]);
  } else {
    require(strcmp(task, "filtered") == 0, task);
    filter_bpf();
    require(execvp(words[2], words + 2) == 0, words[2]);
  }
  return 0;
}
