// Every way in which a program can change code that it has run, without a store to it.

#include <fcntl.h>
#include <limits.h>
#include <linux/io_uring.h>
#include <linux/userfaultfd.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/sendfile.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scenario.h"

enum { page = 4096, code_at = 64, value_at = code_at + 1, read_and_run = PROT_READ | PROT_EXEC };
static const unsigned char return_1[] = {0xb8, 1, 0, 0, 0, 0xc3};
static const struct iovec two = {"\2", 1};

static int run(char* mapping) { return ((int (*)(void))(mapping + code_at))(); }

/// Makes ./code, which starts with `magic`, and returns a descriptor for writing.
static int make_file(const char* magic) {
  unlink("code");
  const int file = open("code", O_RDWR | O_CREAT, 0600);
  CHECK(write(file, magic, 4) == 4 && pwrite(file, return_1, sizeof return_1, code_at) > 0);
  return file;
}

static char* map_file(int protection) {
  const int file = open("code", O_RDONLY);
  char* mapping = mmap(NULL, page, protection, MAP_PRIVATE, file, 0);
  close(file);
  CHECK(mprotect(mapping, page, read_and_run) == 0 && run(mapping) == 1);
  return mapping;
}

static char* map_anonymous(void) {
  char* mapping = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memcpy(mapping + code_at, return_1, sizeof return_1);
  CHECK(mprotect(mapping, page, read_and_run) == 0 && run(mapping) == 1);
  return mapping;
}

/// Makes one request of a new io_uring, and returns its result.
static int by_io_uring(struct io_uring_sqe request) {
  struct io_uring_params setup = {0};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &setup);
  if (ring < 0) skip("there is no io_uring here");
  const int both = PROT_READ | PROT_WRITE;
  char* queues = mmap(NULL, page, both, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  *(struct io_uring_sqe*)mmap(NULL, page, both, MAP_SHARED, ring, IORING_OFF_SQES) = request;
  *(unsigned*)(queues + setup.sq_off.tail) = 1;
  CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
  return ((struct io_uring_cqe*)(queues + setup.cq_off.cqes))->res;
}

static int file_with_two(void) {
  const int file = open("two", O_RDWR | O_CREAT, 0600);
  CHECK(pwritev(file, &two, 1, 0) == 1);
  return file;
}

// Each writes a 2 at the file's position, which is `value_at`.
static long by_write(int file) { return write(file, two.iov_base, 1); }
static long by_writev(int file) { return writev(file, &two, 1); }
static long by_pwritev2(int file) { return pwritev2(file, &two, 1, -1, 0); }
static long by_pwritev(int file) { return pwritev(file, &two, 1, lseek(file, 0, SEEK_CUR)); }
static long by_sendfile(int file) { return sendfile(file, file_with_two(), NULL, 1); }
static long by_copy(int file) { return copy_file_range(file_with_two(), NULL, file, NULL, 1, 0); }

static long by_splice(int file) {
  int ends[2];
  CHECK(pipe(ends) == 0 && by_write(ends[1]) == 1);
  return splice(ends[0], NULL, file, NULL, 1, 0);
}

static long by_shared_mapping(int file) {
  ((char*)mmap(NULL, page, PROT_WRITE, MAP_SHARED, file, 0))[value_at] = 2;
  return 1;
}

static long by_ring(int file) {
  return by_io_uring((struct io_uring_sqe){.opcode = IORING_OP_WRITE,
                                           .fd = file,
                                           .off = lseek(file, 0, SEEK_CUR),
                                           .addr = (unsigned long)two.iov_base,
                                           .len = 1});
}

/// Files that look like libraries are treated apart, and so is one that is opened only later.
static void change_through_file(long (*write_two)(int)) {
  for (int variant = 0; variant < 8; ++variant) {
    int file = make_file(variant & 1 ? "\177ELF" : "data");
    if (variant & 2) close(file);
    char* mapping = map_file(variant & 4 ? PROT_READ : read_and_run);
    if (variant & 2) file = open("code", O_RDWR);
    CHECK(lseek(file, value_at, SEEK_SET) == value_at && write_two(file) == 1);
    CHECK(run(mapping) == 2);
    close(file);
  }
}

