// fork, vfork and exec.

#include <fcntl.h>
#include <glob.h>
#include <linux/capability.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "scenario.h"

static char* show_names[] = {"another name", "own_names", "", "two words", NULL};
static volatile int shared;

static void change_and_exit(void) {
  shared = 1;
  _exit(3);
}

SCENARIO(fork_copies_memory) { CHECK(status_of_fork(change_and_exit) == 3 && shared == 0); }

SCENARIO(vfork_shares_memory) {
  for (int round = 0; round < 20; ++round) {
    shared = 0;
    const pid_t child = vfork();
    if (child == 0) change_and_exit();
    CHECK(shared == 1 && status_of(child) == 3);
  }
}

static void note(int signal) { shared = signal; }

SCENARIO(vfork_child_has_its_own_handlers) {
  signal(SIGUSR1, note);
  const pid_t child = vfork();
  if (child == 0) {
    signal(SIGUSR1, SIG_DFL);
    execv(words[0], show_names);
    _exit(1);
  }
  CHECK(status_of(child) == 0);
  CHECK(raise(SIGUSR1) == 0 && shared == SIGUSR1);
}

static int change_and_return(void* status) {
  shared = 1;
  return *(int*)status;
}

SCENARIO(clone_shares_memory_and_runs_alongside) {
  static char stack[1 << 16];
  int status = 5;
  const pid_t child = clone(change_and_return, stack + sizeof stack, CLONE_VM | SIGCHLD, &status);
  CHECK(status_of(child) == status && shared == 1);
}

SCENARIO(spawn_and_system) {
  pid_t child = 0;
  CHECK(posix_spawn(&child, "missing", NULL, NULL, show_names, environ) == ENOENT);
  CHECK(posix_spawn(&child, words[0], NULL, NULL, show_names, environ) == 0);
  CHECK(status_of(child) == 0);
  CHECK(system("echo from a shell; exit 4") == 4 << 8);
}

static void* exec_self(void* path) {
  execv(path, show_names);
  fail("execv", __FILE__, __LINE__);
}

SCENARIO(exec_from_a_thread) {
  pthread_t thread;
  CHECK(pthread_create(&thread, NULL, exec_self, words[0]) == 0);
  for (;;) shared = shared + 1;
}

SCENARIO(exec_of_proc_self_exe) { exec_self("/proc/self/exe"); }

static void exec_by_directory(void) {
  syscall(SYS_execveat, open("/proc/self", O_PATH), "exe",
          (char*[]){"me", "own_command_line", NULL}, environ, 0);
  fail("execveat", __FILE__, __LINE__);
}

SCENARIO(exec_of_proc_self_exe_by_other_names) {
  CHECK(status_of_fork(exec_by_directory) == 0);
  unlink("link");
  CHECK(symlink("/proc/self/exe", "link") == 0);
  exec_self("./link");
}

/// The files that an exec of ./locked, a script, has to read.
static const char* file_to_lock(int index) {
  const char* files[] = {"locked", words[0], "/lib64/ld-linux-x86-64.so.2", NULL};
  return files[index];
}

static void expect_locks(void) {
  for (int index = 0; file_to_lock(index) != NULL; ++index) {
    struct flock lock = {.l_type = F_WRLCK};
    CHECK(fcntl(open(file_to_lock(index), O_RDONLY), F_GETLK, &lock) == 0);
    CHECK(lock.l_type == F_RDLCK);
  }
}

static void write_file(const char* path, const char* text, mode_t mode) {
  const int file = open(path, O_WRONLY | O_CREAT | O_TRUNC, mode);
  CHECK(write(file, text, strlen(text)) == (ssize_t)strlen(text));
  close(file);
}

SCENARIO(exec_keeps_posix_locks) {
  if (strcmp(words[0], "./program") == 0) {
    CHECK(status_of_fork(expect_locks) == 0);
    return;
  }
  unlink("program");
  CHECK(symlink(words[0], "program") == 0);
  write_file("locked", "#!./program exec_keeps_posix_locks\n", 0755);
  for (int index = 0; file_to_lock(index) != NULL; ++index)
    CHECK(fcntl(open(file_to_lock(index), O_RDONLY), F_SETLK,
                &(struct flock){F_RDLCK, 0, 0, 0, 0}) == 0);
  CHECK(execl("./locked", "locked", (char*)8, NULL) == -1 && status_of_fork(expect_locks) == 0);
  CHECK(execl("./locked", "locked", NULL) == 0);
}

SCENARIO(exec_with_nothing_open) {
  CHECK(chdir("/") == 0);
  close(STDIN_FILENO);
  closefrom(3);
  char* arguments[] = {words[0], "own_descriptors", NULL};
  CHECK(execve(words[0], arguments, NULL) == 0);
}

SCENARIO(exec_of_a_descriptor) {
  // Not own_names: kernels differ in the name that they give this process.
  char* arguments[] = {"another name", "own_executable", NULL};
  CHECK(fexecve(open(words[0], O_RDONLY | O_CLOEXEC), arguments, environ) == 0);
}

