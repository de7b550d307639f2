// SPDX-License-Identifier: MIT OR GPL-2.0
/* A few CPUs, each with no more CPUID than tells of its PMU. */
#include "internal.h"

#define PDCM (1U << 15)
#define HYPERVISOR (1U << 31)
#define CORE_EXTENSION (1U << 23)

/* clang-format off */
#define INTEL(highest, signature, features)                   \
  {0, 0, highest, 0x756e6547, 0x6c65746e, 0x49656e69},        \
  {1, 0, signature, 0, features, 0},                          \
  {0x80000000, 0, 0x80000001, 0, 0, 0}
#define AMD(highest, signature, features)                     \
  {0, 0, 1, 0x68747541, 0x444d4163, 0x69746e65},              \
  {1, 0, signature, 0, 0, 0},                                 \
  {0x80000000, 0, highest, 0, 0, 0},                          \
  {0x80000001, 0, signature, 0, features, 0}
#define LUNAR_LAKE(core_type, general, fixed)                 \
  INTEL(0x23, 0xb06d1, PDCM),                                 \
  {7, 0, 1, 0, 0, 1U << 15},                                  \
  {7, 1, 1U << 8, 0, 0, 0},                                   \
  {0xa, 0, 0x0d300806, 0x280, 0x7, 0x8603},                   \
  {0x1a, 0, core_type, 0, 0, 0},                              \
  {0x23, 0, 0x3, 0x3, 0, 0},                                  \
  {0x23, 1, general, fixed, 0, 0}

static const struct preset {
  const char* name;
  struct pmu_model_leaf leaves[10];
} presets[] = {
  {"core2",       {INTEL(0xa, 0x10676, 0),     {0xa, 0, 0x07280202, 0, 0, 0x0503}}},
  {"westmere",    {INTEL(0xb, 0x206c2, PDCM),  {0xa, 0, 0x07300403, 0x4, 0, 0x0603}}},
  {"skylake",     {INTEL(0x16, 0x506e3, PDCM), {0xa, 0, 0x07300404, 0, 0, 0x0603}}},
  {"icelake",     {INTEL(0x1b, 0x706e5, PDCM), {0xa, 0, 0x08300805, 0, 0xf, 0x8604}}},
  {"lunarlake-p", {LUNAR_LAKE(0x40000003, 0x3ff, 0xf)}},
  {"lunarlake-e", {LUNAR_LAKE(0x20000003, 0xff, 0x77)}},
  {"k10",         {AMD(0x8000001b, 0x100f42, 0)}},
  {"bulldozer",   {AMD(0x8000001e, 0x600f12, CORE_EXTENSION)}},
  {"zen2",        {AMD(0x80000020, 0x870f10, CORE_EXTENSION)}},
  {"zen4",        {AMD(0x80000028, 0xa60f12, CORE_EXTENSION), {0x80000022, 0, 1, 6, 0, 0}}},
  {"no-pmu",      {INTEL(0x16, 0x506e3, HYPERVISOR)}},

  {"haswell",      {INTEL(0xd, 0x306c3, PDCM),  {0xa, 0, 0x07300403, 0, 0, 0x0603}}},
  {"skylake-tsx",  {INTEL(0x16, 0x506e3, PDCM), {7, 0, 0, 1U << 11, 0, 1U << 13},
                    {0xa, 0, 0x07300404, 0, 0, 0x0603}}},
  {"kvm-skylake",  {INTEL(0xd, 0x50654, HYPERVISOR),  {0xa, 0, 0x07300402, 0x18, 0, 0x8603}}},
  {"kvm-sapphire", {INTEL(0x1f, 0x806f8, HYPERVISOR), {0xa, 0, 0x08300802, 0x80, 0, 0x8603}}},
  {"kvm-masked",   {INTEL(0xd, 0x50654, HYPERVISOR),  {0xa, 0, 0x08300802, 0x80, 0, 0x8603}}},
  {"vm-skylake",   {INTEL(0x16, 0x50654, HYPERVISOR), {0xa, 0, 0x07300404, 0, 0, 0x0601}}},
};
enum { LIMITED_PRESETS = 6 };
/* clang-format on */

static bool same_text(const char* a, const char* b) {
  while (*a && *a == *b) ++a, ++b;
  return *a == *b;
}

bool pmu_model_init_preset(struct pmu_model* model, const char* name) {
  for (size_t i = 0; i < MODEL_LENGTH(presets); ++i) {
    const struct pmu_model_leaf* leaves = presets[i].leaves;
    size_t count = 1;

    if (!same_text(presets[i].name, name)) continue;
    while (count < MODEL_LENGTH(presets[i].leaves) && leaves[count].leaf != 0) ++count;
    pmu_model_init(model, leaves, count);
    return true;
  }
  return false;
}

const char* pmu_model_preset_name(size_t index) {
  return index < MODEL_LENGTH(presets) - LIMITED_PRESETS ? presets[index].name : NULL;
}
