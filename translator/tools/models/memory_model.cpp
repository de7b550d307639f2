// Replays a log of memory accesses through the modelled caches and TLB, and counts the misses.

#include <span>
#include <utility>

#include "translator/tools/models/access_records.hpp"
#include "translator/tools/models/hierarchy.hpp"
#include "translator/tools/models/miss_counter.hpp"
#include "translator/x86_64/instrumentation/vector_kernels.hpp"

namespace perftally::translator {
namespace {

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

  /// Returns the number of first-level misses.
  [[gnu::noinline, gnu::flatten]] Word replay(const Word* record, const Word* end) {
    const Caches all{sizes_, memory_};
    while ((record = replay_hits(all, record)) != end) {
      if (is_in_user_space(*record)) [[likely]] {
        use(all, record, all.l1d.line_of(without_mark(record)));
      } else if (is_header(*record)) {
        record = replay_with_header(record);
      }
      ++record;
    }
    replay_last_level();
    return l1d_misses_.sum();
  }

 private:
  /// Replays hits, and returns the first record that is not a hit. Nearly all the time is spent
  /// here, so there is only one test. An AccessHeader and the end marker also fail that test,
  /// because they look like kernel addresses, which are never in the cache.
  [[gnu::always_inline]] static const Word* replay_hits(const Caches& all, const Word* record) {
    const auto& l1d = all.l1d;
    constexpr Word unrolled = 8;
    for (Word now = all.clock;; record += unrolled, now += unrolled * Caches::tick) {
#pragma GCC unroll 8
      for (Word index = 0; index < unrolled; ++index) {
        const Word line = l1d.line_of(without_mark(record + index));
        const Word way = opaque(Word{l1d.hint(line)});
        if (l1d.line_in(way) != line) [[unlikely]] {
          all.clock = now + unrolled * Caches::tick;
          return opaque(record + index);
        }
        l1d.note_use(opaque(way), now + (index + 1) * Caches::tick);
      }
    }
  }

  [[gnu::always_inline]] void use(const Caches& all, const Word* record, Word line) {
    if (line == 0) return;  // It will fault, and the caches use 0 for an empty way.
    const bool had_line = all.use(line, (events_ & tlb_events) != 0, [&] {
      // An instruction that loads and stores misses at its load.
      only_stores(*record) ? dtlb_store_misses_.add(record) : dtlb_misses_.add(record);
    });
    if (had_line) return;
    waiting_records_[waiting_count_] = record;
    waiting_[waiting_count_] = line << sizes_.l1d.line_bits;
    if (last_level_by_vectors_) all.llc.prefetch(waiting_[waiting_count_]);
    if (++waiting_count_ == most_waiting) [[unlikely]]
      replay_last_level();
  }

  /// Replays the waiting first-level misses in the last level. The model's tags are seldom in the
  /// real CPU's cache, so they are prefetched for many misses at once.
  [[gnu::noinline, gnu::flatten]] void replay_last_level() {
    const Caches all{sizes_, memory_};
    const std::size_t count = std::exchange(waiting_count_, 0);
    for (const Word* record : std::span{waiting_records_, count}) l1d_misses_.add(record);
    if ((events_ & 1 << llc_misses) == 0) return;
    if (last_level_by_vectors_)
      return llc_misses_.add_many(count_last_level_misses(all.llc.memory(), {waiting_, count}));
    std::uint32_t displaced[most_waiting];
    std::size_t left = 0;
    for (std::size_t index = 0; index < count; ++index) {
      waiting_records_[left] = waiting_records_[index];
      waiting_[left] = waiting_[index];
      left += all.llc.make_newest(waiting_[index], displaced[left]) ? 1U : 0U;
    }
    for (const Address line : std::span{waiting_, left}) all.llc.prefetch(line);
    for (std::size_t index = 0; index < left; ++index) {
      llc_misses_.add(waiting_records_[index],
                      !all.llc.take_from_older(waiting_[index], displaced[index]));
    }
  }

