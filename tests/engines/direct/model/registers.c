// SPDX-License-Identifier: MIT OR GPL-2.0
/* rdmsr, wrmsr and rdpmc. The addresses are those of Linux's asm/msr-index.h. */
#include "internal.h"

enum kind {
  ABSENT,
  SELECT,
  GENERAL,
  GENERAL_32_BITS,
  FIXED,
  FIXED_CONTROL,
  GLOBAL_CONTROL,
  GLOBAL_STATUS,
  STATUS_CLEAR,
  STATUS_SET,
  CAPABILITIES
};

/* Register i is at `first` + i * `stride`, if `present` has bit i. */
struct range {
  enum kind kind;
  uint32_t first, stride, present;
};

struct location {
  enum kind kind;
  uint32_t index;
};

static struct location search(const struct range* ranges, size_t count, uint32_t address) {
  struct location found = {ABSENT, 0};
  for (size_t i = 0; i < count && found.kind == ABSENT; ++i) {
    const uint32_t offset = address - ranges[i].first;
    found.index = offset / ranges[i].stride;
    if (offset % ranges[i].stride == 0 && has_bit(ranges[i].present, found.index))
      found.kind = ranges[i].kind;
  }
  return found;
}

static struct location locate_intel(const struct pmu_model_shape* shape, uint32_t address) {
  const bool version6 = shape->version >= 6;
  const struct range ranges[] = {
      {SELECT, 0x186, 1, shape->general},
      {GENERAL_32_BITS, 0xc1, 1, shape->general},
      {GENERAL, 0x4c1, 1, shape->full_width_writes ? shape->general : 0},
      {FIXED, 0x309, 1, shape->fixed},
      {GENERAL, 0x1900, 4, version6 ? shape->general : 0},
      {SELECT, 0x1901, 4, version6 ? shape->general : 0},
      {FIXED, 0x1980, 4, version6 ? shape->fixed : 0},
      {CAPABILITIES, 0x345, 1, shape->has_capabilities},
      {FIXED_CONTROL, 0x38d, 1, shape->fixed != 0},
      {GLOBAL_STATUS, 0x38e, 1, shape->has_globals},
      {GLOBAL_CONTROL, 0x38f, 1, shape->has_globals},
      {STATUS_CLEAR, 0x390, 1, shape->has_globals},
      {STATUS_SET, 0x391, 1, shape->version >= 4},
  };
  return search(ranges, MODEL_LENGTH(ranges), address);
}

static struct location locate_amd(const struct pmu_model_shape* shape, uint32_t address) {
  const uint32_t extended = shape->core_extension ? shape->general : 0;
  const struct range ranges[] = {
      {SELECT, 0xc0010000, 1, shape->general & 0xf},
      {GENERAL, 0xc0010004, 1, shape->general & 0xf},
      {SELECT, 0xc0010200, 2, extended},
      {GENERAL, 0xc0010201, 2, extended},
      {GLOBAL_STATUS, 0xc0000300, 1, shape->has_globals},
      {GLOBAL_CONTROL, 0xc0000301, 1, shape->has_globals},
      {STATUS_CLEAR, 0xc0000302, 1, shape->has_globals},
      {STATUS_SET, 0xc0000303, 1, shape->has_globals},
  };
  return search(ranges, MODEL_LENGTH(ranges), address);
}

static struct location locate(const struct pmu_model_shape* shape, uint32_t address) {
  return shape->amd ? locate_amd(shape, address) : locate_intel(shape, address);
}

static uint64_t writable_bits(const struct pmu_model_shape* shape, enum kind kind) {
  switch (kind) {
    case SELECT:
      return shape->select_bits;
    case GENERAL:
      return low_bits(shape->general_width);
    case GENERAL_32_BITS:
      return ~(uint64_t)0; /* The upper half is ignored. */
    case FIXED:
      return low_bits(shape->fixed_width);
    case FIXED_CONTROL:
      return shape->fixed_control_bits;
    default:
      return shape->general | (uint64_t)shape->fixed << 32;
  }
}

static bool is_due(struct pmu_model_failure* failure) {
  if (failure->countdown == 0) return false;
  if (failure->countdown == 1 && failure->lasting) return true;
  return --failure->countdown == 0;
}

static bool fault(struct pmu_model* model, uint32_t address) {
  ++model->faults;
  model->last_fault = address;
  return false;
}

/* A merged pair reads as 64 bits, of which the odd counter has the top 16. */
static uint64_t general_count(const struct pmu_model* model, uint32_t index) {
  const uint64_t* counts = model->registers.general;
  return is_merged(model, index) ? counts[index] | counts[index + 1] << 48 : counts[index];
}

