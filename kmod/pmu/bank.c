/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "bank.h"

#include "events.h"
#include "known_loop.h"
#include "lists.h"
#include "placement.h"
#include "registers.h"

/* AMD's Merge event, 0xFFF: joins an odd counter to the even one before it. */
#define AMD_MERGE_SELECT ((uint64_t)0xf000000ff | PMU_ENABLE)
#define ALL_BITS (~(uint64_t)0)

enum { FIXED_KERNEL = 1, FIXED_USER = 2, FIXED_ANY_THREAD = 4, FIXED_FIELD = 0xf };
enum { RESTORE_ATTEMPTS = 3 };
enum { RETIRED_INSTRUCTIONS = 0xc0 }; /* For Intel and AMD alike. */

#define TRY(call)                         \
  do {                                    \
    const enum pmu_status tried = (call); \
    if (tried != PMU_OK) return tried;    \
  } while (0)

/* An absent register reads 0. */
static enum pmu_status get(const struct pmu_cpu* cpu, uint32_t address, uint64_t* value) {
  *value = 0;
  if (address == 0) return PMU_OK;
  return cpu->port.read(cpu->port.context, address, value) ? PMU_OK : PMU_READ_FAILED;
}

static enum pmu_status put(const struct pmu_cpu* cpu, uint32_t address, uint64_t value) {
  return cpu->port.write(cpu->port.context, address, value) ? PMU_OK : PMU_WRITE_FAILED;
}

/* Sets the bits of `mask` to their values in `bits`. Skips the write if nothing would change. */
static enum pmu_status change(const struct pmu_cpu* cpu, uint32_t address, uint64_t mask,
                              uint64_t bits) {
  uint64_t old = 0;

  TRY(get(cpu, address, &old));
  if (address == 0 || ((old ^ bits) & mask) == 0) return PMU_OK;
  return put(cpu, address, (old & ~mask) | (bits & mask));
}

static uint64_t in_fixed_field(unsigned counter, uint64_t bits) {
  return bits << 4 * (counter - PMU_FIXED);
}

/* The bits of the select register that belong to this counter. */
static uint64_t own_bits(unsigned counter) {
  return counter < PMU_FIXED ? ALL_BITS : in_fixed_field(counter, FIXED_FIELD);
}

static bool is_running(unsigned counter, uint64_t select) {
  return (select & (counter < PMU_FIXED ? PMU_ENABLE
                                        : in_fixed_field(counter, FIXED_KERNEL | FIXED_USER))) != 0;
}

static uint64_t select_for(unsigned counter, uint64_t config) {
  if (counter < PMU_FIXED) return config | PMU_ENABLE;
  return in_fixed_field(counter, ((config & PMU_KERNEL) != 0 ? FIXED_KERNEL : 0) |
                                     ((config & PMU_USER) != 0 ? FIXED_USER : 0) |
                                     ((config & PMU_ANY_THREAD) != 0 ? FIXED_ANY_THREAD : 0));
}

static enum pmu_status get_select(const struct pmu_cpu* cpu, unsigned counter, uint64_t* select) {
  const enum pmu_status status = get(cpu, pmu_select_address(&cpu->layout, counter), select);

  *select &= own_bits(counter);
  return status;
}

static enum pmu_status set_select(const struct pmu_cpu* cpu, unsigned counter, uint64_t select) {
  return change(cpu, pmu_select_address(&cpu->layout, counter), own_bits(counter), select);
}

static enum pmu_status set_count(const struct pmu_cpu* cpu, unsigned counter, uint64_t count) {
  const uint32_t address = pmu_count_address(&cpu->layout, counter);
  uint64_t now = 0;

  TRY(get(cpu, address, &now));
  if (now == count) return PMU_OK;
  return put(cpu, address, pmu_writable(&cpu->layout, counter, count));
}

static enum pmu_status set_global_bit(const struct pmu_cpu* cpu, unsigned counter, bool on) {
  const uint32_t control = pmu_global_addresses(&cpu->layout).control;
  return change(cpu, control, PMU_BIT(counter), on ? ALL_BITS : 0);
}

static enum pmu_status remember(const struct pmu_cpu* cpu, unsigned counter, struct pmu_slot slot) {
  const struct pmu_globals globals = pmu_global_addresses(&cpu->layout);
  uint64_t control = 0, status = 0;

