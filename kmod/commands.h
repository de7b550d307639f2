/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Runs the ioctl commands of device.h on the CPU that their argument names. */
#ifndef PERFTALLY_COMMANDS_H
#define PERFTALLY_COMMANDS_H

#include "device.h"
#include "holding.h"

union perftally_argument {
  uint32_t cpu; /* Every other member starts with this field. */
  struct perftally_description description;
  struct perftally_claim claim;
  struct perftally_counter_set set;
  struct perftally_register reg;
};

bool perftally_is_command(unsigned command);

/* `argument` comes from user space, and is validated here. `holdings` has an entry for each CPU.
 * Returns 0 or minus errno. */
int perftally_run(unsigned command, union perftally_argument* argument,
                  struct perftally_holding __percpu* holdings);

#endif
