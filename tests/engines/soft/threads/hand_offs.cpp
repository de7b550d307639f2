// Work that a region, or the function of --only-in, gives to other threads and processes.

#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <cstdlib>
#include <functional>
#include <mutex>
#include <thread>

#include "scenario.hpp"

extern "C" [[gnu::noinline]] void delegates(const std::function<void()>& work) {
  work();
  asm volatile("");
}

namespace perftally::testing {
namespace {

/// Has a thread that already runs do `serve`, while a region and `delegates` do `ask`.
void hand_over(const std::function<void()>& ask, const std::function<void()>& serve) {
  constexpr int rounds = 20;
  std::thread worker{[&] {
    for (int round = 0; round < rounds; ++round) serve();
  }};
  Counters counters = open_soft();
  int partial = 0;
  for (int round = 0; round < rounds; ++round) {
    if (counters.measure([&] { delegates(ask); }).at(0).flags().has(Flag::partial)) ++partial;
  }
  worker.join();
  std::printf("partial %d\n", partial);
}

SCENARIO(by_condition) {
  std::mutex mutex;
  std::condition_variable changed;
  bool asked = false;
  const auto pass = [&](bool value) {
    std::unique_lock lock{mutex};
    changed.wait(lock, [&] { return asked != value; });
    asked = value;
    changed.notify_one();
    if (value) changed.wait(lock, [&] { return !asked; });
  };
  hand_over([&] { pass(true); }, [&] { pass(false); });
}

SCENARIO(by_semaphore) {
  sem_t asked;
  sem_t done;
  sem_init(&asked, 0, 0);
  sem_init(&done, 0, 0);
  hand_over([&] { sem_post(&asked), sem_wait(&done); },
            [&] { sem_wait(&asked), spin(), spin(), sem_post(&done); });
}

SCENARIO(by_eventfd) {
  const int asked = eventfd(0, EFD_SEMAPHORE);
  eventfd_t value = 0;
  hand_over([&] { eventfd_write(asked, 1); }, [&] { eventfd_read(asked, &value); });
}

template <class Wait>
void by_flag(Wait wait) {
  static std::atomic<bool> asked = false;
  hand_over(
      [&] {
        asked = true;
        wait(asked);
      },
      [] {
        while (!asked) std::this_thread::yield();
        spin();
        asked = false;
      });
}

SCENARIO(by_spinning) {
  by_flag([](std::atomic<bool>& asked) {
    while (asked) continue;
  });
}

/// The function around the loop is hot, from calls that need not wait.
SCENARIO(by_spinning_in_hot_code) {
  by_flag([](std::atomic<bool>& asked) {
    static void (*volatile await)(std::atomic<bool>&) = [](std::atomic<bool>& flag) {
      asm volatile("1: movzbl %0, %%eax; test %%eax, %%eax; jnz 1b" : : "m"(flag) : "rax", "cc");
    };
    await(asked);
    std::atomic<bool> never = false;
    for (int call = 0; call < 100'000; ++call) await(never);
  });
}

SCENARIO(by_pausing) {
  by_flag([](std::atomic<bool>& asked) {
    do __builtin_ia32_pause();
    while (asked);
  });
}

SCENARIO(by_sleeping) {
  by_flag([](std::atomic<bool>& asked) {
    do usleep(100);
    while (asked);
  });
}

SCENARIO(unrelated_thread) {
  hand_over([] { spin(); }, [] { spin(); });
}

SCENARIO(shared_mutex) {
  std::mutex mutex;
  const auto contend = [&] {
    for (int round = 0; round < 2000; ++round) {
      const std::lock_guard lock{mutex};
      nops<200>();
    }
  };
  hand_over(contend, contend);
}

SCENARIO(run_once) {
  hand_over(
      [] {
        std::once_flag once;
        std::call_once(once, [] {});
      },
      [] {});
}

SCENARIO(starts_threads) {
  std::thread{[] { spin(); }}.join();
  delegates([] { std::thread{[] { spin(), std::thread{[] { spin(); }}.join(); }}.join(); });
  std::thread{[] { spin(); }}.join();
}

SCENARIO(starts_threads_from_a_thread) {
  std::thread{[] { delegates([] { std::thread{[] { spin(), spin(); }}.join(); }); }}.join();
}

SCENARIO(just_spins) {
  for (int round = 0; round < 10; ++round) spin();
}

SCENARIO(starts_a_program) {
  delegates([] { expect(std::system("exec thread_scenarios just_spins") == 0, "it ran"); });
}

/// A pool that the first call starts, and that the rest of the program then uses too.
SCENARIO(starts_a_pool) {
  sem_t asked;
  sem_init(&asked, 0, 0);
  std::thread worker;
  delegates([&] { worker = std::thread{[&] { sem_wait(&asked), spin(); }}; });
  usleep(10'000);
  sem_post(&asked);
  worker.join();
}

SCENARIO(cold_cache) {
  alignas(64) static std::array<volatile char, 16 << 10> small;
  alignas(64) static std::array<volatile char, 1 << 20> large;
  const auto touch = [](auto& bytes) {
    for (std::size_t index = 0; index < bytes.size(); index += 64) bytes[index] = 1;
  };
  Counters counters = open_soft("l1d-misses,instructions");
  counters.measure([&] { touch(small); });
  touch(large);
  const Counts counts = counters.measure([&] { touch(small); });
  show_status(counts.at(0).value() >= 256 ? "cold" : "warm", counts);
}

}  // namespace
}  // namespace perftally::testing
