// Sampling: rings, signals, REFRESH and PERIOD.

#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "events.h"

typedef struct perf_event_mmap_page Control;
enum { page = 4096, period = 100000 };

static Attributes sampler(uint64_t fields) {
  Attributes attributes = instructions();
  attributes.sample_period = period;
  attributes.sample_type = fields;
  return attributes;
}

static Control* map_ring(int descriptor) {
  Control* control = mmap(NULL, 2L * page, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  CHECK(control != MAP_FAILED);
  return control;
}

static const uint64_t* data_of(const Control* control) {
  return (const uint64_t*)control + page / 8;
}
static uint32_t type_of(const uint64_t* record) { return (uint32_t)*record; }

/// Lets so many periods pass, and half of another.
static void run_periods(int descriptor, uint64_t periods) {
  CHECK(ioctl(descriptor, PERF_EVENT_IOC_ENABLE, 0) == 0);
  spin((2L * periods + 1) * period / 4);
  CHECK(ioctl(descriptor, PERF_EVENT_IOC_DISABLE, 0) == 0);
}

static _Atomic int signals_by_code[POLL_HUP + 1];
static volatile int signalled_descriptor;

static void on_overflow(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  ++signals_by_code[info->si_code > 0 && info->si_code <= POLL_HUP ? info->si_code : 0];
  signalled_descriptor = info->si_fd;
}

static int with_signals(Attributes attributes) {
  const struct sigaction action = {.sa_sigaction = on_overflow,
                                   .sa_flags = SA_SIGINFO | SA_RESTART};
  CHECK(sigaction(SIGRTMIN, &action, NULL) == 0);
  const int descriptor = open_alone(attributes);
  CHECK(fcntl(descriptor, F_SETFL, O_ASYNC) == 0 && fcntl(descriptor, F_SETSIG, SIGRTMIN) == 0 &&
        fcntl(descriptor, F_SETOWN, getpid()) == 0);
  return descriptor;
}

SCENARIO(each_period_gives_a_signal) {
  const int counter = with_signals(sampler(0));
  run_periods(counter, 10);
  CHECK(signals_by_code[POLL_IN] == 10 && signalled_descriptor == counter);
  const uint64_t longer = 2L * period;
  CHECK(ioctl(counter, PERF_EVENT_IOC_PERIOD, &longer) == 0);
  run_periods(counter, 10);
  CHECK(signals_by_code[POLL_IN] == 15);
}

static Attributes kernels_sampler(uint64_t config, uint64_t fields) {
  Attributes attributes = sampler(fields);
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = config;
  attributes.sample_regs_user = attributes.sample_regs_intr = 1;
  return attributes;
}

static void check_has_no_ring(int descriptor) {
  CHECK(mmap(NULL, 2L * page, PROT_READ, MAP_SHARED, descriptor, 0) == MAP_FAILED &&
        errno == EOPNOTSUPP);
  const int other = open_alone(kernels_sampler(PERF_COUNT_SW_DUMMY, PERF_SAMPLE_IP));
  map_ring(other);
  CHECK(ioctl(descriptor, PERF_EVENT_IOC_SET_OUTPUT, other) == -1 && errno == EOPNOTSUPP);
}

SCENARIO(the_kernel_samples_no_address_of_translated_code) {
  const uint64_t fields[] = {PERF_SAMPLE_IP, PERF_SAMPLE_CALLCHAIN, PERF_SAMPLE_REGS_USER,
                             PERF_SAMPLE_REGS_INTR};
  for (int index = 0; index < 4; ++index) {
    for (int clock = PERF_COUNT_SW_CPU_CLOCK; clock <= PERF_COUNT_SW_TASK_CLOCK; ++clock)
      CHECK(try_open(kernels_sampler(clock, fields[index]), 0, -1, -1) == -EOPNOTSUPP);
    check_has_no_ring(open_alone(kernels_sampler(PERF_COUNT_SW_PAGE_FAULTS, fields[index])));
  }
}

SCENARIO(the_kernels_other_samples_and_its_signals_arrive) {
  const int clock = with_signals(kernels_sampler(PERF_COUNT_SW_TASK_CLOCK, PERF_SAMPLE_TID));
  const Control* control = map_ring(clock);
  CHECK(ioctl(clock, PERF_EVENT_IOC_REFRESH, 1) == 0);
  for (int round = 0; signals_by_code[POLL_HUP] == 0; spin(100000)) CHECK(++round < 100000);
  CHECK(type_of(data_of(control)) == PERF_RECORD_SAMPLE && (pid_t)data_of(control)[1] == getpid());
}

/// Its PERF_RECORD_READ would hold a dummy's 0.
SCENARIO(an_event_that_reports_exits_counts_but_has_no_ring) {
  Attributes attributes = instructions();
  attributes.inherit = attributes.inherit_stat = 1;
  const int counter = open_alone(attributes);
  count_loop(counter, 10);
  CHECK(value_of(counter) == 43);
  check_has_no_ring(counter);
}

/// As in a container. To kill(2), the negative of this group means something else.
SCENARIO(process_group_1_gets_its_signals) {
  if (unshare(CLONE_NEWUSER | CLONE_NEWPID) != 0) skip("there are no user namespaces");
  const pid_t first = fork();
  if (first != 0) {
    int status = -1;
    CHECK(first > 0 && waitpid(first, &status, 0) == first && status == 0);
    return;
  }
  const int counter = with_signals(sampler(0));
  CHECK(setpgid(0, 0) == 0 && fcntl(counter, F_SETOWN, -getpid()) == 0);
  run_periods(counter, 10);
  CHECK(signals_by_code[POLL_IN] + signals_by_code[SI_USER] == 10);
  _exit(0);
}

SCENARIO(refresh_stops_the_event_at_its_limit) {
  const int counter = with_signals(sampler(0));
  CHECK(ioctl(counter, PERF_EVENT_IOC_REFRESH, 3) == 0);
  spin(10L * period);
  CHECK(signals_by_code[POLL_IN] == 2 && signals_by_code[POLL_HUP] == 1);
  CHECK(value_of(counter) - 3L * period <= 2);  // The loop's one block is the most skid there is.
  CHECK(ioctl(open_alone(instructions()), PERF_EVENT_IOC_REFRESH, 1) == -1 && errno == EINVAL);
}

SCENARIO(a_frequency_is_about_kept) {
  Attributes attributes = sampler(0);
  attributes.freq = 1;
  attributes.sample_freq = 500;
  CHECK(ioctl(with_signals(attributes), PERF_EVENT_IOC_ENABLE, 0) == 0);
  for (const clock_t start = clock(); clock() - start < CLOCKS_PER_SEC / 5;) spin(period);
  CHECK(signals_by_code[POLL_IN] > 50 && signals_by_code[POLL_IN] < 200);
}

SCENARIO(sampling_changes_no_count) {
  Attributes attributes = sampler(PERF_SAMPLE_IP);
  attributes.sample_period = 1009;
  const int counter = open_alone(attributes);
  map_ring(counter);
  count_loop(counter, 100000);
  CHECK(value_of(counter) == 400003);
}

SCENARIO(branches_are_sampled_by_their_own_count) {
  Attributes attributes = sampler(0);
  attributes.config = PERF_COUNT_HW_BRANCH_INSTRUCTIONS;
  run_periods(with_signals(attributes), 10);
  CHECK(signals_by_code[POLL_IN] == 5);
}

SCENARIO(a_sample_has_the_programs_own_state) {
  enum { ip = 1, thread, time, weight, members, own_count, loads, abi, rbx, words };
  Attributes attributes = sampler(PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME |
                                  PERF_SAMPLE_PERIOD | PERF_SAMPLE_READ | PERF_SAMPLE_REGS_USER);
  attributes.read_format = PERF_FORMAT_GROUP;
  attributes.sample_regs_user = 1 << 1;
  const int counter = open_alone(attributes);
  open_in(counter, event(PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_L1D));
  const Control* control = map_ring(counter);
  CHECK(ioctl(counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  uint64_t passes = 2L * period + 1000;
  uint64_t loop = 0;
  __asm__ volatile("lea 1f(%%rip), %1; 1: dec %0; jnz 1b" : "+b"(passes), "=&r"(loop));
  CHECK(ioctl(counter, PERF_EVENT_IOC_DISABLE, 0) == 0);

  CHECK(control->data_head == (long)4 * words * 8);
  for (uint64_t index = 0; index < 4; ++index) {
    const uint64_t* sample = data_of(control) + index * words;
    CHECK(type_of(sample) == PERF_RECORD_SAMPLE && sample[ip] == loop && sample[weight] == period);
    CHECK(sample[thread] >> 32 == (uint64_t)gettid() && sample[members] == 2 && sample[loads] < 50);
    CHECK(sample[own_count] - (index + 1) * period <= 2);
    if (index == 0) continue;
    CHECK(sample[time] > sample[time - words] && sample[rbx - words] - sample[rbx] == period / 2);
  }
}

SCENARIO(a_full_ring_reports_its_losses) {
  Attributes attributes = sampler(0);
  attributes.sample_period = period / 100;
  attributes.read_format = PERF_FORMAT_LOST;
  const int counter = open_alone(attributes);
  Control* control = map_ring(counter);
  run_periods(counter, 10);
  uint64_t values[2] = {};
  CHECK(read(counter, values, sizeof values) == sizeof values);
  CHECK(control->data_head == page - 8 && values[1] == 1050 - (page - 8) / 8);
  control->data_tail = control->data_head;
  run_periods(counter, 0);
  CHECK(type_of(data_of(control) + page / 8 - 1) == PERF_RECORD_LOST &&
        data_of(control)[1] == values[1]);
}

SCENARIO(samples_wake_a_poll) {
  Attributes attributes = sampler(PERF_SAMPLE_IP);
  attributes.wakeup_events = 3;
  struct pollfd readable = {.fd = open_alone(attributes), .events = POLLIN};
  const Control* control = map_ring(readable.fd);
  run_periods(readable.fd, 2);
  CHECK(poll(&readable, 1, 0) == 0);
  run_periods(readable.fd, 1);
  CHECK(poll(&readable, 1, 5000) == 1 && readable.revents == POLLIN &&
        control->data_head == (long)4 * 16);
}

SCENARIO(a_ring_also_gets_the_kernels_records) {
  Attributes attributes = instructions();
  attributes.comm = 1;
  attributes.disabled = 0;
  const Control* control = map_ring(open_alone(attributes));
  CHECK(prctl(PR_SET_NAME, "other") == 0);
  CHECK(control->data_head == 24 && type_of(data_of(control)) == PERF_RECORD_COMM);
}

static void* spin_five_periods(void* unused) {
  spin(11L * period / 4);
  return unused;
}

SCENARIO(threads_that_inherit_overflow_too) {
  Attributes attributes = sampler(0);
  attributes.inherit = 1;
  CHECK(ioctl(with_signals(attributes), PERF_EVENT_IOC_ENABLE, 0) == 0);
  pthread_t threads[3];
  for (int index = 0; index < 3; ++index)
    CHECK(pthread_create(&threads[index], NULL, spin_five_periods, NULL) == 0);
  for (int index = 0; index < 3; ++index) CHECK(pthread_join(threads[index], NULL) == 0);
  CHECK(signals_by_code[POLL_IN] == 15);
}

static void move_to(int cpu) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(cpu, &one);
  if (sched_setaffinity(0, sizeof one, &one) != 0) skip("it may not run on CPUs 0 and 1");
}

SCENARIO(an_event_on_one_cpu_counts_only_there) {
  move_to(0);
  const int counters[2] = {try_open(instructions(), 0, 0, -1), try_open(instructions(), 0, 1, -1)};
  for (int cpu = 0; cpu < 2; ++cpu) {
    move_to(cpu);
    for (int index = 0; index < 2; ++index) count_loop(counters[index], 1000 << cpu);
  }
  CHECK(value_of(counters[0]) == 4003 && value_of(counters[1]) == 8003);
}

__attribute__((noinline)) static void watched(void) { __asm__ volatile(""); }

SCENARIO(a_breakpoint_on_execution_fires) {
  watched();
  Attributes attributes = event(PERF_TYPE_BREAKPOINT, 0);
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = (uintptr_t)watched;
  attributes.bp_len = sizeof(long);
  attributes.sample_period = 10;
  if (try_open(attributes, 0, -1, -1) == -ENOENT) skip("this kernel has no breakpoints");
  const int counter = with_signals(attributes);
  CHECK(ioctl(counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  for (int call = 0; call < 105; ++call) watched();
  CHECK(value_of(counter) == 105 && signals_by_code[POLL_IN] == 10);
}

SCENARIO(a_breakpoint_can_be_moved) {
  Attributes attributes = event(PERF_TYPE_BREAKPOINT, 0);
  attributes.bp_type = HW_BREAKPOINT_X;
  attributes.bp_addr = (uintptr_t)abort;
  attributes.bp_len = sizeof(long);
  const int counter = try_open(attributes, 0, -1, -1);
  if (counter == -ENOENT) skip("this kernel has no breakpoints");
  attributes.bp_addr = (uintptr_t)watched;
  attributes.disabled = 0;
  CHECK(ioctl(counter, PERF_EVENT_IOC_MODIFY_ATTRIBUTES, &attributes) == 0);
  for (int call = 0; call < 7; ++call) watched();
  CHECK(value_of(counter) == 7);
}

SCENARIO(a_shared_mapping_gives_one_record) {
  Attributes attributes = event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_DUMMY);
  attributes.mmap = attributes.mmap_data = 1;
  const int tracker = try_open(attributes, 0, -1, -1);
  const char* ring = mmap(NULL, 2 * 4096UL, PROT_READ | PROT_WRITE, MAP_SHARED, tracker, 0);
  CHECK(ring != MAP_FAILED && ioctl(tracker, PERF_EVENT_IOC_ENABLE, 0) == 0);
  CHECK(mmap(NULL, 1, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_SHARED | MAP_ANONYMOUS, -1, 0) !=
        MAP_FAILED);
  const struct perf_event_header* first = (const void*)(ring + 4096);
  CHECK(((const struct perf_event_mmap_page*)ring)->data_head == first->size && first->size > 0);
}
