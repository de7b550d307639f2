/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "tracking.h"

#include <linux/errno.h>
#include <linux/export.h>
#include <linux/percpu.h>
#include <linux/smp.h>
#include <linux/workqueue.h>

#include "hardware.h"
#include "holding.h"
#include "perftally_core.h"
#include "pmu/events.h"
#include "pmu/registers.h"
#include "pmu/tracked.h"

struct tracked {
  struct perftally_holding holding;
  uint64_t config;
  uint64_t value;
  uint64_t followed; /* The last reading, widened by pmu_extend(). */
  uint64_t looked_ns;
  unsigned counter;
  unsigned starts;
  unsigned flags;
  bool by_register; /* Read the MSR, because rdpmc disagrees with it. */
};

/* Accessed only on its own CPU with interrupts off, so it needs no lock. */
struct core {
  unsigned inits;
  struct tracked events[PMU_TRACKED_EVENTS];
};
static DEFINE_PER_CPU(struct core, cores);

static void look_everywhere(struct work_struct* work);
static DECLARE_DELAYED_WORK(next_look, look_everywhere);

static bool read_register(const struct pmu_cpu* cpu, unsigned counter, uint64_t* count) {
  return cpu->port.read(cpu->port.context, pmu_count_address(&cpu->layout, counter), count);
}

static bool read_count(const struct pmu_cpu* cpu, const struct tracked* tracked, uint64_t* count) {
  return (!tracked->by_register && perftally_rdpmc(pmu_rdpmc_operand(tracked->counter), count)) ||
         read_register(cpu, tracked->counter, count);
}

/* The first reading also checks rdpmc against the MSR, since a hypervisor emulates them
 * separately. */
static bool take_first_look(const struct pmu_cpu* cpu, struct tracked* tracked) {
  const uint64_t mask = pmu_mask(&cpu->layout, tracked->counter);
  uint64_t before = 0, after = 0;

  tracked->by_register = false;
  tracked->looked_ns = perftally_now_ns();
  if (!read_register(cpu, tracked->counter, &before) ||
      !read_count(cpu, tracked, &tracked->followed) ||
      !read_register(cpu, tracked->counter, &after))
    return false;
  tracked->by_register = !pmu_lies_between(before, tracked->followed, after, mask);
  if (tracked->by_register) tracked->followed = after;
  return true;
}

/* Schedules a reading, so that no wrap-around is missed however seldom the value is asked for.
 * At 2^25 events a millisecond, the delay is a quarter of a wrap: 35 minutes for 48 bits. */
static void plan_next_look(const struct pmu_layout* layout) {
  const uint64_t mask = pmu_mask(layout, 0) & pmu_mask(layout, layout->fixed_width ? PMU_FIXED : 0);

  schedule_delayed_work(&next_look, msecs_to_jiffies(min_t(uint64_t, mask >> 27, INT_MAX)));
}

static int take_counter(const struct pmu_cpu* cpu, struct tracked* tracked) {
  struct pmu_request request = {
      .config = tracked->config, .within = pmu_uncontested_counters(&cpu->layout), .shared = true};
  int result = perftally_hold(&tracked->holding, &request, 1);

  if (result == 0 && request.counter < 0) {
    request.within = 0;
    result = perftally_hold(&tracked->holding, &request, 1);
  }
  if (result != 0) return result;
  if (request.counter < 0) return request.counter == PMU_NO_FREE_COUNTER ? -ENOSPC : -EOPNOTSUPP;
  tracked->counter = request.counter;
  result = take_first_look(cpu, tracked) ? 0 : -EIO;
  if (result != 0) perftally_let_go(&tracked->holding, U64_MAX);
  plan_next_look(&cpu->layout);
  return result;
}

/* Reads the counter, and adds the difference to the total. */
static int look(const struct pmu_cpu* cpu, struct tracked* tracked) {
  const uint64_t mask = pmu_mask(&cpu->layout, tracked->counter), before = tracked->followed;
  const uint64_t now_ns = perftally_now_ns(), elapsed_ns = now_ns - tracked->looked_ns;
  uint64_t count = 0, rise = 0;

  if (perftally_held(&tracked->holding) == 0) { /* The CPU has been offline, or asleep. */
    tracked->flags |= PERFTALLY_DISTURBED;
    perftally_let_go(&tracked->holding, U64_MAX);
    return take_counter(cpu, tracked);
  }
  if (!read_count(cpu, tracked, &count)) return -EIO;
  tracked->looked_ns = now_ns;
  tracked->followed = pmu_extend(before, count, mask);
  rise = tracked->followed - before;
  if (rise > mask / 2 || !pmu_is_plausible(rise, elapsed_ns, PMU_TRACKED_MOST_PER_NS)) {
    tracked->flags |= PERFTALLY_DISTURBED; /* Someone wrote to the counter. */
  } else {
    tracked->value += rise;
  }
  return 0;
}

