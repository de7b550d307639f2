// The running sum of all of one thread's segments (see thread_regions.hpp). A region's inclusive
// count is the difference between two snapshots of this sum, in whatever order regions end.
#pragma once

#include <algorithm>
#include <memory_resource>
#include <span>
#include <vector>

#include "counting/record_interpreter.hpp"

namespace perftally::counting {

class SegmentSum {
 public:
  struct Snapshot {
    std::uint64_t serial = 0;
    std::pmr::vector<RegionUsage> sums;  ///< One for each event.
  };

  SegmentSum(std::size_t events, std::pmr::memory_resource* memory)
      : now_{0, std::pmr::vector<RegionUsage>(events, memory)}, qualifiers_(memory) {}

  void add(std::size_t event, const RegionUsage& usage) {
    now_.sums[event] += usage;
    if (!usage.flags.empty() || usage.usage.fault != Fault::none ||
        usage.count_gap != CountGap::none) {
      note({event, usage.flags, usage.usage.fault, usage.count_gap});
    }
  }

  void mark(Snapshot& snapshot) const {
    snapshot.serial = now_.serial;
    std::ranges::copy(now_.sums, snapshot.sums.begin());
  }

  /// Sets `usages` to what has been added since `snapshot`.
  void since(const Snapshot& snapshot, std::span<RegionUsage> usages) const {
    for (std::size_t event = 0; event < usages.size(); ++event) {
      const RegionUsage& now = now_.sums[event];
      const RegionUsage& then = snapshot.sums[event];
      usages[event] = {.usage = {.raw = now.usage.raw - then.usage.raw,
                                 .enabled_ns = now.usage.enabled_ns - then.usage.enabled_ns,
                                 .running_ns = now.usage.running_ns - then.usage.running_ns},
                       .bias = now.bias - then.bias};
    }
    for (const auto& [what, last_seen] : qualifiers_) {
      if (last_seen <= snapshot.serial) continue;
      usages[what.event] +=
          {.usage = {.fault = what.fault}, .flags = what.flags, .count_gap = what.count_gap};
    }
  }

 private:
  /// The parts of a RegionUsage that cannot be subtracted. For each distinct value we keep the
  /// serial at which it last occurred.
  struct Qualifier {
    std::size_t event;
    Flags flags;
    Fault fault;
    CountGap count_gap;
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

  Snapshot now_;
  std::pmr::vector<Seen> qualifiers_;
};

}  // namespace perftally::counting
