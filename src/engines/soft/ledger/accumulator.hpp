// Gives the soft engine enable, disable and intervals. The translator itself never stops counting,
// so this class keeps only the increases made while counting was on.
#pragma once

#include <vector>

#include "engines/soft/ledger/reader.hpp"

namespace perftally::soft {

/// What was counted in one interval, or in the whole run.
struct PeriodCounts {
  translator::EventCounts total{};
  std::vector<ThreadTally> threads;  ///< In the order in which they started.
  std::uint64_t counting_ns = 0;
};

class Accumulator {
 public:
  /// Takes the totals read at `now_ns`. If counting is on, adds their increase since the last call.
  void advance(const LedgerTotals& reading, std::uint64_t now_ns);
  /// Takes effect from the last advance(). Counting is off at first.
  void set_counting(bool on) { counting_ = on; }

  /// The counts since the last call. If a total has decreased, this interval gets 0 and the next
  /// interval is reduced by the difference.
  PeriodCounts interval();
  [[nodiscard]] PeriodCounts whole() const;
  /// How often each block ran while counting was on. Empty unless counting by function.
  [[nodiscard]] const BlockRunCounts& passes() const { return passes_; }

 private:
  struct Sum {
    translator::EventCounts last{};
    translator::EventCounts counted{};
    translator::EventCounts reported{};

    void advance(const translator::EventCounts& now, bool counting);
    translator::EventCounts take_unreported();
  };
  struct Thread {
    ThreadTally latest;
    Sum sum;
  };

  bool counting_ = false;
  Sum total_;
  BlockRunCounts passes_;
  BlockRunCounts last_passes_;
  std::map<std::uint64_t, Thread> threads_;
  std::uint64_t last_ns_ = 0;
  std::uint64_t counting_ns_ = 0;
  std::uint64_t reported_ns_ = 0;
};

}  // namespace perftally::soft
