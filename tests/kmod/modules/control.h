/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* How the tests drive their kernel modules. */
#ifndef PERFTALLY_TESTS_CONTROL_H
#define PERFTALLY_TESTS_CONTROL_H

#include <linux/ioctl.h>

#include "engines/direct/model/pmu_model.h"

/* Mapping it gives a model_machine. So a test retires events, fails writes, answers rdpmc and plays
 * a stranger with the model's own functions, on the very registers that the module uses. */
#define MODEL_DEVICE "/dev/pmu_model"

enum { MODEL_CPUS = 2 };

struct model_machine {
  struct pmu_model cpus[MODEL_CPUS];
  bool rdpmc_allowed;         /* CR4.PCE. */
  bool rdpmc_faults;          /* In the kernel. */
  uint32_t retired_per_rdpmc; /* Instructions that follow each one in the kernel. */
  uint32_t looks;             /* How often the kernel has run it. */
};

/* Play perf or the watchdog. The argument is a register's address. EBUSY: it is taken. */
#define MODEL_RESERVE_COUNT _IO(0xb9, 1)
#define MODEL_RESERVE_SELECT _IO(0xb9, 2)
#define MODEL_RELEASE_COUNT _IO(0xb9, 3)
#define MODEL_RELEASE_SELECT _IO(0xb9, 4)
/* Tells the module that the machine is about to reboot. */
#define MODEL_ANNOUNCE_REBOOT _IO(0xb9, 5)

/* Makes calls of perftally_core.h on the caller's CPU, with interrupts off. */
#define CLIENT_DEVICE "/dev/pmu_client"

struct client_call {
  uint32_t event, flags;
  uint64_t value;
};
#define CLIENT_CALL(number) _IOWR(0xb9, number, struct client_call)
#define CLIENT_INIT CLIENT_CALL(10)
#define CLIENT_DEINIT CLIENT_CALL(11)
#define CLIENT_START CLIENT_CALL(12)
#define CLIENT_STOP CLIENT_CALL(13)
#define CLIENT_GET CLIENT_CALL(14)
#define CLIENT_GET_WITHOUT_FLAGS CLIENT_CALL(15)
#define CLIENT_GET_WITHOUT_VALUE CLIENT_CALL(16)
/* The real kmod/hardware.c. `flags` is CR4.PCE. EIO: rdpmc faulted. */
#define CLIENT_REAL_RDPMC CLIENT_CALL(17)

#endif
