// Spends most of its time in `mix`, inlined into `hot`, and the rest under a recursion.

static volatile unsigned long sink;

__attribute__((always_inline)) static inline void mix(long rounds) {
  for (long round = 0; round < rounds; ++round) sink = sink * 31 + 7;  // The hot line.
}

// The call gives it a frame, without which a walk of frame pointers would miss its caller.
__attribute__((noinline)) void touch(void) { ++sink; }

__attribute__((noinline)) void hot(void) {
  mix(300000);
  touch();
}

__attribute__((noinline)) void descend(int depth) {
  for (int round = 0; round < 10000; ++round) sink = sink * 17 + 3;
  if (depth > 0) descend(depth - 1);
  touch();
}

int main(void) {
  for (int round = 0; round < 200; ++round) {
    hot();
    descend(5);
  }
}