  [[gnu::noinline, gnu::flatten]] const Word* replay_with_header(const Word* header) {
    const Caches all{sizes_, memory_};
    return headers_.read(header, [&](const Word* record, Word line) {
      if (!all.hits_by_hint(line)) use(all, record, line);
    });
  }

  Thread& thread_;
  const Sizes sizes_;
  const Address memory_;
  const unsigned events_ = active_models;
  const bool last_level_by_vectors_ = std::is_same_v<Sizes, UsualSizes> && uses_vectors();
  HeaderReader headers_{thread_, sizes_.l1d.line_bits};
  /// First-level misses that have not been replayed in the last level yet.
  static constexpr std::size_t most_waiting = 96;
  Address waiting_[most_waiting];
  const Word* waiting_records_[most_waiting];
  std::size_t waiting_count_ = 0;
  MissCounter<l1d_misses> l1d_misses_{thread_};
  MissCounter<llc_misses> llc_misses_{thread_};
  MissCounter<dtlb_misses> dtlb_misses_{thread_};
  MissCounter<dtlb_store_misses> dtlb_store_misses_{thread_};
};

class VectorReplay {
 public:
  VectorReplay(Thread& thread, Address memory) : thread_{thread}, memory_{memory} {}

  /// Returns the number of first-level misses.
  Word replay(const Word* record, const Word* end) {
    while ((record = add_without_repeats(record, batch_)) != end) {
      if (batch_.is_full()) {
        replay_batch();
        continue;
      }
      if (is_header(*record))
        record = headers_.read(record, [this](const Word* first, Word line) { add(*first, line); });
      ++record;
    }
    replay_batch();
    return l1d_misses_.sum();
  }

 private:
  static constexpr UsualSizes sizes{};

  void add(Word record, Word line) {
    if (line == 0) return;
    const Address address = batch_.lines[batch_.line_count++] = line << sizes.l1d.line_bits;
    batch_.pages[batch_.page_count++] = address | record >> 56 << 56;
    if (batch_.is_full()) replay_batch();
  }

  [[gnu::noinline, gnu::flatten]] void replay_batch() {
    const Hierarchy all{sizes, memory_};
    if (models_any(tlb_events)) {
      all.use_pages({batch_.pages, batch_.page_count}, [this](Word record) {
        dtlb_store_misses_.add_many(only_stores(record) ? 1 : 0);
        dtlb_misses_.add_many(only_stores(record) ? 0 : 1);
      });
    }
    keep_first_level_misses(all.ordered_l1d(), batch_);
    const std::span misses{batch_.lines, batch_.line_count};
    l1d_misses_.add_many(misses.size());
    if (models_any(1 << llc_misses))
      llc_misses_.add_many(count_last_level_misses(all.llc.memory(), misses));
    batch_.line_count = batch_.page_count = 0;
  }

  Thread& thread_;
  const Address memory_;
  HeaderReader headers_{thread_, sizes.l1d.line_bits};
  AccessBatch batch_;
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

void replay_accesses(Thread& thread, Address caches, ReplayChoice& choice, const Word* first,
                     Word* end) {
  const Geometry& geometry = model_geometry;
  const bool is_usual = geometry.l1d == usual_geometry.l1d && geometry.llc == usual_geometry.llc &&
                        geometry.dtlb == usual_geometry.dtlb;
  *end = AccessHeader::stamp;
  if (!is_usual) {
    AccessReplay{thread, geometry, caches}.replay(first, end);
    return;
  }
  const Word misses = choice.by_vectors
                          ? VectorReplay{thread, caches}.replay(first, end)
                          : AccessReplay{thread, UsualSizes{}, caches}.replay(first, end);
  if (!uses_vectors() || !choice.changes_after(static_cast<Word>(end - first), misses)) return;
  const UsualSizes sizes{};
  const Hierarchy all{sizes, caches};
  choice.by_vectors ? all.put_l1d_in_order() : all.take_l1d_from_order();
}

}  // namespace perftally::translator
