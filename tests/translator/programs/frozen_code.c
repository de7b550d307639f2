// Generated code that runs often enough for the translator to write-protect its page, and then
// meets everything that could reveal that. With the word `frozen`, heating a page checks that it
// has indeed become read-only.

#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "signals.h"

enum { page = 4096, value_at = 4, anything = PROT_READ | PROT_WRITE | PROT_EXEC };
/// Three nops align the value: mov $1, %eax; ret
static const unsigned char return_1[] = {0x90, 0x90, 0x90, 0xb8, 1, 0, 0, 0, 0xc3};
static char* code;
static FILE* maps;

static int run(char* function) { return ((int (*)(void))function)(); }
static int* value_of(char* function) { return (int*)(function + value_at); }

static int is_writable(FILE* list, const char* address) {
  char line[512];
  for (rewind(list); fgets(line, sizeof line, list) != NULL;) {
    char* rest = line;
    const char* start = (char*)strtoul(rest, &rest, 16);
    const char* end = (char*)strtoul(rest + 1, &rest, 16);
    if (address >= start && address < end) return rest[2] == 'w';
  }
  return 0;
}

static void run_often(char* function) {
  const int value = *value_of(function);
  for (int times = 0; times < 600000; ++times) CHECK(run(function) == value);
}

static void heat(char* function) {
  run_often(function);
  if (words[2] == NULL || strcmp(words[2], "frozen") != 0) return;
  for (int tries = 0; tries < 10 && is_writable(maps, function); ++tries) run_often(function);
  CHECK(!is_writable(maps, function));
}

static char* map_code(int pages) {
  // Opening the list later would make the translator give up its protection.
  if (maps == NULL) maps = fopen("/proc/self/maps", "r");
  code = mmap(NULL, (size_t)pages * page, anything, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (long index = 0; index < pages; ++index)
    memcpy(code + index * page, return_1, sizeof return_1);
  return code;
}

static char* hot_code(void) {
  heat(map_code(1));
  return code;
}

static void rewrite(void) {
  const int value = ++*value_of(code);
  CHECK(run(code) == value);
}

static void never(int signal, siginfo_t* info, void* context) {
  CHECK(signal == 0 && info == context);
}

SCENARIO(frozen_code_is_rewritten) {
  hot_code();
  rewrite();
  handle(SIGSEGV, never, 0);
  for (int times = 0; times < 4; ++times) {
    heat(code);
    rewrite();
  }
}

SCENARIO(frozen_code_rewrites_its_next_instruction) {
  // mov %edi, (%rsi); mov $1, %eax; ret
  memcpy(map_code(1) + 64, "\x89\x3e\x90\xb8\1\0\0\0\xc3", 9);
  int (*const function)(int, int*) = (int (*)(int, int*))(code + 64);
  heat(code);
  for (int times = 0, spare = 0; times < 100000; ++times) CHECK(function(7, &spare) == 1);
  CHECK(function(7, value_of(code + 64)) == 7);
}

static volatile int stage;

static void* run_slow_code(void* unused) {
  enum { size = 64 << 20 };
  char* zeros = mmap(NULL, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(((int (*)(volatile int*, char*, int, long))(code + 64))(&stage, zeros, 0, size) == 2);
  return unused;
}

/// The other thread is in the middle of a long instruction when the code ahead of it changes.
SCENARIO(frozen_code_changes_under_another_thread) {
  static const char slow[] =
      "\xc7\x07\1\0\0\0"      // movl $1, (%rdi)
      "\xf3\xac"              // rep lodsb
      "\x83\x3f\2\x75\xfb"    // 1: cmpl $2, (%rdi); jne 1b
      "\x53\x0f\xa2\x5b"      // push %rbx; cpuid; pop %rbx
      "\x90\x90\xb8\1\0\0\0"  // mov $1, %eax
      "\xc3";
  memcpy(map_code(1) + 64, slow, sizeof slow);
  heat(code);
  pthread_t other;
  CHECK(pthread_create(&other, NULL, run_slow_code, NULL) == 0);
  while (stage != 1) sched_yield();
  code[64 + 20] = 2;
  stage = 2;
  CHECK(pthread_join(other, NULL) == 0);
}

static void* rewrite_own_slot(void* slot) {
  for (int value = 2; value < 400; ++value) {
    *value_of(slot) = value;
    for (int times = 0; times < 5000; ++times) CHECK(run(slot) == value);
  }
  return NULL;
}

SCENARIO(frozen_code_is_rewritten_by_many_threads) {
  pthread_t threads[4];
  hot_code();
  for (long index = 0; index < 4; ++index) {
    char* slot = memcpy(code + 1024 * index, return_1, sizeof return_1);
    CHECK(pthread_create(&threads[index], NULL, rewrite_own_slot, slot) == 0);
  }
  for (int index = 0; index < 4; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
}

// Signals.

static void block_everything(void) {
  sigset_t all;
  sigfillset(&all);
  sigdelset(&all, SIGUSR1);
  CHECK(sigprocmask(SIG_SETMASK, &all, NULL) == 0);
}

static int is_segv_blocked(void) {
  sigset_t mask;
  return sigprocmask(SIG_BLOCK, NULL, &mask) == 0 && sigismember(&mask, SIGSEGV);
}

static void rewrite_in_handler(int signal, siginfo_t* info, void* context) {
  CHECK(signal == info->si_signo && sigismember(&((ucontext_t*)context)->uc_sigmask, SIGSEGV));
  rewrite();
  CHECK(is_segv_blocked());
  stage = 1;
}

static void fault(void) { *(volatile char*)NULL = 0; }

static void heat_and_fault(void) {
  run_often(code);
  fault();
}

SCENARIO(frozen_code_is_rewritten_with_sigsegv_blocked) {
  handle(SIGSEGV, never, 0);
  handle(SIGUSR1, rewrite_in_handler, 0);
  block_everything();
  hot_code();
  rewrite();
  heat(code);
  CHECK(is_segv_blocked() && raise(SIGUSR1) == 0 && stage == 1);
  // This signal interrupts the program's own code, not a system call.
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1};
  timer_t timer;
  heat(code);
  stage = 0;
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 2000000}, NULL) == 0);
  while (stage == 0) continue;
  CHECK(is_segv_blocked() && status_of_fork(heat_and_fault) == 128 + SIGSEGV);
}

