/* A program as libpfc's users write them, built once for each of two sets of compiler flags. */
#ifndef PERFTALLY_TESTS_LIBPFC_PROGRAM_H
#define PERFTALLY_TESTS_LIBPFC_PROGRAM_H

#include "libpfc.h"

#ifdef __cplusplus
extern "C" {
#endif

struct pfc_results {
  int init, written;
  PFC_CNT bare[7]; /* An empty pair, with its bias. */
  PFC_CNT empty[7], hundred_nops[7], three_times_ten_nops[7];
};

/* `events` are those of slots 3 to 6. */
void pfc_program_optimised(const char* const events[4], struct pfc_results* results);
void pfc_program_unoptimised_intel(const char* const events[4], struct pfc_results* results);

#ifdef __cplusplus
}
#endif

#endif
