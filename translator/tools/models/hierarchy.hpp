// Models the memory hierarchy: a first-level cache, a last-level cache and a TLB.
//
// For speed, a first-level hit does not update the TLB. Instead each first-level line is *tied* to
// the TLB entry of its page. The entry's time of last use is updated from its tied lines only when
// one of those lines is evicted, or when the entry itself is about to be evicted.
#pragma once

#include <span>

#include "translator/tools/models/access_records.hpp"
#include "translator/tools/models/hinted_cache.hpp"
#include "translator/tools/models/ordered_cache.hpp"

namespace perftally::translator {

/// `Sizes` is a Geometry, or a type whose caches have their sizes as constants.
template <class Sizes>
class Hierarchy {
  using FirstLevel = HintedCache<decltype(Sizes::l1d)>;
  using Tlb = HintedCache<decltype(Sizes::dtlb)>;
  using LastLevel = OrderedCache<decltype(Sizes::llc)>;

 public:
  static constexpr Word tick = FirstLevel::tick;

  static constexpr std::size_t memory_for(const Sizes& geometry) {
    return offset_of_llc(geometry) + LastLevel::memory_for(geometry.llc);
  }

  Hierarchy(const Sizes& geometry, Address memory)
      : clock{*pointer<Word>(memory)},
        l1d{geometry.l1d, memory, offset_of_l1d(geometry)},
        llc{geometry.llc, memory + offset_of_llc(geometry)},
        sizes_{geometry},
        dtlb_{geometry.dtlb, memory, offset_of_dtlb(geometry)},
        page_of_{memory, sizeof clock},
        tied_lines_{memory, (geometry.l1d.lines() + 2) * sizeof(Word)} {}

  /// Turns zeroed memory into empty caches.
  void number_ways() const {
    l1d.number_ways();
    dtlb_.number_ways();
  }

  /// Sends the next use of each line down the slow path, which ties the line to a TLB entry. Needed
  /// when the TLB model is turned on after the cache model.
  void forget_hints() const {
    for (Word way = 0; way <= l1d.last_way(); ++way) l1d.hint(l1d.line_in(way)) = 0;
  }

  /// The fast path. If the line's hint is right, records the use and returns true.
  [[nodiscard]] bool hits_by_hint(Word line) const {
    const Word way = l1d.hint(line);
    if (l1d.line_in(way) != line) return false;
    l1d.note_use(way, clock += tick);
    return true;
  }

  /// The slow path. False if the first level misses; the caller then looks in the last level.
  template <class Callback>
  [[nodiscard]] bool use(Word line, bool with_tlb, Callback on_tlb_miss) const {
    const Word now = clock += tick;
    const Word way = opaque(l1d.find(line));
    if (!with_tlb) return l1d.put(way, line, now);
    untie(way);
    const bool had_line = l1d.put(way, line, now);
    // Add 1 because an empty entry holds 0, and with large pages a program can use page 0.
    const Word page = (opaque(line) >> (sizes_.dtlb.line_bits - sizes_.l1d.line_bits)) + 1;
    Word entry = opaque(Word{dtlb_.hint(page)});
    if (dtlb_.line_in(entry) == page) [[likely]] {
      dtlb_.note_use(entry, now);  // So that an entry with tied lines is seldom evicted.
    } else {
      entry = search_entry(sizes_, address_of(&clock), page);
      if (!dtlb_.put(entry, page, now)) on_tlb_miss();
    }
    page_of_[opaque(way)] = entry;
    ++tied_lines_[entry];
    return had_line;
  }

  // The first level has a second form, for keep_first_level_misses(). No line is tied while that is
  // in use, so each access goes to the TLB.

  [[nodiscard]] Word* ordered_l1d() const {
    return pointer<Word>(address_of(llc.memory()) - page_size);
  }

  void put_l1d_in_order() const {
    const Word ways = sizes_.l1d.ways;
    for (Word way = 1; way <= l1d.last_way(); ++way) {
      untie(way);
      const Word first = (way - 1) / ways * ways;
      Word newer = 0;
      for (Word other = first + 1; other <= first + ways; ++other)
        newer += l1d.last_use(other) > l1d.last_use(way) ? 1U : 0U;
      ordered_l1d()[first + newer] = l1d.line_in(way) << sizes_.l1d.line_bits;
    }
  }

  void take_l1d_from_order() const {
    for (Word way = l1d.last_way(); way != 0; --way) {
      l1d.line_in(way) = l1d.line_of(ordered_l1d()[way - 1]);
      l1d.note_use(way, clock += tick);
    }
    forget_hints();
  }

  /// Sends each access record to the TLB alone.
  template <class Callback>
  void use_pages(std::span<const Word> records, Callback on_miss) const {
    Word now = clock;
#pragma GCC unroll 4
    for (const Word& record : records) {
      now += tick;
      const Word page = dtlb_.line_of(without_mark(&record)) + 1;
      const Word entry = opaque(Word{dtlb_.hint(page)});
      if (dtlb_.line_in(entry) == page) [[likely]] {
        dtlb_.note_use(opaque(entry), now);
      } else if (!dtlb_.put(dtlb_.find(page), page, now)) {
        on_miss(record);
      }
    }
    clock = now;
  }

  Word& clock;
  const FirstLevel l1d;
  const LastLevel llc;

 private:
  static constexpr std::size_t offset_of_l1d(const Sizes& geometry) {
    return (geometry.l1d.lines() + geometry.dtlb.lines() + 3) * sizeof(Word);
  }
  static constexpr std::size_t offset_of_dtlb(const Sizes& geometry) {
    return offset_of_l1d(geometry) + FirstLevel::memory_for(geometry.l1d);
  }
  static constexpr std::size_t offset_of_llc(const Sizes& geometry) {
    return page_ceiling(offset_of_dtlb(geometry) + Tlb::memory_for(geometry.dtlb)) + page_size;
  }

  /// Passes the line's last use on to its TLB entry, and ties the line to the dummy entry 0.
  void untie(Word way) const {
    const Word entry = opaque(page_of_[way]);
    dtlb_.note_use(entry, std::max(dtlb_.last_use(entry), l1d.last_use(way)) & -tick);
    --tied_lines_[entry];
    page_of_[way] = 0;
  }

  /// Finds the page's TLB entry, or the entry to evict. It is static so that the caller's members
  /// can stay in registers or be constants.
  [[gnu::noinline, gnu::flatten]] static Word search_entry(const Sizes& sizes, Address memory,
                                                           Word page) {
    const Hierarchy all{sizes, memory};
    for (;;) {
      const Word entry = all.dtlb_.find(page);
      if (all.dtlb_.line_in(entry) == page || all.tied_lines_[entry] == 0) return entry;
      for (Word way = 0; way <= all.l1d.last_way(); ++way) {
        if (all.page_of_[way] != entry) continue;
        all.untie(way);
        all.l1d.hint(all.l1d.line_in(way)) = 0;
      }
    }
  }

  const Sizes& sizes_;
  const Tlb dtlb_;
  OffsetArray<Word> page_of_;     ///< For each first-level way, the entry that it is tied to.
  OffsetArray<Word> tied_lines_;  ///< For each TLB entry, how many lines are tied to it.
};

}  // namespace perftally::translator
