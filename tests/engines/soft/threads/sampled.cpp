// Regions that run while a sampler looks on.

#include <perftally/sampler.hpp>

#include "scenario.hpp"

extern "C" [[gnu::noinline]] void hot_in_region() {
  for (int round = 0; round < 100; ++round) perftally::testing::spin();
}

namespace perftally::testing {
namespace {

SCENARIO(hot_region) {
  configure_regions("instructions", {.engine = Engine::soft}).value();
  const Region region{"work"};
  hot_in_region();
}

SCENARIO(hot_region_sampled) {
  Counters counters = open_soft();
  Sampler sampler = Sampler::open("cpu-clock:u").value();
  sampler.start().value();
  counters.measure(hot_in_region);
  sampler.stop().value().save("perf.data").value();
}

SCENARIO(endless_region) {
  open_soft().measure([] {
    std::puts("begun");
    std::fflush(stdout);
    for (int round = 0; round < 1000; ++round) hot_in_region();
  });
}

}  // namespace
}  // namespace perftally::testing
