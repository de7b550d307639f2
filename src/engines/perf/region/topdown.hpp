// Intel's top-down in a region: the slots counter, and PERF_METRICS with a byte for each share.
//
// The mmap page's offset is of no use for these two. What Linux does to them:
//
//   A switch, a migration, a turn   Saves and restores both, adds their growth to the totals, and
//                                   rewrites the page. The registers go on as if nothing happened.
//   read(2), by anyone              Adds their growth to the totals and zeroes both. The page
//   An overflow's NMI               stays as it was, even its lock.
//
// So nothing that the kernel shows tells of a reset. The group therefore gets a witness: the same
// slots on a general counter, which no reset touches. The registers count only if slots grew as
// the witness did. Otherwise the kernel's totals do, and those are held against the witness too.
#pragma once

#include <optional>

#include "engines/perf/region/decoder.hpp"
#include "events/planning/plan.hpp"

namespace perftally::perf {

/// A share is known to 1/255 of the slots since the last reset. Up to this many, that is less
/// than the edges themselves cost, and a reset is not worth its system call.
constexpr std::uint64_t slots_worth_a_reset = 32'768;

/// Makes a group's shares unavailable if they do not add up to its slots. `counts` go with the
/// layout's events.
void reject_impossible_shares(std::span<Count> counts, const perf_event::Layout& layout);

/// `plan` with the witness as its last event. Empty when it has no top-down group.
std::optional<events::Plan> with_witness(const events::Plan& plan);

/// One top-down group's part of a record.
class TopdownSpan {
 public:
  /// `slots` is what the witness counted, or the kernel if there is no witness.
  TopdownSpan(const RegionDecoder& decoder, std::size_t leader, Record record, const Usage& slots);

  /// Both edges read the registers, and nothing reset them in between.
  [[nodiscard]] bool registers_held() const { return registers_held_; }
  /// Of slots, or of one of the shares.
  [[nodiscard]] Usage usage(std::size_t counter) const;
  /// The shares may be off by more than their resolution.
  [[nodiscard]] bool doubtful() const;

 private:
  [[nodiscard]] Reading total(std::size_t counter, const Sample& edge, std::size_t outside) const;
  [[nodiscard]] Usage growth(std::size_t counter) const;
  [[nodiscard]] bool reset_and_switched() const;
  [[nodiscard]] bool switched_often() const;
  [[nodiscard]] bool shares_add_up(std::uint64_t slots) const;

  const RegionDecoder& decoder_;
  std::size_t leader_;
  Record record_;
  Usage slots_;
  const Registers* start_ = nullptr;  ///< Null when that edge used read(2).
  bool registers_held_ = false;
};

}  // namespace perftally::perf
