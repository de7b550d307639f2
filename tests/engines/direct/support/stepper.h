/* Single-steps this process by the trap flag, and answers rdpmc in the hardware's place.
 *
 * A thread starts stepping at an rdpmc, which must fault for that, and stops once `patience`
 * instructions have passed without another. It also stops before a system call that makes a thread
 * or process, runs a program or blocks signals. Nothing is retired while it does not step. */
#ifndef PERFTALLY_TESTS_STEPPER_H
#define PERFTALLY_TESTS_STEPPER_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Both run in a signal handler, and are not stepped themselves. */
struct stepper_hooks {
  /* Once for each instruction that completes, rdpmc included. A `rep` instruction is one. */
  void (*retire)(void* context, const unsigned char* instruction);
  /* False: it faults, and the process gets its SIGSEGV. */
  bool (*rdpmc)(void* context, uint32_t operand, uint64_t* value);
  void* context;
};

/* False where this process may run rdpmc itself, so that the stepper would never start. */
bool stepper_can_start(void);

/* Takes over SIGSEGV and SIGTRAP. */
void stepper_install(struct stepper_hooks hooks, uint64_t patience);
void stepper_set_patience(uint64_t patience);
/* Stops the calling thread's stepping until its next rdpmc. */
void stepper_rest(void);
/* No other thread may still be stepping. */
void stepper_remove(void);

#ifdef __cplusplus
}
#endif

#endif
