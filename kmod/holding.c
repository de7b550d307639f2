/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "holding.h"

#include <linux/errno.h>
#include <linux/percpu.h>
#include <linux/printk.h>
#include <linux/smp.h>
#include <linux/string.h>

#include "hardware.h"
#include "reservation.h"

struct cpu_state {
  struct pmu_cpu pmu;
  struct pmu_bank bank;
  unsigned holders[PMU_COUNTERS];
  uint64_t era;
  bool up, reserved;
};
static DEFINE_PER_CPU(struct cpu_state, states);

static int to_errno(enum pmu_status status) {
  if (status == PMU_OK) return 0;
  return status == PMU_NOT_KEPT ? -ENODEV : -EIO;
}

static void unreserve_if_idle(struct cpu_state* state) {
  if (!state->reserved || state->bank.held != 0) return;
  perftally_unreserve();
  state->reserved = false;
}

/* Restores the counters that have no holder, including any whose restore failed earlier. */
static int restore_unheld(struct cpu_state* state) {
  uint64_t unheld = 0;
  enum pmu_status status;

  for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) {
    if (state->holders[counter] == 0) unheld |= PMU_BIT(counter);
  }
  status = pmu_release(&state->pmu, unheld);
  unreserve_if_idle(state);
  return to_errno(status);
}

void perftally_cpu_up(void) {
  struct cpu_state* state = this_cpu_ptr(&states);

  state->pmu.port = perftally_port;
  state->pmu.bank = &state->bank;
  pmu_describe(&state->pmu.port, &state->pmu.layout);
  state->up = true;
}

void perftally_cpu_down(void) {
  perftally_evict();
  this_cpu_ptr(&states)->up = false;
}

void perftally_evict(void) {
  struct cpu_state* state = this_cpu_ptr(&states);

  if (!state->up) return;
  ++state->era;
  memset(state->holders, 0, sizeof(state->holders));
  if (restore_unheld(state) == 0) return;
  pr_warn("cannot restore counters %#llx of CPU %d\n", state->bank.held, smp_processor_id());
  state->bank.held = 0;
  unreserve_if_idle(state);
}

/* The other thread's registers cannot be read with interrupts off. Our own records are enough,
 * since perf has no counter while we hold one. If both threads claim at once they may conflict,
 * which pmu_intact() then reports. */
static void look_at_sibling(struct pmu_cpu* cpu) {
  const int sibling = (cpu->layout.traits & PMU_SIBLING_LEAKS) != 0 ? perftally_sibling() : -1;

  cpu->sibling = (struct pmu_sibling){0};
  for (unsigned counter = 0; sibling >= 0 && counter < PMU_LEAKY_COUNTERS; ++counter) {
    const struct pmu_bank* bank = &per_cpu_ptr(&states, sibling)->bank;

    if ((READ_ONCE(bank->held) & PMU_BIT(counter)) == 0) continue;
    pmu_note_sibling(&cpu->sibling, counter, READ_ONCE(bank->slots[counter].config) | PMU_ENABLE);
  }
}

const struct pmu_cpu* perftally_this_cpu(void) {
  struct cpu_state* state = this_cpu_ptr(&states);

  look_at_sibling(&state->pmu);
  return state->up ? &state->pmu : NULL;
}

uint64_t perftally_held(const struct perftally_holding* holding) {
  return holding->era == this_cpu_ptr(&states)->era ? holding->counters : 0;
}

static void catch_up(struct perftally_holding* holding) {
  const uint64_t held = perftally_held(holding);

  holding->lost |= holding->counters & ~held;
  holding->counters = held;
  holding->era = this_cpu_ptr(&states)->era;
}

int perftally_hold(struct perftally_holding* holding, struct pmu_request* requests,
                   unsigned count) {
  struct cpu_state* state = this_cpu_ptr(&states);
  struct pmu_cpu offered = state->pmu;
  enum pmu_status status;

  if (!state->up) return -ENXIO;
  restore_unheld(state);
  if (!state->reserved && !perftally_reserve(&state->pmu.layout)) return -EBUSY;
  state->reserved = true;

  catch_up(holding);
  offered.layout.counters &= ~holding->lost;
  look_at_sibling(&offered);
  status = pmu_claim(&offered, requests, count);
  for (unsigned index = 0; status == PMU_OK && index < count; ++index) {
    const int counter = requests[index].counter;

    if (counter < 0 || (holding->counters & PMU_BIT(counter)) != 0) continue;
    holding->counters |= PMU_BIT(counter);
    ++state->holders[counter];
  }
  unreserve_if_idle(state);
  return to_errno(status);
}

int perftally_let_go(struct perftally_holding* holding, uint64_t counters) {
  struct cpu_state* state = this_cpu_ptr(&states);

  catch_up(holding);
  for (uint64_t left = holding->counters & counters; left != 0; left &= left - 1) {
    --state->holders[__ffs64(left)];
  }
  holding->counters &= ~counters;
  holding->lost &= ~counters;
  return restore_unheld(state);
}
