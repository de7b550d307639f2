/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/* Searches the space-separated lists in the tables of data/. A null pointer is an empty list. */
#ifndef PERFTALLY_PMU_LISTS_H
#define PERFTALLY_PMU_LISTS_H

#include "port.h"

#ifdef __cplusplus
extern "C" {
#endif

#define PMU_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

bool pmu_lists_word(const char* words, const char* word);
/* Whether a list of hexadecimal numbers and ranges, such as "03 10-1f", has `number`. */
bool pmu_lists_number(const char* numbers, unsigned number);
/* The same for events, where an item may name unit masks after a slash: "48/01 a3/08-0f d0-d4". */
bool pmu_lists_event(const char* events, unsigned event, unsigned unit_mask);

#ifdef __cplusplus
}
#endif

#endif
