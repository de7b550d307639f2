#include "capi/libpfc/all_slots.hpp"

#include <perftally/compat/libpfc.h>

#include <cstddef>

// The rdpmc operands fit in one cache line, so a region has at most one cache miss on them.
alignas(64) perftally_pfc_table perftally_pfc_slots;
static_assert(offsetof(perftally_pfc_table, masks) == 32, "as the macros have it");

namespace perftally::libpfc {

Result<void> AllSlots::with_callers(const std::function<Result<void>(CpuSlots&)>& action) {
  const int cpu = os::Processors::host().current();
  const std::scoped_lock guard{lock_};
  if (!cpus_.contains(cpu)) {
    auto opened = CpuSlots::open(cpu, os::Processors::host(), os::Kernel::host());
    PERFTALLY_TRY(opened);
    cpus_.emplace(cpu, std::move(*opened));
  }
  return action(cpus_.at(cpu));
}

Result<PerSlot<std::optional<Error>>> AllSlots::configure(const PerSlot<SlotChange>& changes) {
  PerSlot<std::optional<Error>> reasons;
  PERFTALLY_TRY(with_callers([&](CpuSlots& slots) {
    PerSlot<std::optional<unsigned>> tied;
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      for (const auto& [cpu, other] : cpus_) {
        if (&other != &slots && other.counter(slot)) tied[slot] = other.counter(slot);
      }
      const SlotChange& change = changes[slot];
      if (!change) continue;
      const auto configured = slots.configure(slot, *change ? **change : 0);
      if (!*change || !configured) reasons[slot] = *change ? configured.error() : change->error();
    }
    const auto unplaced = slots.place(tied);
    for (std::size_t slot = 0; slot < slot_count; ++slot) {
      if (unplaced[slot]) reasons[slot] = unplaced[slot];
    }
    publish();
    return Result<void>{};
  }));
  return reasons;
}

void AllSlots::close() {
  const std::scoped_lock guard{lock_};
  cpus_.clear();
  publish();
}

PerSlot<std::uint64_t> AllSlots::callers_masks() {
  const int cpu = os::Processors::host().current();
  const std::scoped_lock guard{lock_};
  const auto found = cpus_.find(cpu);
  PerSlot<std::uint64_t> masks{};
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    if (!has_published_ || (found != cpus_.end() && found->second.counter(slot))) {
      masks[slot] = perftally_pfc_slots.masks[slot];
    }
  }
  return masks;
}

std::optional<std::uint64_t> AllSlots::overwrites_on(int cpu) {
  const std::scoped_lock guard{lock_};
  const auto found = cpus_.find(cpu);
  for (std::size_t slot = 0; found != cpus_.end() && slot < slot_count; ++slot) {
    if (found->second.counter(slot)) return found->second.overwrites();
  }
  return std::nullopt;
}

bool AllSlots::has_unproven_on(int cpu) {
  const std::scoped_lock guard{lock_};
  const auto found = cpus_.find(cpu);
  return found != cpus_.end() && found->second.has_unproven();
}

// Other threads may be in a region, so each entry is written with one atomic store.
void AllSlots::publish() {
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    std::uint32_t operand = pmu_rdpmc_operand(0);
    std::uint64_t mask = 0;
    for (const auto& [cpu, slots] : cpus_) {
      if (const auto counter = slots.counter(slot)) {
        operand = pmu_rdpmc_operand(*counter);
        mask = pmu_mask(&slots.layout(), *counter);
      }
    }
    __atomic_store_n(&perftally_pfc_slots.operands[slot], operand, __ATOMIC_RELAXED);
    __atomic_store_n(&perftally_pfc_slots.masks[slot], mask, __ATOMIC_RELAXED);
  }
  has_published_ = true;
}

}  // namespace perftally::libpfc
