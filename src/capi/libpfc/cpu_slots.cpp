#include "capi/libpfc/cpu_slots.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "engines/direct/session.hpp"
#include "kmod/pmu/events.h"

namespace perftally::libpfc {
namespace {

using direct::CounterSet;

constexpr std::array<const char*, fixed_slots> fixed_events{"instructions", "cycles", "ref-cycles"};
/// The bits of a fixed slot's configuration.
constexpr std::uint64_t fixed_kernel = 1, fixed_user = 2, fixed_any_thread = 4;
/// The pin-control and interrupt bits. They do not change what is counted.
constexpr std::uint64_t signal_bits = PMU_BIT(19) | PMU_BIT(20);

/// The slots by priority when counters run short: general slots first, reference cycles last.
constexpr PerSlot<std::size_t> by_priority{3, 4, 5, 6, 0, 1, 2};

/// The counter that libpfc uses for the slot. AMD has no fixed counters, but two more general ones.
CounterSet home_of(std::size_t slot, const pmu_layout& layout) {
  if (slot >= fixed_slots) return PMU_BIT(slot - fixed_slots);
  if (layout.vendor == PMU_INTEL) return PMU_BIT(PMU_FIXED + slot);
  return PMU_BIT(slot_count - fixed_slots + slot);
}

/// The counters that all types of core have. rdpmc of any other would fault if the thread migrated.
CounterSet on_every_core(const pmu_layout& layout) {
  constexpr CounterSet libpfcs = 0xf | CounterSet{0x7} << PMU_FIXED;
  return pmu_usable_counters(&layout) &
         ((layout.traits & PMU_HYBRID) != 0 ? libpfcs : ~CounterSet{0});
}

/// `config` without the bits that we ignore, or 0 if it turns the slot off.
std::uint64_t normalised(std::size_t slot, std::uint64_t config) {
  if (slot >= fixed_slots) return (config & PMU_ENABLE) != 0 ? config & ~signal_bits : 0;
  return (config & fixed_user) != 0 ? config & (fixed_kernel | fixed_user | fixed_any_thread) : 0;
}

}  // namespace

Result<CpuSlots> CpuSlots::open(int cpu, os::Processors& processors, os::Kernel& clock) {
  auto access = direct::PmuAccess::open(cpu, processors);
  PERFTALLY_TRY(access);
  PERFTALLY_TRY((*access)->check_claims());
  return CpuSlots{std::move(*access), clock};
}

Result<void> CpuSlots::configure(std::size_t slot, std::uint64_t config) {
  config = normalised(slot, config);
  if (config == slots_[slot].config && is_intact(slot)) return {};
  slots_[slot].config = slots_[slot].event = 0;
  PERFTALLY_TRY(stop(slot));
  const auto event = event_for(slot, config);
  PERFTALLY_TRY(event);
  slots_[slot].config = config;
  slots_[slot].event = *event;
  slots_[slot].failed_trial = false;
  return {};
}

PerSlot<std::optional<Error>> CpuSlots::place(const PerSlot<std::optional<unsigned>>& tied) {
  CounterSet untied = on_every_core(layout());
  for (const auto& counter : tied) untied &= counter ? ~PMU_BIT(*counter) : untied;
  PerSlot<CounterSet> allowed{};
  std::ranges::transform(tied, allowed.begin(),
                         [&](const auto& counter) { return counter ? PMU_BIT(*counter) : untied; });

  const Result<void> started = start_waiting(allowed);
  PerSlot<std::optional<Error>> reasons;
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (!slots_[slot].waits()) continue;
    reasons[slot] = started ? why_off(slot, allowed[slot]) : started.error();
    slots_[slot].config = slots_[slot].event = 0;
  }
  return reasons;
}

std::uint64_t CpuSlots::config(std::size_t slot) const {
  return !slots_[slot].total || is_intact(slot) ? slots_[slot].config : 0;
}

Result<std::uint64_t> CpuSlots::count(std::size_t slot) {
  Slot& one = slots_[slot];
  if (!one.total) return one.base;
  const auto seen = one.total->read();
  PERFTALLY_TRY(seen);
  one.unproven = seen->unproven;
  overwrites_ += seen->overwritten ? 1U : 0U;
  return (one.base + seen->total) & one.total->mask();
}

Result<void> CpuSlots::set_count(std::size_t slot, std::uint64_t count) {
  const auto now = this->count(slot);
  PERFTALLY_TRY(now);
  slots_[slot].base += count - *now;
  return {};
}

std::uint64_t CpuSlots::overwrites() {
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (!count(slot)) ++overwrites_;
  }
  return overwrites_;
}

bool CpuSlots::has_unproven() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.total && slot.unproven; });
}

