#include "engines/soft/ledger/accumulator.hpp"

#include <algorithm>
#include <utility>

namespace perftally::soft {
namespace {

using translator::event_count;
using translator::EventCounts;

/// `later` minus `earlier`, or 0 for an event whose count has decreased.
EventCounts gain(const EventCounts& earlier, const EventCounts& later) {
  EventCounts difference{};
  for (std::size_t event = 0; event < event_count; ++event) {
    const std::uint64_t step = later.of[event] - earlier.of[event];
    if (static_cast<std::int64_t>(step) > 0) difference.of[event] = step;
  }
  return difference;
}

}  // namespace

void Accumulator::Sum::advance(const EventCounts& now, bool counting) {
  for (std::size_t event = 0; event < event_count && counting; ++event)
    counted.of[event] += now.of[event] - last.of[event];
  last = now;
}

EventCounts Accumulator::Sum::take_unreported() {
  const EventCounts unreported = gain(reported, counted);
  reported.add(unreported);
  return unreported;
}

void Accumulator::advance(const LedgerTotals& reading, std::uint64_t now_ns) {
  if (counting_) counting_ns_ += now_ns - last_ns_;
  last_ns_ = now_ns;
  total_.advance(reading.total, counting_);
  if (counting_) {
    passes_.resize(std::max({passes_.size(), last_passes_.size(), reading.passes.size()}));
    std::ranges::transform(passes_, reading.passes, passes_.begin(), std::plus{});
    std::ranges::transform(passes_, last_passes_, passes_.begin(), std::minus{});
  }
  last_passes_ = reading.passes;
  for (const auto& [serial, latest] : reading.threads) {
    Thread& thread = threads_[serial];
    thread.latest = latest;
    thread.sum.advance(latest.tally, counting_);
  }
}

PeriodCounts Accumulator::interval() {
  PeriodCounts span{.total = total_.take_unreported(),
                    .counting_ns = counting_ns_ - std::exchange(reported_ns_, counting_ns_)};
  for (auto& [serial, thread] : threads_)
    span.threads.emplace_back(thread.latest).tally = thread.sum.take_unreported();
  return span;
}

PeriodCounts Accumulator::whole() const {
  PeriodCounts span{.total = gain({}, total_.counted), .counting_ns = counting_ns_};
  for (const auto& [serial, thread] : threads_)
    span.threads.emplace_back(thread.latest).tally = gain({}, thread.sum.counted);
  return span;
}

}  // namespace perftally::soft
