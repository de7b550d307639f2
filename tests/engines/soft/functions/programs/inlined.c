// Functions that have a symbol and are inlined too. The tests compile it with GCC at -O2.

#include <stdio.h>

volatile long sink;

#define INLINED __attribute__((always_inline)) inline

static INLINED void both_ways(long turns) {
  while (turns--) sink = turns;
}
static INLINED void never_inlined_here(long turns) {
  while (turns--) sink += turns;
}
static INLINED void only_inlined(long turns) {
  while (turns--) sink ^= turns;
}
void (*volatile pointers[])(long) = {both_ways, never_inlined_here};

__attribute__((noinline)) void idle(long turns) { never_inlined_here(turns); }

__attribute__((target_clones("sse4.2", "default"))) void cloned(long turns) {
  while (turns--) sink -= turns;
}

// GCC inlines the test, and makes a function `split.part.0` of the rest.
void split(long turns) {
  if (__builtin_expect(turns < 1, 1)) return;
  for (; turns != 0; --turns) printf("%ld %ld %ld", sink, sink / turns, sink % turns);
  for (; turns < 5; ++turns) printf("%ld %ld %ld", sink, sink * turns, sink ^ turns);
}

__attribute__((noinline)) void calls_split(long turns) {
  split(turns);
  split(turns - 1);
}

int main(int count, char** words) {
  pointers[0](count);
  pointers[1](count);
  both_ways(1000L * count);
  only_inlined(1000L * count);
  cloned(count);
  calls_split(count);
  return words == 0;
}
