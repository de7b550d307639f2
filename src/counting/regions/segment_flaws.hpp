// The flags and faults of all of one thread's segments (see thread_regions.hpp). They cannot be
// subtracted like counts, so for each distinct flaw we keep the time at which it last occurred.
#pragma once

#include <algorithm>
#include <memory_resource>
#include <span>
#include <vector>

#include "engines/region_counter.hpp"

namespace perftally::counting {

class SegmentFlaws {
 public:
  /// The parts of a RegionUsage that are not numbers.
  struct Flaw {
    Flags flags;
    Fault fault = Fault::none;
    CountGap count_gap = CountGap::none;

    static Flaw of(const RegionUsage& usage) {
      return {usage.flags, usage.usage.fault, usage.count_gap};
    }
    [[nodiscard]] RegionUsage as_usage() const {
      return {.usage = {.fault = fault}, .flags = flags, .count_gap = count_gap};
    }
    bool operator==(const Flaw&) const = default;
  };

  explicit SegmentFlaws(std::pmr::memory_resource* memory) : seen_(memory) {}

  /// A clock that advances with each flaw.
  [[nodiscard]] std::uint64_t now() const { return now_; }

  void note(std::size_t event, const Flaw& flaw) {
    const auto known = std::ranges::find_if(
        seen_, [&](const Seen& one) { return one.event == event && one.flaw == flaw; });
    (known != seen_.end() ? *known : seen_.emplace_back(Seen{event, flaw})).last_seen = ++now_;
  }

  /// Adds the flaws that were noted after `time` to `usages`, which has one element for each event.
  void add_since(std::uint64_t time, std::span<RegionUsage> usages) const {
    for (const Seen& one : seen_) {
      if (one.last_seen > time) usages[one.event] += one.flaw.as_usage();
    }
  }

 private:
  struct Seen {
    std::size_t event = 0;
    Flaw flaw;
    std::uint64_t last_seen = 0;
  };

  std::uint64_t now_ = 0;
  std::pmr::vector<Seen> seen_;
};

}  // namespace perftally::counting
