#define _GNU_SOURCE
#include "stepper.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>

enum { TRAP_FLAG = 0x100, OPCODE_SIZE = 2 };

static struct stepper_hooks installed;
static volatile uint64_t allowed_steps;
static struct sigaction old_fault_action, old_trap_action;

/* The instruction that the thread was last let go at. Null while it does not step. */
static __thread const unsigned char* volatile running;
static __thread volatile uint64_t steps_left;

static bool is_rdpmc(const unsigned char* code) { return code[0] == 0x0f && code[1] == 0x33; }
static bool is_syscall(const unsigned char* code) { return code[0] == 0x0f && code[1] == 0x05; }

static greg_t* registers_of(void* context) { return ((ucontext_t*)context)->uc_mcontext.gregs; }
static const unsigned char* next_of(const greg_t* registers) {
  return (const unsigned char*)registers[REG_RIP];
}

/* A trap kills a thread that blocks it, and a new thread or program would inherit the flag. */
static bool must_not_be_stepped(const greg_t* registers) {
  const greg_t call = registers[REG_RAX];
  return is_syscall(next_of(registers)) &&
         (call == SYS_rt_sigprocmask || call == SYS_clone || call == SYS_clone3 ||
          call == SYS_fork || call == SYS_vfork || call == SYS_execve || call == SYS_execveat);
}

static void retire_up_to(const unsigned char* next) {
  if (!running || running == next) return; /* A `rep` instruction traps after every round. */
  installed.retire(installed.context, running);
  /* The return from a system call does not trap, so one more instruction has run. */
  if (is_syscall(running) && next != running + OPCODE_SIZE)
    installed.retire(installed.context, running + OPCODE_SIZE);
}

static bool answer_rdpmc(greg_t* registers) {
  uint64_t value = 0;
  if (!installed.rdpmc(installed.context, (uint32_t)registers[REG_RCX], &value)) return false;
  installed.retire(installed.context, next_of(registers));
  registers[REG_RAX] = (greg_t)(value & 0xffffffff);
  registers[REG_RDX] = (greg_t)(value >> 32);
  registers[REG_RIP] += OPCODE_SIZE;
  steps_left = allowed_steps;
  return true;
}

static void resume(greg_t* registers) {
  if (steps_left == 0 || must_not_be_stepped(registers)) {
    running = NULL;
    registers[REG_EFL] &= ~(greg_t)TRAP_FLAG;
    return;
  }
  --steps_left;
  running = next_of(registers);
  registers[REG_EFL] |= TRAP_FLAG;
}

static void on_trap(int signal, siginfo_t* info, void* context) {
  greg_t* registers = registers_of(context);
  const int saved_errno = errno;
  (void)signal, (void)info;
  retire_up_to(next_of(registers));
  if (is_rdpmc(next_of(registers))) answer_rdpmc(registers); /* Saves a second signal. */
  resume(registers);
  errno = saved_errno;
}

static void on_fault(int signal, siginfo_t* info, void* context) {
  greg_t* registers = registers_of(context);
  const int saved_errno = errno;
  retire_up_to(next_of(registers));
  if (info->si_code != SI_KERNEL || !is_rdpmc(next_of(registers)) || !answer_rdpmc(registers)) {
    steps_left = 0;
    sigaction(signal, &old_fault_action, NULL); /* It will fault again, for whoever was there. */
  }
  resume(registers);
  errno = saved_errno;
}

static volatile sig_atomic_t probe_faulted;

static void on_probe_fault(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info;
  probe_faulted = 1;
  registers_of(context)[REG_RIP] += OPCODE_SIZE;
}

static void handle(int signal, void (*handler)(int, siginfo_t*, void*), struct sigaction* old) {
  const struct sigaction action = {.sa_sigaction = handler, .sa_flags = SA_SIGINFO};
  sigaction(signal, &action, old);
}

bool stepper_can_start(void) {
  struct sigaction old;
  probe_faulted = 0;
  handle(SIGSEGV, on_probe_fault, &old);
  __asm__ __volatile__("rdpmc" : : "c"(0) : "rax", "rdx", "memory");
  sigaction(SIGSEGV, &old, NULL);
  return probe_faulted;
}

void stepper_install(struct stepper_hooks hooks, uint64_t patience) {
  installed = hooks;
  allowed_steps = patience;
  handle(SIGSEGV, on_fault, &old_fault_action);
  handle(SIGTRAP, on_trap, &old_trap_action);
}

void stepper_set_patience(uint64_t patience) { allowed_steps = patience; }

void stepper_rest(void) { steps_left = 0; }

void stepper_remove(void) {
  stepper_rest();
  sigaction(SIGSEGV, &old_fault_action, NULL);
  sigaction(SIGTRAP, &old_trap_action, NULL);
}
