/* Regions of known length on the soft engine, through the C interface. */

#include <inttypes.h>
#include <perftally/perftally.h>
#include <stdio.h>
#include <string.h>

#define NOPS(n) __asm__ volatile(".rept " #n "\n nop\n .endr")

static const char* const events = "instructions,branches,conditional-branches,loads,stores,atomics";

static void show_count(const perftally_count* count) {
  const int plain = count->status == PERFTALLY_EXACT && strcmp(count->engine, "soft") == 0;
  printf(" %" PRIu64 "%s", count->value, plain && count->flags == 0 ? "" : "?");
}

static void show(const char* name, perftally_counters* counters) {
  printf("%s", name);
  for (size_t index = 0; index < perftally_size(counters); ++index) {
    perftally_count count = {sizeof count};
    perftally_get(counters, index, &count);
    show_count(&count);
  }
  printf("\n");
}

static void empty(void* ignored) { (void)ignored; }

static void thousand(void* ignored) {
  (void)ignored;
  NOPS(1000);
}

static int named_region(const perftally_options* options) {
  if (perftally_regions_configure("instructions", options, NULL) != 0) return 1;
  perftally_region_begin("named");
  NOPS(7);
  perftally_region_end();

  perftally_regions* regions = perftally_regions_read();
  perftally_count count = {sizeof count};
  const int code = perftally_regions_count(regions, 0, 0, &count, NULL);
  printf("named");
  if (code == 0) show_count(&count);
  printf("\n");
  perftally_regions_free(regions);
  return code;
}

int main(void) {
  const perftally_options options = {sizeof options, .engine = PERFTALLY_ENGINE_SOFT};
  perftally_counters* counters = perftally_open(events, &options, NULL);
  if (counters == NULL) return 1;

  perftally_start(counters);
  perftally_stop(counters);
  show("bare", counters);
  perftally_start(counters);
  NOPS(1000);
  perftally_stop(counters);
  show("bare", counters);
  perftally_measure(counters, empty, NULL);
  show("measure", counters);
  perftally_measure(counters, thousand, NULL);
  show("measure", counters);
  perftally_close(counters);
  return named_region(&options);
}
