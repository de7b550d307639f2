// Usage: soft_regions edges|work|reads
// Times the soft engine's regions, or reads of the emulated PMU under `perftally run`. Prints one
// name and one figure on each line.

#include <linux/perf_event.h>
#include <perftally/perftally.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <map>
#include <perftally/perftally.hpp>
#include <random>
#include <regex>
#include <string>

namespace {

using perftally::Counters;
using perftally::keep;

constexpr auto soft = perftally::Engine::soft;

double cpu_ns() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) * 1e9 + static_cast<double>(now.tv_nsec);
}

/// Prints the time of one call: the median of some batches.
template <class Work>
void time_calls(const std::string& name, const Work& work) {
  constexpr int calls = 4000;
  std::array<double, 15> batches{};
  for (double& batch : batches) {
    const double start = cpu_ns();
    for (int call = 0; call < calls; ++call) work();
    batch = (cpu_ns() - start) / calls;
  }
  std::ranges::sort(batches);
  std::printf("%s %.0f\n", name.c_str(), batches[batches.size() / 2]);
}

[[gnu::noinline]] void run_50000_blocks() {
  asm volatile(".rept 50000; test %%rsp, %%rsp; jz 1f; 1:; .endr" : : : "cc");
}

void time_edges() {
  time_calls("system_call", [] { syscall(SYS_getppid); });
  Counters counters = Counters::open("instructions", {.engine = soft}).value();
  const auto pair = [&] {
    counters.start();
    keep(counters.stop().at(0).value());
  };
  time_calls("pair", pair);
  time_calls("measure", [&] { keep(counters.measure([] {}).at(0).value()); });

  perftally_options options{.size = sizeof options, .engine = PERFTALLY_ENGINE_SOFT};
  perftally_counters* in_c = perftally_open("instructions", &options, nullptr);
  time_calls("c_pair", [&] {
    perftally_count count{.size = sizeof count};
    perftally_start(in_c);
    perftally_stop(in_c);
    perftally_get(in_c, 0, &count);
  });
  perftally::configure_regions("instructions", {.engine = soft}).value();
  const auto named = [] { const perftally::Region region{"empty"}; };
  time_calls("named", named);

  counters.measure(run_50000_blocks);
  time_calls("pair_late", pair);
  time_calls("named_late", named);
}

/// Containers, calls into libc and libstdc++, and a backtracking matcher.
std::size_t work() {
  std::mt19937 random{1};  // NOLINT(cert-msc*): the work must be the same each time.
  const std::regex pattern{"[0-4]+7(1|3|5)*[89]"};
  std::map<std::string, int> seen;
  std::vector<std::uint64_t> numbers(400'000);
  std::ranges::generate(numbers, random);
  for (const std::uint64_t number : numbers) {
    std::array<char, 32> text{};
    std::snprintf(text.data(), text.size(), "%lu", number % 20'000 * 7919);
    seen[text.data()] += std::regex_search(text.data(), pattern) ? 1 : 0;
  }
  std::ranges::sort(numbers);
  return seen.size() + numbers[0];
}

void time_work() {
  Counters counters = Counters::open("instructions", {.engine = soft}).value();
  const auto time = [](const char* name, const auto& body) {
    const double start = cpu_ns();
    body();
    std::printf("%s %.0f\n", name, (cpu_ns() - start) / 1e6);
  };
  time("inside", [&] { counters.measure(work); });
  time("outside", [] { keep(work()); });
  // This many regions turn on the running totals.
  for (int region = 0; region < 1000; ++region) counters.measure([] {});
  time("inside_late", [&] { counters.measure(work); });
}

void time_reads() {
  perf_event_attr event{.size = sizeof event, .config = PERF_COUNT_HW_INSTRUCTIONS};
  event.exclude_kernel = 1;
  const auto file = static_cast<int>(syscall(SYS_perf_event_open, &event, 0, -1, -1, 0));
  void* page = mmap(nullptr, 4096, PROT_READ, MAP_SHARED, file, 0);
  if (page == MAP_FAILED) std::perror("cannot count instructions"), std::exit(1);
  const int counter = static_cast<int>(static_cast<perf_event_mmap_page*>(page)->index) - 1;
  for (const std::string when : {"", "_late"}) {
    std::uint64_t count = 0;
    time_calls("read" + when, [&] { keep(read(file, &count, sizeof count)); });
    time_calls("rdpmc" + when, [&] { keep(__builtin_ia32_rdpmc(counter)); });
    run_50000_blocks();
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const std::string_view what = argc == 2 ? argv[1] : "";
  if (what != "edges" && what != "work" && what != "reads") return 2;
  what == "edges" ? time_edges() : what == "work" ? time_work() : time_reads();
}
