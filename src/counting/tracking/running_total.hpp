// Follows a directly programmed counter across its wraps, by system calls.
#pragma once

#include "engines/direct/access.hpp"
#include "os/kernel.hpp"

namespace perftally::counting {

class RunningTotal {
 public:
  /// From now. `access` holds the counter; it and `clock` must outlive the total.
  /// `most_per_ns` bounds the event's rate. Both doubts below rest on it, so that a counter that
  /// was set back raises one or the other.
  static Result<RunningTotal> start(direct::PmuAccess& access, unsigned counter, os::Kernel& clock,
                                    std::uint64_t most_per_ns);

  struct Look {
    std::uint64_t total = 0;
    bool overwritten = false;  ///< Someone has reprogrammed it, or written it since the last look.
    bool may_have_lapped = false;  ///< There was time for a whole turn since the last look.
    bool unproven = false;         ///< It has never moved, and a hypervisor may filter its event.
  };
  Result<Look> look();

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