static void* take_segv(void* unused) {
  sigset_t set;
  siginfo_t info;
  sigemptyset(&set);
  sigaddset(&set, SIGSEGV);
  CHECK(sigtimedwait(&set, &info, &(struct timespec){0}) == SIGSEGV && info.si_code == SI_USER);
  return unused;
}

SCENARIO(frozen_code_leaves_a_blocked_sigsegv_pending) {
  handle(SIGSEGV, never, 0);
  block_everything();
  hot_code();
  CHECK(kill(getpid(), SIGSEGV) == 0);
  rewrite();
  pthread_t other;  // The signal is the process's, so any thread can take it.
  CHECK(pthread_create(&other, NULL, take_segv, NULL) == 0 && pthread_join(other, NULL) == 0);
}

/// Code that keeps changing makes it likely that the signal interrupts the translator.
SCENARIO(frozen_code_survives_a_blocked_sigsegv_without_a_handler) {
  block_everything();
  hot_code();
  timer_t timer;
  struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSEGV};
  CHECK(timer_create(CLOCK_MONOTONIC, &event, &timer) == 0);
  CHECK(timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 2000000}, NULL) == 0);
  for (int times = 0; times < 20000; ++times) rewrite();
}

SCENARIO(frozen_code_is_rewritten_with_sigsegv_ignored) {
  hot_code();
  signal(SIGSEGV, SIG_IGN);
  rewrite();
  run_often(code);
  rewrite();
}

static void store_with_stack(char* stack, int* to, int value) {
  __asm__ volatile("xchg %0, %%rsp; mov %2, (%1); xchg %0, %%rsp"
                   : "+r"(stack)
                   : "r"(to), "r"(value)
                   : "memory");
}

static void fault_without_stack(void) {
  run_often(code);
  store_with_stack(NULL, NULL, 0);
}

