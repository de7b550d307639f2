#include "engines/direct/task/accumulator.hpp"

#include <algorithm>

#include "engines/run_counter.hpp"
#include "os/kernel.hpp"

namespace perftally::direct {

Accumulator::Accumulator(const Session& session, const tool::Child& child)
    : session_(session), child_(child), interval_(empty_span()), whole_(empty_span()) {}

Accumulator::Period Accumulator::empty_span() const {
  return {std::vector<MeasurementSum>(session_.counters().size())};
}

Accumulator::RawReading Accumulator::read_counters() const {
  RawReading reading{.before_ns = os::monotonic_ns()};
  reading.counts.reserve(session_.counters().size());
  for (const unsigned counter : session_.counters())
    reading.counts.push_back(session_.access().read(counter));
  reading.after_ns = os::monotonic_ns();
  return reading;
}

SchedulerState Accumulator::scheduler_state() const {
  return SchedulerState::of(child_, session_.access().cpu(), session_.access().processors());
}

// The scheduler's state is read before the first counter read and after the last, to span both.
void Accumulator::set_counting(bool on) {
  read();
  if (std::exchange(counting_, on) || !on) return;
  last_scheduler_state_ = scheduler_state();
  last_ = read_counters();
}

void Accumulator::read() {
  if (!counting_) return;
  RawReading now = read_counters();
  const SchedulerState state = scheduler_state();
  const Flags flags = report(disturbance_between(last_scheduler_state_, state));
  const std::uint64_t reprogrammed = session_.reprogrammed();
  for (std::size_t place = 0; place < now.counts.size(); ++place) {
    Measurement part = since_last(now, place, (reprogrammed >> place & 1) != 0);
    if (part.status != Status::unavailable) part.flags |= flags;
    for (Period* period : {&interval_, &whole_}) period->places[place].add(part);
  }
  for (Period* period : {&interval_, &whole_}) period->counting_ns += now.after_ns - last_.after_ns;
  last_ = std::move(now);
  last_scheduler_state_ = state;
}

Measurement Accumulator::since_last(const RawReading& now, std::size_t place, bool reprogrammed) {
  const Result<std::uint64_t>& first = last_.counts[place];
  const Result<std::uint64_t>& second = now.counts[place];
  if (!first || !second) return unavailable((first ? second : first).error().message());

  const std::uint64_t count = pmu_extend(*first, *second, session_.mask(place)) - *first;
  const std::uint64_t at_most_ns = now.after_ns - last_.before_ns;
  std::optional<Disturbance> disturbance;
  if (at_most_ns > session_.lap_ns(place)) disturbance = Disturbance::lapped;
  if (!pmu_is_plausible(count, at_most_ns, fastest_per_ns)) disturbance = Disturbance::overwritten;
  if (reprogrammed) disturbance = Disturbance::reprogrammed;
  const std::uint64_t length_ns = now.after_ns - last_.after_ns;
  return {.status = Status::counted,
          .flags = report(disturbance),
          .value = count,
          .raw = count,
          .enabled_ns = length_ns,
          .running_ns = length_ns};
}

Flags Accumulator::report(std::optional<Disturbance> disturbance) {
  if (!disturbance) return {};
  disturbances_.insert(*disturbance);
  Flags flags = Flag::disturbed;
  if (disturbance == Disturbance::moved) flags |= Flag::partial;
  return flags;
}

std::uint64_t Accumulator::read_by() const {
  std::uint64_t deadline = tool::never;
  for (std::size_t place = 0; counting_ && place < last_.counts.size(); ++place)
    deadline = std::min(deadline, last_.before_ns + session_.lap_ns(place) / 4);
  return deadline;
}

}  // namespace perftally::direct
