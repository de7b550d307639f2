/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "reservation.h"

#include <asm/nmi.h>
#include <linux/spinlock.h>

#include "pmu/registers.h"

static DEFINE_RAW_SPINLOCK(lock);
static unsigned users;
/* The counters that are reserved, at the addresses that were used. */
static struct pmu_layout reserved;

/* The kernel tracks Intel's counters only by their legacy MSR addresses. A reservation of any
 * other address always succeeds, and has no effect. */
static struct pmu_layout as_the_kernel_knows(struct pmu_layout layout) {
  if (layout.vendor == PMU_INTEL) {
    layout.scheme = PMU_INTEL_V2;
    layout.traits &= ~PMU_FULL_WIDTH_WRITES;
  }
  layout.counters &= PMU_ALL_GENERAL;
  return layout;
}

static bool take(unsigned counter) {
  if (!reserve_perfctr_nmi(pmu_count_address(&reserved, counter))) return false;
  if (reserve_evntsel_nmi(pmu_select_address(&reserved, counter))) return true;
  release_perfctr_nmi(pmu_count_address(&reserved, counter));
  return false;
}

static void give_back(uint64_t counters) {
  for (; counters != 0; counters &= counters - 1) {
    release_evntsel_nmi(pmu_select_address(&reserved, __ffs64(counters)));
    release_perfctr_nmi(pmu_count_address(&reserved, __ffs64(counters)));
  }
}

static bool take_all(const struct pmu_layout* layout) {
  reserved = as_the_kernel_knows(*layout);
  for (uint64_t left = reserved.counters; left != 0; left &= left - 1) {
    if (take(__ffs64(left))) continue;
    give_back(reserved.counters & ~left);
    return false;
  }
  return true;
}

bool perftally_reserve(const struct pmu_layout* layout) {
  unsigned long interrupts;
  bool ours;

  raw_spin_lock_irqsave(&lock, interrupts);
  ours = users != 0 || take_all(layout);
  if (ours) ++users;
  raw_spin_unlock_irqrestore(&lock, interrupts);
  return ours;
}

void perftally_unreserve(void) {
  unsigned long interrupts;

  raw_spin_lock_irqsave(&lock, interrupts);
  if (--users == 0) give_back(reserved.counters);
  raw_spin_unlock_irqrestore(&lock, interrupts);
}
