// Regions in a program with threads.

#include <unistd.h>
#include <array>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <latch>
#include <thread>

#include "scenario.hpp"

namespace perftally::testing {
namespace {

SCENARIO(thread_born) {
  Counters counters = open_soft();
  Counts own;
  show_status("parent", counters.measure([&] {
    std::thread{[&] { own = open_soft().measure([] { nops<10>(); }); }}.join();
  }));
  show("born", own);
  show("afterwards", ten_nops(counters));
}

SCENARIO(threads_at_once) {
  std::atomic<int> right = 0;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread{[&] {
      Counters counters = open_soft();
      for (int round = 0; round < 50; ++round) {
        if (counters.measure([] { spin(); }).at(0).value() == 2'000'001) ++right;
      }
    }};
  }
  for (std::thread& thread : threads) thread.join();
  std::printf("right %d\n", right.load());
}

SCENARIO(thread_exits_inside) {
  std::optional<Counters> left_running;
  std::thread{[&] { left_running.emplace(open_soft()).start(); }}.join();
  std::thread{[] { open_soft().measure([] { pthread_exit(nullptr); }); }}.join();
  Counters counters = open_soft();
  show_status("destroying", counters.measure([&] { left_running.reset(); }));
  show("afterwards", ten_nops(counters));
}

SCENARIO(first_thread_ends) {
  std::thread{[first = pthread_self()] {
    pthread_join(first, nullptr);
    usleep(30'000);  // It lets go of its memory just after it wakes us.
    Counters counters = open_soft();
    timespec now{};
    show_status("clock", counters.measure([&] { clock_gettime(CLOCK_MONOTONIC, &now); }));
    show("loop", counters.measure([] { spin(); }));
    static volatile std::sig_atomic_t handled = 0;
    std::signal(SIGUSR1, [](int) { handled = handled + 1; });
    show_status("signal", counters.measure([] { std::raise(SIGUSR1); }));
    std::raise(SIGUSR1);
    std::printf("handled %d\n", handled);
    expect_released();
  }}.detach();
  pthread_exit(nullptr);
}

SCENARIO(handler_of_another_thread) {
  std::latch inside{1};
  std::thread installer{[&] {
    inside.wait();
    std::signal(SIGUSR1, [](int) { spin(); });
  }};
  const Counts counts = open_soft().measure([&] {
    usleep(1);  // The join may find the thread gone already, and then does not wait.
    inside.count_down();
    installer.join();
    std::raise(SIGUSR1);
  });
  show_status(counts.at(0).value() > 2'000'000 ? "with it" : "without it", counts);
}

SCENARIO(cancelled_inside) {
  struct Guard {
    const char* place;
    ~Guard() { std::printf("destroyed %s\n", place); }
  };
  std::latch inside{1};
  std::thread blocked{[&] {
    const Guard outer{"outside"};
    open_soft().measure([&] {
      const Guard inner{"inside"};
      inside.count_down();
      for (;;) pause();
    });
  }};
  inside.wait();
  usleep(30'000);
  pthread_cancel(blocked.native_handle());
  blocked.join();
}

SCENARIO(process_scope) {
  std::latch go{1};
  std::thread parked{[&] { go.wait(), spin(); }};
  Counters counters = open_soft("instructions", Scope::process);
  const Counts counts = counters.measure([&] {
    go.count_down();
    parked.join();
    std::thread{[] { spin(); }}.join();
  });
  if (!counts.at(0).value()) return show("process", counts);
  std::printf("millions %lu\n", counts.at(0).value().value_or(0) / 1'000'000);
  show_status("threads", counts);
  show("alone", ten_nops(counters));
  show_status("child", counters.measure([] { expect(std::system("true") == 0, "sh ran"); }));
  counters.start();
  std::thread{[&] { show_status("bare", counters.stop()); }}.join();
  std::thread{far_return}.join();
  show("after a lapse", ten_nops(counters));
}

}  // namespace
}  // namespace perftally::testing
