/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The performance counters of one Intel or AMD core, register by register.
 *
 * It shares nothing with kmod/pmu, which it is there to judge. It needs no libc and holds no
 * pointers, so it can live in the kernel or in shared memory. It takes no locks. */
#ifndef PERFTALLY_TESTS_PMU_MODEL_H
#define PERFTALLY_TESTS_PMU_MODEL_H

#ifdef __KERNEL__
#include <linux/types.h>
#else
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

enum { PMU_MODEL_GENERAL = 16, PMU_MODEL_FIXED = 8, PMU_MODEL_LEAVES = 24 };

struct pmu_model_leaf {
  uint32_t leaf, subleaf;
  uint32_t eax, ebx, ecx, edx;
};

/* Copy it for a snapshot. A test may set it directly, to play someone else who uses the PMU. */
struct pmu_model_registers {
  uint64_t select[PMU_MODEL_GENERAL];
  uint64_t general[PMU_MODEL_GENERAL];
  uint64_t fixed[PMU_MODEL_FIXED];
  uint64_t fixed_control, global_control, global_status;
};

/* What the core has. */
struct pmu_model_shape {
  bool intel, amd;
  bool has_capabilities;  /* Register 0x345. */
  bool full_width_writes; /* The aliases at 0x4C1. */
  bool core_extension;    /* AMD's registers at 0xC0010200. */
  bool has_globals;
  uint32_t version; /* Intel's architectural version. */
  uint32_t family, model, core_type;
  uint32_t general, fixed; /* A bit for each counter. */
  uint32_t general_width, fixed_width;
  uint64_t select_bits, fixed_control_bits; /* All others are reserved. */
};

/* Makes accesses fail that the hardware would accept. */
struct pmu_model_failure {
  uint32_t countdown; /* The access that takes it to 0 fails. */
  bool lasting;       /* And so do all after it. */
};

struct pmu_model {
  struct pmu_model_shape shape;
  struct pmu_model_registers registers;
  struct pmu_model_failure read_failure, write_failure;
  bool forgets;           /* Writes are accepted and have no effect, as under some hypervisors. */
  uint32_t reads, writes; /* Attempts so far. */
  uint32_t faults;        /* Accesses to absent registers or reserved bits so far. */
  uint32_t last_fault;    /* The address of the latest. */
  uint32_t late_merges;   /* Even counters that were enabled before their odd one was merged. */
  uint32_t last_started;  /* A counter, by its bit in the global control. */
  uint64_t elapsed_ns;    /* Each event that occurs takes one. */

  /* A guest's part of a PMU. Its events that CPUID marks absent count nothing either. */
  uint64_t dead_counters;    /* They keep what is written, and never count. */
  uint32_t denied_events[4]; /* General counters never count these events and unit masks. */
  bool rdpmc_reads_zero;

  /* Nehalem's erratum at its worst: no general counter starts without the resetting events. */
  bool stalls_new_counters;
  uint32_t resets_seen;
  uint64_t stalled_counters;

  uint32_t leaf_count;
  struct pmu_model_leaf leaves[PMU_MODEL_LEAVES];
};

/* As after a reset. Of the leaves, it keeps those that describe the CPU and its PMU. */
void pmu_model_init(struct pmu_model* model, const struct pmu_model_leaf* leaves, size_t count);
struct pmu_model_leaf pmu_model_cpuid(const struct pmu_model* model, uint32_t leaf,
                                      uint32_t subleaf);

/* False where the instruction would fault. */
bool pmu_model_read(struct pmu_model* model, uint32_t address, uint64_t* value);
bool pmu_model_write(struct pmu_model* model, uint32_t address, uint64_t value);
bool pmu_model_rdpmc(const struct pmu_model* model, uint32_t operand, uint64_t* value);

/* Fails the `nth` write from now, counting from 1, and if `lasting` all later ones. 0: none. */
void pmu_model_fail_write(struct pmu_model* model, uint32_t nth, bool lasting);
void pmu_model_fail_read(struct pmu_model* model, uint32_t nth, bool lasting);

/* The address of a register that is not as in `snapshot`, or 0 if all are. */
uint32_t pmu_model_difference(const struct pmu_model* model,
                              const struct pmu_model_registers* snapshot);

enum pmu_model_mode { PMU_MODEL_USER, PMU_MODEL_KERNEL };

/* An event happens `times` times. `config` is in the layout of a select register, whose mode and
 * enable bits are ignored. On Intel, 0x0300 is reference cycles and 0x0400 is slots. */
void pmu_model_occur(struct pmu_model* model, uint64_t config, enum pmu_model_mode mode,
                     uint64_t times);
/* Instructions retire. Each takes one cycle and one reference cycle. */
void pmu_model_retire(struct pmu_model* model, enum pmu_model_mode mode, uint64_t instructions);

/* A loop whose turns are a load, a store, a subtraction and a branch. Like the rest of a program's
 * set-up it is kept out of the counts, but for that of the counter that was started last. */
void pmu_model_run_loop(struct pmu_model* model, enum pmu_model_mode mode, uint64_t turns);
/* What an event on the core's other thread does to this one, from Sandy Bridge to Haswell. */
void pmu_model_leak(struct pmu_model* model, const struct pmu_model* sibling, uint64_t config,
                    uint64_t times);
/* Whether a TSX transaction overwrites general counter 3, and such a transaction. */
bool pmu_model_tsx_takes_counter(const struct pmu_model* model);
void pmu_model_transact(struct pmu_model* model);

/* Built-in CPUs, with general + fixed counters:
 *   core2        version 2, 2 + 3 of 40 bits     westmere  version 3, 4 + 3, 32-bit writes
 *   skylake      version 4, 4 + 3                icelake   version 5, 8 + 4
 *   lunarlake-p  version 6, 10 + 4               lunarlake-e  version 6, 8 + 6 with a gap
 *   k10          AMD legacy, 4                   bulldozer, zen2  core extension, 6
 *   zen4         PerfMonV2, 6                    no-pmu    a guest that is shown none
 * and these, whose errata or limits keep them from counting all that they name:
 *   haswell      version 3, 4 + 3                skylake-tsx  with TSX_FORCE_ABORT
 *   kvm-skylake  version 2, 4 + 3, no LLC events kvm-sapphire version 2, 8 + 3
 *   vm-skylake   version 4, 4 + 1
 * False if there is none of that name. */
bool pmu_model_init_preset(struct pmu_model* model, const char* name);
/* Of the first list. Null after the last. */
const char* pmu_model_preset_name(size_t index);

#ifdef __cplusplus
}
#endif

#endif
