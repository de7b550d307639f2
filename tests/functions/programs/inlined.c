// Functions that have a symbol and are inlined too. The tests compile it with GCC at -O2.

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

int main(int count, char** words) {
  pointers[0](count);
  pointers[1](count);
  both_ways(1000 * count);
  only_inlined(1000 * count);
  cloned(count);
  return words == 0;
}
