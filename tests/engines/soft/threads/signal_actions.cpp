// Signal actions, which a thread in a region shares with those that run natively.

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <thread>

#include "scenario.hpp"
#include "src/engines/soft/region/pause.hpp"

namespace perftally::testing {
namespace {

using SignalHandler = void (*)(int);

volatile std::sig_atomic_t last_handler = 0;

template <int Number>
void handler(int /*signal*/) {
  last_handler = Number;
}

/// Runs `round` again and again while another thread enters and leaves regions.
template <class Round>
void beside_regions(Round round) {
  std::atomic<bool> done = false;
  std::thread counting{[&] {
    Counters counters = open_soft();
    for (int region = 0; region < 5000; ++region) counters.measure([] {});
    done = true;
  }};
  for (unsigned number = 0; !done; ++number) round(number);
  counting.join();
}

void delay(unsigned rounds) {
  for (; rounds > 0; --rounds) asm volatile("");
}

/// How often the handler that ran was not the last one that `install` was given.
template <class Install>
int lost_changes(Install install) {
  int lost = 0;
  beside_regions([&](unsigned number) {
    install(handler<1>);
    delay(number % 1000);
    install(handler<2>);
    delay(number % 3000);
    std::raise(SIGUSR1);
    if (last_handler != 2) ++lost;
  });
  return lost;
}

SCENARIO(action_changed_beside_regions) {
  int misread = 0;
  const int lost = lost_changes([&](SignalHandler wanted) {
    std::signal(SIGUSR1, wanted);
    struct sigaction found {};
    sigaction(SIGUSR1, nullptr, &found);
    if (found.sa_handler != wanted || (found.sa_flags & SA_SIGINFO) != 0) ++misread;
  });
  std::printf("lost %d, misread %d\n", lost, misread);
}

SCENARIO(action_changed_without_libc) {
  struct {
    SignalHandler handler;
    std::array<long, 3> rest;
  } action{};
  std::signal(SIGUSR1, handler<1>);
  syscall(SYS_rt_sigaction, SIGUSR1, nullptr, &action, sizeof(long));
  std::printf("lost %d\n", lost_changes([&](SignalHandler wanted) {
                action.handler = wanted;
                syscall(SYS_rt_sigaction, SIGUSR1, &action, nullptr, sizeof(long));
              }));
}

SCENARIO(ignored_beside_regions) {
  int handled = 0;
  beside_regions([&](unsigned number) {
    std::signal(SIGUSR1, handler<1>);
    delay(number % 1000);
    std::signal(SIGUSR1, SIG_IGN);
    delay(number % 3000);
    last_handler = 0;
    std::raise(SIGUSR1);
    handled += last_handler;
  });
  std::printf("handled %d\n", handled);
}

/// libc's sigaction is hooked once there are threads, and must still count the same.
SCENARIO(sigaction_counts_the_same) {
  Counters counters = open_soft("instructions,branches");
  const auto measure = [&] { return counters.measure([] { std::signal(SIGUSR1, handler<1>); }); };
  measure();
  const Counts alone = measure();
  std::thread{[] {}}.join();
  const Counts with_threads = measure();
  for (std::size_t event = 0; event < alone.size(); ++event)
    expect(alone.at(event).value() == with_threads.at(event).value(), "the counts are equal");
  show_status("sigaction", with_threads);
}

/// The library saves and restores the mask like this at a thread's first named region.
SCENARIO(mask_saved_in_a_pause) {
  std::signal(SIGUSR1, handler<1>);
  open_soft().measure([] {
    sigset_t all{};
    sigset_t before{};
    sigfillset(&all);
    {
      const soft::Pause pause;
      std::raise(SIGUSR1);
      pthread_sigmask(SIG_BLOCK, &all, &before);
    }
    const int early = last_handler;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    std::printf("saved %d, early %d, handled %d\n", sigismember(&before, SIGUSR1), early,
                last_handler);
  });
}

/// Each is `movl $NUMBER, (ADDRESS); ret`, as a generator of closures would make it.
SCENARIO(many_handlers) {
  constexpr int count = 20'000;
  constexpr std::size_t size = 32;
  auto* code = static_cast<char*>(mmap(nullptr, count * size, PROT_READ | PROT_WRITE | PROT_EXEC,
                                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  const volatile void* address = &last_handler;
  for (int number = 0; number < count; ++number) {
    char* at = code + number * size;
    std::memcpy(at, "\x48\xb8........\xc7\x00....\xc3", 18);
    std::memcpy(at + 2, static_cast<void*>(&address), 8);
    std::memcpy(at + 12, &number, 4);
  }
  int right = 0;
  open_soft().measure([&] {
    for (int number = 0; number < count; ++number) {
      const auto wanted = reinterpret_cast<SignalHandler>(code + number * size);
      std::signal(SIGUSR1, wanted);
      std::raise(SIGUSR1);
      if (last_handler == number && std::signal(SIGUSR1, SIG_DFL) == wanted) ++right;
    }
  });
  std::printf("right %d\n", right);
}

}  // namespace
}  // namespace perftally::testing
