// Prints PAPI's instructions and branches for loops of one and three million passes.

#include <papi.h>
#include <perfmon/pfmlib.h>

#include "events.h"

void fail(const char* check, const char* file, int line) {
  printf("%s:%d: %s\n", file, line, check);
  exit(1);
}

/// PAPI offers no event at all on a CPU that is newer than its libpfm.
static int libpfm_knows_this_cpu(void) {
  CHECK(pfm_initialize() == PFM_SUCCESS);
  int known = 0;
  for (pfm_pmu_t pmu = PFM_PMU_NONE; pmu < PFM_PMU_MAX; ++pmu) {
    pfm_pmu_info_t info = {.size = sizeof info};
    if (pfm_get_pmu_info(pmu, &info) == PFM_SUCCESS && info.is_present)
      known |= info.type == PFM_PMU_TYPE_CORE;
  }
  return known;
}

int main(void) {
  CHECK(PAPI_library_init(PAPI_VER_CURRENT) == PAPI_VER_CURRENT);
  if (!libpfm_knows_this_cpu()) {
    puts("PAPI's libpfm does not know this CPU");
    return 77;
  }
  int set = PAPI_NULL;
  CHECK(PAPI_create_eventset(&set) == PAPI_OK);
  CHECK(PAPI_add_named_event(set, "perf::INSTRUCTIONS") == PAPI_OK);
  CHECK(PAPI_add_named_event(set, "perf::BRANCHES") == PAPI_OK);

  // The first round binds PAPI's symbols.
  const uint64_t passes[] = {1, 1000000, 3000000};
  for (int round = 0; round < 3; ++round) {
    long long counts[2];
    CHECK(PAPI_start(set) == PAPI_OK);
    spin(passes[round]);
    CHECK(PAPI_stop(set, counts) == PAPI_OK);
    if (round > 0) printf("%lld %lld\n", counts[0], counts[1]);
  }
  return 0;
}
