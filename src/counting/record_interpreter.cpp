#include "counting/record_interpreter.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "engines/perf_event/layout.hpp"
#include "engines/soft/events.hpp"
#include "os/process_wide.hpp"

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

struct LabelOrder {
  static auto key(const EventLabel& label) {
    return std::tie(label.event, label.counted_as, label.unit, label.scale, label.engine,
                    label.kernel_mode_denied);
  }
  bool operator()(const EventLabel& a, const EventLabel& b) const { return key(a) < key(b); }
};

/// Returns an equal label that is never freed, or null once there are too many of those.
const EventLabel* intern(const EventLabel& label) {
  constexpr std::size_t most_labels = 1024;
  const os::ProcessWide<std::set<EventLabel, LabelOrder>> labels;
  if (labels->size() >= most_labels && !labels->contains(label)) return nullptr;
  return &*labels->insert(label).first;
}

}  // namespace

PlainDecoder RecordInterpreter::plain(std::size_t event) const {
  const EventOrigin& origin = origins[event];
  if (!origin.decoder || !events[event].traits.unavailable.empty()) return {};
  PlainDecoder decoder = origin.decoder->plain(origin.index);
  decoder.flags |= origin.flags;
  decoder.clock = clock;
  return decoder;
}

std::vector<ReadOffsets> RecordInterpreter::edge_words() const {
  std::vector<ReadOffsets> all;
  for (const EventOrigin& origin : origins) {
    if (origin.decoder && origin.index == 0)
      std::ranges::copy(origin.decoder->edge_words(), std::back_inserter(all));
  }
  return all;
}

PlainEvent::PlainEvent(const RecordInterpreter& interpreter, std::size_t event) {
  const CountedEvent& counted = interpreter.events[event];
  label_ = intern(*counted.label);
  if (label_ == nullptr || counted.traits.limit_per_ns != 0) return;
  decoder_ = interpreter.plain(event);
  if (label_->engine == Engine::soft) status_ = soft::status_of(*label_);
  flags_ = Flags{counted.traits.flags.bits() | decoder_.flags.bits()};
  least_raw_ = counted.traits.doubts_zero ? 1 : 0;
}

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
