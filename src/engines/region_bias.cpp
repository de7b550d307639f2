#include "engines/region_bias.hpp"

namespace perftally {

Biases measure_biases(std::size_t events, const BiasSampling& sampling,
                      const std::function<void()>& run_empty_region,
                      const std::function<Usage(std::size_t)>& usage_of) {
  std::vector<std::vector<std::uint64_t>> samples(events);
  const std::uint64_t deadline = os::monotonic_ns() + sampling.max_wait_ns;
  for (std::size_t runs = 1;; ++runs) {
    run_empty_region();
    bool waiting = false;
    for (std::size_t event = 0; event < events; ++event) {
      const Usage usage = usage_of(event);
      // An event that failed or did not open has no enabled time, and is not waited for.
      if (samples[event].size() == sampling.samples || usage.enabled_ns == 0) continue;
      if (usage.running_ns == usage.enabled_ns) samples[event].push_back(usage.raw);
      waiting = waiting || samples[event].size() < sampling.samples;
    }
    if (runs >= sampling.samples && (!waiting || os::monotonic_ns() >= deadline)) break;
  }

  Biases biases(events);
  for (std::size_t event = 0; event < events; ++event) {
    std::vector<std::uint64_t>& values = samples[event];
    std::ranges::sort(values);
    if (!values.empty())
      biases[event] = values[sampling.take_minimum ? 0 : (values.size() - 1) / 2];
  }
  return biases;
}

BiasesByStyle EmptyRegions::biases(
    std::size_t events, const BiasSampling& sampling,
    const std::function<Usage(std::size_t, const RecordView&)>& usage_of) const {
  BiasesByStyle all{Biases(events), Biases(events)};
  for (const RegionStyle style : styles) {
    std::optional<RecordView> last;
    all[static_cast<std::size_t>(style)] = measure_biases(
        events, sampling, [&] { last = run(style); },
        [&](std::size_t event) { return usage_of(event, *last); });
  }
  return all;
}

}  // namespace perftally
