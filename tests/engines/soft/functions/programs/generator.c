// A tiny JIT compiler. Usage: generator SCENARIO map|buffered|dump [SCALE]
// It prints the paths of the perf maps that it writes, which are in /tmp.

#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { page = 4096, all_rights = PROT_READ | PROT_WRITE | PROT_EXEC };

// N turns take 2N + 1 instructions.
static const unsigned char loop[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};  // dec rdi; jnz; ret

static const char* kind;
static long scale = 1;
static FILE* names;
static uint64_t loads;

static int writes_dump(void) { return strcmp(kind, "dump") == 0; }

static void open_names(void) {
  char path[64];
  snprintf(path, sizeof path, writes_dump() ? "jit-%d.dump" : "/tmp/perf-%d.map", getpid());
  names = fopen(path, "w+");
  if (strcmp(kind, "buffered") != 0) setvbuf(names, NULL, _IONBF, 0);
  if (writes_dump()) {
    const uint32_t header[10] = {0x4a695444, 1, sizeof header, 62, 0, getpid()};
    fwrite(header, sizeof header, 1, names);
    if (mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(names), 0) == MAP_FAILED)
      exit(1);
  } else {
    dprintf(STDOUT_FILENO, "%s\n", path);
  }
}

static void write_record(uint32_t id, const uint64_t* fields, size_t count, const char* name) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const size_t tail = name != NULL ? strlen(name) + 1 + sizeof loop : 0;
  const uint64_t prefix[] = {id | (24 + count * 8 + tail) << 32,
                             now.tv_sec * 1000000000ULL + now.tv_nsec, getpid()};
  fwrite(prefix, sizeof prefix, 1, names);
  fwrite(fields, 8, count, names);
  if (name == NULL) return;
  fwrite(name, strlen(name) + 1, 1, names);
  fwrite(loop, sizeof loop, 1, names);
}

static void announce(char* code, const char* name) {
  const uint64_t at = (uint64_t)code;
  if (writes_dump()) {
    write_record(0, (uint64_t[]){at, at, sizeof loop, ++loads}, 4, name);
  } else {
    fprintf(names, "%lx %zx %s\n", at, sizeof loop, name);
  }
}

/// No two functions have the same bytes, as in a real runtime.
static char* generate(char* code, const char* name) {
  static int made;
  memcpy(code, loop, sizeof loop);
  code[0] = (char)(0x48 + 2 * (++made % 4));  // The prefix has bits that change nothing here.
  if (name != NULL) announce(code, name);
  return code;
}

static void run(char* code, long turns) { ((void (*)(long))code)(turns * scale); }

static char* anonymous(char* place) {
  const int fixed = place != NULL ? MAP_FIXED : 0;
  return mmap(place, page, all_rights, MAP_PRIVATE | MAP_ANONYMOUS | fixed, -1, 0);
}

static void replaced(void) {
  char* code = anonymous(NULL);
  run(generate(code, "old"), 100);
  run(generate(code, "new"), 200);
}

static void moved(void) {
  char* code = anonymous(NULL);
  run(generate(code, "mover"), 100);
  const uint64_t to = (uint64_t)generate(code + 64, NULL);
  write_record(1, (uint64_t[]){to, (uint64_t)code, to, sizeof loop, loads}, 5, NULL);
  run(generate(code, "heir"), 200);
  run(code + 64, 300);
}

static void run_from(int file, const char* name) {
  if (write(file, loop, sizeof loop) != sizeof loop) abort();
  char* code = mmap(NULL, page, PROT_READ | PROT_EXEC, MAP_SHARED, file, 0);
  announce(code, name);
  run(code, 100);
}

static void everywhere(void) {
  run(generate(anonymous(NULL), "in_anonymous"), 100);
  run_from(memfd_create("code", 0), "in_memfd");
  run_from(open("code.bin", O_RDWR | O_CREAT | O_TRUNC, 0700), "in_file");
  char* heap = aligned_alloc(page, page);
  mprotect(heap, page, all_rights);
  run(generate(heap, "in_heap"), 100);
}

/// The parent puts new functions where the child has others, before the child runs those.
static void forks(void) {
  char* kept = anonymous(NULL);
  char* remapped = anonymous(NULL);
  generate(kept, "inherited");
  generate(remapped, "unmapped_by_child");
  int parent_is_done[2];
  if (pipe(parent_is_done) != 0) abort();
  if (fork() != 0) {
    generate(kept, "later_in_parent");
    generate(kept + 64, "also_later_in_parent");
    generate(kept + 128, "last_in_parent");
    close(parent_is_done[1]);
    wait(NULL);
    return;
  }
  close(parent_is_done[1]);
  if (read(parent_is_done[0], &(char){0}, 1) != 0) abort();
  run(kept, 100);
  open_names();
  run(generate(kept + 64, "childs_own"), 200);
  run(generate(kept + 128, NULL), 300);
  run(generate(anonymous(remapped), NULL), 400);
}

/// `scale` mappings, each run once as soon as it is made. The kernel cannot merge them.
static void many_mappings(void) {
  const long count = scale;
  scale = 1;
  char* room = mmap(NULL, 2 * count * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long index = 0; index < count; ++index) {
    char* code = room + 2 * index * page;
    index < count / 2 ? (void)mprotect(code, page, all_rights) : (void)anonymous(code);
    run(generate(code, "one_of_many"), 1);
  }
}

int main(int count, char** words) {
  static const struct {
    const char* name;
    void (*run)(void);
  } scenarios[] = {{"replaced", replaced},
                   {"moved", moved},
                   {"everywhere", everywhere},
                   {"forks", forks},
                   {"many", many_mappings}};
  if (count < 3) return 2;
  kind = words[2];
  if (count > 3) scale = atol(words[3]);
  open_names();
  for (size_t index = 0; index < sizeof scenarios / sizeof *scenarios; ++index) {
    if (strcmp(words[1], scenarios[index].name) == 0) scenarios[index].run();
  }
}
