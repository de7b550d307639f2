// A set-associative cache that keeps each set in the order of use, and evicts the last.
// It takes less of the real cache than a HintedCache, which is what counts for a large one.
#pragma once

#include <bit>
#include <utility>

#include "translator/support/system.hpp"

namespace perftally::translator {

/// `Sizes` is a CacheGeometry, or a type that has its members as constants.
template <class Sizes>
class OrderedCache {
 public:
  /// So that 16 ways fit one real line. It holds all of a 47-bit address if a way is over 32 KiB.
  using Tag = std::uint32_t;

  static constexpr std::size_t memory_for(const Sizes& geometry) {
    return (geometry.lines() + geometry.sets) * sizeof(Tag);
  }

  /// Zeros in `memory` are an empty cache.
  OrderedCache(const Sizes& geometry, Address memory)
      : older_{pointer<Tag>(memory)}, newest_{older_ + geometry.lines()}, geometry_{geometry} {}

  // To use a line takes two steps. The first can be taken for many lines before the second.

  /// False if it was the newest of its set already, and no second step is needed.
  bool make_newest(Address address, Tag& displaced) const {
    displaced = std::exchange(newest_[set_of(address)], tag_of(address));
    return displaced != tag_of(address);
  }

  void prefetch(Address address) const { __builtin_prefetch(older_of(address)); }

  /// False for a miss. The search moves each line that it passes down by one.
  [[nodiscard]] bool take_from_older(Address address, Tag displaced) const {
    Tag* const ways = older_of(address);
    const Tag tag = tag_of(address);
#pragma GCC unroll 15
    for (Word way = 0; way + 1 < geometry_.ways; ++way) {
      displaced = std::exchange(ways[way], displaced);
      if (displaced == tag) return true;
    }
    return false;
  }

 private:
  [[nodiscard]] Tag tag_of(Address address) const {
    return static_cast<Tag>(address >> geometry_.line_bits >> std::countr_zero(geometry_.sets)) + 1;
  }
  [[nodiscard]] Word set_of(Address address) const {
    return address >> geometry_.line_bits & (geometry_.sets - 1);
  }
  [[nodiscard]] Tag* older_of(Address address) const {
    return older_ + set_of(address) * geometry_.ways;
  }

  Tag* older_;
  Tag* newest_;  ///< Of each set. Most hits are there, so they lie together.
  Sizes geometry_;
};

}  // namespace perftally::translator