std::optional<unsigned> CpuSlots::counter(std::size_t slot) const {
  const auto& total = slots_[slot].total;
  return total ? std::optional{total->counter()} : std::nullopt;
}

Result<std::uint64_t> CpuSlots::event_for(std::size_t slot, std::uint64_t config) const {
  if (slot >= fixed_slots || config == 0) {
    return (config & (PMU_USER | PMU_KERNEL)) != 0 ? config & ~PMU_ENABLE : 0;
  }
  std::uint64_t event = 0;
  bool proxy = false;
  if (!pmu_portable_event(&layout(), fixed_events[slot], &event, &proxy) || proxy) {
    return Error{Errc::unsupported, fmt::format("this CPU cannot count {}", fixed_events[slot]),
                 "give the slot 0"};
  }
  return event | PMU_USER | ((config & fixed_kernel) != 0 ? PMU_KERNEL : 0) |
         ((config & fixed_any_thread) != 0 ? PMU_ANY_THREAD : 0);
}

bool CpuSlots::is_intact(std::size_t slot) const {
  const auto number = counter(slot);
  return number && access_->intact(PMU_BIT(*number)) != 0;
}

Result<void> CpuSlots::stop(std::size_t slot) {
  const auto number = counter(slot);
  if (!number) return {};
  const auto last = count(slot);
  slots_[slot].total.reset();
  PERFTALLY_TRY(access_->release(PMU_BIT(*number)));
  PERFTALLY_TRY(last);
  slots_[slot].base = *last;
  return {};
}

Result<void> CpuSlots::start(std::span<const std::size_t> order,
                             const PerSlot<CounterSet>& within) {
  std::vector<std::size_t> asking;
  std::vector<pmu_request> requests;
  for (const std::size_t slot : order) {
    if (!slots_[slot].waits() || within[slot] == 0) continue;
    asking.push_back(slot);
    requests.push_back({.config = slots_[slot].event, .within = within[slot]});
  }
  if (requests.empty()) return {};
  PERFTALLY_TRY(access_->claim(requests));

  Result<void> result;
  for (std::size_t index = 0; index < requests.size(); ++index) {
    slots_[asking[index]].failed_trial |= requests[index].counter == PMU_DOES_NOT_COUNT;
    if (requests[index].counter < 0) continue;
    const auto number = static_cast<unsigned>(requests[index].counter);
    const auto readable = access_->check_rdpmc_of(number);
    if (const auto total = readable ? counting::RunningTotal::start(*access_, number, *clock_,
                                                                    direct::fastest_per_ns)
                                    : readable.error()) {
      slots_[asking[index]].total = *total;
    } else {
      (void)access_->release(PMU_BIT(number));
      result = total.error();
    }
  }
  return result;
}

Result<void> CpuSlots::start_waiting(const PerSlot<CounterSet>& allowed) {
  // Try libpfc's own counters first, so that programs with their own rdpmc still work.
  PerSlot<CounterSet> homes = allowed;
  for (std::size_t slot = 0; slot < slot_count; ++slot) homes[slot] &= home_of(slot, layout());
  PERFTALLY_TRY(start(by_priority, homes));
  PERFTALLY_TRY(start(by_priority, allowed));

  // A slot that could use any counter may hold the only one that a waiting slot can use. If so,
  // stop all slots and assign them again together.
  CounterSet wanted = 0, ours = 0;
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (const auto number = counter(slot)) ours |= PMU_BIT(*number);
    if (!slots_[slot].waits()) continue;
    wanted |= allowed[slot] & pmu_counters_for(&layout(), slots_[slot].event);
  }
  if ((wanted & ours) == 0) return {};
  const auto busy = access_->busy();
  PERFTALLY_TRY(busy);
  if ((on_every_core(layout()) & ~*busy) == 0) return {};
  PerSlot<std::size_t> order = by_priority;
  std::stable_partition(order.begin(), order.end(),
                        [&](std::size_t slot) { return counter(slot).has_value(); });
  for (std::size_t slot = 0; slot < slot_count; ++slot) PERFTALLY_TRY(stop(slot));
  return start(order, allowed);
}

Error CpuSlots::why_off(std::size_t slot, CounterSet allowed) const {
  const std::uint64_t event = slots_[slot].event;
  if (slots_[slot].failed_trial)
    return access_->refusal({.config = event, .counter = PMU_DOES_NOT_COUNT});
  const CounterSet able = pmu_counters_for(&layout(), event) & on_every_core(layout());
  if (able != 0 && (able & allowed) == 0) {
    return {Errc::resources,
            "other CPUs' slots fix this slot's counter, and its event needs another",
            "give the slots the same events on every CPU"};
  }
  return access_->refusal(
      {.config = event, .counter = able == 0 ? PMU_CANNOT_COUNT : PMU_NO_FREE_COUNTER});
}

}  // namespace perftally::libpfc
