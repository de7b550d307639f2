// Functions with equal bodies, for a linker or a compiler to fold. The tests compile it.

#include <stdlib.h>

#ifndef KIND
#define KIND __attribute__((noinline))
#endif

#define BODY                             \
  long sum = 1;                          \
  while (turns--) {                      \
    sum = sum * 33 ^ turns;              \
    if (sum % 7 == 3) sum += turns / 5;  \
    if (sum % 11 == 3) sum += turns / 7; \
  }                                      \
  return sum

KIND long encode(long turns) { BODY; }
KIND long decode(long turns) { BODY; }

__attribute__((noinline)) long hash(long value) { return value * 77 + rand(); }
long weak_name(long) __attribute__((weak, alias("hash")));

__attribute__((noinline)) long digest(long value) { return value * 79 + rand(); }
long second_name(long) __attribute__((alias("digest")));

__attribute__((noinline)) long forwards(long value) { return hash(value); }

__attribute__((noinline)) long callback(long value) { return hash(value); }
long (*volatile pointer)(long) = callback;

void* volatile block;

int main(int count, char** words) {
  block = malloc(words != NULL);
  const long work = encode(100L * count) + decode(100000L * count);
  return work + hash(count) + forwards(count) + pointer(count) + digest(count) == 7;
}
