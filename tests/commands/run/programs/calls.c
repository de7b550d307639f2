// Opening, reading and controlling events on one thread.

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "events.h"

enum { times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING };

static Attributes cache(uint64_t which, uint64_t operation, uint64_t result) {
  return event(PERF_TYPE_HW_CACHE, which | operation << 8 | result << 16);
}

SCENARIO(a_loop_reads_exactly) {
  const int counter = open_alone(instructions());
  CHECK(value_of(counter) == 0);
  count_loop(counter, 1000000);
  CHECK(value_of(counter) == 4000003);
  count_loop(counter, 10);
  CHECK(value_of(counter) == 4000046);
  CHECK(ioctl(counter, PERF_EVENT_IOC_RESET, 0) == 0 && value_of(counter) == 0);
}

SCENARIO(each_encoding_counts_its_event) {
  const uint64_t branch_code = __builtin_cpu_is("amd") ? 0xc2 : 0xc4;
  const struct {
    Attributes attributes;
    uint64_t expected;
  } cases[] = {
      {event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS), 500},
      {event(PERF_TYPE_HARDWARE, (uint64_t)PERF_TYPE_RAW << 32 | PERF_COUNT_HW_INSTRUCTIONS), 2003},
      {event(PERF_TYPE_RAW, 0x5300c0), 2003},
      {event(PERF_TYPE_RAW, branch_code), 500},
      {cache(PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_OP_READ, 0), 500},
      {cache(PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_OP_WRITE, 0), 500},
      {cache(PERF_COUNT_HW_CACHE_BPU, PERF_COUNT_HW_CACHE_OP_READ, 0), 500}};
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    const int counter = open_alone(cases[index].attributes);
    count_loop(counter, 500);
    CHECK(value_of(counter) == cases[index].expected);
  }
}

/// Reads one byte of each page, for the first time.
static uint64_t count_cold_pages(Attributes attributes, size_t pages) {
  const volatile char* bytes = mmap(NULL, pages << 12, PROT_READ, MAP_PRIVATE | MAP_ANON, -1, 0);
  const int counter = open_alone(attributes);
  CHECK(ioctl(counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  for (size_t page = 0; page < pages; ++page) (void)bytes[page << 12];
  return value_of(counter);
}

SCENARIO(misses_come_from_the_models) {
  const Attributes cases[] = {
      cache(PERF_COUNT_HW_CACHE_L1D, PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS),
      cache(PERF_COUNT_HW_CACHE_LL, PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS),
      cache(PERF_COUNT_HW_CACHE_DTLB, PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS),
      event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_REFERENCES),
      event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CACHE_MISSES)};
  const int all = open_alone(instructions());
  count_loop(all, 10);
  for (size_t index = 0; index < sizeof cases / sizeof *cases; ++index) {
    const uint64_t misses = count_cold_pages(cases[index], 5000);
    CHECK(misses >= 5000 && misses < 5020);
  }
  const int mispredicted = open_alone(event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES));
  count_loop(mispredicted, 100000);
  CHECK(value_of(mispredicted) >= 1 && value_of(mispredicted) < 50);
  count_loop(all, 10);
  CHECK(value_of(all) == 86);
}

SCENARIO(a_group_has_values_ids_and_times) {
  Attributes first = instructions();
  first.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID | times;
  const int leader = open_alone(first);
  const int clock = open_in(leader, event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK));
  const int branches =
      open_in(leader, event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));
  count_loop(leader, 100000);
  uint64_t words[10];
  uint64_t id = 0;
  CHECK(read(leader, words, sizeof words) == 9 * sizeof *words && words[0] == 3);
  CHECK(words[1] > 0 && words[2] == words[1]);
  CHECK(words[3] == 400003 && words[5] > 0 && words[7] == 100000);
  CHECK(ioctl(branches, PERF_EVENT_IOC_ID, &id) == 0 && id == words[8]);
  CHECK(value_of(branches) == 100000 && value_of(clock) == words[5]);
}

SCENARIO(a_software_event_may_lead) {
  Attributes first = event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK);
  first.read_format = PERF_FORMAT_GROUP;
  const int leader = open_alone(first);
  open_in(leader, instructions());
  spin(1000);
  count_loop(leader, 100000);
  uint64_t words[3];
  CHECK(read(leader, words, sizeof words) == sizeof words);
  CHECK(words[0] == 2 && words[1] > 0 && words[2] == 400003);
  CHECK(read(leader, words, sizeof words - 1) == -1 && errno == ENOSPC);
}

SCENARIO(bad_reads_fail_as_in_the_kernel) {
  const int counter = open_alone(instructions());
  count_loop(counter, 1);
  uint64_t words[2] = {0};
  void* read_only = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(read(counter, words, 7) == -1 && errno == ENOSPC);
  CHECK(read(counter, read_only, 8) == -1 && errno == EFAULT);
  const struct iovec parts[] = {{words, 8}, {words + 1, 8}};
  CHECK(readv(counter, parts, 2) == 16 && words[0] == 7 && words[1] == 7);
  words[0] = 0;
  CHECK(preadv2(counter, parts, 1, -1, 0) == 8 && words[0] == 7);
  CHECK(preadv2(counter, parts, 1, 0, 0) == -1 && errno == ESPIPE);
  CHECK(ioctl(counter, PERF_EVENT_IOC_REFRESH, 1) == -1 && errno == EINVAL);
}

