#pragma once

#include <signal.h>

#include "scenario.h"

static inline void handle(int signal, void (*handler)(int, siginfo_t*, void*), unsigned flags) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = (int)(flags | SA_SIGINFO)};
  CHECK(sigaction(signal, &action, NULL) == 0);
}
