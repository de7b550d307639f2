// Signals: actions, masks, order and interrupted system calls.

#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

#include "signals.h"

static volatile sig_atomic_t calls;

static void count(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info, (void)context;
  ++calls;
}

static void show_set(const char* name, const sigset_t* set) {
  printf("%s %lx\n", name, *(const unsigned long*)set);
}

static void show_mask(void) {
  sigset_t set;
  sigprocmask(SIG_BLOCK, NULL, &set);
  show_set("blocked", &set);
}

static void change_mask(int how, int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  CHECK(sigprocmask(how, &set, NULL) == 0);
}

static void describe(int signal, siginfo_t* info, void* context) {
  const int value = info->si_code == SI_QUEUE ? info->si_value.sival_int : 0;
  printf("signal %d, code %d, value %d\n", signal, info->si_code, value);
  show_set("was blocked", &((ucontext_t*)context)->uc_sigmask);
  show_mask();
}

static void tick_every(long microseconds) {
  const struct itimerval timer = {{0, microseconds}, {0, microseconds}};
  CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

SCENARIO(own_signal_state) {
  sigset_t pending;
  sigpending(&pending);
  show_set("pending", &pending);
  show_mask();
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action;
    if (sigaction(signal, NULL, &action) == 0)
      printf("%d: %p %x\n", signal, (void*)action.sa_handler, action.sa_flags);
  }
  stack_t stack;
  CHECK(sigaltstack(NULL, &stack) == 0 && stack.ss_flags == SS_DISABLE);
}

SCENARIO(every_signal_is_handled) {
  for (int signal = 1; signal < NSIG; ++signal) {
    struct sigaction action = {.sa_sigaction = describe, .sa_flags = SA_SIGINFO | SA_RESTART};
    sigaddset(&action.sa_mask, SIGHUP);
    if (sigaction(signal, &action, NULL) != 0) {
      printf("%d is refused: %d\n", signal, errno);
      continue;
    }
    CHECK(kill(getpid(), signal) == 0);
    CHECK(sigaction(signal, NULL, &action) == 0 && action.sa_sigaction == describe);
    printf("flags %x\n", action.sa_flags);
    show_set("mask", &action.sa_mask);
  }
}

static int chosen;
static void raise_chosen(void) { raise(chosen); }

SCENARIO(every_signal_has_its_default_action) {
  for (chosen = 1; chosen <= SIGSYS; ++chosen) {
    if (chosen < SIGSTOP || chosen > SIGTTOU) printf("%d\n", status_of_fork(raise_chosen));
  }
}

static void fault_while_blocked(void) {
  handle(SIGILL, count, 0);
  change_mask(SIG_BLOCK, SIGILL);
  __builtin_trap();
}

static void fault_while_ignored(void) {
  signal(SIGILL, SIG_IGN);
  raise(SIGILL);
  puts("ignored when sent");
  __builtin_trap();
}

SCENARIO(faults_cannot_be_put_off) {
  CHECK(status_of_fork(fault_while_blocked) == 128 + SIGILL);
  CHECK(status_of_fork(fault_while_ignored) == 128 + SIGILL);
}

static void raise_twice(void) {
  handle(SIGUSR1, describe, SA_RESETHAND);
  raise(SIGUSR1);
  CHECK(signal(SIGUSR1, SIG_DFL) == SIG_DFL);
  handle(SIGUSR1, describe, SA_RESETHAND);
  raise(SIGUSR1);
  raise(SIGUSR1);
}

SCENARIO(handler_is_reset) { CHECK(status_of_fork(raise_twice) == 128 + SIGUSR1); }

static void raise_again(int signal, siginfo_t* info, void* context) {
  (void)info, (void)context;
  putchar('(');
  if (++calls < 3) raise(signal);
  putchar(')');
}

SCENARIO(handler_is_deferred_or_not) {
  handle(SIGUSR1, raise_again, 0);
  raise(SIGUSR1);
  calls = 0;
  handle(SIGUSR1, raise_again, SA_NODEFER);
  raise(SIGUSR1);
}

SCENARIO(queued_signals_keep_their_order) {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  sigprocmask(SIG_BLOCK, &all, &before);
  const int signals[] = {SIGRTMIN + 2, SIGRTMIN, SIGUSR2, SIGRTMIN + 1, SIGUSR1};
  for (int sent = 0; sent < 15; ++sent) {
    handle(signals[sent % 5], describe, 0);
    CHECK(sigqueue(getpid(), signals[sent % 5], (union sigval){.sival_int = sent}) == 0);
  }
  sigprocmask(SIG_SETMASK, &before, NULL);
}

static void expect_in_order(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)context;
  CHECK(info->si_value.sival_int == calls);
  ++calls;
}

SCENARIO(no_queued_signal_is_lost) {
  handle(SIGRTMIN, expect_in_order, SA_RESTART);
  const pid_t child = fork();
  if (child != 0) {
    while (calls < 2000) continue;
    CHECK(status_of(child) == 0);
    return;
  }
  for (int sent = 0; sent < 2000;)
    sent += sigqueue(getppid(), SIGRTMIN, (union sigval){.sival_int = sent}) == 0;
}

SCENARIO(waits_with_a_mask_of_their_own) {
  sigset_t during;
  sigemptyset(&during);
  sigaddset(&during, SIGHUP);
  handle(SIGUSR1, describe, SA_RESTART);
  change_mask(SIG_BLOCK, SIGUSR1);
  struct epoll_event event;
  CHECK(raise(SIGUSR1) == 0 && sigsuspend(&during) == -1 && errno == EINTR);
  CHECK(raise(SIGUSR1) == 0 && ppoll(NULL, 0, NULL, &during) == -1 && errno == EINTR);
  CHECK(raise(SIGUSR1) == 0 && pselect(0, NULL, NULL, NULL, NULL, &during) == -1);
  CHECK(raise(SIGUSR1) == 0 && epoll_pwait(epoll_create1(0), &event, 1, -1, &during) == -1);
  show_mask();

  sigaddset(&during, SIGUSR1);
  CHECK(raise(SIGUSR1) == 0 && sigwaitinfo(&during, NULL) == SIGUSR1);
}

static int channel[2];

static void write_at_fifth_call(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info, (void)context;
  if (++calls == 5) CHECK(write(channel[1], "x", 1) == 1);
}

SCENARIO(system_call_is_restarted_or_not) {
  char byte = 0;
  CHECK(pipe(channel) == 0);
  handle(SIGALRM, write_at_fifth_call, SA_RESTART);
  tick_every(2000);
  CHECK(read(channel[0], &byte, 1) == 1 && calls >= 5);

  struct timespec left = {100, 0};
  CHECK(nanosleep(&left, &left) == -1 && errno == EINTR && left.tv_sec > 0);
  handle(SIGALRM, count, 0);
  CHECK(read(channel[0], &byte, 1) == -1 && errno == EINTR);
}

static void write_byte(int signal, siginfo_t* info, void* context) {
  (void)signal, (void)info, (void)context;
  CHECK(write(channel[1], "x", 1) == 1);
}

// If a signal that arrives just before a system call were held until after it, this would hang.
SCENARIO(signal_is_not_held_across_a_wait) {
  CHECK(pipe(channel) == 0);
  handle(SIGALRM, write_byte, SA_RESTART);
  for (int round = 0; round < 2000; ++round) {
    const struct itimerval once = {.it_value = {0, 1 + round % 20}};
    setitimer(ITIMER_REAL, &once, NULL);
    for (volatile int delay = round; delay > 0; --delay) continue;
    char byte = 0;
    CHECK(read(channel[0], &byte, 1) == 1);
  }
}
