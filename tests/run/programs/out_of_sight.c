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

static void go_native_and_read(void) {
  if (ptrace(PTRACE_TRACEME, 0, 0, 0) != 0) _exit(77);
  CHECK(fails_with(inherited_counter, EBADF));
}

static void run_native_child(void) {
  const int status = status_of_fork(go_native_and_read);
  if (status == 77) skip("ptrace is forbidden");
  CHECK(status == 0);
}

SCENARIO(native_code_gets_an_error_and_not_0) {
  inherited_counter = open_running();
  run_native_child();
  CHECK(value_of(inherited_counter) > 0);
}

SCENARIO(a_count_that_lacks_native_work_is_an_error) {
  Attributes attributes = instructions();
  attributes.inherit = 1;
  inherited_counter = open_alone(attributes);
  run_native_child();
  CHECK(value_of(inherited_counter) == 0);
  CHECK(ioctl(inherited_counter, PERF_EVENT_IOC_ENABLE, 0) == 0);
  run_native_child();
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

SCENARIO(an_event_counts_on_while_it_is_in_a_socket) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  int counter = open_running();
  union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof counter)];
  } control = {.header = {.cmsg_len = CMSG_LEN(sizeof counter),
                          .cmsg_level = SOL_SOCKET,
                          .cmsg_type = SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &counter, sizeof counter);
  struct msghdr message = {.msg_control = &control, .msg_controllen = sizeof control};
  CHECK(sendmsg(ends[0], &message, 0) == 0 && close(counter) == 0);
  spin(1000000);
  CHECK(recvmsg(ends[1], &message, 0) == 0);
  memcpy(&counter, CMSG_DATA(&control.header), sizeof counter);
  CHECK(value_of(counter) / 1000000 == 2);
}

SCENARIO(io_uring_gets_an_error_and_not_0) {
  struct io_uring_params layout = {};
  const int ring = (int)syscall(SYS_io_uring_setup, 1, &layout);
  if (ring < 0) skip("there is no io_uring");
  char* queues = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  struct io_uring_sqe* entry =
      mmap(NULL, sizeof *entry, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQES);
  CHECK(queues != MAP_FAILED && entry != MAP_FAILED);
  const int counter = open_running();
  uint64_t value = 0;
  *entry = (struct io_uring_sqe){
      .opcode = IORING_OP_READ, .fd = counter, .addr = (uintptr_t)&value, .len = sizeof value};
  *(volatile unsigned*)(queues + layout.sq_off.tail) = 1;
  CHECK(syscall(SYS_io_uring_enter, ring, 1, 1, IORING_ENTER_GETEVENTS, NULL, 0) == 1);
  CHECK(((struct io_uring_cqe*)(queues + layout.cq_off.cqes))->res == -EBADF);
  CHECK(syscall(SYS_io_uring_register, ring, IORING_REGISTER_FILES, &counter, 1) == -1 &&
        errno == EBADF);
}
