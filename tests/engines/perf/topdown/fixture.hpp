// Regions on a model of a core that has slots and PERF_METRICS.
#pragma once

#include "counting/count_source.hpp"
#include "counting/region_meter.hpp"
#include "engines/perf/session.hpp"
#include "engines/perf/topdown/model.hpp"
#include "events/fixtures.hpp"

namespace perftally::counting {

namespace fixtures = events::fixtures;
using ::testing::HasSubstr;
using testing::slots_of;
using testing::TopdownModel;
using testing::Work;

inline constexpr Work busy{800, 50, 100, 50, 300, 40, 20, 10};
inline constexpr Work stalled{100, 20, 80, 800, 10, 5, 60, 700};

/// `mix`, which is of 1,000 slots, for that many.
inline Work of(Work mix, std::uint64_t slots) {
  for (std::uint64_t& part : mix) part *= slots / 1000;
  return mix;
}

inline events::Machine sapphire_rapids() {
  return fixtures::dumped(fixtures::intel_cpu(fixtures::signature(6, 0x8f), 8, 4));
}

inline events::Plan plan_for_perf(std::string_view list, const events::Machine& machine) {
  return metrics::plan_for_metrics(resolve_list(list, machine).value().events, machine);
}

class Topdown : public ::testing::Test {
 protected:
  std::unique_ptr<RegionMeter> open(const std::string& events, Reads reads = Reads::user_space) {
    const auto resolved = resolve_list(events, machine).value();
    return RegionMeter::open(plan_region(resolved, Engine::perf, machine, model).value(),
                             {.reads = reads}, perftally_do_nothing, model, machine)
        .value();
  }

  static std::vector<Count> counts_of(const RegionMeter& meter,
                                      const std::vector<RegionUsage>& usages) {
    std::vector<Count> counts;
    for (const CountedEvent& event : meter.interpreter().events) {
      counts.emplace_back(event.label, conclude(usages[counts.size()], event.traits, *event.label));
    }
    return counts;
  }

  /// Adds a region to `usages`, as named regions do with their segments.
  static void add_region(RegionMeter& meter, const std::function<void()>& body,
                         std::vector<RegionUsage>& usages) {
    std::vector<std::uint64_t> record = meter.new_record();
    PERFTALLY_START_EDGE(meter.begin(record.data()));
    body();
    PERFTALLY_STOP_EDGE();
    const bool on_time = meter.end();
    usages.resize(meter.interpreter().events.size());
    for (std::size_t event = 0; event < usages.size(); ++event) {
      usages[event] += meter.interpreter().usage(
          event, {record.data(), meter.interpreter().clock, RegionStyle::start_stop, on_time});
    }
  }

  static std::vector<Count> region(RegionMeter& meter, const std::function<void()>& body) {
    std::vector<RegionUsage> usages;
    add_region(meter, body, usages);
    return counts_of(meter, usages);
  }

  /// Runs `first`, has `event` happen, and runs `second`.
  std::vector<Count> region(
      RegionMeter& meter, const Work& first, const std::function<void()>& event = [] {},
      const Work& second = {}) {
    return region(meter, [&] { model.run(first), event(), model.run(second); });
  }

  /// Leaves the registers so full that the next region just does not reset them.
  void nearly_fill(RegionMeter& meter) {
    model.run(of(busy, 1'000'000));
    region(meter, of(busy, 28'000));
  }

  events::Machine machine = sapphire_rapids();
  TopdownModel model;
};

}  // namespace perftally::counting
