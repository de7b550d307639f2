// The mmap page and rdpmc.

#include <sched.h>
#include <signal.h>
#include <sys/mman.h>

#include "events.h"

typedef volatile struct perf_event_mmap_page Page;

static Page* map_page(int descriptor) {
  void* page = mmap(NULL, 4096, PROT_READ, MAP_SHARED, descriptor, 0);
  CHECK(page != MAP_FAILED);
  return page;
}

/// As the manual page has it.
static uint64_t read_page(Page* page) {
  for (;;) {
    const uint32_t lock = page->lock;
    const uint32_t index = page->index;
    int64_t count = page->offset;
    if (page->cap_user_rdpmc && index != 0) {
      const unsigned unused = 64 - page->pmc_width;
      count += (int64_t)(__builtin_ia32_rdpmc((int)index - 1) << unused) >> unused;
    }
    if (page->lock == lock) return (uint64_t)count;
  }
}

/// Between the two reads are 2 instructions a pass, and 2 more.
static uint32_t rdpmc_around_loop(uint32_t number, uint64_t passes) {
  uint32_t before = 0;
  uint32_t after = 0;
  __asm__ volatile("rdpmc; mov %%eax, %[before]\n1: dec %[passes]; jnz 1b; rdpmc"
                   : "=&a"(after), [before] "=&r"(before), [passes] "+r"(passes)
                   : "c"(number)
                   : "rdx");
  return after - before;
}

static Page* counting_page(Attributes attributes) {
  attributes.disabled = 0;
  return map_page(open_alone(attributes));
}

SCENARIO(rdpmc_reads_a_loop_exactly) {
  Page* branches = counting_page(event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));
  Page* page = counting_page(instructions());
  CHECK(page->cap_user_rdpmc && page->index != 0 && page->pmc_width == 48);
  CHECK(rdpmc_around_loop(page->index - 1, 1000000) == 2000002);
  CHECK(rdpmc_around_loop(branches->index - 1, 1000000) == 1000000);
  CHECK(rdpmc_around_loop(1 << 30, 5) == 12);
}

/// So many reads turn on running totals, for one event and then for the other.
SCENARIO(frequent_reads_are_exact) {
  Page* branches = counting_page(event(PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS));
  Page* page = counting_page(instructions());
  for (uint32_t passes = 1; passes < 2000; ++passes)
    CHECK(rdpmc_around_loop(page->index - 1, passes) == 2 * passes + 2);
  for (uint32_t passes = 1; passes < 2000; ++passes)
    CHECK(rdpmc_around_loop(branches->index - 1, passes) == passes);
  const int counter = open_alone(instructions());
  for (uint64_t round = 1; round < 1000; ++round) {
    count_loop(counter, 100);
    CHECK(value_of(counter) == 403 * round);
  }
}