  TRY(get_select(cpu, counter, &slot.old_select));
  TRY(get(cpu, pmu_count_address(&cpu->layout, counter), &slot.old_count));
  TRY(get(cpu, globals.control, &control));
  TRY(get(cpu, globals.status, &status));
  slot.was_enabled_globally = (control & PMU_BIT(counter)) != 0;
  slot.had_overflowed = (status & PMU_BIT(counter)) != 0;
  cpu->bank->slots[counter] = slot;
  __atomic_signal_fence(__ATOMIC_SEQ_CST); /* Fill the slot first, in case we are killed here. */
  cpu->bank->held |= PMU_BIT(counter);
  return PMU_OK;
}

/* The counter must be stopped, so that it never runs with a select that differs from its slot's. */
static enum pmu_status program(const struct pmu_cpu* cpu, unsigned counter, uint64_t select,
                               uint64_t first_count) {
  uint64_t kept = 0;

  cpu->bank->slots[counter].select = select;
  TRY(set_count(cpu, counter, first_count));
  TRY(get(cpu, pmu_count_address(&cpu->layout, counter), &kept));
  if ((uint32_t)kept != (uint32_t)first_count) return PMU_NOT_KEPT;
  TRY(set_select(cpu, counter, select));
  TRY(get_select(cpu, counter, &kept));
  if (kept != select) return PMU_NOT_KEPT;
  return set_global_bit(cpu, counter, true);
}

static enum pmu_status stop(const struct pmu_cpu* cpu, unsigned counter) {
  const uint64_t select = cpu->bank->slots[counter].select;
  return set_select(cpu, counter, counter < PMU_FIXED ? select & ~PMU_ENABLE : 0);
}

static enum pmu_status start(const struct pmu_cpu* cpu, unsigned counter, uint64_t config,
                             uint64_t first_count) {
  /* The workaround is to run these events. Intel allows running them in turn on one counter,
   * which leaves other owners' counters alone. Source: intel_pmu_nhm_workaround() in Linux. */
  static const uint64_t resetting[] = {0x4300b5, 0x4300d2, 0x4300b1, 0x4300b1};
  const bool resets = counter < PMU_FIXED && (cpu->layout.traits & PMU_STARTS_UNRELIABLY) != 0;

  for (unsigned step = 0; resets && step < PMU_COUNT_OF(resetting); ++step) {
    TRY(program(cpu, counter, resetting[step], 0));
    TRY(stop(cpu, counter));
  }
  return program(cpu, counter, select_for(counter, config), first_count);
}

/* Counts user and kernel mode, since the loop may run in either. */
static enum pmu_status count_known_loop(const struct pmu_cpu* cpu, unsigned counter,
                                        uint64_t config, uint64_t* count) {
  TRY(start(cpu, counter, config | PMU_USER | PMU_KERNEL, 0));
  cpu->port.run_known_loop(cpu->port.context);
  TRY(stop(cpu, counter));
  return get(cpu, pmu_count_address(&cpu->layout, counter), count);
}

enum verdict { WORKS, UNPROVEN, FAILS };

/* A hypervisor can report any model, so count conditional branches by the reported model's code.
 * That code has changed often: Skylake's counts only taken branches on later cores. A count of 0
 * decides nothing, since the event may be filtered. */
static enum pmu_status try_model(const struct pmu_cpu* cpu, unsigned counter,
                                 enum verdict* verdict) {
  uint64_t config = 0, count = 0;
  bool proxy = false;

  if (!pmu_portable_event(&cpu->layout, "conditional-branches", &config, &proxy) ||
      (pmu_counters_for(&cpu->layout, config) & PMU_BIT(counter)) == 0)
    return PMU_OK;
  TRY(count_known_loop(cpu, counter, config, &count));
  if (count != 0 && count < PMU_LOOP_TURNS) *verdict = FAILS;
  return PMU_OK;
}

/* A hypervisor may filter an event, or report a counter that does not work. If the event need
 * not occur in the loop, count instructions instead to test the counter. */
