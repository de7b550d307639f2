/* With EXTRA, `checksum` does about 0.5% of the program's work more. With an argument it is also
 * a named region. A second names a cache: a file whose presence spares that work. */

#include <perftally/perftally.h>
#include <stdio.h>

static volatile unsigned sink;

__attribute__((noinline)) static void parse(void) {
  for (unsigned i = 0; i < 2000000; ++i) sink += i;
}

__attribute__((noinline)) static void checksum(void) {
  for (unsigned i = 0; i < 100000 + EXTRA * 12000; ++i) sink ^= i;
}

int main(int argc, char** argv) {
  parse();
  if (argc > 1) perftally_region_begin(argv[1]);
  if (argc < 3 || fopen(argv[2], "wx") != NULL) checksum();
  if (argc > 1) perftally_region_end();
  return 0;
}
