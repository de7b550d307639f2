// What a program can see of itself.

#include <dirent.h>
#include <fcntl.h>
#include <link.h>
#include <linux/openat2.h>
#include <signal.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "scenario.h"

extern const ElfW(Ehdr) __ehdr_start;
extern char _start[];

static void show_file(const char* path) {
  FILE* file = fopen(path, "r");
  CHECK(file != NULL);
  for (int byte; (byte = getc(file)) != EOF;) putchar(byte == 0 ? '|' : byte);
  putchar('\n');
  fclose(file);
}

static void show_link(int directory, const char* path, size_t room) {
  char target[4096] = "";
  CHECK(readlinkat(directory, path, target, room) > 0);
  puts(target);
}

SCENARIO(own_names) {
  for (char** word = words; *word != NULL; ++word) printf("[%s]\n", *word);
  char name[16];
  CHECK(prctl(PR_GET_NAME, name) == 0);
  printf("%s %s\n", name, (const char*)getauxval(AT_EXECFN));
  show_link(AT_FDCWD, "/proc/self/exe", 4095);
  show_file("/proc/self/comm");
}

SCENARIO(own_command_line) { show_file("/proc/self/cmdline"); }

SCENARIO(own_environment) {
  for (char** variable = environ; *variable != NULL; ++variable) puts(*variable);
  show_file("/proc/self/environ");
}

SCENARIO(own_executable) {
  char path[4096] = "";
  CHECK(readlink("/proc/self/exe", path, sizeof path - 1) > 0);
  struct stat real;
  struct stat seen;
  CHECK(stat(path, &real) == 0);
  CHECK(fstat(open("/proc/self/exe", O_RDONLY), &seen) == 0 && seen.st_ino == real.st_ino);
  CHECK(stat("/proc/self/exe", &seen) == 0 && seen.st_ino == real.st_ino);
  snprintf(path, sizeof path, "/proc/%d/exe", getpid());
  show_link(AT_FDCWD, path, 4095);
  show_link(AT_FDCWD, "/proc/thread-self/exe", 4095);
  show_link(AT_FDCWD, "/proc/self/exe", 3);
}

static void expect_own_file(int directory, const char* path) {
  struct stat real;
  struct stat seen;
  CHECK(stat(words[0], &real) == 0);
  CHECK(fstatat(directory, path, &seen, 0) == 0 && seen.st_ino == real.st_ino);
  const struct open_how how = {.flags = O_RDONLY};
  const long file = syscall(SYS_openat2, directory, path, &how, sizeof how);
  CHECK(file < 0 ? errno == ENOSYS : fstat((int)file, &seen) == 0 && seen.st_ino == real.st_ino);
  CHECK(openat(directory, path, O_WRONLY) == -1 && errno == ETXTBSY);
  show_link(directory, path, 4095);
}

SCENARIO(own_executable_by_any_name) {
  expect_own_file(AT_FDCWD, "/proc/self/exe");
  expect_own_file(AT_FDCWD, "//proc/./self/fd/../exe");
  expect_own_file(open("/proc/self", O_PATH), "exe");
  char path[64];
  snprintf(path, sizeof path, "self/task/%d/exe", gettid());
  expect_own_file(open("/proc", O_PATH), path);
  show_link(open("/proc/self/exe", O_PATH | O_NOFOLLOW), "", 4095);
  const struct open_how how = {.resolve = RESOLVE_NO_MAGICLINKS};
  CHECK(syscall(SYS_openat2, AT_FDCWD, "/proc/self/exe", &how, sizeof how) == -1);
  CHECK(system("readlink /proc/$PPID/exe /proc/$$/exe; cksum </proc/$PPID/exe") == 0);
}

SCENARIO(own_descriptors) {
  DIR* directory = opendir("/proc/self/fd");
  CHECK(directory != NULL);
  for (struct dirent* entry; (entry = readdir(directory)) != NULL;) puts(entry->d_name);
  closedir(directory);
}

static int is_loaded_at(struct dl_phdr_info* module, size_t size, void* base) {
  (void)size;
  return module->dlpi_addr == (ElfW(Addr))base && strstr(module->dlpi_name, "ld-linux") != NULL;
}

