/* SPDX-License-Identifier: MIT OR GPL-2.0 */
#include "commands.h"

#include <linux/errno.h>
#include <linux/percpu.h>
#include <linux/smp.h>

#include "hardware.h"
#include "pmu/registers.h"
#include "reservation.h"

struct call {
  int (*handler)(const struct pmu_cpu* cpu, struct perftally_holding* holding,
                 union perftally_argument* argument);
  union perftally_argument* argument;
  struct perftally_holding __percpu* holdings;
  int result;
};

static int describe(const struct pmu_cpu* cpu, struct perftally_holding* holding __always_unused,
                    union perftally_argument* argument) {
  struct perftally_description* description = &argument->description;
  uint64_t count = 0;

  if (description->unused != 0) return -EINVAL;
  description->layout = cpu->layout;
  description->rdpmc_faults = !perftally_rdpmc(pmu_rdpmc_operand(0), &count);
  /* The only way to learn this is to try to reserve the counters. */
  description->perf_in_use = !perftally_reserve(&cpu->layout);
  if (!description->perf_in_use) perftally_unreserve();
  return pmu_find_busy(cpu, &description->busy) == PMU_OK ? 0 : -EIO;
}

static int claim(const struct pmu_cpu* cpu __always_unused, struct perftally_holding* holding,
                 union perftally_argument* argument) {
  if (argument->claim.count > PMU_MAX_REQUESTS) return -EINVAL;
  return perftally_hold(holding, argument->claim.requests, argument->claim.count);
}

static int release(const struct pmu_cpu* cpu __always_unused, struct perftally_holding* holding,
                   union perftally_argument* argument) {
  if (argument->set.unused != 0) return -EINVAL;
  return perftally_let_go(holding, argument->set.counters);
}

static int check(const struct pmu_cpu* cpu, struct perftally_holding* holding,
                 union perftally_argument* argument) {
  if (argument->set.unused != 0) return -EINVAL;
  argument->set.counters = pmu_intact(cpu, argument->set.counters & perftally_held(holding));
  return 0;
}

static int read_register(const struct pmu_cpu* cpu,
                         struct perftally_holding* holding __always_unused,
                         union perftally_argument* argument) {
  struct perftally_register* reg = &argument->reg;

  if (!pmu_is_counter_register(&cpu->layout, reg->address)) return -EPERM;
  return cpu->port.read(cpu->port.context, reg->address, &reg->value) ? 0 : -EIO;
}

static int write_register(const struct pmu_cpu* cpu, struct perftally_holding* holding,
                          union perftally_argument* argument) {
  const struct perftally_register* reg = &argument->reg;
  const int counter = pmu_counter_at(&cpu->layout, reg->address);

  if (counter < 0 || cpu->bank->slots[counter].shared) return -EPERM;
  /* If someone else has reprogrammed the counter, it is theirs now. */
  if (pmu_intact(cpu, perftally_held(holding) & PMU_BIT(counter)) == 0) return -EPERM;
  if (reg->value > pmu_mask(&cpu->layout, counter)) return -EINVAL;
  return cpu->port.write(cpu->port.context, reg->address, reg->value) ? 0 : -EIO;
}

static struct call call_for(unsigned command) {
  switch (command) {
    case PERFTALLY_DESCRIBE:
      return (struct call){.handler = describe};
    case PERFTALLY_CLAIM:
      return (struct call){.handler = claim};
    case PERFTALLY_RELEASE:
      return (struct call){.handler = release};
    case PERFTALLY_CHECK:
      return (struct call){.handler = check};
    case PERFTALLY_READ:
      return (struct call){.handler = read_register};
    case PERFTALLY_WRITE:
      return (struct call){.handler = write_register};
    default:
      return (struct call){.handler = NULL};
  }
}

bool perftally_is_command(unsigned command) { return call_for(command).handler != NULL; }

static void run_here(void* pending) {
  struct call* call = pending;
  const struct pmu_cpu* cpu = perftally_this_cpu();

  if (cpu != NULL) call->result = call->handler(cpu, this_cpu_ptr(call->holdings), call->argument);
}

int perftally_run(unsigned command, union perftally_argument* argument,
                  struct perftally_holding __percpu* holdings) {
  struct call call = call_for(command);

  if (argument->cpu >= nr_cpu_ids) return -ENXIO;
  /* Check this on the calling CPU: the target CPU may be running another process. */
  if (command == PERFTALLY_DESCRIBE)
    argument->description.rdpmc_allowed = perftally_rdpmc_allowed();
  call.argument = argument;
  call.holdings = holdings;
  call.result = -ENXIO; /* Left unchanged if the CPU is offline. */
  smp_call_function_single((int)argument->cpu, run_here, &call, true);
  return call.result;
}
