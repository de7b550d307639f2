// libpfc's seven slots on one CPU, and the counters that stand behind them.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <span>

#include "counting/tracking/running_total.hpp"

namespace perftally::libpfc {

constexpr std::size_t slot_count = 7;
constexpr std::size_t fixed_slots = 3;

template <class T>
using PerSlot = std::array<T, slot_count>;

class CpuSlots {
 public:
  /// Fails where no counter could be claimed.
  static Result<CpuSlots> open(int cpu, os::Processors& processors, os::Kernel& clock);

  /// Gives a slot a new PFC_CFG, and turns it off until place(). If that is what it is counting
  /// already, it goes on.
  Result<void> configure(std::size_t slot, std::uint64_t config);
  /// Starts the slots that wait. The macros have one counter for each slot, whatever the CPU, so
  /// `tied` has those that other CPUs use. A slot that gets none is left off, with its reason.
  PerSlot<std::optional<Error>> place(const PerSlot<std::optional<unsigned>>& tied);

  /// 0 if it is off, or someone else has reprogrammed it.
  [[nodiscard]] std::uint64_t config(std::size_t slot) const;
  /// It is kept while the slot is off, and across a new configuration.
  Result<std::uint64_t> count(std::size_t slot);
  Result<void> set_count(std::size_t slot, std::uint64_t count);
  /// How often a counter has been found changed by someone else. Looks at each.
  std::uint64_t overwrites();
  /// Whether some slot had never been seen to count in this guest, at its last count().
  [[nodiscard]] bool has_unproven() const;

  [[nodiscard]] std::optional<unsigned> counter(std::size_t slot) const;
  [[nodiscard]] Result<void> check_rdpmc() const { return access_->check_rdpmc(); }
  [[nodiscard]] const pmu_layout& layout() const { return access_->layout(); }

 private:
  struct Slot {
    std::uint64_t config = 0;
    std::uint64_t event = 0;  ///< As the register logic takes it. 0: it wants no counter.
    /// The slot's count is this plus the total, so that it need not be written to a register.
    std::uint64_t base = 0;
    std::optional<counting::RunningTotal> total;
    bool failed_trial = false;  ///< Since it was configured.
    bool unproven = false;

    [[nodiscard]] bool waits() const { return event != 0 && !total; }
  };

  CpuSlots(std::unique_ptr<direct::PmuAccess> access, os::Kernel& clock)
      : access_(std::move(access)), clock_(&clock) {}

  [[nodiscard]] Result<std::uint64_t> event_for(std::size_t slot, std::uint64_t config) const;
  [[nodiscard]] bool is_intact(std::size_t slot) const;
  Result<void> stop(std::size_t slot);
  /// Claims counters for those of `order` that wait. Earlier ones win.
  Result<void> start(std::span<const std::size_t> order, const PerSlot<direct::CounterSet>& within);
  Result<void> start_waiting(const PerSlot<direct::CounterSet>& allowed);
  [[nodiscard]] Error why_off(std::size_t slot, direct::CounterSet allowed) const;

  std::unique_ptr<direct::PmuAccess> access_;
  os::Kernel* clock_;
  PerSlot<Slot> slots_;
  std::uint64_t overwrites_ = 0;
};

}  // namespace perftally::libpfc