SCENARIO(exec_of_a_memory_file) {
  const int copy = memfd_create("copy", MFD_CLOEXEC);
  CHECK(sendfile(copy, open(words[0], O_RDONLY | O_CLOEXEC), NULL, 1 << 30) > 0);
  char* arguments[] = {"copy", "own_descriptors", NULL};
  CHECK(fexecve(copy, arguments, environ) == 0);
}

SCENARIO(exec_keeps_the_state_of_signals) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGUSR1);
  sigaddset(&set, SIGSEGV);
  sigprocmask(SIG_BLOCK, &set, NULL);
  raise(SIGUSR1);
  signal(SIGUSR2, SIG_IGN);
  signal(SIGFPE, SIG_IGN);
  signal(SIGTERM, note);
  CHECK(execl(words[0], words[0], "own_signal_state", NULL) == 0);
}

static int exec_error(const char* path, char* const* arguments) {
  execve(path, arguments, environ);
  return errno;
}

SCENARIO(exec_fails_and_returns) {
  write_file("plain", "#!/bin/sh\n", 0644);
  write_file("text", "no first line\n", 0755);
  write_file("cut", "\177ELF\2\1\1", 0755);
  write_file("orphan", "#!/missing\n", 0755);
  write_file("circle", "#!./circle\n", 0755);
  CHECK(exec_error("missing", show_names) == ENOENT);
  CHECK(exec_error("", show_names) == ENOENT);
  CHECK(exec_error("plain/below", show_names) == ENOTDIR);
  CHECK(exec_error("plain", show_names) == EACCES);
  CHECK(exec_error(".", show_names) == EACCES);
  CHECK(exec_error("text", show_names) == ENOEXEC);
  CHECK(exec_error("cut", show_names) == ENOEXEC);
  CHECK(exec_error("orphan", show_names) == ENOENT);
  CHECK(exec_error("circle", show_names) == ELOOP);

  static char huge[1 << 18];
  char* too_long[] = {words[0], memset(huge, 'x', sizeof huge - 1), NULL};
  CHECK(exec_error(words[0], too_long) == E2BIG);
  char* wild[] = {words[0], (char*)8, NULL};
  CHECK(exec_error((char*)8, show_names) == EFAULT);
  CHECK(exec_error(words[0], (char**)8) == EFAULT);
  CHECK(exec_error(words[0], wild) == EFAULT);
}

/// Starts the scenario again from ./copy, and returns in that.
static void continue_in_a_copy(void) {
  if (strcmp(words[0], "./copy") == 0) return;
  unlink("copy");
  const int copy = open("copy", O_WRONLY | O_CREAT, 0755);
  CHECK(sendfile(copy, open(words[0], O_RDONLY | O_CLOEXEC), NULL, 1 << 30) > 0);
  close(copy);
  CHECK(execl("./copy", "./copy", words[1], NULL) == 0);
}

SCENARIO(exec_of_proc_self_exe_once_it_is_unlinked) {
  glob_t mapped;
  if (glob("/proc/self/map_files/*", 0, NULL, &mapped) != 0 || access(mapped.gl_pathv[0], F_OK))
    skip("/proc/self/map_files needs CAP_SYS_ADMIN");
  continue_in_a_copy();
  struct stat real;
  struct stat seen;
  CHECK(stat("copy", &real) == 0 && unlink("copy") == 0);
  CHECK(fstat(open("/proc/self/exe", O_RDONLY), &seen) == 0 && seen.st_ino == real.st_ino);
  CHECK(execl("/proc/self/exe", "again", "own_command_line", NULL) == 0);
}

/// The exec may fail, as the old file cannot always be reached.
static void exec_self_or_return(void) {
  close(STDOUT_FILENO);
  execl("/proc/self/exe", "lists its scenarios", NULL);
}

static void close_map_files(void) {
  struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
  struct __user_cap_data_struct sets[2];
  CHECK(syscall(SYS_capget, &header, sets) == 0);
  sets[0].effective &= ~CAP_TO_MASK(CAP_SYS_ADMIN);
  sets[1].effective &= ~CAP_TO_MASK(CAP_CHECKPOINT_RESTORE);
  CHECK(syscall(SYS_capset, &header, sets) == 0);
}

static void close_map_files_and_exec_self(void) {
  close_map_files();
  exec_self_or_return();
}

static void expect_exec_of_self(void) {
  close_map_files();
  CHECK(execl("/proc/self/exe", "again", "own_descriptors", NULL) == 0);
}

SCENARIO(exec_of_proc_self_exe_needs_no_privilege_once_it_has_unlinked_itself) {
  continue_in_a_copy();
  CHECK(unlink("copy") == 0 && status_of_fork(expect_exec_of_self) == 0);
}

SCENARIO(exec_of_proc_self_exe_never_runs_its_replacement) {
  continue_in_a_copy();
  write_file("new", "#!/bin/sh\nexit 9\n", 0755);
  CHECK(rename("new", "copy") == 0);
  CHECK(status_of_fork(exec_self_or_return) == 0);
  CHECK(status_of_fork(close_map_files_and_exec_self) == 0);
}
