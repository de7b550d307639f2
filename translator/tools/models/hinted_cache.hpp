// A set-associative cache that evicts the line which was used longest ago.
//
// Keeping each set in order would take a search at most hits, and the CPU would mispredict how
// far that goes. So a table of hints leads straight to a line's way, and a hit only notes the time.
#pragma once

#include <algorithm>

#include "translator/abi/geometry.hpp"
#include "translator/support/offset_array.hpp"

namespace perftally::translator {

/// `Sizes` is a CacheGeometry, or a type that has its members as constants.
template <class Sizes>
class HintedCache {
 public:
  /// Numbers the ways of all sets, from 1. Way 0 stays empty, and is where hints lead at first.
  using Way = std::uint16_t;

  static constexpr std::size_t memory_for(const Sizes& geometry) {
    return 2 * (geometry.lines() + 1) * sizeof(Word) + hint_count * sizeof(Way);
  }

  /// Times are multiples of this, and a way's last use has its number added. So the least of a
  /// set's says which way is the oldest.
  static constexpr Word tick = Word{2} * most_hinted_lines;

  HintedCache(const Sizes& geometry, Address memory, Word offset)
      : tags_{memory, offset},
        last_uses_{memory, offset + (geometry.lines() + 1) * sizeof(Word)},
        hints_{memory, offset + 2 * (geometry.lines() + 1) * sizeof(Word)},
        geometry_{geometry} {}

  /// Makes an empty cache of zeros. Only line 0 would hit in it.
  void number_ways() const {
    for (Word way = 0; way <= last_way(); ++way) note_use(way, 0);
  }

  /// Lines go by these numbers.
  [[nodiscard]] Word line_of(Address address) const { return address >> geometry_.line_bits; }
  [[nodiscard]] Way last_way() const { return static_cast<Way>(geometry_.lines()); }

  [[nodiscard]] Word& line_in(Word way) const { return tags_[way]; }
  [[nodiscard]] Word last_use(Word way) const { return last_uses_[way]; }
  void note_use(Word way, Word time) const { last_uses_[way] = time + way; }
  /// Where the line probably is. That is a way of its own set, or way 0.
  [[nodiscard]] Way& hint(Word line) const { return hints_[line % hint_count]; }

  /// The way that holds the line, or else the one that is to make room for it.
  [[nodiscard]] Word find(Word line) const {
    const Word first = 1 + (line & (geometry_.sets - 1)) * geometry_.ways;
    const Word* const tags = opaque(&tags_[first]);
    const Word* const last_uses = tags + geometry_.lines() + 1;
#pragma GCC unroll 12
    for (Word way = 0; way < geometry_.ways; ++way) {
      if (tags[way] == line) [[unlikely]]
        return opaque(first) + way;
    }
    Word oldest[2] = {last_uses[0], last_uses[geometry_.ways - 1]};  // Two chains, half as long.
#pragma GCC unroll 12
    for (Word way = 1; way + 1 < geometry_.ways; ++way)
      oldest[way % 2] = std::min(oldest[way % 2], last_uses[way]);
    return std::min(oldest[0], oldest[1]) % tick;
  }

  /// False if the line was not there already. `now` is above 0, and never goes back.
  bool put(Word way, Word line, Word now) const {
    const bool was_there = line_in(way) == line;
    line_in(way) = line;
    note_use(way, now);
    hint(line) = static_cast<Way>(way);
    return was_there;
  }

 private:
  /// Enough that busy lines seldom share one.
  static constexpr Word hint_count = 1 << 16;

  OffsetArray<Word> tags_;
  OffsetArray<Word> last_uses_;
  OffsetArray<Way> hints_;
  Sizes geometry_;
};

}  // namespace perftally::translator
