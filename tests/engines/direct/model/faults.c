// SPDX-License-Identifier: MIT OR GPL-2.0
/* Counters that accept an event and then count wrongly: errata, and hypervisors' limits. */
#include "internal.h"

static uint32_t event_and_unit_mask(uint64_t select) { return select & 0xffff; }

/* As intel_hw_event_available() and check_pmu_event_filter() in KVM. */
static bool is_filtered(const struct pmu_model* model, uint64_t select) {
  static const uint32_t architectural[] = {0x003c, 0x00c0, 0x013c, 0x4f2e, 0x412e, 0x00c4, 0x00c5};
  const uint32_t absent = model->shape.intel ? pmu_model_cpuid(model, 0xa, 0).ebx : 0;

  for (uint32_t i = 0; i < MODEL_LENGTH(architectural); ++i) {
    if (has_bit(absent, i) && event_and_unit_mask(select) == architectural[i]) return true;
  }
  for (uint32_t i = 0; i < MODEL_LENGTH(model->denied_events); ++i) {
    if (event_and_unit_mask(select) == model->denied_events[i]) return true;
  }
  return false;
}

bool pmu_model_is_silent(const struct pmu_model* model, uint32_t counter) {
  if (has_bit(model->dead_counters | model->stalled_counters, counter)) return true;
  return counter < 32 && is_filtered(model, model->registers.select[counter]);
}

void pmu_model_note_start(struct pmu_model* model, uint32_t counter) {
  static const uint64_t resetting[] = {0x4300b5, 0x4300d2, 0x4300b1};

  model->last_started = counter;
  if (!model->stalls_new_counters || counter >= 32) return;
  for (uint32_t i = 0; i < MODEL_LENGTH(resetting); ++i) {
    if (model->registers.select[counter] != resetting[i]) continue;
    model->resets_seen |= 1U << i;
    return;
  }
  model->stalled_counters &= ~MODEL_BIT(counter);
  if (model->resets_seen != 7) model->stalled_counters |= MODEL_BIT(counter);
  model->resets_seen = 0;
}

void pmu_model_leak(struct pmu_model* model, const struct pmu_model* sibling, uint64_t config,
                    uint64_t times) {
  if ((config & 0xff) < 0xd0 || (config & 0xff) > 0xd3) return;
  for (uint32_t i = 0; i < 4; ++i) {
    const uint64_t theirs = sibling->registers.select[i];
    if ((theirs & model->registers.select[i] & SELECT_ENABLE) &&
        event_and_unit_mask(theirs) == event_and_unit_mask(config))
      model->registers.general[i] += times;
  }
}

bool pmu_model_tsx_takes_counter(const struct pmu_model* model) {
  const struct pmu_model_leaf features = pmu_model_cpuid(model, 7, 0);
  return has_bit(features.ebx, 11) && has_bit(features.edx, 13) && !has_bit(features.edx, 11);
}

void pmu_model_transact(struct pmu_model* model) {
  if (pmu_model_tsx_takes_counter(model)) model->registers.general[3] = 0x5a5a5a;
}
