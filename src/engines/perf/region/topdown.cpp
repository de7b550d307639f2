#include "engines/perf/region/topdown.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "events/perf_metrics.hpp"

namespace perftally::perf {
namespace {

__extension__ using Wide = unsigned __int128;

constexpr std::uint64_t event_and_umask = 0xffff;
constexpr std::uint64_t reference_code = 0x01a4;  // TOPDOWN.SLOTS_P, an architectural event.
constexpr std::uint64_t full_byte = 255;
constexpr unsigned first_level = events::topdown_level_1_nodes;
/// Roughly what the edges cost, and also the rounding error between two resets.
constexpr std::uint64_t negligible_slots = 512;

bool has_code(const events::Encoding& encoding, std::uint64_t code, std::uint64_t mask) {
  return encoding.kind == events::PmuKind::core && encoding.type >= PERF_TYPE_RAW &&
         (encoding.config & mask) == code;
}

std::uint64_t scaled(std::uint64_t value, std::uint64_t times, std::uint64_t over) {
  return over == 0 ? 0 : static_cast<std::uint64_t>(Wide{value} * times / over);
}

/// Rounding can lower a share's byte by one while its count grows, so a difference can be negative.
std::uint64_t subtract_or_zero(std::uint64_t value, std::uint64_t part) {
  return value - std::min(value, part);
}

/// An event's count since the last reset, in slots.
std::uint64_t weighted(const TopdownRegisters& registers, const events::Encoding& encoding) {
  const auto byte = events::host_perf_metrics_field(encoding);
  if (!byte) return registers.slots;
  return scaled(registers.slots, registers.metrics >> (8 * *byte) & 0xff, full_byte);
}

const TopdownRegisters* registers_after(const RawRead& raw) {
  return raw.index != 0 ? reinterpret_cast<const TopdownRegisters*>(&raw + 1) : nullptr;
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
    // Skip events with several encodings: on a hybrid CPU they may include the E-cores' slots.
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

std::optional<events::Plan> with_reference(const events::Plan& plan) {
  const auto found = std::ranges::find_if(plan.groups, perf_event::has_topdown);
  if (found == plan.groups.end()) return std::nullopt;
  const events::Member& slots = found->members.front();
  events::Encoding encoding = slots.encoding;
  encoding.config = (encoding.config & ~event_and_umask) | reference_code;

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

TopdownReading::TopdownReading(const PerfRegionDecoder& decoder, std::size_t leader,
                               const RecordView& record, const Usage& slots)
    : decoder_(decoder), leader_(leader), record_(record), slots_(slots) {
  const RawRead& start = read_at(record.words, decoder.offsets[leader].start);
  const RawRead& stop = read_at(record.words, decoder.offsets[leader].stop);
  start_ = registers_after(start);
  const TopdownRegisters* const last = registers_after(stop);
  if (start_ == nullptr || last == nullptr) return;

  // Each edge reads the reference before and after slots, so the bounds need no tolerance. Slots
  // can also grow too much: after a reset, Linux may leave another task's values in the registers.
  const std::uint64_t at_most = slots.raw + start.distance(start_->outer_reference, start.result) +
                                stop.distance(stop.result, last->outer_reference);
  const std::uint64_t grown = last->slots - start_->slots;
  registers_held_ = grown >= slots.raw && grown <= at_most;
}

/// The kernel's total at an edge that used read(2), or else at the read(2) just outside that edge.
Reading TopdownReading::total(std::size_t counter, const RawRead& edge, std::size_t outside) const {
  const RawRead& read = edge.index == 0 ? edge : read_at(record_.words, outside);
  return decoder_.layout->counters[counter].format.decode(
      static_cast<long>(read.result), reinterpret_cast<const std::uint64_t*>(&read + 1));
}

/// How much a counter grew from the start edge to the stop edge, or to the read(2) after it. The
/// result has no times.
Usage TopdownReading::growth(std::size_t counter) const {
  const events::Encoding& encoding = decoder_.layout->counters[counter].encoding;
  const RawRead& stop = read_at(record_.words, decoder_.offsets[counter].stop);
  const std::uint64_t before_region = start_ != nullptr ? weighted(*start_, encoding) : 0;
  if (registers_held_)
    return {.raw = subtract_or_zero(weighted(*registers_after(stop), encoding), before_region)};

  const RawRead& start = read_at(record_.words, decoder_.offsets[counter].start);
  const Reading first = total(counter, start, decoder_.outer_reads.start);
  const Reading last = total(counter, stop, decoder_.outer_reads.stop);
  const Fault fault = std::max(first.fault, last.fault);
  if (fault == Fault::none && last.value < first.value) return {.fault = Fault::went_backwards};
  return {.raw = subtract_or_zero(last.value - first.value, before_region), .fault = fault};
}

Usage TopdownReading::usage(std::size_t counter) const {
  if (counter == leader_ || slots_.fault != Fault::none) return slots_;
  const Usage share = growth(counter);
  if (share.fault != Fault::none) return {.fault = share.fault};
  Usage usage = slots_;
  usage.raw = registers_held_ ? share.raw : scaled(share.raw, slots_.raw, growth(leader_).raw);
  return usage;
}

/// After a context switch and an overflow NMI, the kernel may count part of a share twice.
bool TopdownReading::reset_and_switched() const {
  const RawRead& stop = read_at(record_.words, decoder_.offsets[leader_].stop);
  return start_ != nullptr && stop.index != 0 && !registers_held_ &&
         stop.lock != read_at(record_.words, decoder_.outer_reads.start).lock;
}

/// Each context switch rounds the shares to bytes again. After some hundreds of switches, the work
/// between two of them is too small to change a byte, and the shares stop following the program.
bool TopdownReading::switched_often() const {
  constexpr std::uint32_t most_lock_steps = 1024;  // Linux adds about 6 at each switch.
  const RawRead& start = read_at(record_.words, decoder_.offsets[leader_].start);
  const RawRead& stop = read_at(record_.words, decoder_.offsets[leader_].stop);
  // Without the mmap page the switches cannot be counted, and only a short region is safe.
  if (start.index == 0 && stop.index == 0)
    return slots_.running_ns > 2 * events::perf_metrics_read_period_ns;
  return registers_held_ && stop.lock - start.lock > most_lock_steps;
}

/// The shares do not add up to the slots if the kernel lost an overflow or counted one twice.
bool TopdownReading::shares_add_up(std::uint64_t slots) const {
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

bool TopdownReading::is_imprecise() const {
  const std::uint64_t slots = growth(leader_).raw;
  const std::uint64_t unexplained = std::max(slots, slots_.raw) - std::min(slots, slots_.raw);
  if (!registers_held_ && unexplained > slots_.raw / full_byte + negligible_slots) return true;

  std::uint64_t since_reset = start_ != nullptr ? start_->slots : 0;
  if (start_ == nullptr && slots_.running_ns < slots_.enabled_ns) {
    // A read(2) resets nothing while the group is multiplexed out, so the total is the only bound.
    since_reset = total(leader_, read_at(record_.words, decoder_.offsets[leader_].start), 0).value;
  }
  const std::uint64_t rounding = (2 * since_reset + slots) / full_byte;
  return rounding > slots / 50 + negligible_slots || reset_and_switched() || switched_often() ||
         !shares_add_up(slots);
}

}  // namespace perftally::perf
