/* Counts one piece of work from C. */

#include <inttypes.h>
#include <perftally/perftally.h>
#include <stdio.h>

static volatile char buffer[1 << 20];

int main(void) {
  perftally_error error;
  perftally_counters* counters = perftally_open("instructions:u,page-faults", NULL, &error);
  if (counters == NULL) {
    fprintf(stderr, "%s; %s\n", error.cause, error.fix);
    return 1;
  }

  perftally_start(counters);
  for (size_t at = 0; at < sizeof buffer; ++at) buffer[at] = 1;
  perftally_stop(counters);

  for (size_t index = 0; index < perftally_size(counters); ++index) {
    perftally_count count = {.size = sizeof count};
    perftally_get(counters, index, &count);
    if (count.status == PERFTALLY_UNAVAILABLE) {
      printf("%s: %s\n", count.event, count.reason);
    } else {
      printf("%s: %" PRIu64 "\n", count.event, count.value);
    }
  }
  perftally_close(counters);
  return 0;
}
