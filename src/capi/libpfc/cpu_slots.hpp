// libpfc's seven slots on one CPU, and the hardware counters that are assigned to them.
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
  /// Fails if the direct engine cannot claim counters here.
  static Result<CpuSlots> open(int cpu, os::Processors& processors, os::Kernel& clock);

  /// Gives a slot a new PFC_CFG. If that differs from the running one, the slot is off until
  /// place().
  Result<void> configure(std::size_t slot, std::uint64_t config);
  /// Assigns counters to the newly configured slots, and starts them. PFCSTART and PFCEND read the
  /// same counter for a slot on every CPU, so `tied` gives the counters that other CPUs already
  /// use. A slot that gets no counter is left off, and the result gives the reason.
  PerSlot<std::optional<Error>> place(const PerSlot<std::optional<unsigned>>& tied);

  /// 0 if the slot is off, or if someone else has reprogrammed its counter.
  [[nodiscard]] std::uint64_t config(std::size_t slot) const;
  /// A slot's count is kept while the slot is off, and across a new configuration.
  Result<std::uint64_t> count(std::size_t slot);
  Result<void> set_count(std::size_t slot, std::uint64_t count);
  /// Reads all counters. Returns how often so far a counter was found changed by someone else.
  std::uint64_t overwrites();
  /// Whether a slot's event had never been seen to count in this VM, as of the slot's last count().
  [[nodiscard]] bool has_unproven() const;

  [[nodiscard]] std::optional<unsigned> counter(std::size_t slot) const;
  [[nodiscard]] Result<void> check_rdpmc() const { return access_->check_rdpmc(); }
  [[nodiscard]] const pmu_layout& layout() const { return access_->layout(); }

 private:
  struct Slot {
    std::uint64_t config = 0;
    std::uint64_t event = 0;  ///< The event-select value, or 0 if the slot needs no counter.
    /// The slot's count is `base` plus `total`, so that set_count() need not write a register.
    std::uint64_t base = 0;
    std::optional<counting::RunningTotal> total;
    bool failed_trial = false;  ///< The event failed the kernel module's test since configure().
    bool unproven = false;

    [[nodiscard]] bool waits() const { return event != 0 && !total; }
  };

  CpuSlots(std::unique_ptr<direct::PmuAccess> access, os::Kernel& clock)
      : access_(std::move(access)), clock_(&clock) {}

  [[nodiscard]] Result<std::uint64_t> event_for(std::size_t slot, std::uint64_t config) const;
  [[nodiscard]] bool is_intact(std::size_t slot) const;
  Result<void> stop(std::size_t slot);
  /// Claims counters for the waiting slots. Slots that come earlier in `order` have priority.
  Result<void> start(std::span<const std::size_t> order, const PerSlot<direct::CounterSet>& within);
  Result<void> start_waiting(const PerSlot<direct::CounterSet>& allowed);
  [[nodiscard]] Error why_off(std::size_t slot, direct::CounterSet allowed) const;

  std::unique_ptr<direct::PmuAccess> access_;
  os::Kernel* clock_;
  PerSlot<Slot> slots_;
  std::uint64_t overwrites_ = 0;
};

}  // namespace perftally::libpfc