static uint64_t load(const struct pmu_model* model, struct location at) {
  const struct pmu_model_registers* registers = &model->registers;
  switch (at.kind) {
    case SELECT:
      return registers->select[at.index];
    case GENERAL:
    case GENERAL_32_BITS:
      return general_count(model, at.index);
    case FIXED:
      return registers->fixed[at.index];
    case FIXED_CONTROL:
      return registers->fixed_control;
    case GLOBAL_CONTROL:
      return registers->global_control;
    case GLOBAL_STATUS:
      return registers->global_status;
    case CAPABILITIES:
      return model->shape.full_width_writes ? MODEL_BIT(13) : 0;
    default:
      return 0;
  }
}

static void store_select(struct pmu_model* model, uint32_t index, uint64_t value) {
  model->registers.select[index] = value;
  if (value & SELECT_ENABLE) pmu_model_note_start(model, index);
  model->late_merges &= ~(1U << index);
  if ((value & SELECT_ENABLE) && !is_merged(model, index)) model->late_merges |= 1U << index;
}

static void store_fixed_control(struct pmu_model* model, uint64_t value) {
  const uint64_t raised = value & ~model->registers.fixed_control;
  for (uint32_t i = 0; i < PMU_MODEL_FIXED; ++i) {
    if (raised >> 4 * i & 3) pmu_model_note_start(model, 32 + i);
  }
  model->registers.fixed_control = value;
}

static void store(struct pmu_model* model, struct location at, uint64_t value) {
  struct pmu_model_registers* registers = &model->registers;
  const uint64_t extended = (uint64_t)(int64_t)(int32_t)(uint32_t)value;
  switch (at.kind) {
    case SELECT:
      store_select(model, at.index, value);
      break;
    case GENERAL:
      registers->general[at.index] = value;
      break;
    case GENERAL_32_BITS:
      registers->general[at.index] = extended & low_bits(model->shape.general_width);
      break;
    case FIXED:
      registers->fixed[at.index] = value;
      break;
    case FIXED_CONTROL:
      store_fixed_control(model, value);
      break;
    case GLOBAL_CONTROL:
      registers->global_control = value;
      break;
    case STATUS_CLEAR:
      registers->global_status &= ~value;
      break;
    case STATUS_SET:
      registers->global_status |= value;
      break;
    default:
      break;
  }
}

bool pmu_model_read(struct pmu_model* model, uint32_t address, uint64_t* value) {
  const struct location at = locate(&model->shape, address);

  ++model->reads;
  if (is_due(&model->read_failure)) return false;
  if (at.kind == ABSENT) return fault(model, address);
  *value = load(model, at);
  return true;
}

bool pmu_model_write(struct pmu_model* model, uint32_t address, uint64_t value) {
  const struct location at = locate(&model->shape, address);

  ++model->writes;
  if (is_due(&model->write_failure)) return false;
  if (model->forgets) return true;
  if (at.kind == ABSENT || at.kind == GLOBAL_STATUS || at.kind == CAPABILITIES ||
      (value & ~writable_bits(&model->shape, at.kind)))
    return fault(model, address);
  store(model, at, value);
  return true;
}

bool pmu_model_rdpmc(const struct pmu_model* model, uint32_t operand, uint64_t* value) {
  const uint32_t fixed = operand - (1U << 30);

  if (has_bit(model->shape.general, operand)) {
    *value = general_count(model, operand);
  } else if (has_bit(model->shape.fixed, fixed)) {
    *value = model->registers.fixed[fixed];
  } else {
    return false;
  }
  if (model->rdpmc_reads_zero) *value = 0;
  return true;
}

void pmu_model_fail_write(struct pmu_model* model, uint32_t nth, bool lasting) {
  model->write_failure.countdown = nth;
  model->write_failure.lasting = lasting;
}

void pmu_model_fail_read(struct pmu_model* model, uint32_t nth, bool lasting) {
  model->read_failure.countdown = nth;
  model->read_failure.lasting = lasting;
}

uint32_t pmu_model_difference(const struct pmu_model* model,
                              const struct pmu_model_registers* snapshot) {
  const struct pmu_model_registers* now = &model->registers;
  const bool amd = model->shape.amd;
  const bool extended = model->shape.core_extension;

  for (uint32_t i = 0; i < PMU_MODEL_GENERAL; ++i) {
    if (now->select[i] != snapshot->select[i])
      return extended ? 0xc0010200 + 2 * i : (amd ? 0xc0010000 : 0x186) + i;
    if (now->general[i] != snapshot->general[i])
      return extended ? 0xc0010201 + 2 * i : (amd ? 0xc0010004 : 0xc1) + i;
  }
  for (uint32_t i = 0; i < PMU_MODEL_FIXED; ++i) {
    if (now->fixed[i] != snapshot->fixed[i]) return 0x309 + i;
  }
  if (now->fixed_control != snapshot->fixed_control) return 0x38d;
  if (now->global_status != snapshot->global_status) return amd ? 0xc0000300 : 0x38e;
  if (now->global_control != snapshot->global_control) return amd ? 0xc0000301 : 0x38f;
  return 0;
}
