// The translator counts all the time. This keeps what it counted while counting was on, and cuts
// that into intervals.
#pragma once

#include <vector>

#include "engines/soft/ledger/reader.hpp"

namespace perftally::soft {

/// What was counted over a span of time.
struct PeriodCounts {
  translator::EventCounts total{};
  std::vector<ThreadTally> threads;  ///< In the order of their births.
  std::uint64_t counting_ns = 0;
};

class Accumulator {
 public:
  /// Takes in a reading, made at `now_ns`. What it adds is kept if counting is on.
  void advance(const LedgerTotals& reading, std::uint64_t now_ns);
  /// From the last reading on. Counting starts off.
  void set_counting(bool on) { counting_ = on; }

  /// Since the last call. A reading that steps back gives 0, and the next interval makes up for it.
  PeriodCounts interval();
  [[nodiscard]] PeriodCounts whole() const;
  /// What the whole is made of, when counting by function.
  [[nodiscard]] const Passes& passes() const { return passes_; }

 private:
  struct Dial {
    translator::EventCounts last{};
    translator::EventCounts counted{};
    translator::EventCounts reported{};

    void advance(const translator::EventCounts& now, bool counting);
    translator::EventCounts take_unreported();
  };
  struct Thread {
    ThreadTally latest;
    Dial dial;
  };

  bool counting_ = false;
  Dial total_;
  Passes passes_;
  Passes last_passes_;
  std::map<std::uint64_t, Thread> threads_;
  std::uint64_t last_ns_ = 0;
  std::uint64_t counting_ns_ = 0;
  std::uint64_t reported_ns_ = 0;
};

}  // namespace perftally::soft