void perftally_tracking_look(void) {
  const struct pmu_cpu* cpu = perftally_this_cpu();
  struct core* core = this_cpu_ptr(&cores);

  for (struct tracked* tracked = core->events; tracked < core->events + PMU_TRACKED_EVENTS;
       ++tracked) {
    if (perftally_held(&tracked->holding) == 0) continue;
    if (look(cpu, tracked) != 0 || pmu_intact(cpu, PMU_BIT(tracked->counter)) == 0) {
      tracked->flags |= PERFTALLY_DISTURBED;
    }
    plan_next_look(&cpu->layout);
  }
}

static void look_here(void* unused __always_unused) { perftally_tracking_look(); }

static bool is_initialised(int cpu, void* unused __always_unused) {
  return READ_ONCE(per_cpu_ptr(&cores, cpu)->inits) != 0;
}

static void look_everywhere(struct work_struct* work __always_unused) {
  on_each_cpu_cond(is_initialised, look_here, NULL, true);
}

void perftally_tracking_exit(void) { cancel_delayed_work_sync(&next_look); }

static int forget(struct tracked* tracked) {
  const int result = perftally_let_go(&tracked->holding, U64_MAX);

  *tracked = (struct tracked){0};
  return result;
}

static int init(struct core* core) {
  const struct pmu_cpu* cpu = perftally_this_cpu();

  if (cpu == NULL) return -ENXIO;
  if (cpu->layout.scheme == PMU_NONE) return -EOPNOTSUPP;
  ++core->inits;
  return 0;
}

static int deinit(struct core* core) {
  int result = 0;

  if (core->inits == 0) return -ENXIO;
  if (--core->inits != 0) return 0;
  /* Each release retries the earlier failed restores, so the last result covers them all. */
  for (unsigned event = 0; event < PMU_TRACKED_EVENTS; ++event)
    result = forget(&core->events[event]);
  return result;
}

static int start(struct core* core, unsigned event) {
  const struct pmu_cpu* cpu = perftally_this_cpu();
  struct tracked fresh = {.starts = 1};
  bool proxy = false;
  int result;

  if (event >= PMU_TRACKED_EVENTS) return -EINVAL;
  if (core->inits == 0 || cpu == NULL) return -ENXIO;
  if (core->events[event].starts != 0) {
    result = look(cpu, &core->events[event]);
    if (result == 0) ++core->events[event].starts;
    return result;
  }
  if (!pmu_portable_event(&cpu->layout, pmu_tracked_names[event], &fresh.config, &proxy)) {
    return -EOPNOTSUPP;
  }
  fresh.config |= PMU_USER | PMU_KERNEL;
  fresh.flags = proxy ? PERFTALLY_PROXY : 0;
  result = take_counter(cpu, &fresh);
  if (result == 0) core->events[event] = fresh;
  return result;
}

static int check_tracked(const struct core* core, unsigned event) {
  if (event >= PMU_TRACKED_EVENTS) return -EINVAL;
  if (core->inits == 0) return -ENXIO;
  return core->events[event].starts != 0 ? 0 : -ENOENT;
}

static int stop(struct core* core, unsigned event) {
  const int result = check_tracked(core, event);

  if (result != 0) return result;
  return --core->events[event].starts == 0 ? forget(&core->events[event]) : 0;
}

static int get_value(struct core* core, unsigned event, u64* value, unsigned* flags) {
  const struct pmu_cpu* cpu = perftally_this_cpu();
  int result = value != NULL ? check_tracked(core, event) : -EINVAL;
  struct tracked* tracked;

  if (result != 0) return result;
  if (cpu == NULL) return -ENXIO;
  tracked = &core->events[event];
  result = look(cpu, tracked);
  if (result != 0) return result;
  *value = tracked->value;
  if (flags == NULL) return 0;
  if (pmu_intact(cpu, PMU_BIT(tracked->counter)) == 0) tracked->flags |= PERFTALLY_DISTURBED;
  *flags = tracked->flags | (tracked->followed == PMU_UNPROVEN_COUNT ? PERFTALLY_DISTURBED : 0);
  return 0;
}

#define ON_THIS_CORE(function, ...)                         \
  ({                                                        \
    unsigned long interrupts;                               \
    int result;                                             \
    local_irq_save(interrupts);                             \
    result = function(this_cpu_ptr(&cores), ##__VA_ARGS__); \
    local_irq_restore(interrupts);                          \
    result;                                                 \
  })

int perftally_core_init(void) { return ON_THIS_CORE(init); }
EXPORT_SYMBOL(perftally_core_init);

int perftally_core_deinit(void) { return ON_THIS_CORE(deinit); }
EXPORT_SYMBOL(perftally_core_deinit);

int perftally_core_start_tracking(enum perftally_core_event event) {
  return ON_THIS_CORE(start, event);
}
EXPORT_SYMBOL(perftally_core_start_tracking);

int perftally_core_stop_tracking(enum perftally_core_event event) {
  return ON_THIS_CORE(stop, event);
}
EXPORT_SYMBOL(perftally_core_stop_tracking);

int perftally_core_get_value(enum perftally_core_event event, u64* value, unsigned* flags) {
  return ON_THIS_CORE(get_value, event, value, flags);
}
EXPORT_SYMBOL(perftally_core_get_value);
