// Processes under limits, filters and sandboxes.

#include <dirent.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

static void exec_scenario(const char* name) { CHECK(execl(words[0], words[0], name, NULL) == 0); }
static void show_names(void) { exec_scenario("own_names"); }

static void limit(int resource, rlim_t value) {
  CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void* nothing(void* unused) { return unused; }

static void use_memory(size_t size) {
  CHECK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
}

SCENARIO(partial_under_a_low_address_limit) {
  limit(RLIMIT_AS, 100 << 20);
  use_memory(20 << 20);
  CHECK(status_of_fork(show_names) == 0);
}

SCENARIO(partial_when_the_program_needs_all_of_its_limit) {
  limit(RLIMIT_DATA, 1000 << 20);
  for (int piece = 0; piece < 9; ++piece) use_memory(100 << 20);
}

SCENARIO(partial_when_threads_need_all_of_the_limit) {
  limit(RLIMIT_AS, 300 << 20);
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (int made = 0; made < 40; ++made) {
    pthread_t thread;
    CHECK(pthread_create(&thread, &small, (void* (*)(void*))(void*)pause, NULL) == 0);
  }
}

SCENARIO(a_high_limit_changes_nothing) {
  limit(RLIMIT_AS, 4UL << 30);
  limit(RLIMIT_FSIZE, 1 << 16);
  CHECK(mmap(NULL, 8UL << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, nothing, NULL) == 0 && pthread_join(thread, NULL) == 0);
  show_names();
}

SCENARIO(all_memory_is_locked_within_the_usual_limit) {
  if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){8 << 20, 8 << 20}) != 0) skip("ulimit -l is low");
  CHECK(geteuid() != 0 || setuid(65534) == 0);
  char* page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mlockall(MCL_CURRENT | MCL_FUTURE) != 0) skip("the program itself is too large to lock");
  CHECK(madvise(page, 1, MADV_DONTNEED) == -1);  // It is locked.
  CHECK(munlockall() == 0);
  use_memory(8 << 20);
  CHECK(mlockall(MCL_CURRENT) == -1 && errno == ENOMEM);
}

SCENARIO(partial_with_few_descriptors) {
  closefrom(3);
  limit(RLIMIT_NOFILE, 5);
  show_names();
}

static void exec_script(void) { CHECK(execl("./script", "name", "a word", NULL) == 0); }
static void exec_own_file(void) {
  CHECK(execl("/proc/self/exe", "me", "own_descriptors", NULL) == 0);
}

SCENARIO(partial_without_writable_code) {
  enum { set_mdwe = 65, refuse_exec_gain = 1 };
  FILE* script = fopen("script", "w");
  fputs("#!/bin/sh -e\necho $0 $1; grep SigBlk /proc/self/status\n", script);
  CHECK(fclose(script) == 0 && chmod("script", 0755) == 0);
  if (prctl(set_mdwe, refuse_exec_gain, 0, 0, 0) != 0) skip("there is no PR_SET_MDWE");
  CHECK(status_of_fork(show_names) == 0 && status_of_fork(exec_script) == 0);
  CHECK(status_of_fork(exec_own_file) == 0);
}

static void filter(unsigned call, unsigned action) {
  struct sock_filter steps[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1), BPF_STMT(BPF_RET | BPF_K, action),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){4, steps}) == 0);
}

static unsigned forbidden;

/// Makes none of the forbidden calls itself.
static void work_under_filter(void) {
  const pid_t self = getpid();  // Under a filter it could be -1, which to kill(2) is everyone.
  filter(forbidden, SECCOMP_RET_KILL_PROCESS);
  signal(SIGUSR1, (void (*)(int))(void*)nothing);
  CHECK(kill(self, SIGUSR1) == 0 && status_of_fork(show_names) == 0);
}

SCENARIO(partial_under_a_filter_that_forbids_our_calls) {
  const unsigned calls[] = {SYS_mremap, SYS_gettid, SYS_execveat, SYS_pipe2, SYS_fgetxattr};
  for (size_t index = 0; index < sizeof calls / sizeof *calls; ++index) {
    forbidden = calls[index];
    CHECK(status_of_fork(work_under_filter) == 0);
  }
}

static void write_in_strict_mode(void) {
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
  syscall(SYS_exit, write(STDOUT_FILENO, "strict\n", 7));
}

SCENARIO(partial_in_strict_mode) {
  if (prctl(PR_GET_SECCOMP) != 0) skip("strict mode cannot follow a filter");
  CHECK(status_of_fork(write_in_strict_mode) == 7);
}

SCENARIO(a_filter_on_other_calls_changes_nothing) {
  filter(SYS_socket, SECCOMP_RET_KILL_PROCESS);
  filter(SYS_stat, SECCOMP_RET_KILL_PROCESS);  // glibc has not used it for years.
  filter(SYS_madvise, SECCOMP_RET_ERRNO | EPERM);
  show_names();
}

SCENARIO(a_filter_on_execve_holds) {
  filter(SYS_execve, SECCOMP_RET_ERRNO | EPERM);
  CHECK(execl("/bin/false", "false", NULL) == -1 && errno == EPERM);
}

SCENARIO(landlock_can_forbid_an_exec) {
  const struct landlock_ruleset_attr rules = {.handled_access_fs = LANDLOCK_ACCESS_FS_EXECUTE};
  const long set = syscall(SYS_landlock_create_ruleset, &rules, sizeof rules, 0);
  if (set < 0) skip("there is no Landlock here");
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(syscall(SYS_landlock_restrict_self, set, 0) == 0);
  CHECK(execl("/bin/false", "false", NULL) == -1 && errno == EACCES);
}

static void enter_user_namespace(void) {
  if (unshare(CLONE_NEWUSER) != 0) skip("user namespaces are refused here");
}

static void show_descriptors(void) { exec_scenario("own_descriptors"); }

SCENARIO(a_sandbox_has_no_descriptors_of_ours) {
  closefrom(3);
  enter_user_namespace();
  for (int descriptor = 3; descriptor < 5000; ++descriptor)
    CHECK(fcntl(descriptor, F_GETFD) == -1 && close(descriptor) == -1);
  closefrom(3);
  CHECK(status_of_fork(show_descriptors) == 0);
  // Whatever their numbers are, the program can have them.
  for (int descriptor = 3; descriptor < 4200 && dup2(STDIN_FILENO, descriptor) >= 0; ++descriptor)
    CHECK(close(descriptor) == 0);
  show_descriptors();
}

SCENARIO(a_sandbox_can_open_as_many_files) {
  closefrom(3);
  CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 256}) == 0);
  enter_user_namespace();
  int opened = 0;
  while (dup(STDIN_FILENO) >= 0) ++opened;
  CHECK(opened == 61);
  closefrom(3);
  show_descriptors();
}

SCENARIO(a_sandbox_runs_its_own_file_again) {
  enter_user_namespace();
  CHECK(status_of_fork(exec_own_file) == 0);
  exec_scenario("own_executable");
}