SCENARIO(frozen_code_is_rewritten_without_a_stack) {
  static char stack[4 * page];
  static const char zeros[sizeof stack];
  handle(SIGSEGV, never, 0);
  store_with_stack(NULL, value_of(hot_code()), 2);
  CHECK(run(code) == 2);
  heat(code);
  store_with_stack(stack + sizeof stack, value_of(code), 3);
  CHECK(run(code) == 3 && memcmp(stack, zeros, sizeof stack) == 0);
  CHECK(status_of_fork(fault_without_stack) == 128 + SIGSEGV);
}

static struct Frame {
  void* info;
  void* context;
  void* vectors;
  void* address;
  void* stack;
} frame;

static void skip_store(int signal, siginfo_t* info, void* raw) {
  ucontext_t* context = raw;
  frame = (struct Frame){info, context, context->uc_mcontext.fpregs, info->si_addr,
                         context->uc_stack.ss_sp};
  CHECK(signal == SIGSEGV && info->si_code == SEGV_MAPERR);
  ++context->uc_mcontext.fpregs->_xmm[7].element[0];
  context->uc_mcontext.gregs[REG_RIP] += 2;
}

static struct Frame frame_of_fault(void) {
  int vector = 0;
  __asm__ volatile("movd %1, %%xmm7; mov %%eax, (%%rcx); movd %%xmm7, %0"
                   : "=r"(vector)
                   : "r"(41), "c"(8L)
                   : "xmm7", "memory");
  CHECK(vector == 42);
  return frame;
}

SCENARIO(frozen_code_leaves_signal_frames_alone) {
  static char alternate[1 << 16];
  for (int flags = 0; flags <= SA_ONSTACK; flags += SA_ONSTACK) {
    handle(SIGSEGV, skip_store, (unsigned)flags);
    const struct Frame before = frame_of_fault();
    hot_code();
    const struct Frame after = frame_of_fault();
    CHECK(memcmp(&before, &after, sizeof before) == 0 && after.stack == NULL);
  }
  handle(SIGSEGV, skip_store, 0);
  struct sigaction action;
  stack_t old;
  CHECK(sigaction(SIGSEGV, NULL, &action) == 0 && (action.sa_flags & SA_ONSTACK) == 0);
  CHECK(sigaltstack(NULL, &old) == 0 && old.ss_flags == SS_DISABLE);
  rewrite();
  heat(code);
  CHECK(sigaltstack(&(stack_t){.ss_sp = alternate, .ss_size = sizeof alternate}, &old) == 0);
  rewrite();
  const struct Frame last = frame_of_fault();
  CHECK(old.ss_flags == SS_DISABLE && last.stack == alternate);
  CHECK((size_t)((char*)last.context - alternate) > sizeof alternate);
}

static void note_signal(int signal, siginfo_t* info, void* context) {
  stage = signal == info->si_signo && context != NULL;
}

/// The stack pointer is just above hot code, so the signal's frame overwrites that code.
SCENARIO(frozen_code_becomes_a_stack) {
  char* stack = map_code(9) + 8L * page + 256;
  handle(SIGUSR1, note_signal, 0);
  heat(code + 7L * page);
  long result = SYS_kill;
  __asm__ volatile("xchg %1, %%rsp; syscall; xchg %1, %%rsp"
                   : "+a"(result), "+b"(stack)
                   : "D"(getpid()), "S"(SIGUSR1)
                   : "rcx", "r11", "memory");
  CHECK(result == 0 && stage == 1);
}

// System calls. Each of these writes a 2 to `to`.

static int socket_with_two(void) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0 && write(ends[1], "\2", 1) == 1);
  return ends[0];
}

static void by_read(int* to) { CHECK(read(socket_with_two(), to, 1) == 1); }
static void by_readv(int* to) { CHECK(readv(socket_with_two(), &(struct iovec){to, 1}, 1) == 1); }

static void by_recvmsg(int* to) {
  struct msghdr message = {.msg_iov = &(struct iovec){to, 1}, .msg_iovlen = 1};
  CHECK(recvmsg(socket_with_two(), &message, 0) == 1);
}

