#include "counting/record_interpreter.hpp"

#include "engines/perf_event/layout.hpp"
#include "engines/soft/events.hpp"

namespace perftally::counting {
namespace {

const char* describe(CountGap gap) {
  if (gap == CountGap::not_attached) {
    return "the translator could not take the thread over; fix: check the limits on memory, and "
           "that no system call filter is in the way";
  }
  return "the thread met code that cannot be translated, such as a far jump or single-stepping, "
         "and went on natively; fix: keep that code out of the region";
}

}  // namespace

Measurement conclude(const RegionUsage& total, const EventTraits& traits, const EventLabel& label) {
  if (total.count_gap != CountGap::none) return unavailable(describe(total.count_gap));
  // Accept any running time: it may be the sum of many short, fully counted regions.
  Measurement result = perftally::conclude(total.usage, total.bias, traits, 0);
  if (result.status == Status::unavailable) return result;
  if (label.engine == Engine::soft) result.status = soft::status_of(label);
  result.flags |= total.flags;
  if ((result.flags.bits() & unoptimised_edges.bits()) != 0) {
    result.flags = Flags{result.flags.bits() & ~unoptimised_edges.bits()};
    // The extra instructions cost less than the bias. Ignore them in clocks and in large counts.
    if (label.unit.empty() && result.value / 1000 < result.bias) result.flags |= Flag::perturbed;
  }
  return result;
}

std::vector<CountedEvent> unavailable_events(std::span<const events::Event> events,
                                             const std::string& reason) {
  std::vector<CountedEvent> all;
  all.reserve(events.size());
  for (const events::Event& event : events) {
    CountedEvent& one = all.emplace_back();
    one.label = perf_event::label_of(event, event.modifiers);
    one.traits.unavailable = reason;
    one.event = event;
  }
  return all;
}

}  // namespace perftally::counting
