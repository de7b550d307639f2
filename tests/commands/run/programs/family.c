// Threads, children and execs.

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>

#include "events.h"

static int open_inherited(void) {
  Attributes attributes = instructions();
  attributes.inherit = 1;
  attributes.disabled = 0;
  return open_alone(attributes);
}

/// Starting a thread or a program takes less than this.
enum { million = 1000000 };
static uint64_t millions(int counter) { return value_of(counter) / million; }

static void* spin_two_million(void* unused) {
  spin(million);
  return unused;
}

SCENARIO(only_later_threads_inherit) {
  Attributes own = instructions();
  own.disabled = 0;
  const int alone = open_alone(own);
  pthread_t threads[9];
  CHECK(pthread_create(&threads[8], NULL, spin_two_million, NULL) == 0);
  const int counter = open_inherited();
  for (int index = 0; index < 8; ++index)
    CHECK(pthread_create(&threads[index], NULL, spin_two_million, NULL) == 0);
  for (int index = 0; index < 9; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
  CHECK(millions(counter) == 16 && millions(alone) == 0);
}

static void* count_often(void* unused) {
  const int counter = open_alone(instructions());
  for (uint64_t round = 1; round <= 500; ++round) {
    count_loop(counter, 100);
    CHECK(value_of(counter) == 403 * round);
  }
  return unused;
}

static void count_in_threads(void) {
  pthread_t threads[3];
  for (int index = 0; index < 3; ++index)
    CHECK(pthread_create(&threads[index], NULL, count_often, NULL) == 0);
  for (int index = 0; index < 3; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
}

SCENARIO(threads_and_processes_count_at_once) {
  const pid_t child = fork();
  count_in_threads();
  if (child == 0) _exit(0);
  CHECK(status_of(child) == 0);
}

/// The child has run two million instructions, and waits to be killed.
static pid_t start_idle_child(void) {
  int ends[2];
  char byte = 0;
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    spin(million);
    CHECK(write(ends[1], &byte, 1) == 1);
    for (;;) pause();
  }
  CHECK(read(ends[0], &byte, 1) == 1);
  return child;
}

SCENARIO(a_child_counts_alive_and_killed) {
  const int counter = open_inherited();
  const pid_t child = start_idle_child();
  CHECK(millions(counter) == 2);
  CHECK(kill(child, SIGKILL) == 0 && status_of(child) == 128 + SIGKILL);
  CHECK(millions(counter) == 2);
  const pid_t unread = start_idle_child();
  CHECK(kill(unread, SIGKILL) == 0 && status_of(unread) == 128 + SIGKILL);
  usleep(250000);  // The tool frees its sheet.
  CHECK(millions(counter) == 4);
}

/// Some die with the table's lock held.
SCENARIO(killed_readers_block_no_one) {
  const int counter = open_alone(instructions());
  for (uint64_t round = 1; round <= 20; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      for (;;) value_of(counter);
    }
    usleep(3000);
    CHECK(kill(child, SIGKILL) == 0 && status_of(child) == 128 + SIGKILL);
    count_loop(counter, 1);
    CHECK(value_of(counter) == 7 * round);
  }
}

SCENARIO(a_full_table_gives_errors) {
  const struct rlimit room = {4200, 4200};
  if (setrlimit(RLIMIT_NOFILE, &room) != 0) skip("needs 4,200 descriptors");
  Attributes attributes = instructions();
  attributes.inherit = 1;
  int last = -1;
  for (int index = 0; index < 4096; ++index) last = open_alone(attributes);
  CHECK(try_open(attributes, 0, -1, -1) == -EMFILE);
  CHECK(try_open(event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK), 0, -1, -1) >= 0);
  pid_t children[7];
  for (int index = 0; index < 7; ++index) children[index] = start_idle_child();
  const pid_t eighth = fork();
  if (eighth == 0) _exit(0);
  const int error = errno;
  for (int index = 0; index < 7; ++index)
    CHECK(kill(children[index], SIGKILL) == 0 && status_of(children[index]) == 128 + SIGKILL);
  CHECK(eighth == -1 && error == ENOMEM);
  usleep(250000);  // The tool frees their sheets.
  const pid_t later = start_idle_child();
  CHECK(kill(later, SIGKILL) == 0 && status_of(later) == 128 + SIGKILL);
  count_loop(last, 10);
  CHECK(value_of(last) == 43);
}

SCENARIO(spawned_programs_inherit) {
  const int counter = open_inherited();
  pid_t child = 0;
  char* arguments[] = {"./million", NULL};
  for (int round = 0; round < 3; ++round)
    CHECK(posix_spawn(&child, *arguments, NULL, NULL, arguments, NULL) == 0 && !status_of(child));
  CHECK(millions(counter) == 3);
}

SCENARIO(an_exec_may_remove_the_event) {
  Attributes attributes = instructions();
  attributes.disabled = 0;
  attributes.inherit = attributes.remove_on_exec = 1;
  const int counter = open_alone(attributes);
  const pid_t child = fork();
  if (child == 0) {
    spin(million);
    execl("./million", "./million", NULL);
  }
  CHECK(status_of(child) == 0 && millions(counter) == 2);
}

/// It could not start before the child's next system call, and would read too little.
SCENARIO(a_model_is_refused_for_a_child_unless_it_waits_for_the_exec) {
  Attributes misses = event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES);
  int ends[2];
  char byte = 0;
  CHECK(pipe2(ends, O_CLOEXEC) == 0);
  const pid_t child = fork();
  if (child == 0 && read(ends[0], &byte, 1) == 1) execl("./million", "./million", NULL);
  CHECK(try_open(misses, child, -1, -1) < 0);
  misses.enable_on_exec = 1;
  const int leader = try_open(misses, child, -1, -1);
  misses.enable_on_exec = misses.disabled = 0;
  const int member = try_open(misses, child, -1, leader);
  CHECK(write(ends[1], &byte, 1) == 1 && status_of(child) == 0);
  CHECK(value_of(leader) > 0 && value_of(member) == value_of(leader));
}

/// As `perf stat` does it.
SCENARIO(a_child_is_counted_from_its_exec) {
  Attributes attributes = instructions();
  attributes.enable_on_exec = attributes.inherit = 1;
  for (int round = 0; round < 10; ++round) {
    int ends[2];
    char byte = 0;
    CHECK(pipe2(ends, O_CLOEXEC) == 0);
    const pid_t child = fork();
    if (child == 0 && read(ends[0], &byte, 1) == 1) execl("./million", "./million", NULL);
    const int counter = try_open(attributes, child, -1, -1);
    CHECK(write(ends[1], &byte, 1) == 1 && status_of(child) == 0);
    CHECK(value_of(counter) == 1000001);
  }
}
