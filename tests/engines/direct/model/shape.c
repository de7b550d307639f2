// SPDX-License-Identifier: MIT OR GPL-2.0
/* From CPUID to what the core has. */
#include "internal.h"

static struct pmu_model_leaf find_leaf(const struct pmu_model* model, uint32_t leaf,
                                       uint32_t subleaf) {
  const struct pmu_model_leaf zeros = {.leaf = leaf, .subleaf = subleaf};
  const bool has_subleaves = leaf == 7 || leaf == 0x23;
  for (uint32_t i = 0; i < model->leaf_count; ++i) {
    const struct pmu_model_leaf* kept = &model->leaves[i];
    if (kept->leaf == leaf && (!has_subleaves || kept->subleaf == subleaf)) return *kept;
  }
  return zeros;
}

struct pmu_model_leaf pmu_model_cpuid(const struct pmu_model* model, uint32_t leaf,
                                      uint32_t subleaf) {
  const uint32_t highest = find_leaf(model, 0, 0).eax;
  /* Asked for a leaf beyond its highest, an Intel CPU answers with that one. */
  if (model->shape.intel && leaf > highest && leaf < 0x40000000) leaf = highest;
  return find_leaf(model, leaf, subleaf);
}

static bool is_worth_keeping(const struct pmu_model_leaf* leaf, uint32_t highest) {
  const uint32_t number = leaf->leaf;
  if (number == 7 || number == 0x23) return leaf->subleaf < 4;
  if (leaf->subleaf != 0) return false;
  return number <= 1 || number == 0xa || number == 0x1a || number == highest ||
         number == 0x40000000 || (number >= 0x80000000 && number <= 0x80000004) ||
         number == 0x80000022;
}

/* Full-width writes came with Sandy Bridge. No CPUID leaf tells of them. */
static bool predates_full_width_writes(const struct pmu_model_shape* shape) {
  return shape->family == 6 && shape->model <= 0x2f && shape->model != 0x2a && shape->model != 0x2d;
}

/* Leaf 0xA gives only what the types of core have in common. See intel_pmu_init() in Linux. */
static void add_hybrid_counters(struct pmu_model* model) {
  struct pmu_model_shape* shape = &model->shape;
  const struct pmu_model_leaf extension = find_leaf(model, 0x23, 0);
  if (has_bit(find_leaf(model, 7, 1).eax, 8)) {
    if (has_bit(extension.ebx, 0)) shape->select_bits |= (uint64_t)0xff << 40;
    if (has_bit(extension.ebx, 1)) shape->select_bits |= MODEL_BIT(36);
    if (!has_bit(extension.eax, 1)) return;
    shape->general = find_leaf(model, 0x23, 1).eax;
    shape->fixed = find_leaf(model, 0x23, 1).ebx;
  } else if (has_bit(find_leaf(model, 7, 0).edx, 15) && shape->core_type == 0x40 &&
             shape->general == 0x3f) {
    shape->general = 0xff;
    shape->fixed = 0xf;
  }
}

static void shape_intel(struct pmu_model* model) {
  struct pmu_model_shape* shape = &model->shape;
  const struct pmu_model_leaf pmu = find_leaf(model, 0xa, 0);
  const bool any_thread = (pmu.eax & 0xff) >= 3 && !has_bit(pmu.edx, 15);

  shape->has_capabilities = has_bit(find_leaf(model, 1, 0).ecx, 15);
  shape->version = pmu.eax & 0xff;
  if (shape->version == 0) return;
  shape->full_width_writes = shape->has_capabilities && !predates_full_width_writes(shape);
  shape->core_type = find_leaf(model, 0x1a, 0).eax >> 24;
  shape->general = (uint32_t)low_bits(pmu.eax >> 8 & 0xff);
  shape->general_width = pmu.eax >> 16 & 0xff;
  shape->select_bits = any_thread ? 0xffffffff : 0xffffffff & ~SELECT_ANY_THREAD;
  if (shape->version == 1) return;

  shape->has_globals = true;
  shape->fixed = (uint32_t)low_bits(pmu.edx & 0x1f) | (shape->version >= 5 ? pmu.ecx : 0);
  shape->fixed_width = pmu.edx >> 5 & 0xff;
  add_hybrid_counters(model);
  for (uint32_t i = 0; i < PMU_MODEL_FIXED; ++i) {
    if (has_bit(shape->fixed, i))
      shape->fixed_control_bits |= (uint64_t)(any_thread ? 0xf : 0xb) << 4 * i;
  }
}

static void shape_amd(struct pmu_model* model) {
  struct pmu_model_shape* shape = &model->shape;
  const struct pmu_model_leaf version2 = find_leaf(model, 0x80000022, 0);

  shape->core_extension = has_bit(find_leaf(model, 0x80000001, 0).ecx, 23);
  shape->has_globals = has_bit(version2.eax, 0);
  shape->general = shape->core_extension ? 0x3f : 0xf;
  if (shape->has_globals) shape->general = (uint32_t)low_bits(version2.ebx & 0xf);
  shape->general_width = 48;
  /* Bits 19 and 21 are reserved. Above 31 lie the event's top and the guest and host filters. */
  shape->select_bits = 0x30fffd7ffffULL;
}

static void decode(struct pmu_model* model) {
  struct pmu_model_shape* shape = &model->shape;
  const uint32_t signature = find_leaf(model, 1, 0).eax;

  shape->intel = find_leaf(model, 0, 0).ebx == 0x756e6547; /* "Genu" */
  shape->amd = find_leaf(model, 0, 0).ebx == 0x68747541;   /* "Auth" */
  shape->family = signature >> 8 & 0xf;
  if (shape->family == 0xf) shape->family += signature >> 20 & 0xff;
  shape->model = (signature >> 4 & 0xf) | (signature >> 12 & 0xf0);
  if (shape->intel) shape_intel(model);
  if (shape->amd) shape_amd(model);
  shape->general &= (uint32_t)low_bits(PMU_MODEL_GENERAL);
  shape->fixed &= (uint32_t)low_bits(PMU_MODEL_FIXED);
}

void pmu_model_init(struct pmu_model* model, const struct pmu_model_leaf* leaves, size_t count) {
  static const struct pmu_model blank;

  *model = blank;
  for (size_t i = 0; i < count && model->leaf_count < PMU_MODEL_LEAVES; ++i) {
    if (is_worth_keeping(&leaves[i], find_leaf(model, 0, 0).eax))
      model->leaves[model->leaf_count++] = leaves[i];
  }
  decode(model);
  /* So that software from before the global control still counts. */
  if (model->shape.has_globals) model->registers.global_control = model->shape.general;
}
