#include "engines/perf/region/topdown.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "engines/perf/session.hpp"
#include "events/perf_metrics.hpp"

namespace perftally::perf {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::uint64_t event_and_umask = 0xffff;
constexpr std::uint64_t witness_code = 0x01a4;  // TOPDOWN.SLOTS_P, an architectural event.
constexpr std::uint64_t whole = 255;
constexpr unsigned first_level = events::topdown_level_1_nodes;
/// About what the edges cost, and what the rounding does between two resets.
constexpr std::uint64_t negligible_slots = 512;

bool has_code(const events::Encoding& encoding, std::uint64_t code, std::uint64_t mask) {
  return encoding.kind == events::PmuKind::core && encoding.type >= PERF_TYPE_RAW &&
         (encoding.config & mask) == code;
}

std::uint64_t scaled(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return over == 0 ? 0 : static_cast<std::uint64_t>(Wide{value} * times / over);
}

/// A byte can fall by one while its share grows, so a difference may come out below zero.
std::uint64_t less(std::uint64_t value, std::uint64_t part) {
  return value - std::min(value, part);
}

/// The slots that an event has had since the last reset.
std::uint64_t weighted(const Registers& registers, const events::Encoding& encoding) {
  const auto byte = events::host_perf_metrics_field(encoding);
  if (!byte) return registers.slots;
  return scaled(registers.slots, registers.metrics >> (8 * *byte) & 0xff, whole);
}

const Sample& sample_at(Record record, std::size_t place) {
  return *reinterpret_cast<const Sample*>(record + place);
}

const Registers* registers_after(const Sample& sample) {
  return sample.index != 0 ? reinterpret_cast<const Registers*>(&sample + 1) : nullptr;
}

/// How far a counter went from one value to a later one.
std::uint64_t distance(std::uint64_t from, std::uint64_t to, const Sample& sample) {
  const unsigned unused_bits = (64U - sample.width) % 64U;
  return (to - from) << unused_bits >> unused_bits;
}

}  // namespace

void reject_impossible_shares(std::span<Count> counts, const perf_event::Layout& layout) {
  struct Shares {
    events::PerfMetricsCounts counted;
    std::vector<std::size_t> events;
  };
  std::map<std::size_t, Shares> by_leader;
  for (std::size_t event = 0; event < counts.size(); ++event) {
    const perf_event::OpenEvent& open = layout.events[event];
    // On a hybrid CPU, an event of that name may take in the E-cores' slots too.
    if (open.counters.empty() || open.event.encodings.size() != 1) continue;
    const perf_event::CounterInfo& counter = layout.counters[open.counters.front()];
    const auto byte = events::host_perf_metrics_field(counter.encoding);
    if (!byte && !has_code(counter.encoding, events::slots_config, event_and_umask)) continue;
    Shares& group = by_leader[counter.leader];
    (byte ? group.counted.shares[*byte] : group.counted.slots) = counts[event].value();
    if (byte) group.events.push_back(event);
  }
  for (const auto& [leader, group] : by_leader) {
    const std::string contradiction = group.counted.contradiction();
    if (contradiction.empty()) continue;
    for (const std::size_t event : group.events)
      counts[event] = {counts[event].label(), unavailable("unreliable: " + contradiction)};
  }
}

std::optional<events::Plan> with_witness(const events::Plan& plan) {
  const auto found = std::ranges::find_if(plan.groups, perf_event::has_topdown);
  if (found == plan.groups.end()) return std::nullopt;
  const events::Member& slots = found->members.front();
  events::Encoding encoding = slots.encoding;
  encoding.config = (encoding.config & ~event_and_umask) | witness_code;

  events::Plan result = plan;
  auto& members = result.groups[static_cast<std::size_t>(found - plan.groups.begin())].members;
  members.push_back(
      {.event = plan.events.size(), .encoding = encoding, .subgroup = members.back().subgroup});
  result.events.push_back({.name = "topdown.slots_p",
                           .modifiers = plan.events[slots.event].modifiers,
                           .encodings = {encoding},
                           .implicit = true});
  return result;
}

TopdownSpan::TopdownSpan(const RegionDecoder& decoder, std::size_t leader, Record record,
                         const Usage& slots)
    : decoder_(decoder), leader_(leader), record_(record), slots_(slots) {
  const Sample& start = sample_at(record, decoder.places[leader].start);
  const Sample& stop = sample_at(record, decoder.places[leader].stop);
  start_ = registers_after(start);
  const Registers* const last = registers_after(stop);
  if (start_ == nullptr || last == nullptr) return;

  // Each edge reads the witness on both sides of slots, so no tolerance is needed. More than the
  // witness saw is possible too: after a reset, Linux may leave another task's values in place.
  const std::uint64_t at_most = slots.raw + distance(start_->outer_witness, start.result, start) +
                                distance(stop.result, last->outer_witness, stop);
  const std::uint64_t grown = last->slots - start_->slots;
  registers_held_ = grown >= slots.raw && grown <= at_most;
}

