// Models a set-associative cache with LRU eviction, by keeping each set in order of use. It needs
// less memory than a HintedCache, which makes it faster for a large cache.
#pragma once

#include <bit>
#include <utility>

#include "translator/support/system.hpp"

namespace perftally::translator {

/// `Sizes` is a CacheGeometry, or a type that has its members as constants.
template <class Sizes>
class OrderedCache {
 public:
  /// 32 bits, so that 16 tags fit in one cache line of the real CPU. That is enough for a 47-bit
  /// address if sets times line size exceeds 32 KiB.
  using Tag = std::uint32_t;

  static constexpr std::size_t memory_for(const Sizes& geometry) {
    return (geometry.lines() + geometry.sets) * sizeof(Tag);
  }

  /// Zeros in `memory` are an empty cache.
  OrderedCache(const Sizes& geometry, Address memory)
      : older_{pointer<Tag>(memory)}, newest_{older_ + geometry.lines()}, geometry_{geometry} {}

  /// For count_last_level_misses(), which keeps other tags there.
  [[nodiscard]] Tag* memory() const { return older_; }

  // An access takes two steps, so that a batch of accesses can prefetch between them.

  /// Step one. False if the line was already the newest of its set, and needs no second step.
  bool make_newest(Address address, Tag& displaced) const {
    displaced = std::exchange(newest_[set_of(address)], tag_of(address));
    return displaced != tag_of(address);
  }

  void prefetch(Address address) const { __builtin_prefetch(older_of(address)); }

  /// Step two. False for a miss. Each line that the search passes becomes one place older.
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
  Tag* newest_;  ///< Each set's newest tag. Most hits are on these, so they are kept together.
  Sizes geometry_;
};

}  // namespace perftally::translator
