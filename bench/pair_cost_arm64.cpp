// What a start/stop pair and a named region cost beside two PAPI_read calls, in instructions of
// user and kernel mode. Runs in the lab. An outer counter, read with read(2), counts a loop of
// each.

#include <papi.h>
#include <perftally/perftally.h>

#include <cstdio>
#include <perftally/perftally.hpp>
#include <thread>

namespace {

using perftally::Counters;

template <class Pair>
double instructions_for(const Pair& pair) {
  constexpr int pairs = 1000;
  auto outer = Counters::open("instructions", {.reads = perftally::Reads::system_call}).value();
  // The least of several loops, since one may hold a timer interrupt.
  double least = 1e18;
  for (int attempt = 0; attempt < 9; ++attempt) {
    const auto counts = outer.measure([&] {
      for (int round = 0; round < pairs; ++round) pair();
    });
    least = std::min(least, counts.at(0).per(pairs).value());
  }
  return least;
}

void perftally_pairs(const char* name, perftally::Reads reads) {
  auto counters = Counters::open("instructions:u", {.reads = reads}).value();
  std::printf("%s %.0f\n", name, instructions_for([&] {
                counters.start();
                perftally::keep(counters.stop());
              }));
  std::printf("%s_with_value %.0f\n", name, instructions_for([&] {
                counters.start();
                perftally::keep(counters.stop().at(0).value());
              }));
  std::printf("%s_with_value_by_name %.0f\n", name, instructions_for([&] {
                counters.start();
                perftally::keep(counters.stop()["instructions:u"].value());
              }));
  std::printf("%s_measure %.0f\n", name,
              instructions_for([&] { perftally::keep(counters.measure([] {})); }));
  counters.start();
  const auto empty = counters.stop();
  std::printf("%s_bias %lu\n", name, empty.at(0).bias());
}

void c_pairs() {
  perftally_options options{sizeof options};
  options.reads = PERFTALLY_READS_USER_SPACE;
  perftally_counters* counters = perftally_open("instructions:u", &options, nullptr);
  perftally_count count{sizeof count};
  std::printf("c_with_value %.0f\n", instructions_for([&] {
                perftally_start(counters);
                perftally_stop(counters);
                perftally_get(counters, 0, &count);
              }));
  perftally_close(counters);
}

void named_regions(const char* name) {
  const auto empty = [] { const perftally::Region region{"empty region"}; };
  std::printf("%s %.0f\n", name, instructions_for(empty));
  std::printf("%s_in_c %.0f\n", name, instructions_for([] {
                perftally_region_begin("empty region");
                perftally_region_end();
              }));
  // Inside another region each edge also stops or starts the outer one.
  const perftally::Region outer{"outer"};
  std::printf("%s_nested %.0f\n", name, instructions_for(empty));
}

bool core_tracking() {
  if (perftally_core_init(PERFTALLY_ENGINE_PERF, nullptr) != PERFTALLY_OK ||
      perftally_core_start_tracking(PERFTALLY_CORE_CLOCK, nullptr) != PERFTALLY_OK) {
    return false;
  }
  std::uint64_t value = 0;
  std::printf("core_value %.0f\n", instructions_for([&] {
                perftally_core_get_value(PERFTALLY_CORE_CLOCK, &value, nullptr, nullptr);
              }));
  return perftally_core_deinit(nullptr) == PERFTALLY_OK && value > 0;
}

bool papi_pairs() {
  int set = PAPI_NULL;
  if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT ||
      PAPI_create_eventset(&set) != PAPI_OK || PAPI_add_event(set, PAPI_TOT_INS) != PAPI_OK ||
      PAPI_start(set) != PAPI_OK) {
    return false;
  }
  long long before = 0;
  long long after = 0;
  std::printf("papi %.0f\n", instructions_for([&] {
                PAPI_read(set, &before);
                PAPI_read(set, &after);
              }));
  std::printf("papi_bias %lld\n", after - before);
  return after > before && PAPI_stop(set, &after) == PAPI_OK;
}

}  // namespace

int main() {  // NOLINT(bugprone-exception-escape)
  perftally_pairs("user_space", perftally::Reads::user_space);
  perftally_pairs("system_call", perftally::Reads::system_call);
  if (!papi_pairs() || !core_tracking()) return 1;
  c_pairs();
  perftally::configure_regions("instructions:u", {.reads = perftally::Reads::user_space}).value();
  named_regions("named");
  std::thread{[] {}}.join();  // From here on, the C++ library counts references atomically.
  perftally_pairs("threaded", perftally::Reads::user_space);
  named_regions("threaded_named");
}
