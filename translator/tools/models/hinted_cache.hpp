// Models a set-associative cache with LRU eviction, optimised for hits.
//
// Keeping each set in LRU order would need a search on most hits, whose length the CPU mispredicts.
// So a hash table of *hints* gives each line's probable way, and a hit only records the time.
#pragma once

#include <algorithm>

#include "translator/abi/geometry.hpp"
#include "translator/support/offset_array.hpp"

namespace perftally::translator {

/// `Sizes` is a CacheGeometry, or a type that has its members as constants.
template <class Sizes>
class HintedCache {
 public:
  /// An index over the ways of all sets, from 1. Way 0 stays empty, and unused hints point to it.
  using Way = std::uint16_t;

  static constexpr std::size_t memory_for(const Sizes& geometry) {
    return 2 * (geometry.lines() + 1) * sizeof(Word) + hint_count * sizeof(Way);
  }

  /// Times are multiples of this, and the way's index is added to its time of last use. So the
  /// minimum over a set also identifies the oldest way.
  static constexpr Word tick = Word{2} * most_hinted_lines;

  HintedCache(const Sizes& geometry, Address memory, Word offset)
      : tags_{memory, offset},
        last_uses_{memory, offset + (geometry.lines() + 1) * sizeof(Word)},
        hints_{memory, offset + 2 * (geometry.lines() + 1) * sizeof(Word)},
        geometry_{geometry} {}

  /// Turns zeroed memory into an empty cache, in which only line 0 would hit.
  void number_ways() const {
    for (Word way = 0; way <= last_way(); ++way) note_use(way, 0);
  }

  /// The number by which the other functions identify a line.
  [[nodiscard]] Word line_of(Address address) const { return address >> geometry_.line_bits; }
  [[nodiscard]] Way last_way() const { return static_cast<Way>(geometry_.lines()); }

  [[nodiscard]] Word& line_in(Word way) const { return tags_[way]; }
  [[nodiscard]] Word last_use(Word way) const { return last_uses_[way]; }
  void note_use(Word way, Word time) const { last_uses_[way] = time + way; }
  /// The way that probably holds the line. It is always in the line's set, or way 0.
  [[nodiscard]] Way& hint(Word line) const { return hints_[line % hint_count]; }

  /// The way that holds the line, or else the way to evict for it.
  [[nodiscard]] Word find(Word line) const {
    const Word first = 1 + (line & (geometry_.sets - 1)) * geometry_.ways;
    const Word* const tags = opaque(&tags_[first]);
    const Word* const last_uses = tags + geometry_.lines() + 1;
#pragma GCC unroll 12
    for (Word way = 0; way < geometry_.ways; ++way) {
      if (tags[way] == line) [[unlikely]]
        return opaque(first) + way;
    }
    // Two independent chains of minima run faster.
    Word oldest[2] = {last_uses[0], last_uses[geometry_.ways - 1]};
#pragma GCC unroll 12
    for (Word way = 1; way + 1 < geometry_.ways; ++way)
      oldest[way % 2] = std::min(oldest[way % 2], last_uses[way]);
    return std::min(oldest[0], oldest[1]) % tick;
  }

  /// Puts the line in `way`, and returns whether it was there already. `now` is positive and never
  /// decreases.
  bool put(Word way, Word line, Word now) const {
    const bool was_there = line_in(way) == line;
    line_in(way) = line;
    note_use(way, now);
    hint(line) = static_cast<Way>(way);
    return was_there;
  }

 private:
  /// Large enough that frequently used lines seldom share a hint.
  static constexpr Word hint_count = 1 << 16;

  OffsetArray<Word> tags_;
  OffsetArray<Word> last_uses_;
  OffsetArray<Way> hints_;
  Sizes geometry_;
};

}  // namespace perftally::translator