SCENARIO(bad_opens_fail_as_in_the_kernel) {
  CHECK(syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0) == -1 && errno == EFAULT);
  CHECK(try_open(instructions(), 0, -1, STDOUT_FILENO) == -EBADF);
  Attributes odd = instructions();
  odd.read_format = 1 << 30;
  CHECK(try_open(odd, 0, -1, -1) == -EINVAL);
  odd = instructions();
  odd.pinned = 1;
  CHECK(try_open(odd, 0, -1, open_alone(instructions())) == -EINVAL);

  union {
    Attributes attributes;
    char bytes[512];
  } newer = {.bytes = {0}};
  newer.attributes = instructions();
  newer.attributes.size = sizeof newer;
  CHECK(syscall(SYS_perf_event_open, &newer, 0, -1, -1, 0) >= 0);
  newer.bytes[511] = 1;
  CHECK(syscall(SYS_perf_event_open, &newer, 0, -1, -1, 0) == -1 && errno == E2BIG);
  CHECK(newer.attributes.size < sizeof newer);
  odd = instructions();
  odd.size = 0;
  CHECK(try_open(odd, 0, -1, -1) >= 0);
}

SCENARIO(the_rest_is_refused) {
  CHECK(try_open(event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES), 0, -1, -1) == -ENOENT);
  CHECK(try_open(event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES), 0, -1, -1) == -ENOENT);
  CHECK(try_open(event(PERF_TYPE_RAW, 0x1c0), 0, -1, -1) == -ENOENT);
  Attributes odd = instructions();
  odd.sample_period = 100000;
  odd.precise_ip = 2;
  CHECK(try_open(odd, 0, -1, -1) == -ENOENT);
  odd = instructions();
  odd.exclude_user = 1;
  CHECK(try_open(odd, 0, -1, -1) == -ENOENT);
  CHECK(try_open(instructions(), getppid(), 0, -1) == -ENOENT);
  CHECK(try_open(event(PERF_TYPE_HARDWARE, 1000), 0, -1, -1) == -EINVAL);
  CHECK(try_open(instructions(), getppid(), -1, -1) == -ENOENT);
}

/// The kernel would write a 0 for ours.
SCENARIO(no_sample_holds_an_emulated_value) {
  Attributes sampler = event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CPU_CLOCK);
  sampler.sample_period = 1000000;
  sampler.sample_type = PERF_SAMPLE_READ;
  sampler.read_format = PERF_FORMAT_GROUP;
  CHECK(try_open(instructions(), 0, -1, open_alone(sampler)) == -ENOENT);
  CHECK(try_open(sampler, 0, -1, open_alone(instructions())) == -EINVAL);
}

SCENARIO(kernel_mode_is_left_out) {
  Attributes both = instructions();
  both.exclude_kernel = both.exclude_hv = 0;
  const int counter = open_alone(both);
  count_loop(counter, 10);
  CHECK(value_of(counter) == 43);
}

SCENARIO(a_copy_outlives_the_descriptor) {
  const int first = open_alone(instructions());
  count_loop(first, 10);
  const int copy = fcntl(first, F_DUPFD, 50);
  CHECK(close(first) == 0 && open("/dev/zero", O_RDONLY) == first && value_of(first) == 0);
  count_loop(copy, 10);
  CHECK(value_of(copy) == 86);
}

SCENARIO(closed_events_make_room) {
  for (int round = 0; round < 4200; ++round) {
    const int counter = open_alone(instructions());
    count_loop(counter, 1);
    CHECK(value_of(counter) == 7);
    if (round % 3 == 0) CHECK(dup2(STDIN_FILENO, counter) == counter);
    CHECK((round % 3 == 1 ? syscall(SYS_close_range, counter, counter, 0) : close(counter)) == 0);
  }
}

static int interrupted_counter;
static volatile sig_atomic_t interruptions;

static void read_in_handler(int signal) {
  (void)signal;
  uint64_t value = 0;
  if (read(interrupted_counter, &value, sizeof value) != sizeof value || value == 0) _exit(1);
  ++interruptions;
}

SCENARIO(a_signal_handler_may_read) {
  interrupted_counter = open_alone(instructions());
  CHECK(ioctl(interrupted_counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  CHECK(signal(SIGALRM, read_in_handler) != SIG_ERR);
  const struct itimerval often = {{0, 200}, {0, 200}};
  CHECK(setitimer(ITIMER_REAL, &often, NULL) == 0);
  for (uint64_t last = 0; interruptions < 300;) {
    const uint64_t now = value_of(interrupted_counter);
    CHECK(now > last);
    last = now;
  }
  CHECK(signal(SIGALRM, SIG_IGN) != SIG_ERR);
}
