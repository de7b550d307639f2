// Replays a log of memory accesses through the modelled caches and TLB, and counts the misses.

#include <span>
#include <utility>

#include "translator/tools/models/hierarchy.hpp"
#include "translator/tools/models/miss_counter.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

/// Sign-extends the address, because an offset from a segment base is often negative.
Address address_in(Word record) {
  return static_cast<Address>(static_cast<std::int64_t>(record << 8) >> 8);
}
/// Drops AccessRecord::mark by loading from one byte earlier. That needs only a shift, which the
/// compiler merges with the caller's shift.
Address without_mark(const Word* record) {
  Word shifted = 0;
  __builtin_memcpy(&shifted, pointer<void>(address_of(record) - 1), sizeof shifted);
  return shifted >> 8;
}
bool is_in_user_space(Word record) { return static_cast<std::int64_t>(record << 8) >= 0; }
bool only_stores(const Word* record) {
  return reinterpret_cast<const AccessRecord*>(record)->mark == AccessRecord::only_stores;
}

template <CacheGeometry Cache>
struct Fixed {
  static constexpr Word sets = Cache.sets;
  static constexpr Word ways = Cache.ways;
  static constexpr Word line_bits = Cache.line_bits;
  static constexpr Word lines() { return Cache.lines(); }
};

/// The default geometry as compile-time constants, which halves the work.
struct UsualSizes {
  Fixed<usual_geometry.l1d> l1d;
  Fixed<usual_geometry.llc> llc;
  Fixed<usual_geometry.dtlb> dtlb;
};

template <class Sizes>
class AccessReplay {
  using Caches = Hierarchy<Sizes>;

 public:
  AccessReplay(Thread& thread, const Sizes& sizes, Address memory)
      : thread_{thread}, sizes_{sizes}, memory_{memory} {}

  [[gnu::noinline, gnu::flatten]] void replay(const Word* record, const Word* end) {
    const Caches all{sizes_, memory_};
    while ((record = replay_hits(all, record)) != end) {
      if (is_in_user_space(*record)) [[likely]] {
        use(all, record, all.l1d.line_of(without_mark(record)));
      } else if (*record >> 16 == AccessHeader::stamp >> 16) {
        record = replay_with_header(record);
      }
      ++record;
    }
    replay_last_level();
  }

 private:
  /// Replays hits, and returns the first record that is not a hit. Nearly all the time is spent
  /// here, so there is only one test. An AccessHeader and the end marker also fail that test,
  /// because they look like kernel addresses, which are never in the cache.
  [[gnu::always_inline]] static const Word* replay_hits(const Caches& all, const Word* record) {
    const auto& l1d = all.l1d;
    for (Word now = all.clock;; record += 4, now += 4 * Caches::tick) {
#pragma GCC unroll 4
      for (Word index = 0; index < 4; ++index) {
        const Word line = l1d.line_of(without_mark(record + index));
        const Word way = opaque(Word{l1d.hint(line)});
        if (l1d.line_in(way) != line) [[unlikely]] {
          all.clock = now + 4 * Caches::tick;
          return opaque(record + index);
        }
        l1d.note_use(opaque(way), now + (index + 1) * Caches::tick);
      }
    }
  }

  [[gnu::always_inline]] void use(const Caches& all, const Word* record, Word line) {
    const bool had_line = all.use(line, (events_ & tlb_events) != 0, [&] {
      // An instruction that loads and stores misses at its load.
      only_stores(record) ? dtlb_store_misses_.add(record) : dtlb_misses_.add(record);
    });
    if (had_line) return;
    waiting_[waiting_count_].record = record;
    waiting_[waiting_count_].line = line << sizes_.l1d.line_bits;
    if (++waiting_count_ == std::size(waiting_)) [[unlikely]]
      replay_last_level();
  }