SCENARIO(code_changes_through_its_file) {
  long (*const ways[])(int) = {by_write, by_writev, by_pwritev,        by_pwritev2,
                               by_copy,  by_splice, by_shared_mapping, by_sendfile};
  for (size_t way = 0; way < sizeof ways / sizeof *ways; ++way) change_through_file(ways[way]);
}

SCENARIO(code_changes_through_an_older_shared_mapping) {
  const int file = make_file("\177ELF");
  char* view = mmap(NULL, page, PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  char* mapping = map_file(read_and_run);
  view[value_at] = 2;
  CHECK(run(mapping) == 2);
}

/// Returns once `process` waits in that system call.
static void await_call(pid_t process, long number) {
  char path[64];
  sprintf(path, "/proc/%d/syscall", process);
  for (long current = -1; current != number; usleep(1000)) {
    FILE* file = fopen(path, "r");
    if (file == NULL || (fscanf(file, "%ld", &current) != 1 && ferror(file)))
      skip("another process's system call cannot be seen here");
    fclose(file);
  }
}

static void write_two_to_file(void) { pwritev(open("code", O_WRONLY), &two, 1, value_at); }

SCENARIO(code_is_changed_by_a_child) {
  for (int is_library = 0; is_library < 2; ++is_library) {
    close(make_file(is_library ? "\177ELF" : "data"));
    char* mapping = map_file(read_and_run);
    CHECK(status_of_fork(write_two_to_file) == 0 && run(mapping) == 2);
  }
}

static void write_two_and_then_other_files(void) {
  write_two_to_file();
  close(file_with_two());
  for (int times = 0; times < 1100; ++times) close(open("two", O_WRONLY));
}

SCENARIO(code_is_changed_by_a_child_among_many_files) {
  close(make_file("\177ELF"));
  char* mapping = map_file(read_and_run);
  const pid_t child = fork();
  if (child == 0) {
    await_call(getppid(), SYS_wait4);
    write_two_and_then_other_files();
    _exit(0);
  }
  const int status = status_of(child);
  if (status == 77) _exit(status);  // The child has skipped.
  CHECK(status == 0 && run(mapping) == 2);
}

/// The parent can tell from memory that the file has changed, and runs it with no system call.
SCENARIO(partial_code_is_changed_between_system_calls) {
  close(make_file("\177ELF"));
  char* mapping = map_file(read_and_run);
  volatile int* step = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = fork();
  if (child == 0) {
    while (*step != 1) continue;
    write_two_to_file();
    *step = 2;
    _exit(0);
  }
  for (*step = 1; *step != 2;) continue;
  run(mapping);
  CHECK(status_of(child) == 0);
}

static void write_to(pid_t process, const char* address, char byte) {
  char path[64];
  sprintf(path, "/proc/%d/mem", process);
  if (pwrite(open(path, O_WRONLY), &byte, 1, (off_t)address) != 1)
    skip("this kernel forces no write through /proc");
}

static void patch_through_proc(pid_t process, char* mapping) {
  write_to(process, mapping + value_at, 2);
}

static void patch_by_ptrace(pid_t process, char* mapping) {
  if (ptrace(PTRACE_ATTACH, process, 0, 0) != 0) skip("ptrace is refused here");
  CHECK(waitpid(process, NULL, 0) == process);
  const long word = ptrace(PTRACE_PEEKTEXT, process, mapping + value_at, 0);
  CHECK(ptrace(PTRACE_POKETEXT, process, mapping + value_at, word + 1) == 0);
  CHECK(ptrace(PTRACE_DETACH, process, 0, 0) == 0);
}

static void patch_waiting_child(void (*patch)(pid_t, char*)) {
  char* mapping = map_anonymous();
  int ends[2];
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    close(ends[1]);
    _exit(read(ends[0], &(char){0}, 1) == 1 ? run(mapping) : 0);
  }
  await_call(child, SYS_read);
  patch(child, mapping);
  CHECK(by_write(ends[1]) == 1 && status_of(child) == 2);
}

