// Signals, exceptions, longjmp and fork inside a region.

#include <sys/wait.h>
#include <unistd.h>
#include <csetjmp>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

pid_t own_process = 0;

/// 4 instructions, and libc's 2 that return from the handler.
void raise_by_hand() {
  asm volatile("mov $62, %%eax; mov %0, %%edi; mov %1, %%esi; syscall"
               :
               : "m"(own_process), "i"(SIGUSR1)
               : "rax", "rdi", "rsi", "rcx", "r11", "memory");
}

SCENARIO(earlier_handler) {
  own_process = getpid();
  struct sigaction before {};
  before.sa_handler = [](int) { nops<100>(); };
  before.sa_flags = SA_RESTART;
  sigaddset(&before.sa_mask, SIGUSR2);
  sigaction(SIGUSR1, &before, nullptr);
  sigaction(SIGUSR1, nullptr, &before);
  const auto is_unchanged = [&] {
    struct sigaction now {};
    sigaction(SIGUSR1, nullptr, &now);
    return now.sa_handler == before.sa_handler && now.sa_flags == before.sa_flags &&
           sigismember(&now.sa_mask, SIGUSR2) == 1 && sigismember(&now.sa_mask, SIGINT) == 0;
  };

  Counters counters = open_soft();
  show("handled", counters.measure([] { raise_by_hand(); }));
  counters.measure([&] { expect(is_unchanged(), "the action looks the same inside"); });
  expect(is_unchanged(), "the action is as it was");
  raise_by_hand();
}

SCENARIO(from_a_handler) {
  static Counters inner = open_soft();
  static Counts counts;
  std::signal(SIGUSR1, [](int) { counts = ten_nops(inner); });  // NOLINT(*-signal-handler)
  std::raise(SIGUSR1);
  show("handler", std::exchange(counts, {}));
  expect_released();
  show_status("interrupted", open_soft().measure([] { std::raise(SIGUSR1); }));
  show("handler", counts);
}

void throw_and_catch() {
  try {
    throw_one();
  } catch (int) {
    nops<1>();
  }
}

SCENARIO(exceptions) {
  Counters counters = open_soft();
  throw_and_catch();  // The first one binds symbols and fills the unwinder's caches.
  throw_and_catch();
  const Counts plain = counters.measure([] { throw_and_catch(), nops<1>(); });
  const Counts longer = counters.measure([] { throw_and_catch(), nops<11>(); });
  show_status("caught", plain);
  expect(plain.at(0).value() > 1000, "the unwinder is counted");
  expect(longer.at(0).value() == plain.at(0).value().value_or(0) + 10, "it is counted exactly");
  try {
    counters.measure(throw_one);
  } catch (int) {
    expect_released();
    show("afterwards", ten_nops(counters));
  }
}

std::jmp_buf landing;

[[gnu::noinline]] void jump() { std::longjmp(landing, 1); }

[[gnu::noinline]] void jump_and_land() {
  if (setjmp(landing) == 0) jump();
}

SCENARIO(long_jumps) {
  static Counters counters = open_soft();
  jump_and_land();
  const Counts plain = counters.measure([] { jump_and_land(), nops<1>(); });
  const Counts longer = counters.measure([] { jump_and_land(), nops<11>(); });
  show_status("landed", plain);
  expect(longer.at(0).value() == plain.at(0).value().value_or(0) + 10, "it is counted exactly");

  if (setjmp(landing) == 0) counters.measure(jump);
  show("afterwards", ten_nops(counters));
  expect_released();
  if (setjmp(landing) == 0) counters.measure(jump);
  show_status("stopped", counters.stop());
  expect_released();
  if (setjmp(landing) == 0) counters.measure(jump);
  counters = open_soft();
}

SCENARIO(forks) {
  Counters counters = open_soft();
  long child = 0;
  counters.start();
  asm volatile("mov $57, %%eax; syscall" : "=a"(child) : : "rcx", "r11", "memory");
  asm volatile("mov %%rax, %0" : "=m"(child) : "a"(child));
  const Counts counts = counters.stop();
  if (child == 0) {
    show("child", counts);
    Counters own = open_soft();
    own.start();
    counters = Counters{std::move(own)};  // The parent's must not take the child's hold with it.
    show_status("child", counters.stop());
    show("child", ten_nops(counters));
    return;
  }
  int status = -1;
  wait(&status);
  expect(status == 0, "the child ended well");
  show("parent", counts);
  show_status("system",
              counters.measure([] { expect(std::system("exit 3") == 3 << 8, "sh ran"); }));
}

}  // namespace
}  // namespace perftally::testing
