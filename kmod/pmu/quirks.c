/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Source: arch/x86/events/intel/core.c in Linux 6.12. */
#include "quirks.h"

#include "events.h"
#include "known_loop.h"
#include "lists.h"

/* In the order of their bits in leaf 0xA. */
static const uint16_t architectural_events[] = {0x003c, 0x00c0, 0x013c, 0x4f2e,
                                                0x412e, 0x00c4, 0x00c5};

/* Off-core responses, load latency, and front-end events. The last row is for all other cores. */
static const struct extra_register_rule {
  const char* cores;
  const char* events;
} extra_register_rules[] = {
    {"core2", NULL},
    {"nehalem westmere", "0b/10 b7/01 bb/01"},
    {"sandybridge ivybridge haswell broadwell", "b7/01 bb/01 cd/01"},
    {"skylake icelake", "b7/01 bb/01 c6/01 cd/01"},
    {"goldencove redwoodcove lioncove cougarcove", "2a/01 2b/01 ad/40 c2/04 c6/01-03 cd/01"},
    {"coyotecove", "2a/01 2b/01 ad/40 c2/04 c6/01-03 cd/01 d6/01-02 d6/04 d6/08"},
    {"silvermont goldmont goldmontplus tremont knightslanding", "b7/01-02"},
    {"gracemont crestmont skymont darkmont arcticwolf", "27/01-02 b7/01-02 d0/05"},
    {NULL,
     "27/01-02 2a/01 2b/01 ad/40 b7/01-02 bb/01 c2/04 c6/01-03 cd/01 d0/05 d6/01-02 d6/04 d6/08"},
};

static const struct known_event {
  const char* name;
  uint64_t minimum;
} known_events[] = {{"instructions", PMU_LOOP_INSTRUCTIONS},
                    {"branches", PMU_LOOP_TURNS},
                    {"cycles", 1},
                    {"ref-cycles", 1},
                    {"loads", 1},
                    {"stores", 1}};

/* Like KVM, this compares only the event and the unit mask. */
bool pmu_is_absent(const struct pmu_layout* layout, uint64_t config) {
  if (layout->vendor != PMU_INTEL) return false;
  for (unsigned bit = 0; bit < PMU_COUNT_OF(architectural_events); ++bit) {
    if ((config & 0xffff) == architectural_events[bit])
      return (layout->absent_events >> bit & 1) != 0;
  }
  return false;
}

bool pmu_depends_on_model(const struct pmu_layout* layout, uint64_t config) {
  if (layout->vendor != PMU_INTEL) /* Cycles, instructions, branches and their misses. */
    return (config & 0xf00000000) != 0 || !pmu_lists_number("76 c0 c2 c3", config & 0xffff);
  for (unsigned index = 0; index < PMU_COUNT_OF(architectural_events); ++index) {
    if ((config & 0xffff) == architectural_events[index]) return false;
  }
  return (config & 0xff) != 0; /* Event 0 names a fixed counter. */
}

bool pmu_needs_extra_register(const struct pmu_layout* layout, uint64_t config) {
  const struct extra_register_rule* rule = extra_register_rules;
  const char* core = pmu_core_in_rules(layout);

  if (layout->vendor != PMU_INTEL) return false;
  while (rule->cores != NULL && !pmu_lists_word(rule->cores, core)) ++rule;
  return pmu_lists_event(rule->events, config & 0xff, config >> 8 & 0xff);
}

static bool leaks(uint64_t config) { return (config & 0xfc) == 0xd0; }

/* perf may switch to a leaking event at any time. It always sets the interrupt bit; we never do. */
static bool may_leak(uint64_t select) { return leaks(select) || (select & PMU_INTERRUPT) != 0; }

void pmu_note_sibling(struct pmu_sibling* sibling, unsigned counter, uint64_t select) {
  if (may_leak(select)) sibling->used |= PMU_BIT(counter);
  if ((select & PMU_ENABLE) == 0) return;
  sibling->running |= PMU_BIT(counter);
  if (may_leak(select)) sibling->leaking |= PMU_BIT(counter);
}

uint64_t pmu_clashing_counters(const struct pmu_sibling* sibling, uint64_t config) {
  return leaks(config) ? sibling->running : sibling->leaking;
}

uint64_t pmu_known_minimum(const struct pmu_layout* layout, uint64_t config) {
  /* The first four fixed counters count instructions, two kinds of cycles, and slots. */
  if (layout->vendor == PMU_INTEL && (config & 0xff) == 0) return (config >> 8 & 0xff) <= 4 ? 1 : 0;
  for (unsigned index = 0; index < PMU_COUNT_OF(known_events); ++index) {
    uint64_t known = 0;
    bool proxy = false;

    if (pmu_portable_event(layout, known_events[index].name, &known, &proxy) &&
        known == (config & ~(PMU_USER | PMU_KERNEL | PMU_ANY_THREAD)))
      return known_events[index].minimum;
  }
  return 0;
}