SCENARIO(code_is_patched_by_the_parent_through_proc) { patch_waiting_child(patch_through_proc); }
SCENARIO(code_is_patched_by_the_parent_with_ptrace) { patch_waiting_child(patch_by_ptrace); }

/// The child runs its code after the patch, and makes no system call until `then` has hidden it.
static void patch_running_child(void (*then)(pid_t, char*)) {
  char* mapping = map_anonymous();
  volatile int* step = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = fork();
  if (child == 0) {
    for (*step = 1; *step != 2;) continue;
    run(mapping);
    for (*step = 3; *step != 4;) continue;
    _exit(0);
  }
  while (*step != 1) continue;
  patch_through_proc(child, mapping);
  for (*step = 2; *step != 3;) continue;
  then(child, mapping);
  *step = 4;
  CHECK(waitpid(child, NULL, 0) == child);
}

static void undo_patch(pid_t process, char* mapping) { write_to(process, mapping + value_at, 1); }
static void kill_patched(pid_t process, char* mapping) {
  CHECK(mapping != NULL && process > 0 && kill(process, SIGKILL) == 0);
}

SCENARIO(partial_code_is_patched_and_restored) { patch_running_child(undo_patch); }
SCENARIO(partial_code_is_patched_and_its_process_killed) { patch_running_child(kill_patched); }

/// The code is translated while the stack is elsewhere, and later pushes over its next instruction.
SCENARIO(code_is_changed_by_a_push) {
  char* mapping = mmap(NULL, page, read_and_run | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  // push %rax; mov $1, %eax; nop; jmp *%rdx
  const unsigned char code[] = {0x50, 0xb8, 1, 0, 0, 0, 0x90, 0xff, 0xe2};
  memcpy(mapping, code, sizeof code);
  for (int round = 1; round <= 2; ++round) {
    long spare[2];
    long value = (long)0xe2ff9000000002b8;  // The same bytes after the push, but with `mov $2`.
    __asm__ volatile(
        "mov %%rsp, %%rbx; mov %2, %%rsp; lea 1f(%%rip), %%rdx; jmp *%1\n"
        "1: mov %%rbx, %%rsp"
        : "+a"(value)
        : "S"(mapping), "D"(round == 1 ? (char*)(spare + 2) : mapping + 9)
        : "rbx", "rdx", "memory");
    CHECK(value == round);
  }
}

static struct {
  int lock;
  int value;
  int is_over;
  char* mapping;
} plug_in;

static void* call_plug_in(void* unused) {
  // The divisions make it likely that the thread is preempted just before it takes the lock.
  for (volatile double x = 2; !__atomic_load_n(&plug_in.is_over, __ATOMIC_RELAXED);) {
    x = 1e9 / x / x / x / x / x + 1;
    while (__atomic_exchange_n(&plug_in.lock, 1, __ATOMIC_ACQUIRE)) usleep(100);
    CHECK(run(plug_in.mapping) == plug_in.value);
    __atomic_store_n(&plug_in.lock, 0, __ATOMIC_RELEASE);
  }
  return unused;
}

SCENARIO(code_is_replaced_under_a_lock_while_its_caller_is_hot) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);
  plug_in.mapping = map_anonymous();
  plug_in.value = 1;
  pthread_t caller;
  CHECK(pthread_create(&caller, NULL, call_plug_in, NULL) == 0);
  for (int round = 0; round < 20; ++round) {
    usleep(10000);
    while (__atomic_exchange_n(&plug_in.lock, 1, __ATOMIC_ACQUIRE)) usleep(100);
    CHECK(mprotect(plug_in.mapping, page, PROT_READ | PROT_WRITE) == 0);
    plug_in.mapping[value_at] = (char)++plug_in.value;
    CHECK(mprotect(plug_in.mapping, page, read_and_run) == 0);
    __atomic_store_n(&plug_in.lock, 0, __ATOMIC_RELEASE);
  }
  __atomic_store_n(&plug_in.is_over, 1, __ATOMIC_RELAXED);
  pthread_join(caller, NULL);
}

