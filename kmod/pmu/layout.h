/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Describes the counters of one CPU, from its CPUID. On a hybrid CPU they differ between cores. */
#ifndef PERFTALLY_PMU_LAYOUT_H
#define PERFTALLY_PMU_LAYOUT_H

#include "port.h"

#ifdef __cplusplus
extern "C" {
#endif

/* General counter i has the number i, and fixed counter i has the number PMU_FIXED + i. A set of
 * counters is a mask of those bit numbers, as in Intel's global control register. */
enum { PMU_FIXED = 32, PMU_COUNTERS = 48 };
#define PMU_BIT(number) ((uint64_t)1 << (number))
#define PMU_ALL_GENERAL ((uint64_t)0xffffffff)

/* Bits of an event-select register. */
#define PMU_USER PMU_BIT(16)
#define PMU_KERNEL PMU_BIT(17)
#define PMU_ANY_THREAD PMU_BIT(21)
#define PMU_INTERRUPT PMU_BIT(20)
#define PMU_ENABLE PMU_BIT(22)

enum pmu_vendor { PMU_OTHER_VENDOR, PMU_INTEL, PMU_AMD };

enum pmu_scheme {
  PMU_NONE,
  PMU_INTEL_V2, /* Architectural versions 2 to 5. */
  PMU_INTEL_V6,
  PMU_AMD_LEGACY,
  PMU_AMD_CORE,
  PMU_AMD_V2
};

enum pmu_trait {
  PMU_UNDER_HYPERVISOR = 1,
  PMU_HYBRID = 2,
  PMU_FULL_WIDTH_WRITES = 4, /* Otherwise a general counter takes 32 bits and extends the sign. */
  PMU_OWN_COUNTERS = 8,      /* CPUID describes this core, not just what all types share. */
  /* Errata. A hypervisor's own PMU driver works around them for its guests. */
  PMU_STARTS_UNRELIABLY = 16, /* A general counter needs a reset first: AAK100, AAP53, BD53. */
  PMU_SIBLING_LEAKS = 32,     /* Events D0 to D3 corrupt the other thread's: BJ122, BV98, HSD29. */
  PMU_TSX_TAKES_COUNTER_3 = 64, /* A transaction overwrites it. */
  PMU_MODEL_MASKED = 128        /* A VM's CPUID may not name the host's model. */
};

/* Part of the module's interface, so it has no padding and no pointers. */
struct pmu_layout {
  uint64_t counters;
  uint64_t select_bits; /* The event-select bits that a request may set. */
  uint32_t vendor;      /* pmu_vendor */
  uint32_t scheme;      /* pmu_scheme */
  uint32_t traits;      /* pmu_trait */
  uint32_t version;     /* Intel's architectural version. */
  uint32_t family, model, stepping;
  uint32_t core_type;     /* EAX of leaf 0x1A. */
  uint32_t absent_events; /* Intel's architectural events: EBX of leaf 0xA. */
  uint32_t general_width, fixed_width;
  uint32_t unused;
};

/* False, with the scheme PMU_NONE, if the CPU has no counters that we can program. Reads at most
 * one register, and none if `port->read` is null. */
bool pmu_describe(const struct pmu_port* port, struct pmu_layout* layout);

static inline bool pmu_is_atom(const struct pmu_layout* layout) {
  return layout->core_type >> 24 == 0x20;
}

/* The counters that no erratum makes unreliable. */
static inline uint64_t pmu_usable_counters(const struct pmu_layout* layout) {
  return layout->counters & ~((layout->traits & PMU_TSX_TAKES_COUNTER_3) != 0 ? PMU_BIT(3) : 0);
}

/* A mask as wide as the counter. */
static inline uint64_t pmu_mask(const struct pmu_layout* layout, unsigned counter) {
  const uint32_t width = counter < PMU_FIXED ? layout->general_width : layout->fixed_width;
  return width < 64 ? PMU_BIT(width) - 1 : ~(uint64_t)0;
}

/* `count`, cut to the bits that a write to this counter accepts. */
static inline uint64_t pmu_writable(const struct pmu_layout* layout, unsigned counter,
                                    uint64_t count) {
  const bool takes_all = counter >= PMU_FIXED || (layout->traits & PMU_FULL_WIDTH_WRITES) != 0;
  return count & (takes_all ? pmu_mask(layout, counter) : 0xffffffff);
}

/* Widens a reading to 64 bits across wrap-arounds, given the previous widened `total`. */
static inline uint64_t pmu_extend(uint64_t total, uint64_t count, uint64_t mask) {
  return total + ((count - total) & mask);
}

/* Whether three readings of a counter are in order, allowing for a wrap-around. */
static inline bool pmu_lies_between(uint64_t first, uint64_t second, uint64_t third,
                                    uint64_t mask) {
  return ((second - first) & mask) <= ((third - first) & mask);
}

/* Whether a counter that rises by at most `most_per_ns` can have risen by `count` in that time. If
 * not, someone wrote to it. */
static inline bool pmu_is_plausible(uint64_t count, uint64_t elapsed_ns, uint64_t most_per_ns) {
  const uint64_t slack_ns = 100000; /* For a coarse clock. */
  return count / most_per_ns <= elapsed_ns + slack_ns;
}

static inline uint32_t pmu_rdpmc_operand(unsigned counter) {
  return counter < PMU_FIXED ? counter : 1U << 30 | (counter - PMU_FIXED);
}

#ifdef __cplusplus
}
#endif

#endif
