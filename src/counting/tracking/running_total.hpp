// Extends a counter of the direct engine to 64 bits, by reading it through system calls.
#pragma once

#include "engines/direct/access.hpp"
#include "os/kernel.hpp"

namespace perftally::counting {

class RunningTotal {
 public:
  /// Starts at 0. `access` must have claimed the counter, and both it and `clock` must outlive the
  /// total. `most_per_ns` is the event's highest possible rate. If someone lowers the counter, it
  /// looks like a wrap, and read() reports either `overwritten` or `may_have_wrapped`.
  static Result<RunningTotal> start(direct::PmuAccess& access, unsigned counter, os::Kernel& clock,
                                    std::uint64_t most_per_ns);

  struct Observation {
    std::uint64_t total = 0;
    bool overwritten = false;       ///< Someone else changed the counter since the last read.
    bool may_have_wrapped = false;  ///< Enough time for a full wrap passed since the last read.
    bool unproven = false;          ///< The counter never moved; a hypervisor may filter it.
  };
  Result<Observation> read();

  [[nodiscard]] unsigned counter() const { return counter_; }
  [[nodiscard]] std::uint64_t mask() const { return pmu_mask(&access_->layout(), counter_); }

 private:
  RunningTotal(direct::PmuAccess& access, unsigned counter, os::Kernel& clock,
               std::uint64_t most_per_ns)
      : access_(&access), clock_(&clock), counter_(counter), most_per_ns_(most_per_ns) {}

  direct::PmuAccess* access_;
  os::Kernel* clock_;
  unsigned counter_;
  std::uint64_t most_per_ns_;
  std::uint64_t first_ = 0;
  std::uint64_t extended_ = 0;
  std::uint64_t before_last_ns_ = 0;
};

}  // namespace perftally::counting
