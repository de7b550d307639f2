// Spends 60 ms of CPU time in a known call chain. It includes little, since tests compile it.
// The argument chooses the way there: none, "signal", "clock" or "fork".

#include <signal.h>  // NOLINT(*-deprecated-headers)
#include <sys/wait.h>
#include <time.h>  // NOLINT(*-deprecated-headers)
#include <unistd.h>

#define OUTLINED __attribute__((noinline))
#define INLINED inline __attribute__((always_inline))

namespace work {

volatile unsigned sink;

OUTLINED bool has_time() { return clock() < 60'000; }

INLINED void innermost(unsigned step) { sink = sink * 31 + step; }

INLINED void inner(unsigned step) {
  innermost(step);
  sink = sink ^ 5;
}

template <class Number>
struct Engine {
  OUTLINED void hot(Number steps) const {
    for (Number step = 0; step < steps; ++step) inner(step);
    has_time();
    sink = 0;
  }
};

/// Its frame has to be realigned, which takes an expression in the CFI.
OUTLINED void middle() {
  alignas(64) volatile unsigned char aligned[64];
  auto* grown = static_cast<volatile unsigned char*>(__builtin_alloca(sink % 16 + 1));
  while (has_time()) Engine<unsigned>{}.hot(100'000);
  grown[0] = 0;
  aligned[0] = grown[0];
  sink = aligned[0];
}

OUTLINED void outer(int /*signal*/) {
  middle();
  sink = 0;
}

OUTLINED void ask_the_time() {
  timespec now{};
  while (has_time()) {
    for (int round = 0; round < 10'000; ++round) clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  }
}

}  // namespace work

int main(int argc, char** argv) {
  const char way = argc > 1 ? argv[1][0] : '\0';
  if (way == 's') {
    signal(SIGUSR1, work::outer);
    raise(SIGUSR1);
  } else if (way == 'c') {
    work::ask_the_time();
  } else if (way == 'f' && fork() != 0) {
    wait(nullptr);
  } else {
    work::outer(0);
  }
  work::sink = 0;
}