  /// Replays the waiting first-level misses in the last level. The model's tags are seldom in the
  /// real CPU's cache, so they are prefetched for many misses at once.
  [[gnu::noinline, gnu::flatten]] void replay_last_level() {
    const Caches all{sizes_, memory_};
    const std::span misses{waiting_, std::exchange(waiting_count_, 0)};
    for (const Miss& miss : misses) l1d_misses_.add(miss.record);
    if ((events_ & 1 << llc_misses) == 0) return;
    std::size_t left = 0;
    for (const Miss miss : misses) {
      misses[left] = miss;
      left += all.llc.make_newest(miss.line, misses[left].displaced) ? 1U : 0U;
    }
    for (const Miss& miss : misses.first(left)) all.llc.prefetch(miss.line);
    for (const Miss& miss : misses.first(left))
      llc_misses_.add(miss.record, !all.llc.take_from_older(miss.line, miss.displaced));
  }

  /// Accesses every cache line from address `first` to address `last`, upwards or downwards.
  [[gnu::noinline, gnu::flatten]] void touch(const Word* record, Address first, Address last) {
    if (((first | last) >> 55) != 0) return;  // It will fault.
    const Caches all{sizes_, memory_};
    const Word step = first <= last ? 1 : ~Word{0};
    for (Word line = all.l1d.line_of(first);; line += step) {
      if (!all.hits_by_hint(line)) use(all, record, line);
      if (line == all.l1d.line_of(last)) break;
    }
  }

  Address base_of(Segment segment) {
    Address& base = segment_bases_[static_cast<int>(segment)];
    if (base == 0 && segment != Segment::flat) base = segment_base(thread_, segment);
    return base;
  }

  /// Replays a record that has an AccessHeader. Returns its last word.
  [[gnu::noinline]] const Word* replay_with_header(const Word* record) {
    const AccessHeader header = AccessHeader::in(*record++);
    const Address base = base_of(header.segment);
    const Address first = base + address_in(*record);
    if (header.form == AccessHeader::single) {
      touch(record, first, first);
      return record;
    }
    if (header.form == AccessHeader::run) {
      const Address end = base + address_in(record[1]);
      if (end > first) touch(record, first, end - 1);
      if (end < first) touch(record, first, end + header.count);
      return record + 1;
    }
    for (unsigned lane = 0; lane < header.count; ++lane) {
      const auto* narrow = reinterpret_cast<const std::int32_t*>(record + 1);
      const Word index = header.wide_indices ? record[1 + lane] : static_cast<Word>(narrow[lane]);
      const Address address = first + (index << header.scale_bits);
      touch(record, address, address);
    }
    return record + AccessHeader::words_per_vector;
  }

  Thread& thread_;
  const Sizes sizes_;
  const Address memory_;
  const unsigned events_ = active_models;
  Address segment_bases_[3] = {};
  /// First-level misses that have not been replayed in the last level yet.
  struct Miss {
    const Word* record;
    Address line;
    std::uint32_t displaced;
  } waiting_[96];
  std::size_t waiting_count_ = 0;
  MissCounter<l1d_misses> l1d_misses_{thread_};
  MissCounter<llc_misses> llc_misses_{thread_};
  MissCounter<dtlb_misses> dtlb_misses_{thread_};
  MissCounter<dtlb_store_misses> dtlb_store_misses_{thread_};
};

}  // namespace

std::size_t memory_for_caches(const Geometry& geometry) {
  return Hierarchy<Geometry>::memory_for(geometry);
}

void prepare_caches(const Geometry& geometry, Address caches) {
  Hierarchy{geometry, caches}.number_ways();
}

void start_tlb(const Geometry& geometry, Address caches) {
  Hierarchy{geometry, caches}.forget_hints();
}

void replay_accesses(Thread& thread, Address caches, const Word* first, Word* end) {
  const Geometry& geometry = model_geometry;
  const bool is_usual = geometry.l1d == usual_geometry.l1d && geometry.llc == usual_geometry.llc &&
                        geometry.dtlb == usual_geometry.dtlb;
  *end = AccessHeader::stamp;
  is_usual ? AccessReplay{thread, UsualSizes{}, caches}.replay(first, end)
           : AccessReplay{thread, geometry, caches}.replay(first, end);
}

}  // namespace perftally::translator
