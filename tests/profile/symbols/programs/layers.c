// Calls that are inlined within each other, and whose code the optimiser interleaves.

volatile unsigned long sink;

static inline __attribute__((always_inline)) unsigned long stir(unsigned long value) {
  return value * 6364136223846793005UL + (value >> 29) + sink;
}

static inline __attribute__((always_inline)) unsigned long rounds(unsigned long value, int count) {
  while (count-- > 0) {
    if (__builtin_expect(value % 97 == 0, 0)) sink = stir(sink);
    value = stir(value);
  }
  return value;
}

__attribute__((noinline)) unsigned long first(int count) { return rounds(1, count) + 1; }

__attribute__((noinline)) unsigned long second(int count) {
  return rounds(2, count) ^ rounds(3, count * 2);
}

int main(int count, char** words) { return first(count) + second(count) == (unsigned long)words; }
