// Children that have not run yet, and code that the translator does not see.

#include <fcntl.h>
#include <linux/io_uring.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "events.h"

static int open_running(void) {
  Attributes attributes = instructions();
  attributes.disabled = 0;
  return open_alone(attributes);
}

static int fails_with(int counter, int error) {
  uint64_t value = 0;
  return read(counter, &value, sizeof value) == -1 && errno == error;
}

SCENARIO(an_event_opens_on_a_child_that_was_stopped_at_birth) {
  for (int round = 0; round < 20; ++round) {
    int go[2];
    CHECK(pipe(go) == 0);
    const pid_t child = fork();
    if (child == 0) {
      char byte = 0;
      if (read(go[0], &byte, 1) == 1) spin(1000000);
      _exit(0);
    }
    const int traced = round % 2 == 1 && ptrace(PTRACE_ATTACH, child, 0, 0) == 0;
    if (!traced) kill(child, SIGSTOP);
    CHECK(waitpid(child, NULL, WUNTRACED) == child);
    Attributes attributes = instructions();
    attributes.disabled = 0;
    const int counter = try_open(attributes, child, -1, -1);
    CHECK(traced ? ptrace(PTRACE_DETACH, child, 0, 0) == 0 : kill(child, SIGCONT) == 0);
    CHECK(write(go[1], "", 1) == 1 && status_of(child) == 0);
    CHECK(counter >= 0 && value_of(counter) / 1000000 == 2);
    close(counter), close(go[0]), close(go[1]);
  }
}

static int inherited_counter;

static void go_native(void) {
  if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) _exit(77);
}

static void go_native_and_read(void) {
  go_native();
  CHECK(fails_with(inherited_counter, EBADF));
}

static void run_native_child(void (*body)(void)) {
  const int status = status_of_fork(body);
  if (status == 77) skip("ptrace is forbidden");
  CHECK(status == 0);
}

SCENARIO(native_code_gets_an_error_and_not_0) {
  inherited_counter = open_running();
  run_native_child(go_native_and_read);
  CHECK(value_of(inherited_counter) > 0);
}

