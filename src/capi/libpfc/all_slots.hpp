// Keeps libpfc's counter slots for every CPU, and the table that tells PFCSTART and PFCEND which
// hardware counters to read.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "capi/libpfc/cpu_slots.hpp"

namespace perftally::libpfc {

/// Calls act on the CPU that the caller is on. Safe to use from several threads at once.
class AllSlots {
 public:
  /// Calls `action` under the lock with the slots of the caller's CPU, opening them if necessary.
  Result<void> with_callers(const std::function<Result<void>(CpuSlots&)>& action);

  /// What pfcWrCfgs asks of a slot: no change, a new PFC_CFG, or (if that is invalid) an error.
  using SlotChange = std::optional<Result<std::uint64_t>>;
  /// Returns the reason for each slot that is left off. Fails if the CPU cannot be opened.
  Result<PerSlot<std::optional<Error>>> configure(const PerSlot<SlotChange>& changes);
  void close();

  /// The mask of each slot's counter width, or 0 for a slot with no counter on the caller's CPU.
  PerSlot<std::uint64_t> callers_masks();
  /// See CpuSlots::overwrites(). Empty if this process has no slot counting on that CPU.
  std::optional<std::uint64_t> overwrites_on(int cpu);
  bool has_unproven_on(int cpu);

 private:
  /// Updates the table that the macros read.
  void publish();

  std::mutex lock_;
  std::map<int, CpuSlots> cpus_;
  /// While this is false the table is empty or, in a forked child, still the parent's.
  bool has_published_ = false;
};

}  // namespace perftally::libpfc
