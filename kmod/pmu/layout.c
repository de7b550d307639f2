/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "layout.h"

#include "events.h"
#include "lists.h"

#define EXTENDED 0x80000000U
#define PERF_CAPABILITIES 0x345

/* Event, unit mask, user, kernel, edge, invert and counter mask. The interrupt bit is excluded,
 * since we have no interrupt handler. */
#define COMMON_SELECT_BITS ((uint64_t)0xff87ffff)
#define INTEL_EQUAL PMU_BIT(36)
#define INTEL_UNIT_MASK_2 ((uint64_t)0xff << 40)
#define AMD_HIGH_EVENT_BITS ((uint64_t)0xf << 32)

static bool has(uint64_t value, unsigned position) { return (value >> position & 1) != 0; }
static uint64_t lowest(unsigned count) { return count < 32 ? PMU_BIT(count) - 1 : PMU_ALL_GENERAL; }

/* A leaf beyond the highest reads 0 here, whereas an Intel CPU would repeat its highest leaf. */
static struct pmu_cpuid leaf(const struct pmu_port* port, uint32_t number, uint32_t subleaf) {
  const struct pmu_cpuid none = {0, 0, 0, 0};
  if (number > port->cpuid(port->context, number & EXTENDED, 0).eax) return none;
  return port->cpuid(port->context, number, subleaf);
}

static void identify(const struct pmu_port* port, struct pmu_layout* layout) {
  const uint32_t vendor = port->cpuid(port->context, 0, 0).ebx; /* Its first four letters. */
  const struct pmu_cpuid version = leaf(port, 1, 0);

  if (vendor == 0x756e6547 /* Genu */) layout->vendor = PMU_INTEL;
  if (vendor == 0x68747541 /* Auth */ || vendor == 0x6f677948 /* Hygo */) layout->vendor = PMU_AMD;
  layout->stepping = version.eax & 0xf;
  layout->model = version.eax >> 4 & 0xf;
  layout->family = version.eax >> 8 & 0xf;
  if (layout->family == 0xf) layout->family += version.eax >> 20 & 0xff;
  if (layout->family >= 6) layout->model |= version.eax >> 12 & 0xf0;
  if (has(version.ecx, 31)) layout->traits |= PMU_UNDER_HYPERVISOR;
}

/* Leaf 0x23 describes this core, whereas leaf 0xA has only what all types of core share. */
static void describe_own_counters(const struct pmu_port* port, struct pmu_layout* layout) {
  const struct pmu_cpuid features = leaf(port, 0x23, 0);
  const struct pmu_cpuid own = leaf(port, 0x23, 1);

  if (has(features.ebx, 0)) layout->select_bits |= INTEL_UNIT_MASK_2;
  if (has(features.ebx, 1)) layout->select_bits |= INTEL_EQUAL;
  if (has(features.eax, 1) && own.eax != 0) {
    layout->counters = own.eax | (uint64_t)(own.ebx & 0xffff) << PMU_FIXED;
    layout->traits |= PMU_OWN_COUNTERS;
  }
}

static bool has_full_width_writes(const struct pmu_port* port) {
  uint64_t capabilities = 0;
  /* The register is there only with PDCM. */
  return port->read != NULL && has(leaf(port, 1, 0).ecx, 15) &&
         port->read(port->context, PERF_CAPABILITIES, &capabilities) && has(capabilities, 13);
}

/* Source: intel_pmu_init() in Linux. */
static void find_errata(const struct pmu_port* port, struct pmu_layout* layout) {
  const unsigned rtm = 11, tsx_force_abort = 13, rtm_always_abort = 11;
  const struct pmu_cpuid features = leaf(port, 7, 0);

  if (layout->family != 6 || (layout->traits & PMU_UNDER_HYPERVISOR) != 0) return;
  if (pmu_lists_number("1a 1e 1f 25 2c 2e 2f", layout->model))
    layout->traits |= PMU_STARTS_UNRELIABLY;
  if (pmu_lists_number("2a 2d 3a 3e 3c 3f 45 46", layout->model))
    layout->traits |= PMU_SIBLING_LEAKS;
  if (has(features.ebx, rtm) && has(features.edx, tsx_force_abort) &&
      !has(features.edx, rtm_always_abort))
    layout->traits |= PMU_TSX_TAKES_COUNTER_3;
}