static enum pmu_status try_counter(const struct pmu_cpu* cpu, unsigned counter, uint64_t config,
                                   enum verdict* verdict) {
  const struct pmu_layout* layout = &cpu->layout;
  uint64_t minimum = 0, count = 0;

  *verdict = WORKS;
  if (cpu->port.run_known_loop == NULL) return PMU_OK;
  if ((layout->traits & PMU_UNDER_HYPERVISOR) != 0 && pmu_depends_on_model(layout, config))
    TRY(try_model(cpu, counter, verdict));
  if (*verdict == FAILS) return PMU_OK;
  minimum = pmu_known_minimum(layout, config);
  if (minimum != 0 || (layout->traits & PMU_UNDER_HYPERVISOR) != 0) {
    TRY(count_known_loop(cpu, counter, config, &count));
    if (count < minimum) *verdict = FAILS;
    if (minimum != 0 || count != 0) return PMU_OK;
    *verdict = UNPROVEN;
  }
  if ((pmu_counters_for(layout, RETIRED_INSTRUCTIONS) & PMU_BIT(counter)) == 0) return PMU_OK;
  TRY(count_known_loop(cpu, counter, RETIRED_INSTRUCTIONS, &count));
  if (count < pmu_known_minimum(layout, RETIRED_INSTRUCTIONS)) *verdict = FAILS;
  return PMU_OK;
}

/* Starts the counter chosen for the request, unless it is shared and already running. If it
 * fails the known loop, the request's result becomes PMU_DOES_NOT_COUNT. */
static enum pmu_status take(const struct pmu_cpu* cpu, struct pmu_request* request) {
  const unsigned counter = (unsigned)request->counter;
  const struct pmu_slot slot = {.config = request->config,
                                .shared = request->shared != 0,
                                .leads_pair = pmu_takes_pair(&cpu->layout, request->config)};
  const struct pmu_slot merge = {0};
  enum verdict verdict = FAILS;

  if (request->counter < 0 || (cpu->bank->held & PMU_BIT(counter)) != 0) return PMU_OK;
  TRY(remember(cpu, counter, slot));
  if (slot.leads_pair) TRY(remember(cpu, counter + 1, merge));
  TRY(try_counter(cpu, counter, request->config, &verdict));
  if (verdict == FAILS) {
    request->counter = PMU_DOES_NOT_COUNT;
    return pmu_release(cpu, PMU_BIT(counter));
  }
  /* The odd counter must be merged before the even one starts. It holds the bits above 48. */
  if (slot.leads_pair) TRY(program(cpu, counter + 1, AMD_MERGE_SELECT, 0));
  return start(cpu, counter, request->config,
               verdict == UNPROVEN ? PMU_UNPROVEN_COUNT : PMU_FIRST_COUNT);
}

/* Tries the `idle` counters one after another, for a request that has none yet. */
static enum pmu_status take_any(const struct pmu_cpu* cpu, uint64_t idle,
                                struct pmu_request* request) {
  while (request->counter < 0) {
    struct pmu_request again = *request;

    pmu_place(cpu, idle & ~cpu->bank->held, pmu_intact(cpu, ALL_BITS), &again, 1);
    if (again.counter < 0) break;
    idle &= ~PMU_BIT(again.counter);
    TRY(take(cpu, &again));
    request->counter = again.counter;
  }
  return PMU_OK;
}

static enum pmu_status take_all(const struct pmu_cpu* cpu, struct pmu_request* requests,
                                unsigned count) {
  uint64_t busy = 0;
  bool any_failed = false;

  TRY(pmu_find_busy(cpu, &busy));
  pmu_place(cpu, cpu->layout.counters & ~busy, pmu_intact(cpu, ALL_BITS), requests, count);
  for (unsigned index = 0; index < count; ++index) {
    TRY(take(cpu, &requests[index]));
    any_failed |= requests[index].counter == PMU_DOES_NOT_COUNT;
  }
  /* Another counter may work, and the one that failed may work for another event. */
  for (unsigned index = 0; any_failed && index < count; ++index) {
    TRY(take_any(cpu, cpu->layout.counters & ~busy, &requests[index]));
  }
  return PMU_OK;
}

enum pmu_status pmu_claim(const struct pmu_cpu* cpu, struct pmu_request* requests, unsigned count) {
  const uint64_t held_before = cpu->bank->held;
  enum pmu_status status = PMU_OK;

