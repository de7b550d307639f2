#include "counting/tally.hpp"

#include "engines/soft/events.hpp"

namespace perftally::counting {

Measurement conclude(const Tally& tally, const EventTraits& traits, const EventLabel& label) {
  if (tally.count_gap != soft::CountGap::none) return unavailable(soft::describe(tally.count_gap));
  // A short running time is no sliver of a turn here: it may be many whole entries of a region.
  Measurement result = perftally::conclude(tally.usage, tally.bias, traits, 0);
  if (result.status == Status::unavailable) return result;
  if (label.engine == Engine::soft) result.status = soft::status_of(label);
  result.flags |= tally.flags;
  if ((result.flags.bits() & unoptimised_edges.bits()) != 0) {
    result.flags = Flags{result.flags.bits() & ~unoptimised_edges.bits()};
    // The compiler adds less than the bias. Beside a clock's own noise that is nothing.
    if (label.unit.empty() && result.value / 1000 < result.bias) result.flags |= Flag::perturbed;
  }
  return result;
}

}  // namespace perftally::counting
