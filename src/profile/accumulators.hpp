// Small helpers for adding up samples, used by the builders of tables and call trees.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "profile/symbols/symbolizer.hpp"

namespace perftally::profile {

struct SampleTotals {
  std::uint64_t samples = 0;
  std::uint64_t weight = 0;  ///< The sum of the samples' periods.

  void add(std::uint64_t period) {
    ++samples;
    weight += period;
  }
};

/// Gives each distinct pair of ids a number. It is called for every frame of every sample, so it is
/// a flat hash table that allocates no nodes.
class PairIndex {
 public:
  /// Returns the pair's number. New pairs are numbered 0, 1, 2 and so on.
  std::uint32_t operator()(std::uint32_t first, std::uint32_t second) {
    if (size_ >= slots_.size() / 4 * 3) grow();
    Slot& slot = find(first, second);
    if (slot.number == vacant) slot = {first, second, size_++};
    return slot.number;
  }

 private:
  static constexpr std::uint32_t vacant = UINT32_MAX;

  struct Slot {
    std::uint32_t first = 0;
    std::uint32_t second = 0;
    std::uint32_t number = vacant;
  };

  Slot& find(std::uint32_t first, std::uint32_t second) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    const std::size_t mask = slots_.size() - 1;
    const std::uint64_t hash = ((first * golden_ratio) ^ second) * golden_ratio;
    for (std::size_t at = hash >> std::countl_zero(mask);; at = (at + 1) & mask) {
      Slot& slot = slots_[at];
      if (slot.number == vacant || (slot.first == first && slot.second == second)) return slot;
    }
  }

  void grow() {
    std::vector<Slot> old(slots_.empty() ? 16 : slots_.size() * 2);
    old.swap(slots_);
    for (const Slot& slot : old) {
      if (slot.number != vacant) find(slot.first, slot.second) = slot;
    }
  }

  std::vector<Slot> slots_;
  std::uint32_t size_ = 0;
};

/// Caches the table rows or tree labels of each site, so that its frames are examined only once.
class SiteCache {
 public:
  /// Returns the ids that a site counts towards, valid until the next call. For a new site,
  /// `append` is called to push at least one id onto the vector that it is given.
  template <class Append>
  std::span<const std::uint32_t> ids(const CodeSite& site, Append append) {
    if (site.id >= runs_.size()) runs_.resize(site.id + 1);
    Run& run = runs_[site.id];
    if (run.size == 0) {
      run.first = static_cast<std::uint32_t>(ids_.size());
      append(ids_);
      run.size = static_cast<std::uint32_t>(ids_.size()) - run.first;
    }
    return {ids_.data() + run.first, run.size};
  }

 private:
  struct Run {
    std::uint32_t first = 0;
    std::uint32_t size = 0;
  };

  std::vector<Run> runs_;
  std::vector<std::uint32_t> ids_;
};

}  // namespace perftally::profile
