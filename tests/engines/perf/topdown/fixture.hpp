// Regions on a model of a core that has slots and PERF_METRICS.
#pragma once

#include "counting/count_source.hpp"
#include "counting/prepare.hpp"
#include "counting/recorder.hpp"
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

class Topdown : public ::testing::Test {
 protected:
  std::unique_ptr<Recorder> open(const std::string& events, Reads reads = Reads::user_space) {
    return Recorder::open(plan_events(events, machine).value(),
                          {.engine = Engine::perf, .reads = reads}, perftally_do_nothing, model,
                          machine)
        .value();
  }

  static std::vector<Count> counts_of(const Recorder& recorder, const std::vector<Tally>& tallies) {
    std::vector<Count> counts;
    for (const perf_event::OpenEvent& event : recorder.interpreter()->decoder.layout->events) {
      counts.emplace_back(event.label,
                          conclude(tallies[counts.size()], event.traits, *event.label));
    }
    return counts;
  }

  /// Adds a region to `tallies`, as named regions do with their stretches.
  static void add_region(Recorder& recorder, const std::function<void()>& body,
                         std::vector<Tally>& tallies) {
    std::vector<std::uint64_t> record = recorder.new_record();
    PERFTALLY_START_EDGE(recorder.begin(record.data()));
    body();
    PERFTALLY_STOP_EDGE();
    const bool on_time = recorder.end();
    tallies.resize(recorder.interpreter()->decoder.layout->events.size());
    for (std::size_t event = 0; event < tallies.size(); ++event) {
      tallies[event] += recorder.interpreter()->tally(event, record.data(), Framing::bare, on_time);
    }
  }

  static std::vector<Count> region(Recorder& recorder, const std::function<void()>& body) {
    std::vector<Tally> tallies;
    add_region(recorder, body, tallies);
    return counts_of(recorder, tallies);
  }

  /// Runs `first`, has `event` happen, and runs `second`.
  std::vector<Count> region(
      Recorder& recorder, const Work& first, const std::function<void()>& event = [] {},
      const Work& second = {}) {
    return region(recorder, [&] { model.run(first), event(), model.run(second); });
  }

  /// Leaves the registers so full that the next region just does not reset them.
  void nearly_fill(Recorder& recorder) {
    model.run(of(busy, 1'000'000));
    region(recorder, of(busy, 28'000));
  }

  events::Machine machine = sapphire_rapids();
  TopdownModel model;
};

}  // namespace perftally::counting
