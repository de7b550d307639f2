// Per-core tracking on the perf engine.

#include <fcntl.h>
#include <linux/perf_event.h>
#include <perftally/perftally.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <vector>

#include "guest.hpp"

namespace {

perftally_error error;
std::uint32_t all_flags = 0;

void check(int code) {
  if (code == PERFTALLY_OK) return;
  std::fprintf(stderr, "%s; %s\n", error.cause, error.fix);
  std::exit(1);
}

void show_code(const char* name, int code) { show(name, static_cast<std::uint64_t>(code)); }

std::uint64_t value_of(int event) {
  std::uint64_t value = 0;
  std::uint32_t flags = 0;
  check(perftally_core_get_value(event, &value, &flags, &error));
  all_flags |= flags;
  return value;
}

/// The least of `tries`, since a kernel thread may take the core meanwhile.
template <class Work>
void show_rise(const char* name, int event, const Work& work, int tries = 1) {
  std::uint64_t least = UINT64_MAX;
  while (tries-- > 0) {
    const std::uint64_t before = value_of(event);
    work();
    least = std::min(least, value_of(event) - before);
  }
  show(name, least);
}

/// Pins an event on each general counter that is free, as another program might.
std::vector<int> fill_the_pmu() {
  std::vector<int> events;
  for (;;) {
    perf_event_attr attributes{.type = PERF_TYPE_HARDWARE, .size = sizeof attributes};
    attributes.config = PERF_COUNT_HW_INSTRUCTIONS;
    attributes.pinned = 1;
    const auto event = static_cast<int>(syscall(SYS_perf_event_open, &attributes, -1, 0, -1, 0));
    std::uint64_t count = 0;
    if (read(event, &count, sizeof count) <= 0) return close(event), events;
    events.push_back(event);
  }
}

void count_known_work() {
  show_rise(
      "loop", PERFTALLY_CORE_INSTRUCTIONS, [] { spin(1'000'000); }, 5);
  show_rise("clock", PERFTALLY_CORE_CLOCK, [] { spin(1'000'000); });
  show_rise("system_calls", PERFTALLY_CORE_INSTRUCTIONS, [] {
    for (int call = 0; call < 1000; ++call) getppid();
  });
  show_rise("other_process", PERFTALLY_CORE_INSTRUCTIONS, [] {
    std::fflush(stdout);
    if (fork() == 0) {
      spin(10'000'000);
      show_code("child.not_initialised", perftally_core_deinit(nullptr));
      std::exit(0);
    }
    wait(nullptr);
    usleep(100'000);  // An idle core is not a disturbed one.
  });
  show("flags", all_flags);
}

/// The program puts a pipe with data in it at each number that the library may have.
void reuse_descriptors() {
  std::array<int, 2> ends{};
  std::array<char, 24> data{};
  if (pipe2(ends.data(), O_NONBLOCK) != 0 || write(ends[1], data.data(), data.size()) < 0) return;
  for (int number = 40; number < 80; ++number) dup2(ends[0], number);
  std::uint64_t value = 0;
  show_code("reused",
            perftally_core_get_value(PERFTALLY_CORE_INSTRUCTIONS, &value, nullptr, nullptr));
  show("reused.unread", static_cast<std::uint64_t>(read(ends[0], data.data(), data.size())));
}

}  // namespace

int main() {
  check(perftally_core_init(PERFTALLY_ENGINE_AUTO, &error));
  check(perftally_core_start_tracking(PERFTALLY_CORE_INSTRUCTIONS, &error));
  check(perftally_core_start_tracking(PERFTALLY_CORE_CLOCK, &error));
  show_code("loads", perftally_core_start_tracking(PERFTALLY_CORE_LOADS, nullptr));
  count_known_work();

  std::vector<int> others = fill_the_pmu();
  show("counters_left", others.size());
  for (const int event : others) close(event);
  const pid_t has_our_descriptors = fork();
  if (has_our_descriptors == 0) pause();
  check(perftally_core_deinit(&error));
  others = fill_the_pmu();
  show("counters_after_deinit", others.size());
  kill(has_our_descriptors, SIGKILL);

  check(perftally_core_init(PERFTALLY_ENGINE_PERF, &error));
  show_code("full", perftally_core_start_tracking(PERFTALLY_CORE_INSTRUCTIONS, nullptr));
  close(others.back());
  show_code("freed", perftally_core_start_tracking(PERFTALLY_CORE_INSTRUCTIONS, nullptr));
  check(perftally_core_deinit(&error));

  check(perftally_core_init(PERFTALLY_ENGINE_PERF, &error));
  check(perftally_core_start_tracking(PERFTALLY_CORE_INSTRUCTIONS, &error));
  reuse_descriptors();
}