SCENARIO(the_page_agrees_with_read) {
  const int counter = open_alone(instructions());
  Page* page = map_page(counter);
  CHECK(page->index == 0 && read_page(page) == 0);
  const uint32_t lock = page->lock;
  count_loop(counter, 1000);
  CHECK(page->index == 0 && page->lock != lock && read_page(page) == 4003);
  CHECK(ioctl(counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  const uint64_t before = value_of(counter);
  const uint64_t between = read_page(page);
  CHECK(before < between && between < value_of(counter));
  CHECK(page->time_enabled > 0 && page->time_running == page->time_enabled);
  CHECK(ioctl(counter, PERF_EVENT_IOC_DISABLE, 0) == 0 && read_page(page) == value_of(counter));
  CHECK(ioctl(counter, PERF_EVENT_IOC_RESET, 0) == 0 && read_page(page) == 0);
}

static int shared_counter;
static void enable_shared_counter(void) {
  CHECK(ioctl(shared_counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
}

SCENARIO(the_page_follows_another_process) {
  shared_counter = open_alone(instructions());
  Page* page = map_page(shared_counter);
  CHECK(status_of_fork(enable_shared_counter) == 0 && getppid() != 0);
  CHECK(page->index != 0 && rdpmc_around_loop(page->index - 1, 5) == 12);
}

SCENARIO(the_page_follows_another_process_without_a_system_call) {
  _Atomic int* step = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const int counter = open_alone(instructions());
  Page* page = map_page(counter);
  count_loop(counter, 10);
  const pid_t child = fork();
  if (child == 0) {
    while (*step != 1) usleep(100);
    CHECK(ioctl(counter, PERF_EVENT_IOC_RESET, 0) == 0);
    for (*step = 2; *step != 3;) usleep(100);
    CHECK(ioctl(counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
    *step = 4;
    _exit(0);
  }
  const uint64_t at_first = read_page(page);
  for (*step = 1; *step != 2;) spin(1);
  const uint64_t after_reset = read_page(page);
  for (*step = 3; *step != 4;) spin(1);
  const uint64_t before = read_page(page);
  spin(1000000);
  CHECK((read_page(page) - before) / 1000 == 2000 && at_first == 43 && after_reset == 0);
  CHECK(status_of(child) == 0);
}

SCENARIO(a_shared_event_on_another_cpu_has_no_counter) {
  cpu_set_t here;
  const int cpu = sched_getcpu();
  CPU_ZERO(&here);
  CPU_SET(cpu, &here);
  CHECK(sched_setaffinity(0, sizeof here, &here) == 0);
  shared_counter = try_open(instructions(), 0, cpu == 0 ? 1 : 0, -1);
  if (shared_counter < 0) skip("there is only one CPU");
  Page* page = map_page(shared_counter);
  CHECK(status_of_fork(enable_shared_counter) == 0 && getppid() != 0 && page->index == 0);
}

/// The mapping process could not learn in time that the event has started.
SCENARIO(an_event_whose_page_shows_it_stopped_cannot_be_taken) {
  int ends[2];
  int counter = 0;
  CHECK(pipe(ends) == 0);
  const pid_t child = fork();
  if (child == 0) {
    CHECK(read(ends[0], &counter, sizeof counter) == sizeof counter);
    const long parent = syscall(SYS_pidfd_open, getppid(), 0);
    if (syscall(SYS_pidfd_getfd, parent, ends[0], 0) < 0) _exit(77);
    _exit(syscall(SYS_pidfd_getfd, parent, counter, 0) == -1 && errno == EPERM ? 0 : 1);
  }
  counter = open_alone(instructions());
  CHECK(map_page(counter)->index == 0);
  CHECK(write(ends[1], &counter, sizeof counter) == sizeof counter);
  const int status = status_of(child);
  if (status == 77) skip("pidfd_getfd is forbidden");
  CHECK(status == 0);
}

static void read_first_counter(void) { rdpmc_around_loop(0, 1); }

static void read_after_unmapping(void) {
  Page* page = counting_page(instructions());
  const uint32_t number = page->index - 1;
  CHECK(munmap((void*)page, 4096) == 0);
  rdpmc_around_loop(number, 1);
}

SCENARIO(rdpmc_faults_without_a_page) {
  CHECK(status_of_fork(read_first_counter) == 128 + SIGSEGV);
  CHECK(status_of_fork(read_after_unmapping) == 128 + SIGSEGV);
  CHECK(counting_page(instructions())->index == 1);
  CHECK(status_of_fork(read_first_counter) == 128 + SIGSEGV);
}

SCENARIO(a_page_outlives_the_descriptor) {
  Attributes attributes = instructions();
  attributes.disabled = 0;
  for (int round = 0; round < 1100; ++round) {
    const int counter = open_alone(attributes);
    Page* page = map_page(counter);
    CHECK(close(counter) == 0 && rdpmc_around_loop(page->index - 1, 5) == 12);
    CHECK(munmap((void*)page, 4096) == 0);
  }
}

SCENARIO(bad_mappings_fail_as_in_the_kernel) {
  Attributes attributes = instructions();
  const int counter = open_alone(attributes);
  CHECK(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE, counter, 0) == MAP_FAILED && errno == EINVAL);
  CHECK(mmap(NULL, 4 << 12, PROT_READ, MAP_SHARED, counter, 0) == MAP_FAILED && errno == EINVAL);
  Page* ring = mmap(NULL, 3 << 12, PROT_READ | PROT_WRITE, MAP_SHARED, counter, 0);
  CHECK(ring != MAP_FAILED && ring->data_size == 2 << 12 && ring->data_head == 0);
  attributes.inherit = 1;
  CHECK(mmap(NULL, 4096, PROT_READ, MAP_SHARED, open_alone(attributes), 0) == MAP_FAILED);
}