static void by_getsockopt(int* to) {
  CHECK(getsockopt(socket_with_two(), SOL_SOCKET, SO_TYPE, to, &(socklen_t){4}) == 0);
}

static void by_futex(int* to) {
  const int add_one = FUTEX_OP(FUTEX_OP_ADD, 1, FUTEX_OP_CMP_EQ, 0);
  CHECK(syscall(SYS_futex, &(int){0}, FUTEX_WAKE_OP_PRIVATE, 1, 1, to, add_one) == 0);
}

static void by_wait(int* to) {
  const pid_t child = vfork();
  if (child == 0) syscall(SYS_kill, syscall(SYS_getpid), SIGKILL);
  CHECK(waitpid(child, to, 0) == child && *to == SIGKILL && run(code) == SIGKILL);
  *to = 2;
}

static void by_process_vm_writev(int* to) {
  if (process_vm_writev(getpid(), &(struct iovec){"\2", 1}, 1, &(struct iovec){to, 1}, 1, 0) == 1)
    return;
  CHECK(errno != EFAULT);
  skip("process_vm_writev is refused here");
}

static void by_aio(int* to) {
  aio_context_t context = 0;
  if (syscall(SYS_io_setup, 1, &context) != 0) skip("there is no aio here");
  const int file = open("two", O_RDWR | O_CREAT, 0600);
  struct iocb request = {.aio_fildes = (unsigned)file, .aio_buf = (size_t)to, .aio_nbytes = 1};
  CHECK(write(file, "\2", 1) == 1 && syscall(SYS_io_submit, context, 1, &(void*){&request}) == 1);
  CHECK(syscall(SYS_io_getevents, context, 1, 1, &(struct io_event){0}, NULL) == 1);
}

static void by_proc(int* to) {
  if (pwrite(open("/proc/self/mem", O_WRONLY), "\2", 1, (off_t)to) != 1) skip("/proc is read-only");
}

static void write_hot_code(void (*write_two)(int*)) {
  write_two(value_of(hot_code()));
  CHECK(run(code) == 2);
}

SCENARIO(frozen_code_is_written_by_system_calls) {
  void (*const ways[])(int*) = {by_read, by_readv, by_recvmsg, by_getsockopt, by_futex, by_wait};
  for (size_t way = 0; way < sizeof ways / sizeof *ways; ++way) write_hot_code(ways[way]);
}

SCENARIO(frozen_code_is_written_by_a_long_socket_option) {
  static struct sock_filter filter[3L * page / sizeof(struct sock_filter)];
  socklen_t length = sizeof filter / sizeof *filter;
  for (size_t at = 0; at < length; ++at) filter[at].code = BPF_RET;
  const int socket = socket_with_two();
  const struct sock_fprog program = {(unsigned short)length, filter};
  if (setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &program, sizeof program) != 0)
    skip("a socket takes no such filter here");
  heat(map_code(3) + 2L * page);
  CHECK(getsockopt(socket, SOL_SOCKET, SO_GET_FILTER, code, &length) == 0);
}

/// The translator marks even a request for nothing as served. See abi/request.hpp.
SCENARIO(frozen_code_shares_its_page_with_a_client_request) {
  enum { nothing = 4 };
  int* request = (int*)(map_code(1) + page / 2);
  *request = nothing;
  heat(code);
  __asm__ volatile(".byte 0x0f, 0x1f, 0x80, 0x70, 0x74, 0x6c, 0x79" : : "D"(request) : "memory");
  rewrite();
}

SCENARIO(frozen_code_is_written_by_process_vm_writev) { write_hot_code(by_process_vm_writev); }
SCENARIO(frozen_code_is_written_by_aio) { write_hot_code(by_aio); }
SCENARIO(frozen_code_is_written_through_proc) { write_hot_code(by_proc); }

static int ends[2];

static void* read_value(void* vectored) {
  struct iovec part = {value_of(code), 1};
  stage = 1;
  CHECK((vectored != NULL ? readv(ends[0], &part, 1) : read(ends[0], part.iov_base, 1)) == 1);
  return NULL;
}

