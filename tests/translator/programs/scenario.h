// Usage: scenarios [NAME [WORD]...]
// Runs a scenario, or lists them all. Each checks what it can and prints the rest, to be compared
// between a native and a translated run.
#pragma once

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

/// A process that ran a scenario ends with this line and this many atomic instructions. No scenario
/// has so many of its own, however long it spins, so a count that stopped early falls short.
#define CLOSING_LINE "closing loop"
enum { closing_atomics = 2000000 };

/// The program's arguments.
extern char** words;

void add_scenario(const char* name, void (*run)(void));
__attribute__((noreturn)) void fail(const char* check, const char* file, int line);
__attribute__((noreturn)) void skip(const char* reason);

/// Waits for a child, and gives its status as a shell would.
int status_of(pid_t child);
int status_of_fork(void (*body)(void));

#ifdef __cplusplus
}
#endif

#define CHECK(condition) ((condition) ? (void)0 : fail(#condition, __FILE__, __LINE__))

#define SCENARIO(name)                                                                     \
  static void name(void);                                                                  \
  __attribute__((constructor)) static void add_##name(void) { add_scenario(#name, name); } \
  static void name(void)
