/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Source: arch/x86/include/asm/msr-index.h and perf_event.h in Linux. */
#include "registers.h"

#define INTEL_FULL_WIDTH_COUNT 0x4c1
#define INTEL_FIXED_CONTROL 0x38d

/* The addresses of counter 0, and the stride to the next counter. */
struct addresses {
  uint32_t count, select, fixed_count, step;
  struct pmu_globals globals;
};

static const struct addresses schemes[] = {
    [PMU_INTEL_V2] = {.count = 0xc1,
                      .select = 0x186,
                      .fixed_count = 0x309,
                      .step = 1,
                      .globals = {.control = 0x38f, .status = 0x38e, .clear = 0x390}},
    [PMU_INTEL_V6] = {.count = 0x1900,
                      .select = 0x1901,
                      .fixed_count = 0x1980,
                      .step = 4,
                      .globals = {.control = 0x38f, .status = 0x38e, .clear = 0x390}},
    [PMU_AMD_LEGACY] = {.count = 0xc0010004, .select = 0xc0010000, .step = 1},
    [PMU_AMD_CORE] = {.count = 0xc0010201, .select = 0xc0010200, .step = 2},
    [PMU_AMD_V2] = {.count = 0xc0010201,
                    .select = 0xc0010200,
                    .step = 2,
                    .globals = {.control = 0xc0000301, .status = 0xc0000300, .clear = 0xc0000302}},
};

static bool exists(const struct pmu_layout* layout, unsigned counter) {
  return counter < PMU_COUNTERS && (layout->counters & PMU_BIT(counter)) != 0;
}

uint32_t pmu_count_address(const struct pmu_layout* layout, unsigned counter) {
  const struct addresses* first = &schemes[layout->scheme];

  if (!exists(layout, counter)) return 0;
  if (counter >= PMU_FIXED) return first->fixed_count + (counter - PMU_FIXED) * first->step;
  if (layout->scheme == PMU_INTEL_V2 && (layout->traits & PMU_FULL_WIDTH_WRITES) != 0) {
    return INTEL_FULL_WIDTH_COUNT + counter;
  }
  return first->count + counter * first->step;
}

uint32_t pmu_select_address(const struct pmu_layout* layout, unsigned counter) {
  const struct addresses* first = &schemes[layout->scheme];

  if (!exists(layout, counter)) return 0;
  return counter < PMU_FIXED ? first->select + counter * first->step : INTEL_FIXED_CONTROL;
}

struct pmu_globals pmu_global_addresses(const struct pmu_layout* layout) {
  return schemes[layout->scheme].globals;
}

int pmu_counter_at(const struct pmu_layout* layout, uint32_t address) {
  for (unsigned counter = 0; address != 0 && counter < PMU_COUNTERS; ++counter) {
    if (address == pmu_count_address(layout, counter)) return (int)counter;
  }
  return -1;
}

bool pmu_is_counter_register(const struct pmu_layout* layout, uint32_t address) {
  const struct pmu_globals globals = pmu_global_addresses(layout);

  if (address == 0) return false;
  for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) {
    if (address == pmu_select_address(layout, counter)) return true;
  }
  return pmu_counter_at(layout, address) >= 0 || address == globals.control ||
         address == globals.status;
}
