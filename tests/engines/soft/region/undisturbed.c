/* Usage: soft_undisturbed CASE ENGINE
 * Does to the library what a program may do to its own code, and prints "ok" if nothing changed. */

#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <perftally/perftally.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static const char events[] = "instructions,page-faults:u";
static perftally_options options = {sizeof options};

static void check(int holds, const char* what) {
  if (!holds) printf("not so: %s\n", what), exit(1);
}

static void nothing(void* unused) { (void)unused; }

static void use_everything(void) {
  perftally_regions_configure(events, &options, NULL);
  perftally_counters* counters = perftally_open(events, &options, NULL);
  perftally_region_begin("outer");
  perftally_start(counters);
  perftally_stop(counters);
  perftally_measure(counters, nothing, NULL);
  perftally_region_end();
  perftally_count count = {sizeof count};
  perftally_metric metric = {sizeof metric};
  perftally_get(counters, 0, &count);
  perftally_find_metric(counters, "ipc", &metric);
  perftally_close(counters);
  perftally_regions_free(perftally_regions_read());
}

static int open_descriptors(void) {
  int count = 0;
  DIR* directory = opendir("/proc/self/fd");
  while (readdir(directory) != NULL) ++count;
  closedir(directory);
  return count;
}

static void* with_cancellation_pending(void* finished) {
  pthread_cancel(pthread_self());
  use_everything();
  *(int*)finished = 1;
  return NULL; /* The cancellation is still pending while the library cleans up. */
}

static void deferred(void) {
  const int before = open_descriptors();
  int finished = 0;
  void* result = &finished;
  pthread_t thread;
  pthread_create(&thread, NULL, with_cancellation_pending, &finished);
  pthread_join(thread, &result);
  check(finished && result == NULL, "no call was a cancellation point");
  check(open_descriptors() == before, "all descriptors were closed");
}

static atomic_int cleaned_up;
static void clean_up(void* unused) { (void)unused, ++cleaned_up; }

static void* until_cancelled(void* ready) {
  pthread_cleanup_push(clean_up, NULL);
  perftally_counters* counters = perftally_open(events, &options, NULL);
  *(perftally_counters * _Atomic*)ready = counters;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL); /* NOLINT(bugprone-*) */
  for (perftally_count count = {sizeof count};;) {
    perftally_region_begin("work");
    perftally_measure(counters, nothing, NULL);
    perftally_start(counters);
    perftally_stop(counters);
    perftally_region_end();
    perftally_get(counters, 0, &count);
  }
  pthread_cleanup_pop(0);
}

static void asynchronous(void) {
  enum { rounds = 60 };
  perftally_regions_configure(events, &options, NULL);
  for (int round = 0; round < rounds; ++round) {
    perftally_counters* _Atomic counters = NULL;
    pthread_t thread;
    pthread_create(&thread, NULL, until_cancelled, &counters);
    while (counters == NULL) usleep(100);
    usleep(round * 200);
    pthread_cancel(thread);
    pthread_join(thread, NULL);
    perftally_close(counters);
  }
  check(cleaned_up == rounds, "each thread ran its clean-up handler");
}

static void state(void) {
  sigset_t mask;
  sigemptyset(&mask);
  sigaddset(&mask, SIGUSR2);
  sigprocmask(SIG_SETMASK, &mask, NULL);
  dlopen("no such library", RTLD_NOW);
  errno = EDOM;
  use_everything();
  check(errno == EDOM, "errno is kept");
  check(dlerror() != NULL, "dlerror is kept");
  sigprocmask(SIG_SETMASK, NULL, &mask);
  check(sigismember(&mask, SIGUSR2) && !sigismember(&mask, SIGUSR1), "the mask is kept");
  int cancel_state = 0;
  pthread_setcancelstate(PTHREAD_CANCEL_ENABLE, &cancel_state);
  check(cancel_state == PTHREAD_CANCEL_ENABLE, "the thread can be cancelled");
}

static int reused_pipe[2];

static void reuse_all_descriptors(void* unused) {
  (void)unused;
  const char text[64] = {0};
  for (int fd = 3; fd < 100; ++fd) close(fd);
  check(pipe(reused_pipe) == 0 && write(reused_pipe[1], text, sizeof text) > 0, "a pipe is filled");
  close(reused_pipe[1]);
  while (dup(reused_pipe[0]) < 99) continue;
}

static void reused_descriptors(void) {
  perftally_counters* counters = perftally_open(events, &options, NULL);
  perftally_measure(counters, reuse_all_descriptors, NULL);
  perftally_measure(counters, nothing, NULL);
  perftally_count count = {sizeof count};
  perftally_get(counters, 1, &count);
  check(count.status == PERFTALLY_UNAVAILABLE, "the kernel's count is unavailable");
  perftally_close(counters);
  char text[64];
  check(read(reused_pipe[0], text, sizeof text) == sizeof text, "the pipe was not read");
  for (int fd = 3; fd < 100; ++fd) check(close(fd) == 0, "no descriptor was closed");
}

static void* set_up(void* done) {
  use_everything();
  *(atomic_int*)done = 1;
  return NULL;
}

static void forks_during_set_up(void) {
  atomic_int done = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, set_up, &done);
  for (int children = 0; children < 12 && !done; ++children) {
    if (fork() == 0) alarm(60), use_everything(), _exit(0);
  }
  pthread_join(thread, NULL);
  for (int status = 0; wait(&status) > 0;) check(status == 0, "each child could count");
}

static volatile sig_atomic_t handled;

static void handle(int signal) {
  (void)signal;
  /* NOLINTBEGIN(bugprone-signal-handler): that this is safe is what is tested. */
  perftally_region_begin("handler");
  ++handled;
  perftally_region_end();
  /* NOLINTEND(bugprone-signal-handler) */
}

static void signals(void) {
  perftally_regions_configure(events, &options, NULL);
  perftally_region_begin("outer");
  signal(SIGALRM, handle);
  struct itimerval once = {.it_value = {.tv_usec = 1}};
  uint64_t calls = 0;
  for (int round = 0; round < 2000; ++round) {
    once.it_value.tv_usec = 1 + round % 97;
    setitimer(ITIMER_REAL, &once, NULL);
    for (; handled == round; ++calls) {
      perftally_region_begin("work");
      perftally_region_end();
    }
  }
  perftally_region_end();

  perftally_regions* regions = perftally_regions_read();
  perftally_region region = {sizeof region};
  perftally_count count = {sizeof count};
  check(perftally_regions_size(regions) == 3, "there are three regions");
  for (size_t index = 1; perftally_regions_get(regions, index, &region) == 0; ++index) {
    check(region.calls == (strcmp(region.name, "work") == 0 ? calls : 2000), "no call is lost");
    perftally_regions_count(regions, index, 1, &count, NULL);
    check(count.status != PERFTALLY_UNAVAILABLE || count.reason[0] != 'i', count.reason);
    check(count.value < 1000, "the page faults are few");
  }
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  options.engine = strcmp(argv[2], "soft") == 0 ? PERFTALLY_ENGINE_SOFT : PERFTALLY_ENGINE_PERF;
  if (strcmp(argv[1], "deferred") == 0) deferred();
  if (strcmp(argv[1], "asynchronous") == 0) asynchronous();
  if (strcmp(argv[1], "state") == 0) state();
  if (strcmp(argv[1], "descriptors") == 0) reused_descriptors();
  if (strcmp(argv[1], "forks") == 0) forks_during_set_up();
  if (strcmp(argv[1], "signals") == 0) signals();
  puts("ok");
}
