/* In the region "r": `pages N` touches N pages, and `spin N...` runs a loop N times. Given several
 * N, each run takes the next, and keeps its turn as the size of the file "turn". */

#include <fcntl.h>
#include <perftally/perftally.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static long next_turn(void) {
  const int file = open("turn", O_WRONLY | O_CREAT, 0600);
  const long turn = lseek(file, 0, SEEK_END);
  return write(file, "", 1) == 1 ? turn : 0;
}

int main(int argc, char** argv) {
  const long amount = strtol(argv[2 + (argc > 3 ? next_turn() % (argc - 2) : 0)], NULL, 10);
  const int touches = strcmp(argv[1], "pages") == 0;
  const size_t page = (size_t)getpagesize();
  volatile char* memory =
      mmap(NULL, 400 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int in_region = getenv("NO_REGION") == NULL;
  if (in_region) perftally_region_begin("r");
  for (long at = 0; at < amount; ++at) memory[touches ? (size_t)at * page : 0] = 1;
  if (in_region) perftally_region_end();
  return 0;
}
