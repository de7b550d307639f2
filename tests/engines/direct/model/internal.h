/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* What the parts of the model share. */
#ifndef PERFTALLY_TESTS_PMU_MODEL_INTERNAL_H
#define PERFTALLY_TESTS_PMU_MODEL_INTERNAL_H

#include "pmu_model.h"

#define MODEL_BIT(n) ((uint64_t)1 << (n))
#define MODEL_LENGTH(array) (sizeof(array) / sizeof((array)[0]))

#define SELECT_USER MODEL_BIT(16)
#define SELECT_KERNEL MODEL_BIT(17)
#define SELECT_ANY_THREAD MODEL_BIT(21)
#define SELECT_ENABLE MODEL_BIT(22)

static inline uint64_t low_bits(uint32_t count) {
  return count < 64 ? MODEL_BIT(count) - 1 : ~(uint64_t)0;
}

static inline bool has_bit(uint64_t bits, uint32_t n) { return n < 64 && (bits >> n & 1); }

static inline uint32_t amd_event(uint64_t select) {
  return (uint32_t)((select & 0xff) | (select >> 24 & 0xf00));
}

/* Whether the odd counter after `even` lends itself to that one, as from Zen on it can. */
static inline bool is_merged(const struct pmu_model* model, uint32_t even) {
  const uint64_t odd = model->registers.select[even | 1];
  return model->shape.amd && model->shape.family >= 0x17 && even % 2 == 0 &&
         amd_event(odd) == 0xfff && (odd & SELECT_ENABLE);
}

/* Counters are numbered as in the global control. */
bool pmu_model_is_silent(const struct pmu_model* model, uint32_t counter);
void pmu_model_note_start(struct pmu_model* model, uint32_t counter);

#endif
