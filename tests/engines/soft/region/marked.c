/* Usage: soft_marked STEP...
 * Runs a series of steps, each a letter and for some a number. */

#define _GNU_SOURCE
#include <perftally/perftally.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `calls` regions of 100 nops each, all of one name or each with its own. */
__attribute__((noinline)) void marked(long calls, int distinct) {
  char name[32] = "work";
  for (long call = 0; call < calls; ++call) {
    if (distinct) snprintf(name, sizeof name, "%ld", call);
    perftally_region_begin(name);
    __asm__ __volatile__(".rept 100; nop; .endr");
    perftally_region_end();
  }
}

static void* on_thread(void* calls) { return marked((long)calls, 0), NULL; }
static void on_counters(void* calls) { marked((long)calls, 0); }

static void in_counters(long calls) {
  perftally_counters* counters = perftally_open("instructions", NULL, NULL);
  perftally_measure(counters, on_counters, (void*)calls);
  perftally_count count = {sizeof count};
  perftally_get(counters, 0, &count);
  if (count.status == PERFTALLY_UNAVAILABLE) {
    puts(count.reason);
  } else {
    printf("%lu\n", (unsigned long)count.value);
  }
  perftally_close(counters);
}

/* For `stat --control fd:8,9`. */
static void control(const char* command) {
  char ack[8];
  if (dprintf(8, "%s\n", command) < 0 || read(9, ack, sizeof ack) <= 0) exit(3);
}

int main(int argc, char** argv) {
  for (int step = 1; step < argc; ++step) {
    const char letter = argv[step][0];
    const long number = atol(argv[step] + 1);
    pthread_t thread;
    if (letter == 'r' || letter == 'n') marked(number, letter == 'n');
    if (letter == 'c') in_counters(number);
    if (letter == 'e' || letter == 'd') control(letter == 'e' ? "enable" : "disable");
    if (letter == '(') perftally_region_begin("outer");
    if (letter == ')') perftally_region_end();
    if (letter == 'u' && setuid((uid_t)number) != 0) return 4;
    if (letter == 'o' && fork() != 0) return 0; /* The rest is an orphan's. */
    if (letter == 'w') usleep((useconds_t)number * 1000);
    if (letter == 'l') perftally_regions_free(perftally_regions_read());
    if (letter == 't' && pthread_create(&thread, NULL, on_thread, (void*)number) == 0)
      pthread_join(thread, NULL);
  }
}