SCENARIO(a_count_that_lacks_native_work_is_an_error) {
  Attributes attributes = instructions();
  attributes.inherit = 1;
  inherited_counter = open_alone(attributes);
  run_native_child(go_native_and_read);
  CHECK(value_of(inherited_counter) == 0);
  CHECK(ioctl(inherited_counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  run_native_child(go_native_and_read);
  CHECK(ioctl(inherited_counter, PERF_EVENT_IOC_DISABLE, 0) == 0 &&
        fails_with(inherited_counter, EIO));
}

SCENARIO(a_native_exec_that_fails_changes_nothing) {
  const int counter = open_running();
  const int file = open("no_program", O_WRONLY | O_CREAT | O_TRUNC, 0700);
  CHECK(write(file, "plain text", 10) == 10 && close(file) == 0);
  CHECK(execl("./no_program", "no_program", (char*)NULL) == -1 && errno == ENOEXEC);
  CHECK(value_of(counter) > 0);
}

typedef union {
  struct cmsghdr header;
  char bytes[CMSG_SPACE(sizeof(int))];
} Rights;

static struct msghdr message_with(Rights* rights, int descriptor) {
  rights->header = (struct cmsghdr){
      .cmsg_len = CMSG_LEN(sizeof descriptor), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
  memcpy(CMSG_DATA(&rights->header), &descriptor, sizeof descriptor);
  return (struct msghdr){.msg_control = rights, .msg_controllen = sizeof *rights};
}

static int receive_descriptor(int socket) {
  Rights rights;
  int descriptor = -1;
  struct msghdr message = message_with(&rights, descriptor);
  CHECK(recvmsg(socket, &message, 0) == 0);
  memcpy(&descriptor, CMSG_DATA(&rights.header), sizeof descriptor);
  return descriptor;
}

static int ends[2];

/// Once by each of the two calls.
static void send_twice(int descriptor) {
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  Rights rights;
  struct mmsghdr one = {.msg_hdr = message_with(&rights, descriptor), .msg_len = 7};
  CHECK(sendmsg(ends[0], &one.msg_hdr, 0) == 0);
  CHECK(sendmmsg(ends[0], &one, 1, 0) == 1 && one.msg_len == 0);
}

SCENARIO(an_event_counts_on_while_it_is_in_a_socket) {
  const int counter = open_running();
  send_twice(counter);
  CHECK(close(counter) == 0);
  spin(1000000);
  for (int copy = 0; copy < 2; ++copy) CHECK(value_of(receive_descriptor(ends[1])) / 1000000 == 2);
}

static void read_exactly_what_was_sent(void) { CHECK(value_of(receive_descriptor(ends[1])) == 43); }

static void read_natively_what_was_sent(void) {
  go_native();
  const int counter = receive_descriptor(ends[1]);
  uint64_t words[8];
  CHECK(counter >= 0);
  for (int round = 0; round < 2; ++round) CHECK(read(counter, words, sizeof words) == 0);
}

SCENARIO(a_receiver_gets_the_count_or_end_of_file) {
  const int counter = open_alone(instructions());
  count_loop(counter, 10);
  send_twice(counter);
  run_native_child(read_natively_what_was_sent);
  CHECK(status_of_fork(read_exactly_what_was_sent) == 0);
  send_twice(counter);
  CHECK(status_of_fork(read_exactly_what_was_sent) == 0);
  run_native_child(read_natively_what_was_sent);
}

static void take_natively_and_read(void) {
  go_native();
  const long parent = syscall(SYS_pidfd_open, getppid(), 0);
  const int counter = (int)syscall(SYS_pidfd_getfd, parent, inherited_counter, 0);
  if (counter < 0) _exit(77);
  CHECK(fails_with(counter, ENOSPC));
}

SCENARIO(a_descriptor_that_was_taken_fails_a_plain_read) {
  inherited_counter = open_running();
  run_native_child(take_natively_and_read);
}

/// Counts 43 instructions, sends the descriptor's number, and closes it or exits soon after.
static void count_and_leave(int report, int closes) {
  const size_t slow_to_free = 8 << 20;
  CHECK(mmap(NULL, slow_to_free, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) !=
        MAP_FAILED);
  Attributes attributes = instructions();
  attributes.read_format = PERF_FORMAT_ID;
  const int counter = open_alone(attributes);
  count_loop(counter, 10);
  char go = 0;
  CHECK(write(report, &counter, sizeof counter) == sizeof counter && read(report, &go, 1) == 1);
  if (closes) close(counter);
  _exit(0);
}

SCENARIO(a_descriptor_that_was_taken_counts_whenever_its_owner_leaves) {
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  for (int round = 0; round < 40; ++round) {
    const pid_t child = fork();
    if (child == 0) count_and_leave(ends[1], round % 2);
    const int owner = (int)syscall(SYS_pidfd_open, child, 0);
    int number = 0;
    CHECK(read(ends[0], &number, sizeof number) == sizeof number);
    for (int takes = 0;; ++takes) {
      const int counter = (int)syscall(SYS_pidfd_getfd, owner, number, 0);
      if (takes == 0) CHECK(write(ends[0], "", 1) == 1);
      if (takes == 0 && counter < 0) skip("pidfd_getfd is forbidden");
      uint64_t words[2];
      // The translator may reuse the number for a file of its own.
      if (ioctl(counter, PERF_EVENT_IOC_ID, words) != 0) break;
      CHECK(read(counter, words, sizeof words) == sizeof words && words[0] == 43);
      close(counter);
      usleep(50);
    }
    CHECK(status_of(child) == 0 && close(owner) == 0);
  }
}

typedef struct {
  int descriptor;
  struct io_uring_params layout;
  char* queues;
  struct io_uring_sqe* entry;
} Uring;

static Uring open_uring(unsigned flags) {
  Uring ring = {.layout = {.flags = flags}};
  ring.descriptor = (int)syscall(SYS_io_uring_setup, 2, &ring.layout);
  if (ring.descriptor < 0) skip("there is no such io_uring");
  const int access = PROT_READ | PROT_WRITE;
  ring.queues = mmap(NULL, 4096, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQ_RING);
  ring.entry = mmap(NULL, 4096, access, MAP_SHARED, ring.descriptor, IORING_OFF_SQES);
  CHECK(ring.queues != MAP_FAILED && ring.entry != MAP_FAILED && ring.layout.flags == flags);
  return ring;
}

static _Atomic unsigned* field_of(const Uring* ring, unsigned offset) {
  return (_Atomic unsigned*)(ring->queues + offset);
}

/// Submits the entry, and gives its result. With SQPOLL, `count` need not be 1.
static int result_of(const Uring* ring, struct io_uring_sqe entry, long count, unsigned flags) {
  const struct io_uring_params* layout = &ring->layout;
  *ring->entry = entry;
  ++*field_of(ring, layout->sq_off.tail);
  if (*field_of(ring, layout->sq_off.flags) & IORING_SQ_NEED_WAKEUP)
    flags |= IORING_ENTER_SQ_WAKEUP;
  if (flags != 0)
    CHECK(syscall(SYS_io_uring_enter, ring->descriptor, count, 1, flags, 0, 0) == count);
  const unsigned head = *field_of(ring, layout->cq_off.head);
  for (int naps = 0; *field_of(ring, layout->cq_off.tail) == head; usleep(1000))
    CHECK(++naps < 9999);
  const int result = ((struct io_uring_cqe*)(ring->queues + layout->cq_off.cqes))[head % 4].res;
  ++*field_of(ring, layout->cq_off.head);
  return result;
}

static struct io_uring_sqe reading(int descriptor) {
  static uint64_t words[8];
  return (struct io_uring_sqe){
      .opcode = IORING_OP_READ, .fd = descriptor, .addr = (uintptr_t)words, .len = sizeof words};
}

SCENARIO(io_uring_gets_an_error_and_not_0) {
  const Uring ring = open_uring(0);
  const int counter = open_running();
  CHECK(result_of(&ring, reading(counter), 1, IORING_ENTER_GETEVENTS) == -EBADF);
  CHECK(syscall(SYS_io_uring_register, ring.descriptor, IORING_REGISTER_FILES, &counter, 1) == -1 &&
        errno == EBADF);
}

SCENARIO(io_uring_passes_no_event_on) {
  const Uring ring = open_uring(0);
  const int counter = open_running();
  const int none = -1;
  CHECK(syscall(SYS_io_uring_register, ring.descriptor, IORING_REGISTER_FILES, &none, 1) == 0);
  const struct io_uring_sqe update = {
      .opcode = IORING_OP_FILES_UPDATE, .addr = (uintptr_t)&counter, .len = 1};
  CHECK(result_of(&ring, update, 1, IORING_ENTER_GETEVENTS) == -EFAULT);

  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  Rights rights;
  const struct msghdr message = message_with(&rights, counter);
  const struct io_uring_sqe send = {
      .opcode = IORING_OP_SENDMSG, .fd = ends[0], .addr = (uintptr_t)&message};
  CHECK(result_of(&ring, send, 1, IORING_ENTER_GETEVENTS) == -EBADF);
}

SCENARIO(a_polled_io_uring_reads_files_and_no_event) {
  const Uring ring = open_uring(IORING_SETUP_SQPOLL);
  const int file = open("/dev/zero", O_RDONLY);
  const int counter = open_running();
  for (unsigned way = 0; way < 4; ++way) {
    const unsigned flags = way / 2 * IORING_ENTER_GETEVENTS;
    CHECK(result_of(&ring, reading(file), way % 2, flags) == 64);
    CHECK(result_of(&ring, reading(counter), way % 2, flags) == -EBADF);
  }
  CHECK(value_of(counter) > 0);
}

SCENARIO(a_polled_io_uring_waits_for_all_entries_whatever_the_count) {
  const Uring ring = open_uring(IORING_SETUP_SQPOLL);
  const struct __kernel_timespec delay = {.tv_nsec = 1000000};
  *ring.entry =
      (struct io_uring_sqe){.opcode = IORING_OP_TIMEOUT, .addr = (uintptr_t)&delay, .len = 1};
  alarm(10);
  for (unsigned count = 0; count < 3; ++count) {
    *field_of(&ring, ring.layout.sq_off.tail) += 2;  // Both slots name the first entry.
    CHECK(syscall(SYS_io_uring_enter, ring.descriptor, count, 2,
                  IORING_ENTER_SQ_WAKEUP | IORING_ENTER_GETEVENTS, 0, 0) == count);
    CHECK(*field_of(&ring, ring.layout.cq_off.tail) == 2 * count + 2);
    *field_of(&ring, ring.layout.cq_off.head) += 2;
  }
}