static void describe_intel(const struct pmu_port* port, struct pmu_layout* layout) {
  const struct pmu_cpuid pmu = leaf(port, 0xa, 0);
  const uint64_t general = lowest(pmu.eax >> 8 & 0xff);
  uint64_t fixed = lowest(pmu.edx & 0x1f);

  layout->version = pmu.eax & 0xff;
  layout->general_width = pmu.eax >> 16 & 0xff;
  layout->fixed_width = pmu.edx >> 5 & 0xff;
  layout->absent_events = (uint32_t)(pmu.ebx | ~lowest(pmu.eax >> 24));
  layout->core_type = leaf(port, 0x1a, 0).eax;
  if (has(leaf(port, 7, 0).edx, 15)) layout->traits |= PMU_HYBRID;
  if (layout->version == 1) layout->counters = general; /* Only perf can use version 1. */
  if (layout->version < 2 || general == 0 || layout->general_width < 32) return;

  if (layout->version >= 5) {
    fixed |= pmu.ecx;
  } else if ((layout->traits & PMU_UNDER_HYPERVISOR) == 0) {
    fixed |= lowest(3); /* Early cores report none, and no width. */
    if (layout->fixed_width == 0) layout->fixed_width = layout->general_width;
  }
  layout->counters = general | (fixed & 0xffff) << PMU_FIXED;
  layout->select_bits = COMMON_SELECT_BITS;
  /* Not in a VM: the other thread belongs to the host, and hypervisors drop or reject the bit. */
  if (layout->version >= 3 && !has(pmu.edx, 15) && (layout->traits & PMU_UNDER_HYPERVISOR) == 0)
    layout->select_bits |= PMU_ANY_THREAD;
  find_errata(port, layout);
  if (has(leaf(port, 7, 1).eax, 8)) describe_own_counters(port, layout);
  if (layout->fixed_width < 32) layout->counters &= PMU_ALL_GENERAL;

  layout->scheme = layout->version >= 6 ? PMU_INTEL_V6 : PMU_INTEL_V2;
  /* The legacy MSR addresses have room for only eight general counters. */
  if (layout->scheme == PMU_INTEL_V2) layout->counters &= lowest(8) | ~PMU_ALL_GENERAL;
  if (layout->scheme == PMU_INTEL_V6 || has_full_width_writes(port)) {
    layout->traits |= PMU_FULL_WIDTH_WRITES;
  }
}

static void describe_amd(const struct pmu_port* port, struct pmu_layout* layout) {
  const struct pmu_cpuid v2 = leaf(port, EXTENDED + 0x22, 0);

  if (has(v2.eax, 0)) {
    layout->counters = lowest(v2.ebx & 0xf);
    if (layout->counters != 0) layout->scheme = PMU_AMD_V2;
  } else if (has(leaf(port, EXTENDED + 1, 0).ecx, 23)) {
    layout->counters = lowest(6);
    layout->scheme = PMU_AMD_CORE;
  } else if ((layout->traits & PMU_UNDER_HYPERVISOR) == 0) {
    /* No CPUID bit reports these four, so in a VM they may not exist. */
    layout->counters = lowest(4);
    layout->scheme = PMU_AMD_LEGACY;
  }
  layout->general_width = 48;
  layout->select_bits = COMMON_SELECT_BITS | (layout->family >= 0x10 ? AMD_HIGH_EVENT_BITS : 0);
  layout->traits |= PMU_FULL_WIDTH_WRITES;
}

static bool starts_with(const char* text, const char* start) {
  while (*start != 0 && *text == *start) ++text, ++start;
  return *start == 0;
}

/* Recognises the names of QEMU's CPU models. Real CPUs have "Intel(R)", "Opteron(tm)" or a
 * number. */
static bool has_made_up_name(const struct pmu_port* port) {
  static const char* const starts[] = {
      "Intel Atom ",  "Intel Core ",  "Intel Xeon ",   "Westmere ",    "AMD EPYC-",
      "AMD EPYC Pro", "AMD Opteron ", "Hygon Dhyana ", "QEMU Virtual", "Common KVM"};
  const struct pmu_cpuid name = leaf(port, EXTENDED + 2, 0); /* Its first 16 letters. */

  for (unsigned index = 0; index < PMU_COUNT_OF(starts); ++index) {
    if (starts_with((const char*)&name, starts[index])) return true;
  }
  return false;
}

/* Whether the PMU is newer than the reported model. A hypervisor describes the host's PMU,
 * whatever model it reports. Ice Lake added an eighth architectural event and a fourth fixed
 * counter, and Zen 4 added PerfMonV2. */
static bool has_newer_pmu(const struct pmu_port* port, const struct pmu_layout* layout) {
  const char* core = pmu_name_core(layout).microarchitecture;

  if (layout->scheme == PMU_AMD_V2) return layout->family < 0x19 || pmu_lists_word("zen3", core);
  return pmu_lists_word("westmere sandybridge ivybridge haswell broadwell skylake", core) &&
         (leaf(port, 0xa, 0).eax >> 24 > 7 || has(layout->counters, PMU_FIXED + 3));
}

bool pmu_describe(const struct pmu_port* port, struct pmu_layout* layout) {
  const struct pmu_layout empty = {0};

  *layout = empty;
  identify(port, layout);
  if (layout->vendor == PMU_INTEL) describe_intel(port, layout);
  if (layout->vendor == PMU_AMD) describe_amd(port, layout);
  if ((layout->traits & PMU_UNDER_HYPERVISOR) != 0 &&
      (has_made_up_name(port) || has_newer_pmu(port, layout)))
    layout->traits |= PMU_MODEL_MASKED;
  return layout->scheme != PMU_NONE;
}