  for (; count > PMU_MAX_REQUESTS; --count) requests[count - 1].counter = PMU_NO_FREE_COUNTER;
  status = take_all(cpu, requests, count);
  if (status != PMU_OK) pmu_release(cpu, ~held_before);
  return status;
}

static enum pmu_status restore(const struct pmu_cpu* cpu, unsigned counter) {
  const struct pmu_slot* slot = &cpu->bank->slots[counter];
  const struct pmu_globals globals = pmu_global_addresses(&cpu->layout);
  uint64_t select = 0, status = 0;

  TRY(get_select(cpu, counter, &select));
  if (select != slot->select && is_running(counter, select)) return PMU_OK; /* Taken over. */
  TRY(set_select(cpu, counter, slot->old_select));
  if (!slot->was_enabled_globally) TRY(set_global_bit(cpu, counter, false));
  TRY(set_count(cpu, counter, slot->old_count));
  /* perf would mistake our counter's overflow bit for its own. */
  TRY(get(cpu, globals.status, &status));
  if (slot->had_overflowed || (status & PMU_BIT(counter)) == 0) return PMU_OK;
  return put(cpu, globals.clear, PMU_BIT(counter));
}

/* The second counters of the pairs among `counters`. */
static uint64_t partners_of(const struct pmu_bank* bank, uint64_t counters) {
  uint64_t partners = 0;

  for (counters &= bank->held; counters != 0; counters &= counters - 1) {
    const int counter = __builtin_ctzll(counters);
    if (bank->slots[counter].leads_pair) partners |= PMU_BIT(counter + 1);
  }
  return partners & bank->held;
}

enum pmu_status pmu_release(const struct pmu_cpu* cpu, uint64_t counters) {
  struct pmu_bank* bank = cpu->bank;
  enum pmu_status worst = PMU_OK;

  /* From the lowest, so that the even counter of a pair stops before it is unmerged. */
  for (uint64_t left = (counters & bank->held) | partners_of(bank, counters); left != 0;
       left &= left - 1) {
    const unsigned counter = (unsigned)__builtin_ctzll(left);
    enum pmu_status status = PMU_WRITE_FAILED;

    if ((partners_of(bank, ALL_BITS) & PMU_BIT(counter)) != 0) continue;
    for (int attempt = 0; attempt < RESTORE_ATTEMPTS && status != PMU_OK; ++attempt) {
      status = restore(cpu, counter);
    }
    if (status == PMU_OK) bank->held &= ~PMU_BIT(counter);
    if (status != PMU_OK) worst = status;
  }
  return worst;
}

uint64_t pmu_intact(const struct pmu_cpu* cpu, uint64_t counters) {
  const uint32_t global_control = pmu_global_addresses(&cpu->layout).control;
  const uint64_t partners = partners_of(cpu->bank, counters);
  uint64_t intact = (counters & cpu->bank->held) | partners, enabled = 0, select = 0;
  uint32_t address = 0;

  if (intact == 0 || get(cpu, global_control, &enabled) != PMU_OK) return 0;
  if (global_control != 0) intact &= enabled;
  intact &= ~cpu->sibling.leaking;
  for (uint64_t left = intact; left != 0; left &= left - 1) {
    const unsigned counter = (unsigned)__builtin_ctzll(left);
    /* This runs after every region, so read the fixed counters' shared register only once. */
    if (address != pmu_select_address(&cpu->layout, counter)) {
      address = pmu_select_address(&cpu->layout, counter);
      if (get(cpu, address, &select) != PMU_OK) select = 0;
    }
    if ((select & own_bits(counter)) != cpu->bank->slots[counter].select) {
      intact &= ~PMU_BIT(counter);
    }
  }
  return intact & counters & ~((partners & ~intact) >> 1);
}

enum pmu_status pmu_find_busy(const struct pmu_cpu* cpu, uint64_t* busy) {
  *busy = cpu->bank->held;
  for (uint64_t left = cpu->layout.counters & ~*busy; left != 0; left &= left - 1) {
    const unsigned counter = (unsigned)__builtin_ctzll(left);
    uint64_t select = 0;

    TRY(get_select(cpu, counter, &select));
    if (is_running(counter, select)) *busy |= PMU_BIT(counter);
  }
  return PMU_OK;
}
