// A little work for the C library, short enough to be single-stepped.

#include <stdio.h>
#include <stdlib.h>

static int compare(const void* left, const void* right) {
  return *(const int*)left - *(const int*)right;
}

int main(void) {
  enum { count = 20 };
  int* numbers = malloc(count * sizeof *numbers);
  for (int index = 0; index < count; ++index) numbers[index] = index * 7 % count;
  qsort(numbers, count, sizeof *numbers, compare);
  for (int index = 0; index < count; ++index) putchar('a' + numbers[index]);
  free(numbers);
  return 0;
}
