#include "engines/soft/ledger/meter.hpp"

#include <algorithm>
#include <utility>

namespace perftally::soft {
namespace {

using translator::event_count;
using translator::Tally;

/// How far `later` is ahead. Tallies wrap, so one that is behind looks far ahead.
Tally gain(const Tally& earlier, const Tally& later) {
  Tally difference{};
  for (std::size_t event = 0; event < event_count; ++event) {
    const std::uint64_t step = later.of[event] - earlier.of[event];
    if (static_cast<std::int64_t>(step) > 0) difference.of[event] = step;
  }
  return difference;
}

}  // namespace

void Meter::Dial::advance(const Tally& now, bool counting) {
  for (std::size_t event = 0; event < event_count && counting; ++event)
    counted.of[event] += now.of[event] - last.of[event];
  last = now;
}

Tally Meter::Dial::take_unreported() {
  const Tally unreported = gain(reported, counted);
  reported.add(unreported);
  return unreported;
}

void Meter::advance(const Reading& reading, std::uint64_t now_ns) {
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
    thread.dial.advance(latest.tally, counting_);
  }
}

Span Meter::interval() {
  Span span{.total = total_.take_unreported(),
            .counting_ns = counting_ns_ - std::exchange(reported_ns_, counting_ns_)};
  for (auto& [serial, thread] : threads_)
    span.threads.emplace_back(thread.latest).tally = thread.dial.take_unreported();
  return span;
}

Span Meter::whole() const {
  Span span{.total = gain({}, total_.counted), .counting_ns = counting_ns_};
  for (const auto& [serial, thread] : threads_)
    span.threads.emplace_back(thread.latest).tally = gain({}, thread.dial.counted);
  return span;
}

}  // namespace perftally::soft
