// Decodes Intel's top-down registers for a region: the slots counter, and PERF_METRICS, which has
// one byte for each category's share of the slots.
//
// The `offset` of the mmap page does not work for these two registers, because of what Linux does:
//
//   - At a context switch, a migration or a multiplexing rotation, it saves and restores both,
//     adds their growth to its totals, and rewrites the page. The registers keep counting.
//   - At any read(2), and in the NMI of an overflow, it adds their growth to its totals and zeroes
//     both. The page does not change, and neither does its lock.
//
// A reset is therefore invisible. To detect one, we add a reference counter to the group, which
// counts slots on a general counter and is never reset. The registers are used only if slots grew
// as much as the reference did. Otherwise the kernel's totals are used, scaled to the reference.
#pragma once

#include <optional>

#include "engines/perf/region/decoder.hpp"
#include "events/planning/plan.hpp"

namespace perftally::perf {

/// Makes a group's shares unavailable if they do not add up to its slots. `counts` has one count
/// for each event of `layout`.
void reject_impossible_shares(std::span<Count> counts, const perf_event::Layout& layout);

/// Returns `plan` with the reference counter as its last event. Empty without a top-down group.
std::optional<events::Plan> with_reference(const events::Plan& plan);

/// The counts of one top-down group in one record.
class TopdownReading {
 public:
  /// `slots` is the usage of the reference counter, or of the slots event if there is no reference.
  TopdownReading(const PerfRegionDecoder& decoder, std::size_t leader, const RecordView& record,
                 const Usage& slots);

  /// Whether both edges read the registers, and nothing reset them in between.
  [[nodiscard]] bool registers_held() const { return registers_held_; }
  /// `counter` is slots or one of the shares.
  [[nodiscard]] Usage usage(std::size_t counter) const;
  /// Whether the shares may be wrong by more than their resolution.
  [[nodiscard]] bool is_imprecise() const;

 private:
  [[nodiscard]] Reading total(std::size_t counter, const RawRead& edge, std::size_t outside) const;
  [[nodiscard]] Usage growth(std::size_t counter) const;
  [[nodiscard]] bool reset_and_switched() const;
  [[nodiscard]] bool switched_often() const;
  [[nodiscard]] bool shares_add_up(std::uint64_t slots) const;

  const PerfRegionDecoder& decoder_;
  std::size_t leader_;
  RecordView record_;
  Usage slots_;
  const TopdownRegisters* start_ = nullptr;  ///< Null if the start edge used read(2).
  bool registers_held_ = false;
};

}  // namespace perftally::perf
