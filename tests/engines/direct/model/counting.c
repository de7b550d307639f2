// SPDX-License-Identifier: MIT OR GPL-2.0
/* Which counters an event reaches. */
#include "internal.h"

/* Event, unit masks, edge, invert, threshold and equality. */
#define INTEL_EVENT_BITS 0xff10ff84ffffULL
#define AMD_EVENT_BITS 0xfff84ffffULL
#define AMD_GUEST_ONLY MODEL_BIT(40)
#define AMD_HOST_ONLY MODEL_BIT(41)

/* What each fixed counter counts, as a general counter would be told to. 0: none can. */
static const uint64_t fixed_events[PMU_MODEL_FIXED] = {0x00c0, 0x003c, 0,     0,
                                                       0x0073, 0x019c, 0x02c2};

/* Some of the events that not every counter can count. Elsewhere they silently count nothing.
 * Sources: the constraint tables in Linux's arch/x86/events/{intel,amd}/core.c. */
static const struct limit {
  uint32_t family, model; /* Model 0: any. */
  uint32_t first_event, last_event, counters;
} limits[] = {
    {6, 0x2c, 0x51, 0x51, 0x3},                              /* Westmere */
    {6, 0x3c, 0xd0, 0xd3, 0xf},                              /* Haswell */
    {6, 0x3c, 0xcd, 0xcd, 0x8},  {6, 0x5e, 0xd0, 0xd2, 0xf}, /* Skylake */
    {6, 0x7e, 0xd0, 0xd4, 0xf},                              /* Ice Lake */
    {6, 0x7e, 0x03, 0x0a, 0xf},  {6, 0x6c, 0xd0, 0xd4, 0xf},
    {6, 0x8f, 0xd0, 0xd4, 0xf}, /* Golden Cove */
    {6, 0x8f, 0x11, 0x13, 0xf},  {6, 0x97, 0xd0, 0xd4, 0xf},
    {6, 0xaa, 0xd0, 0xd4, 0xf},  /* Redwood Cove */
    {6, 0xbd, 0xd1, 0xd4, 0xf},  /* Lion Cove */
    {0x15, 0, 0x00, 0x1f, 0x38}, /* Bulldozer */
    {0x15, 0, 0x60, 0x7f, 0x07},
};

static bool may_count(const struct pmu_model_shape* shape, uint32_t index, uint32_t event) {
  const bool small_core = shape->core_type == 0x20;
  for (size_t i = 0; i < MODEL_LENGTH(limits) && !small_core; ++i) {
    const struct limit* limit = &limits[i];
    if (limit->family == shape->family && (limit->model == 0 || limit->model == shape->model) &&
        event >= limit->first_event && event <= limit->last_event)
      return has_bit(limit->counters, index);
  }
  return true;
}

static bool is_enabled_globally(const struct pmu_model* model, uint32_t bit) {
  return !model->shape.has_globals || has_bit(model->registers.global_control, bit);
}

static bool amd_counts(const struct pmu_model* model, uint32_t index, uint64_t config) {
  const uint64_t select = model->registers.select[index];

  if ((select ^ config) & AMD_EVENT_BITS) return false;
  if ((select & AMD_GUEST_ONLY) && !(select & AMD_HOST_ONLY)) return false;
  /* Floating-point operations can exceed the 15 a cycle that one counter takes. */
  if (model->shape.family >= 0x17 && amd_event(select) == 0x003) {
    return is_merged(model, index) && !has_bit(model->late_merges, index) &&
           is_enabled_globally(model, index + 1);
  }
  return may_count(&model->shape, index, amd_event(select));
}

static bool general_counts(const struct pmu_model* model, uint32_t index, uint64_t config,
                           enum pmu_model_mode mode) {
  const uint64_t select = model->registers.select[index];
  const uint32_t event = select & 0xff;

  if (!(select & SELECT_ENABLE) || !is_enabled_globally(model, index)) return false;
  if (!(select & (mode == PMU_MODEL_USER ? SELECT_USER : SELECT_KERNEL))) return false;
  if (model->shape.amd) return amd_counts(model, index, config);
  return event != 0 && (select & INTEL_EVENT_BITS) == config &&
         may_count(&model->shape, index, event);
}

