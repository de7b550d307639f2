/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "events.h"

#include "lists.h"
#include "quirks.h"

/* The rows of data/ as C sees them. src/events/machine/cpu_tables.hpp describes the fields. */
enum { intel = PMU_INTEL, amd = PMU_AMD };
enum { perfmon, pmu_events, libpfm };

struct names {
  const char* microarchitecture;
  const char* libpfm_pmu;
};

struct x86_cpu {
  unsigned vendor, family;
  const char* models;
  unsigned first_stepping;
  struct names core, atom, low_power;
};

struct counter_rule {
  const char* cores;
  const char* events;
  const char* counter_masks; /* Null: any. */
  uint64_t counters;
};

struct mapping {
  const char* name;
  const char* cores;
  const char* vendor_name;
  uint64_t config;
  unsigned source;
  bool generic, proxy;
};

static const struct x86_cpu cpus[] = {
#include "data/x86_cpus.inc"
};

static const struct counter_rule rules[] = {
#include "data/counter_rules.inc"
};

static const struct mapping mappings[] = {
#include "data/portable_amd.inc"
#include "data/portable_intel.inc"
};

enum { INTEL_INSTRUCTIONS = 0xc0, INTEL_CYCLES = 0x3c, AMD_FLOPS = 0x03, AMD_MERGE = 0xfff };

static const struct x86_cpu* find_cpu(const struct pmu_layout* layout) {
  if ((layout->traits & PMU_MODEL_MASKED) != 0) return NULL;
  for (const struct x86_cpu* cpu = cpus; cpu < cpus + PMU_COUNT_OF(cpus); ++cpu) {
    if (cpu->vendor == layout->vendor && cpu->family == layout->family &&
        cpu->first_stepping <= layout->stepping && pmu_lists_number(cpu->models, layout->model))
      return cpu;
  }
  return NULL;
}

struct pmu_core_names pmu_name_core(const struct pmu_layout* layout) {
  static const struct x86_cpu unknown = {0};
  const uint32_t crestmont = 0x20000002;
  const struct x86_cpu* cpu = find_cpu(layout) != NULL ? find_cpu(layout) : &unknown;
  const bool is_atom = pmu_is_atom(layout);
  struct names names = is_atom && cpu->atom.microarchitecture != NULL ? cpu->atom : cpu->core;
  struct pmu_core_names result = {"", "", "cpu"};

  if ((layout->traits & PMU_HYBRID) != 0) result.linux_pmu = is_atom ? "cpu_atom" : "cpu_core";
  if (layout->core_type == crestmont && cpu->low_power.microarchitecture != NULL) {
    names = cpu->low_power;
    result.linux_pmu = "cpu_lowpower";
  }
  if (names.microarchitecture != NULL) result.microarchitecture = names.microarchitecture;
  if (names.libpfm_pmu != NULL) result.libpfm_pmu = names.libpfm_pmu;
  return result;
}

bool pmu_portable_event(const struct pmu_layout* layout, const char* name, uint64_t* config,
                        bool* proxy) {
  const char* core = pmu_name_core(layout).microarchitecture;
  const char* vendor = layout->vendor == PMU_INTEL ? "intel" : "amd";

  for (const struct mapping* row = mappings; row < mappings + PMU_COUNT_OF(mappings); ++row) {
    if (!pmu_lists_word(row->name, name)) continue;
    if (!pmu_lists_word(row->cores, vendor) && !pmu_lists_word(row->cores, core)) continue;
    *config = row->config;
    *proxy = row->proxy;
    return pmu_counters_for(layout, row->config) != 0;
  }
  return false;
}

/* AMD keeps the high four bits of the event's number apart. */
static unsigned event_number(uint32_t vendor, uint64_t config) {
  return (unsigned)((config & 0xff) | (vendor == PMU_AMD ? config >> 24 & 0xf00 : 0));
}

uint64_t pmu_placement_rule(enum pmu_vendor vendor, const char* microarchitecture,
                            uint64_t config) {
  const unsigned unit_mask = config >> 8 & 0xff;
  const unsigned counter_mask = config >> 24 & 0xff;

  for (const struct counter_rule* rule = rules; rule < rules + PMU_COUNT_OF(rules); ++rule) {
    if (pmu_lists_word(rule->cores, microarchitecture) &&
        pmu_lists_event(rule->events, event_number(vendor, config), unit_mask) &&
        (rule->counter_masks == NULL || pmu_lists_number(rule->counter_masks, counter_mask)))
      return rule->counters;
  }
  return PMU_ALL_GENERAL;
}

/* Two cores are too old to have names and events in the tables, but their rules still hold. */
const char* pmu_core_in_rules(const struct pmu_layout* layout) {
  if (layout->vendor == PMU_INTEL && layout->family == 6) {
    if (pmu_lists_number("0f 16 17 1d", layout->model)) return "core2";
    if (pmu_lists_number("1a 1e 1f 2e", layout->model)) return "nehalem";
  }
  return pmu_name_core(layout).microarchitecture;
}

static uint64_t general_counters_for(const struct pmu_layout* layout, uint64_t config) {
  return pmu_placement_rule(layout->vendor, pmu_core_in_rules(layout), config);
}

static uint64_t intel_counters_for(const struct pmu_layout* layout, uint64_t config) {
  /* A fixed counter has no settings but these three. */
  const uint64_t what = config & ~(PMU_USER | PMU_KERNEL | PMU_ANY_THREAD);
  uint64_t counters = general_counters_for(layout, config);

  if ((config & 0xff) == 0) {
    const uint64_t number = PMU_FIXED + (what >> 8) - 1;
    return what != 0 && number < PMU_COUNTERS ? PMU_BIT(number) : 0;
  }
  if (pmu_is_absent(layout, config) || pmu_needs_extra_register(layout, config)) counters = 0;
  if (what == INTEL_INSTRUCTIONS) counters |= PMU_BIT(PMU_FIXED);
  if (what == INTEL_CYCLES) counters |= PMU_BIT(PMU_FIXED + 1);
  return counters;
}

uint64_t pmu_counters_for(const struct pmu_layout* layout, uint64_t config) {
  const uint64_t even = 0x55555555;
  const uint64_t all = pmu_usable_counters(layout);

  if ((config & ~layout->select_bits) != 0) return 0;
  if (layout->vendor == PMU_INTEL) return all & intel_counters_for(layout, config);
  if (event_number(layout->vendor, config) == AMD_MERGE) return 0;
  if (pmu_takes_pair(layout, config)) return all & all >> 1 & even;
  return all & general_counters_for(layout, config);
}

/* This event can occur more than 15 times in a cycle, which is the limit of one counter. */
bool pmu_takes_pair(const struct pmu_layout* layout, uint64_t config) {
  return layout->vendor == PMU_AMD && layout->family >= 0x17 &&
         event_number(layout->vendor, config) == AMD_FLOPS;
}
