/* Regions of known length through the C interface. Usage: exact_c EVENTS */

#include <inttypes.h>
#include <perftally/perftally.h>
#include <stdio.h>

#define NOPS(n) __asm__ volatile(".rept " #n "\n nop\n .endr")

perftally_counters* global;

static void show(const char* name) {
  perftally_count count = {sizeof count};
  if (perftally_find(global, "instructions:u", &count) != 0) return;
  printf("%s.status %s\n", name, count.status == PERFTALLY_COUNTED ? "counted" : "other");
  printf("%s.flags %" PRIu32 "\n%s %" PRIu64 "\n", name, count.flags, name, count.value);
  printf("%s.raw %" PRIu64 "\n%s.bias %" PRIu64 "\n", name, count.raw, name, count.bias);
}

__attribute__((noinline)) static void through_an_argument(perftally_counters* counters) {
  perftally_start(counters);
  perftally_stop(counters);
}

__attribute__((noinline)) static void through_a_pointer(perftally_counters* volatile* counters) {
  perftally_start(*counters);
  perftally_stop(*counters);
}

static void bare_regions(int rounds) {
  perftally_counters* local = global;
  perftally_start(local);
  perftally_stop(local);
  show("bare.0");
  perftally_start(global);
  perftally_stop(global);
  show("bare.1");
  through_an_argument(local);
  show("bare.2");
  through_a_pointer(&global);
  show("bare.3");
  for (int round = 0; round < rounds; ++round) {
    perftally_start(local);
    perftally_stop(local);
  }
  show("bare.4");
}

#define BARE_NOPS(n)       \
  perftally_start(global); \
  NOPS(n);                 \
  perftally_stop(global);  \
  show("bare.nops" #n)

#define BODY(name, n)               \
  static void name(void* ignored) { \
    (void)ignored;                  \
    NOPS(n);                        \
  }
BODY(empty, 0)
BODY(one, 1)
BODY(ten, 10)
BODY(thousand, 1000)

#define MEASURE(body, name)              \
  perftally_measure(global, body, NULL); \
  show("measure." name)

int main(int argc, char** argv) {
  global = perftally_open(argv[1], NULL, NULL);
  if (global == NULL) return 1;
  printf("user_space %d\n", perftally_reads_in_user_space(global));
  bare_regions(argc);
  BARE_NOPS(1);
  BARE_NOPS(10);
  BARE_NOPS(1000);
  MEASURE(empty, "0");
  MEASURE(empty, "1");
  MEASURE(empty, "2");
  MEASURE(empty, "3");
  MEASURE(empty, "4");
  MEASURE(one, "nops1");
  MEASURE(ten, "nops10");
  MEASURE(thousand, "nops1000");
  perftally_close(global);
  return 0;
}