/// XORing in the CRC-32C polynomial changes 33 bits, and leaves that checksum as it was.
SCENARIO(code_changes_but_keeps_its_crc) {
  char* mapping = mmap(NULL, page, read_and_run | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long start = 0; start < 8; ++start) {
    char* code = mapping + 64 * start + start;
    const unsigned char returns_zero[11] = {0x48, 0xb8, [10] = 0xc3};  // movabs $0, %rax; ret
    memcpy(code, returns_zero, sizeof returns_zero);
    for (int shift = 0; shift < 32; ++shift) {
      const long value = 0x105ec76f1L << shift;
      memcpy(code + 2, &value, sizeof value);
      CHECK(((long (*)(void))code)() == value);
    }
  }
}

static volatile int ticks;
static void tick(int signal) { ticks += signal == SIGALRM; }

/// Shared code is always checked, and each store starts a block whose check borrows the flags.
SCENARIO(code_checks_keep_the_flags_under_signals) {
  enum { stores = 64, status_flags = 0x8d5 };
  char* code = mmap(NULL, page, read_and_run | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  char* end = mempcpy(code, "\x48\x01\xf7", 3);                                    // add %rsi, %rdi
  for (int index = 0; index < stores; ++index) end = mempcpy(end, "\x50\x58", 2);  // push; pop
  mempcpy(end, "\x9c\x58\xc3", 3);  // pushf; pop %rax; ret
  long (*const flags_of_sum)(long, long) = (long (*)(long, long))code;
  signal(SIGALRM, tick);
  ualarm(100, 100);
  while (ticks < 1000) {
    CHECK((flags_of_sum(LONG_MAX, 1) & status_flags) == 0x894);
    CHECK((flags_of_sum(-1, 1) & status_flags) == 0x55);
  }
  ualarm(0, 0);
}

static sigjmp_buf landing;
static void land(int signal) { siglongjmp(landing, signal); }

/// Zeros are `add %al, (%rax)`, so with rax clear they fault.
static int signal_from(char* mapping) {
  signal(SIGSEGV, land);
  signal(SIGBUS, land);
  const int caught = sigsetjmp(landing, 1);
  if (caught == 0) ((int (*)(int, ...))(mapping + code_at))(0);
  return caught;
}

/// The first handler of faults empties the code cache, which would hide old code.
static void handle_faults_first(void) { signal(SIGSEGV, land); }

SCENARIO(code_is_cut_from_its_file) {
  handle_faults_first();
  for (int way = 0; way < 3; ++way) {
    close(make_file("\177ELF"));
    char* mapping = map_file(read_and_run);
    if (way == 0) CHECK(truncate("code", 0) == 0);
    if (way == 1) close(open("code", O_WRONLY | O_TRUNC));
    if (way == 2) CHECK(ftruncate(open("code", O_WRONLY), 0) == 0);
    CHECK(signal_from(mapping) == SIGBUS);
  }
}

SCENARIO(code_is_punched_out_of_its_file) {
  handle_faults_first();
  const int file = make_file("\177ELF");
  char* mapping = map_file(read_and_run);
  if (fallocate(file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, page) != 0)
    skip("this file system has no holes");
  CHECK(signal_from(mapping) == SIGSEGV);
}

SCENARIO(code_changes_through_proc) {
  long (*const ways[])(int) = {by_write, by_writev, by_pwritev, by_pwritev2};
  const int memory = open("/proc/thread-self/mem", O_RDWR);
  for (size_t way = 0; way < sizeof ways / sizeof *ways; ++way) {
    char* mapping = map_anonymous();
    lseek(memory, (off_t)mapping + value_at - lseek(memory, 0, SEEK_CUR), SEEK_CUR);
    if (ways[way](memory) != 1) skip("this kernel forces no write through /proc");
    CHECK(run(mapping) == 2);
  }
}

SCENARIO(code_is_discarded_while_locked) {
  enum { dont_need_locked = 24 };
  handle_faults_first();
  char* mapping = map_anonymous();
  if (madvise(mapping, page, dont_need_locked) != 0) skip("there is no MADV_DONTNEED_LOCKED");
  CHECK(signal_from(mapping) == SIGSEGV);
}

SCENARIO(code_is_discarded_by_process_madvise) {
  handle_faults_first();
  const struct iovec parts[] = {{map_anonymous(), page}, {map_anonymous(), page}};
  const long self = syscall(SYS_pidfd_open, getpid(), 0);
  if (syscall(SYS_process_madvise, self, parts, 2, MADV_DONTNEED, 0) < 0)
    skip("process_madvise discards nothing here");
  CHECK(signal_from(parts[1].iov_base) == SIGSEGV);
}

static char* for_child;
static void expect_zeros(void) { CHECK(signal_from(for_child) == SIGSEGV); }

SCENARIO(code_is_wiped_on_fork) {
  handle_faults_first();
  for_child = map_anonymous();
  CHECK(madvise(for_child, page, MADV_WIPEONFORK) == 0 && run(for_child) == 1);
  CHECK(status_of_fork(expect_zeros) == 0 && run(for_child) == 1);
}

SCENARIO(code_goes_with_the_top_of_the_heap) {
  handle_faults_first();
  char* const old_top = sbrk(2L * page);
  char* mapping = old_top + (-(unsigned long)old_top % page);
  memcpy(mapping + code_at, return_1, sizeof return_1);
  CHECK(mprotect(mapping, page, read_and_run) == 0 && run(mapping) == 1);
  CHECK(brk(old_top) == 0 && signal_from(mapping) == SIGSEGV);
}

SCENARIO(code_changes_by_io_uring) {
  handle_faults_first();
  char* mapping = map_anonymous();
  CHECK(by_io_uring((struct io_uring_sqe){.opcode = IORING_OP_MADVISE,
                                          .addr = (unsigned long)mapping,
                                          .len = page,
                                          .fadvise_advice = MADV_DONTNEED}) == 0);
  CHECK(signal_from(mapping) == SIGSEGV);
  change_through_file(by_ring);
}

SCENARIO(partial_code_changes_by_an_io_uring_that_opens_its_file) {
  close(make_file("\177ELF"));
  char* mapping = map_file(read_and_run);
  const int file = by_io_uring((struct io_uring_sqe){.opcode = IORING_OP_OPENAT,
                                                     .fd = AT_FDCWD,
                                                     .addr = (unsigned long)"code",
                                                     .open_flags = O_WRONLY});
  CHECK(pwritev(file, &two, 1, value_at) == 1);
  run(mapping);
  unlink("code");
}

/// Fills each missing page with code that returns one more than the last.
static void* serve_faults(void* descriptor) {
  static _Alignas(page) char contents[page];
  memcpy(contents + code_at, return_1, sizeof return_1);
  for (struct uffd_msg fault; read((int)(long)descriptor, &fault, sizeof fault) > 0;) {
    struct uffdio_copy copy = {
        .dst = fault.arg.pagefault.address & -page, .src = (unsigned long)contents, .len = page};
    CHECK(ioctl((int)(long)descriptor, UFFDIO_COPY, &copy) == 0);
    ++contents[value_at];
  }
  return NULL;
}

SCENARIO(code_is_supplied_by_userfaultfd) {
  const long faults = syscall(SYS_userfaultfd, 0);
  if (faults < 0) skip("userfaultfd is refused here");
  char* mapping = mmap(NULL, page, read_and_run, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  struct uffdio_register range = {{(unsigned long)mapping, page}, UFFDIO_REGISTER_MODE_MISSING, 0};
  CHECK(ioctl((int)faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) == 0);
  CHECK(ioctl((int)faults, UFFDIO_REGISTER, &range) == 0);
  pthread_t server;
  CHECK(pthread_create(&server, NULL, serve_faults, (void*)faults) == 0);
  CHECK(run(mapping) == 1 && madvise(mapping, page, MADV_DONTNEED) == 0 && run(mapping) == 2);
}
