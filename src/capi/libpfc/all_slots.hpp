// The slots of every CPU, and the one table through which the macros read them.
#pragma once

#include <functional>
#include <map>
#include <mutex>

#include "capi/libpfc/cpu_slots.hpp"

namespace perftally::libpfc {

/// Calls act on the CPU that the caller is on. Safe to use from several threads at once.
class AllSlots {
 public:
  /// Calls `action` under the lock, having opened the CPU if need be.
  Result<void> with_callers(const std::function<Result<void>(CpuSlots&)>& action);

  /// What pfcWrCfgs asks of a slot: nothing, a PFC_CFG, or one that is already known to be wrong.
  using Wish = std::optional<Result<std::uint64_t>>;
  /// Fails if nothing could be tried. Otherwise it gives the reason of each slot that is left off.
  Result<PerSlot<std::optional<Error>>> configure(const PerSlot<Wish>& wishes);
  void close();

  /// The bits of each slot's counter, or 0 where it has none on the caller's CPU.
  PerSlot<std::uint64_t> callers_masks();
  /// As CpuSlots::overwrites(). Empty where this process has no slot counting.
  std::optional<std::uint64_t> overwrites_on(int cpu);
  bool has_unproven_on(int cpu);

 private:
  void publish();

  std::mutex lock_;
  std::map<int, CpuSlots> cpus_;
  /// Until then the table is empty, or in a forked child the parent's.
  bool has_published_ = false;
};

}  // namespace perftally::libpfc
