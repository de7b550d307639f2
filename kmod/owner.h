/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* The character device /dev/perftally. device.h describes its interface. */
#ifndef PERFTALLY_OWNER_H
#define PERFTALLY_OWNER_H

#include <linux/miscdevice.h>

extern struct miscdevice perftally_device;

#endif