/// The kernel's total at an edge, or at the read(2) outside it if the edge made none.
Reading TopdownSpan::total(std::size_t counter, const Sample& edge, std::size_t outside) const {
  const Sample& read = edge.index == 0 ? edge : sample_at(record_, outside);
  return decoder_.layout->counters[counter].format.decode(
      static_cast<long>(read.result), reinterpret_cast<const std::uint64_t*>(&read + 1));
}

/// From the start edge to the stop edge, or to the read(2) after it. It has no times.
Usage TopdownSpan::growth(std::size_t counter) const {
  const events::Encoding& encoding = decoder_.layout->counters[counter].encoding;
  const Sample& stop = sample_at(record_, decoder_.places[counter].stop);
  const std::uint64_t head = start_ != nullptr ? weighted(*start_, encoding) : 0;
  if (registers_held_) return {.raw = less(weighted(*registers_after(stop), encoding), head)};

  const Sample& start = sample_at(record_, decoder_.places[counter].start);
  const Reading first = total(counter, start, decoder_.outer_reads.start);
  const Reading last = total(counter, stop, decoder_.outer_reads.stop);
  const Fault fault = std::max(first.fault, last.fault);
  if (fault == Fault::none && last.value < first.value) return {.fault = Fault::went_backwards};
  return {.raw = less(last.value - first.value, head), .fault = fault};
}

Usage TopdownSpan::usage(std::size_t counter) const {
  if (counter == leader_ || slots_.fault != Fault::none) return slots_;
  const Usage share = growth(counter);
  if (share.fault != Fault::none) return {.fault = share.fault};
  Usage usage = slots_;
  usage.raw = registers_held_ ? share.raw : scaled(share.raw, slots_.raw, growth(leader_).raw);
  return usage;
}

/// The NMI forgets what a switch has saved, and may then count any share of that twice.
bool TopdownSpan::reset_and_switched() const {
  const Sample& stop = sample_at(record_, decoder_.places[leader_].stop);
  return start_ != nullptr && stop.index != 0 && !registers_held_ &&
         stop.lock != sample_at(record_, decoder_.outer_reads.start).lock;
}

/// Each switch rounds the shares to their bytes again. After some hundreds, the work between two
/// switches is too small a part of the whole to move a byte, and the shares stand still.
bool TopdownSpan::switched_often() const {
  constexpr std::uint32_t most_lock_steps = 1024;  // Linux adds about 6 at each switch.
  const Sample& start = sample_at(record_, decoder_.places[leader_].start);
  const Sample& stop = sample_at(record_, decoder_.places[leader_].stop);
  // Without the mmap page the switches cannot be counted, and only a short region is safe.
  if (start.index == 0 && stop.index == 0)
    return slots_.running_ns > 2 * events::perf_metrics_read_period_ns;
  return registers_held_ && stop.lock - start.lock > most_lock_steps;
}

/// They do not after an overflow that the kernel lost or counted twice.
bool TopdownSpan::shares_add_up(std::uint64_t slots) const {
  const auto& counters = decoder_.layout->counters;
  std::array<bool, first_level> seen{};
  std::uint64_t sum = 0;
  for (std::size_t one = leader_; one < counters.size() && counters[one].leader == leader_; ++one) {
    const unsigned byte =
        events::host_perf_metrics_field(counters[one].encoding).value_or(first_level);
    if (byte < first_level && !std::exchange(seen[byte], true)) sum += growth(one).raw;
  }
  const std::uint64_t slack = slots / 32 + first_level * negligible_slots;
  return sum <= slots + slack && (sum + slack >= slots || std::ranges::count(seen, false) > 0);
}

bool TopdownSpan::doubtful() const {
  const std::uint64_t slots = growth(leader_).raw;
  const std::uint64_t unexplained = std::max(slots, slots_.raw) - std::min(slots, slots_.raw);
  if (!registers_held_ && unexplained > slots_.raw / whole + negligible_slots) return true;

  std::uint64_t since_reset = start_ != nullptr ? start_->slots : 0;
  if (start_ == nullptr && slots_.running_ns < slots_.enabled_ns) {
    // A read(2) resets nothing while the group waits for its turn, and the total is the only bound.
    since_reset = total(leader_, sample_at(record_, decoder_.places[leader_].start), 0).value;
  }
  const std::uint64_t rounding = (2 * since_reset + slots) / whole;
  return rounding > slots / 50 + negligible_slots || reset_and_switched() || switched_often() ||
         !shares_add_up(slots);
}

}  // namespace perftally::perf