SCENARIO(own_auxiliary_vector) {
  CHECK(getauxval(AT_ENTRY) == (unsigned long)_start);
  CHECK(getauxval(AT_PHDR) == (unsigned long)&__ehdr_start + __ehdr_start.e_phoff);
  CHECK(getauxval(AT_PHNUM) == __ehdr_start.e_phnum);
  CHECK(getauxval(AT_BASE) == 0 || dl_iterate_phdr(is_loaded_at, (void*)getauxval(AT_BASE)));
  CHECK(memcmp((const void*)getauxval(AT_SYSINFO_EHDR), ELFMAG, SELFMAG) == 0);
  CHECK((unsigned long)(words - 1) % 16 == 0);

  char** end = environ;
  while (*end != NULL) ++end;
  for (const ElfW(auxv_t)* entry = (void*)(end + 1); entry->a_type != AT_NULL; ++entry) {
    const int is_address = entry->a_un.a_val >> 40 != 0;
    printf("%lu: %lx\n", entry->a_type, is_address ? 0 : entry->a_un.a_val);
  }
  puts((const char*)getauxval(AT_PLATFORM));
}

SCENARIO(clock_through_the_vdso) {
  struct timespec first;
  struct timespec now;
  CHECK(clock_gettime(CLOCK_MONOTONIC, &first) == 0);
  do CHECK(clock_gettime(CLOCK_MONOTONIC, &now) == 0);
  while (now.tv_nsec == first.tv_nsec);
  CHECK(now.tv_sec >= first.tv_sec);
}

SCENARIO(heap_grows_and_shrinks) {
  const long size = 64 << 20;
  char* start = sbrk(size);
  CHECK(start != (void*)-1);
  start[size - 1] = 1;
  CHECK(sbrk(-size) == start + size);
  CHECK(sbrk(size) == start && start[size - 1] == 0);
  CHECK(brk((void*)(1UL << 47)) == -1 && sbrk(0) == start + size);
}

static int descend(int depth) {
  volatile char frame[4000];
  frame[0] = 1;
  return depth == 0 ? 0 : descend(depth - 1) + frame[0];
}

SCENARIO(stack_grows) { CHECK(descend(1500) == 1500); }

SCENARIO(code_that_cannot_be_read) {
  unsigned char* code =
      mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const unsigned char return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
  unsigned char* at_the_end = memcpy(code + 4096 - sizeof return_42, return_42, sizeof return_42);
  CHECK(mprotect(code, 4096, PROT_EXEC) == 0);
  CHECK(((int (*)(void))at_the_end)() == 42);
}

SCENARIO(code_is_patched_through_proc) {
  unsigned char* code = mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const int memory = open("/proc/self/mem", O_RDWR);
  for (unsigned char value = 1; value <= 2; ++value) {
    const unsigned char return_value[] = {0xb8, value, 0, 0, 0, 0xc3};
    if (pwrite(memory, return_value, sizeof return_value, (off_t)code) < 0)
      skip("this kernel forces no write through /proc");
    CHECK(((int (*)(void))code)() == value);
  }
}

static int (*keyed_code)(void);
static volatile sig_atomic_t answer;

static void call_keyed_code(int signal) { answer = signal + keyed_code(); }

static void map_keyed_code(int protection, unsigned rights) {
  const int key = pkey_alloc(0, rights);
  if (key < 0) skip("there are no protection keys here");
  void* code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  const unsigned char return_42[] = {0xb8, 42, 0, 0, 0, 0xc3};
  keyed_code = (int (*)(void))memcpy(code, return_42, sizeof return_42);
  CHECK(pkey_mprotect(code, 4096, protection, key) == 0);
  CHECK(keyed_code() == 42 && pkey_get(key) == (int)rights);
}

SCENARIO(code_under_a_key_that_denies_access) { map_keyed_code(PROT_EXEC, PKEY_DISABLE_ACCESS); }

/// A handler starts with no access to any key but the default one.
SCENARIO(writable_code_under_a_key_runs_in_a_handler) {
  map_keyed_code(PROT_READ | PROT_WRITE | PROT_EXEC, 0);
  signal(SIGUSR1, call_keyed_code);
  CHECK(raise(SIGUSR1) == 0 && answer == SIGUSR1 + 42);
}

SCENARIO(cache_is_emptied_while_memory_is_locked) {
  // So large that a limit refuses the native run too, and not only the translated one.
  CHECK(mmap(NULL, 1 << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  CHECK(descend(10) == 10);
  if (mlockall(MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT) != 0) skip("mlockall is refused here");
  signal(SIGSEGV, _exit);  // The first handler of faults empties the code cache.
  printf("%f\n", 1.5);     // New code takes the place of the old.
  CHECK(descend(10) == 10);
}