static bool fixed_counts(const struct pmu_model* model, uint32_t index, uint64_t config,
                         enum pmu_model_mode mode) {
  const uint64_t event = fixed_events[index] ? fixed_events[index] : (uint64_t)(index + 1) << 8;
  return event == config && is_enabled_globally(model, 32 + index) &&
         has_bit(model->registers.fixed_control, 4 * index + (mode == PMU_MODEL_USER));
}

/* Returns how often the counter wrapped. */
static uint64_t advance(uint64_t* count, uint32_t width, uint64_t times) {
  const uint64_t sum = *count + times;
  *count = sum & low_bits(width);
  return width < 64 ? sum >> width : sum < times;
}

static void advance_general(struct pmu_model* model, uint32_t index, uint64_t times) {
  uint64_t* counts = model->registers.general;
  uint64_t wraps = advance(&counts[index], model->shape.general_width, times);

  if (wraps && is_merged(model, index)) wraps = advance(&counts[index + 1], 16, wraps);
  if (wraps && model->shape.has_globals) model->registers.global_status |= MODEL_BIT(index);
}

/* The event tables also name fixed counter n - 1 as event 0 with unit mask n. */
static uint64_t intel_event(uint64_t config) {
  const uint64_t event = config & INTEL_EVENT_BITS;
  const uint64_t fixed = (event >> 8) - 1;
  const bool names_fixed = (event & 0xff) == 0 && fixed < PMU_MODEL_FIXED;
  return names_fixed && fixed_events[fixed] ? fixed_events[fixed] : event;
}

/* Only the counters in `reached` see it. */
static void occur(struct pmu_model* model, uint64_t reached, uint64_t config,
                  enum pmu_model_mode mode, uint64_t times) {
  const struct pmu_model_shape* shape = &model->shape;

  if (shape->intel) config = intel_event(config);
  for (uint32_t i = 0; shape->general >> i; ++i) {
    if (has_bit(shape->general & reached, i) && general_counts(model, i, config, mode) &&
        !pmu_model_is_silent(model, i))
      advance_general(model, i, times);
  }
  for (uint32_t i = 0; shape->fixed >> i; ++i) {
    if (has_bit(shape->fixed & reached >> 32, i) && fixed_counts(model, i, config, mode) &&
        !pmu_model_is_silent(model, 32 + i) &&
        advance(&model->registers.fixed[i], shape->fixed_width, times))
      model->registers.global_status |= MODEL_BIT(32 + i);
  }
}

static void retire(struct pmu_model* model, uint64_t reached, enum pmu_model_mode mode,
                   uint64_t instructions) {
  const bool amd = model->shape.amd;

  occur(model, reached, 0x00c0, mode, instructions);
  occur(model, reached, amd ? 0x0076 : 0x003c, mode, instructions);
  occur(model, reached, amd ? 0x100000120ULL : 0x0300, mode, instructions);
}

void pmu_model_occur(struct pmu_model* model, uint64_t config, enum pmu_model_mode mode,
                     uint64_t times) {
  model->elapsed_ns += times;
  occur(model, ~(uint64_t)0, config, mode, times);
}

void pmu_model_retire(struct pmu_model* model, enum pmu_model_mode mode, uint64_t instructions) {
  model->elapsed_ns += instructions;
  retire(model, ~(uint64_t)0, mode, instructions);
}

void pmu_model_run_loop(struct pmu_model* model, enum pmu_model_mode mode, uint64_t turns) {
  /* Branches, loads and stores as the generations encode them, and slots. */
  static const uint32_t intel[] = {0x00c4, 0x04c4, 0x010b, 0x020b, 0x81d0,
                                   0x82d0, 0x4004, 0x8004, 0x0400};
  static const uint32_t amd[] = {0x00c2, 0x0529, 0x0629};
  const uint32_t* events = model->shape.amd ? amd : intel;
  const size_t count = model->shape.amd ? MODEL_LENGTH(amd) : MODEL_LENGTH(intel);

  retire(model, MODEL_BIT(model->last_started), mode, 4 * turns);
  for (size_t i = 0; i < count; ++i)
    occur(model, MODEL_BIT(model->last_started), events[i], mode, turns);
}
