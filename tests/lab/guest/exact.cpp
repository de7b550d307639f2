// Regions of known length, from call sites that differ in how they reach their counters.
// Usage: exact EVENTS

#include <optional>
#include <stdexcept>
#include <vector>

#include "guest.hpp"

using perftally::Counters;
using perftally::Counts;

namespace {

std::optional<Counters> global;

[[gnu::noinline]] Counts through_a_reference(Counters& counters) {
  counters.start();
  return counters.stop();
}

[[gnu::noinline]] Counts through_a_global() {
  global->start();
  return global->stop();
}

struct Holder {
  int before = 0;
  Counters counters;
  [[gnu::noinline]] Counts through_a_member() {
    counters.start();
    return counters.stop();
  }
};

void bare_regions(Counters& counters, const char* events) {
  counters.start();
  const Counts local = counters.stop();
  show("bare.0", local);
  show("bare.1", through_a_reference(counters));

  global = Counters::open(events).value();
  show("bare.2", through_a_global());
  Holder holder{.counters = std::move(*global)};
  show("bare.3", holder.through_a_member());

  std::vector<Counts> kept;
  for (int round = 0; round < 20; ++round) {
    counters.start();
    kept.push_back(counters.stop());
  }
  show("bare.4", kept.back());
}

void bare_nops(Counters& counters) {
  counters.start();
  NOPS(1);
  const Counts one = counters.stop();
  counters.start();
  NOPS(10);
  const Counts ten = counters.stop();
  counters.start();
  NOPS(1000);
  const Counts thousand = counters.stop();
  show("bare.nops1", one);
  show("bare.nops10", ten);
  show("bare.nops1000", thousand);
}

void nothing() {}

void measured_regions(Counters& counters, int argc) {
  const auto named = [] {};
  std::string captured = "unused";
  show("measure.0", counters.measure([] {}));
  show("measure.1", counters.measure(named));
  show("measure.2", counters.measure([&] { static_cast<void>(captured); }));
  show("measure.3", counters.measure([argc, captured]() mutable { static_cast<void>(argc); }));
  for (int round = 0; round < argc; ++round) show("measure.4", counters.measure([] { nothing(); }));
  show("measure.nops1", counters.measure([] { NOPS(1); }));
  show("measure.nops10", counters.measure([] { NOPS(10); }));
  show("measure.nops1000", counters.measure([] { NOPS(1000); }));
}

void pure_computation(Counters& counters) {
  std::uint64_t seed = 1;
  perftally::keep(seed);
  show("pure", counters.measure([seed] {
    std::uint64_t state = seed;
    for (int round = 0; round < 1000; ++round) state = (state ^ (state >> 7)) * 6364136223846793005;
    return state;
  }));
}

void after_an_exception(Counters& counters) {
  try {
    counters.measure([] { throw std::runtime_error{"from the body"}; });
  } catch (const std::runtime_error&) {
    show("after_exception", counters.measure([] { NOPS(10); }));
  }
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  auto counters = Counters::open(argv[1]).value();
  show("user_space", counters.reads_in_user_space() ? 1 : 0);
  bare_regions(counters, argv[1]);
  bare_nops(counters);
  measured_regions(counters, argc);
  pure_computation(counters);
  after_an_exception(counters);
}
