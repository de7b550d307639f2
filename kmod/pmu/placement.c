/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "placement.h"

#include "events.h"

enum { NOBODY = -1 };

/* A bipartite matching of requests to counters, grown along augmenting paths. Small enough for
 * the kernel's stack: a path is no longer than there are counters. */
struct matching {
  uint64_t allowed[PMU_MAX_REQUESTS];
  int holder[PMU_COUNTERS];
  uint64_t idle;
};

/* Prefer a fixed counter, which no other event can use, and then a low general one, which every
 * type of core has. */
static unsigned most_wanted(uint64_t counters) {
  const uint64_t fixed = counters & ~PMU_ALL_GENERAL;
  return (unsigned)__builtin_ctzll(fixed != 0 ? fixed : counters);
}

static bool seat(struct matching* matching, int request, uint64_t* tried) {
  const uint64_t vacant = matching->allowed[request] & matching->idle;

  if (vacant != 0) {
    const unsigned counter = most_wanted(vacant);
    matching->idle &= ~PMU_BIT(counter);
    matching->holder[counter] = request;
    return true;
  }
  while ((matching->allowed[request] & ~*tried) != 0) {
    const unsigned counter = most_wanted(matching->allowed[request] & ~*tried);
    const int other = matching->holder[counter];
    *tried |= PMU_BIT(counter);
    if (other != NOBODY && seat(matching, other, tried)) {
      matching->holder[counter] = request;
      return true;
    }
  }
  return false;
}

/* Places all the `chosen` requests anew. Pairs go first, since the others can fill the gaps. */
static bool seat_all(struct matching* matching, uint64_t idle, uint64_t chosen, uint64_t pairs) {
  matching->idle = idle;
  for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) matching->holder[counter] = NOBODY;

  for (uint64_t left = chosen & pairs; left != 0; left &= left - 1) {
    const int request = __builtin_ctzll(left);
    const uint64_t vacant = matching->allowed[request] & matching->idle & matching->idle >> 1;
    if (vacant == 0) return false;
    matching->holder[most_wanted(vacant)] = request;
    matching->idle &= ~((uint64_t)3 << most_wanted(vacant));
  }
  for (uint64_t left = chosen & ~pairs; left != 0; left &= left - 1) {
    uint64_t tried = 0;
    /* A pair is not moved again. */
    for (unsigned counter = 0; counter < PMU_COUNTERS; ++counter) {
      const int holder = matching->holder[counter];
      if (holder != NOBODY && (pairs & PMU_BIT(holder)) != 0) tried |= PMU_BIT(counter);
    }
    if (!seat(matching, __builtin_ctzll(left), &tried)) return false;
  }
  return true;
}

static uint64_t allowed_for(const struct pmu_layout* layout, const struct pmu_request* request) {
  /* With neither mode a fixed counter is disabled, and others would think that it is free. */
  if ((request->config & (PMU_USER | PMU_KERNEL)) == 0) return 0;
  return pmu_counters_for(layout, request->config) &
         (request->within != 0 ? request->within : ~(uint64_t)0);
}

static int already_counting(const struct pmu_bank* bank, uint64_t candidates, uint64_t config) {
  for (; candidates != 0; candidates &= candidates - 1) {
    const int counter = __builtin_ctzll(candidates);
    if (bank->slots[counter].shared && bank->slots[counter].config == config) return counter;
  }
  return NOBODY;
}

/* For a shared request: the index of the first identical one. */
static unsigned first_twin(const struct pmu_request* requests, unsigned index) {
  const struct pmu_request* request = &requests[index];

  for (unsigned other = 0; request->shared != 0 && other < index; ++other) {
    if (requests[other].shared != 0 && requests[other].config == request->config &&
        requests[other].within == request->within)
      return other;
  }
  return index;
}

void pmu_place(const struct pmu_cpu* cpu, uint64_t idle, uint64_t shareable,
               struct pmu_request* requests, unsigned count) {
  struct matching matching;
  uint64_t chosen = 0, pairs = 0;

  for (unsigned index = 0; index < count; ++index) {
    struct pmu_request* request = &requests[index];
    const uint64_t allowed = allowed_for(&cpu->layout, request);
    const uint64_t candidates = request->shared != 0 ? allowed & shareable : 0;
    const int running = already_counting(cpu->bank, candidates, request->config);

    matching.allowed[index] = allowed & ~pmu_clashing_counters(&cpu->sibling, request->config);
    request->counter = allowed == 0 ? PMU_CANNOT_COUNT : PMU_NO_FREE_COUNTER;
    if (running != NOBODY) request->counter = running;
    if (request->counter != PMU_NO_FREE_COUNTER || first_twin(requests, index) != index) continue;
    if (pmu_takes_pair(&cpu->layout, request->config)) pairs |= PMU_BIT(index);
    if (seat_all(&matching, idle, chosen | PMU_BIT(index), pairs)) chosen |= PMU_BIT(index);
  }

  seat_all(&matching, idle, chosen, pairs);
  for (int counter = 0; counter < PMU_COUNTERS; ++counter) {
    if (matching.holder[counter] != NOBODY) requests[matching.holder[counter]].counter = counter;
  }
  for (unsigned index = 0; index < count; ++index) {
    requests[index].counter = requests[first_twin(requests, index)].counter;
  }
}
