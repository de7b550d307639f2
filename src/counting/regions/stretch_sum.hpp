// The running sum of one thread's stretches. A region's inclusive count is the difference between
// two moments of it, whatever the order in which regions end.
#pragma once

#include <algorithm>
#include <memory_resource>
#include <span>
#include <vector>

#include "counting/tally.hpp"

namespace perftally::counting {

class StretchSum {
 public:
  struct Moment {
    std::uint64_t serial = 0;
    std::pmr::vector<Tally> sums;  ///< One for each event.
  };

  StretchSum(std::size_t events, std::pmr::memory_resource* memory)
      : now_{0, std::pmr::vector<Tally>(events, memory)}, qualifiers_(memory) {}

  void add(std::size_t event, const Tally& tally) {
    now_.sums[event] += tally;
    if (!tally.flags.empty() || tally.usage.fault != Fault::none ||
        tally.count_gap != soft::CountGap::none) {
      note({event, tally.flags, tally.usage.fault, tally.count_gap});
    }
  }

  /// Sets `moment` to the present.
  void mark(Moment& moment) const {
    moment.serial = now_.serial;
    std::ranges::copy(now_.sums, moment.sums.begin());
  }

  /// Sets `tallies` to what has been added since `moment`.
  void since(const Moment& moment, std::span<Tally> tallies) const {
    for (std::size_t event = 0; event < tallies.size(); ++event) {
      const Tally& now = now_.sums[event];
      const Tally& then = moment.sums[event];
      tallies[event] = {.usage = {.raw = now.usage.raw - then.usage.raw,
                                  .enabled_ns = now.usage.enabled_ns - then.usage.enabled_ns,
                                  .running_ns = now.usage.running_ns - then.usage.running_ns},
                        .bias = now.bias - then.bias};
    }
    for (const auto& [what, last_seen] : qualifiers_) {
      if (last_seen <= moment.serial) continue;
      tallies[what.event] +=
          {.usage = {.fault = what.fault}, .flags = what.flags, .count_gap = what.count_gap};
    }
  }

 private:
  /// The parts of a Tally that cannot be subtracted.
  struct Qualifier {
    std::size_t event;
    Flags flags;
    Fault fault;
    soft::CountGap count_gap;
    bool operator==(const Qualifier&) const = default;
  };
  struct Seen {
    Qualifier what;
    std::uint64_t last_seen;
  };

  void note(const Qualifier& what) {
    const auto known = std::ranges::find(qualifiers_, what, &Seen::what);
    (known != qualifiers_.end() ? *known : qualifiers_.emplace_back(Seen{what})).last_seen =
        ++now_.serial;
  }

  Moment now_;
  std::pmr::vector<Seen> qualifiers_;
};

}  // namespace perftally::counting