SCENARIO(frozen_code_is_awaited_by_a_blocked_call) {
  CHECK(pipe(ends) == 0);
  for (long vectored = 0; vectored < 2; ++vectored) {
    pthread_t reader;
    map_code(1);
    CHECK(pthread_create(&reader, NULL, read_value, (void*)vectored) == 0);
    while (stage == 0) sched_yield();
    usleep(20000);
    run_often(code);
    CHECK(write(ends[1], "\2", 1) == 1 && pthread_join(reader, NULL) == 0 && run(code) == 2);
    stage = 0;
  }
}

static void* clear_value_at_exit(void* unused) {
  syscall(SYS_set_tid_address, value_of(code));
  heat(code);
  return unused;
}

SCENARIO(frozen_code_is_written_as_a_thread_exits) {
  pthread_t other;
  map_code(1);
  CHECK(pthread_create(&other, NULL, clear_value_at_exit, NULL) == 0);
  for (int waits = 0; waits < 5000 && *(volatile int*)value_of(code) != 0; ++waits) usleep(1000);
  CHECK(run(code) == 0);
}

// Memory.

static sigjmp_buf landing;
static void land(int signal) { siglongjmp(landing, signal); }

static int faults(void (*body)(void)) {
  if (sigsetjmp(landing, 1) != 0) return 1;
  body();
  return 0;
}

/// Zeros are `add %al, (%rax)`, so with rax clear they fault.
static void run_zeros(void) { ((int (*)(int, ...))code)(0); }

static void grow_mapping(void) {
  code = (char*)mremap(code - page, 3L * page, 64L * page, MREMAP_MAYMOVE) + page;
  rewrite();
}

SCENARIO(frozen_code_is_protected_moved_and_discarded) {
  signal(SIGSEGV, land);
  CHECK(mprotect(hot_code(), page, PROT_READ | PROT_EXEC) == 0 && faults(rewrite));
  CHECK(run(code) == 1 && mprotect(code, page, anything) == 0 && !faults(rewrite));
  CHECK(madvise(hot_code(), page, MADV_DONTNEED) == 0 && faults(run_zeros));
  CHECK(munmap(hot_code(), page) == 0 && faults(rewrite));
  heat(code = map_code(3) + page);
  CHECK(status_of_fork(grow_mapping) == 0);
  heat(code);
  CHECK(!faults(grow_mapping));
  hot_code();
  CHECK(is_writable(fopen("/proc/self/maps", "r"), code));
}

static void expect_no_code(void) { CHECK(faults(run_zeros)); }

/// V8 does this with all of its code.
SCENARIO(frozen_code_is_kept_from_children) {
  signal(SIGSEGV, land);
  CHECK(madvise(map_code(1), page, MADV_DONTFORK) == 0);
  heat(code);
  CHECK(status_of_fork(expect_no_code) == 0 && mprotect(code, page, PROT_READ | PROT_EXEC) == 0);
  CHECK(run(code) == 1 && status_of_fork(expect_no_code) == 0);
}

SCENARIO(frozen_code_is_rewritten_at_the_limit_of_mappings) {
  enum { most_mappings = 70000 };
  map_code(3);
  for (long index = 0; index < 3; ++index) heat(code + index * page);
  code += page;
  char* pages = mmap(NULL, 2L * most_mappings * page, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
  long used = 0;
  while (used < most_mappings && mprotect(pages + 2 * used * page, page, PROT_READ) == 0) ++used;
  if (used == most_mappings) skip("the limit on mappings is too high to reach");
  rewrite();
  CHECK(munmap(pages, 2L * most_mappings * page) == 0);
}

/// A far return is not translated.
SCENARIO(partial_frozen_code_is_rewritten_natively) {
  block_everything();
  hot_code();
  __asm__ volatile(
      "sub $128, %%rsp; mov %%cs, %%eax; push %%rax; lea 1f(%%rip), %%rax; push %%rax; lretq\n"
      "1: add $128, %%rsp" ::
          : "rax");
  stack_t stack;
  CHECK(is_segv_blocked() && sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
  rewrite();
}
