#include "translator/x86_64/instrumentation/vector_kernels.hpp"

// gcc 12 warns about its own intrinsics that leave an operand undefined.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif

#include <immintrin.h>

#include <algorithm>

#include "translator/abi/geometry.hpp"

#define WIDE_VECTORS [[gnu::target("avx512f,avx512dq,avx512bw,avx512cd,avx512vl,bmi,bmi2,popcnt")]]

namespace perftally::translator {
namespace {

constexpr Word line_size = 64;
constexpr std::size_t lanes = 16;

WIDE_VECTORS __m512i each_half(Word value) { return _mm512_set1_epi32(static_cast<int>(value)); }
WIDE_VECTORS __m512i each_word(Word value) {
  return _mm512_set1_epi64(static_cast<long long>(value));
}
WIDE_VECTORS __m512i lane_numbers() {
  return _mm512_set_epi32(15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0);
}
WIDE_VECTORS unsigned count_of(unsigned chosen) {
  return static_cast<unsigned>(_mm_popcnt_u32(opaque(chosen)));
}

// These move the chosen lanes to the front. They keep the other lanes, because on AMD the form that
// clears them waits for the last value of its destination register.
WIDE_VECTORS __m512i pack_words(__m512i all, unsigned chosen) {
  return _mm512_mask_compress_epi64(all, static_cast<__mmask8>(chosen), all);
}
WIDE_VECTORS __m512i pack_halves(__m512i all, unsigned chosen) {
  return _mm512_mask_compress_epi32(all, static_cast<__mmask16>(chosen), all);
}

/// Conditional branches, the oldest first.
struct Directions {
  static constexpr std::size_t size = 1024;

  alignas(64) std::uint32_t indices[size + lanes];
  alignas(64) std::uint32_t transitions[size + lanes];  ///< The half that fits the outcome.
  std::size_t count = 0;
};

/// The history follows from the outcomes alone, so all indices can be computed ahead.
WIDE_VECTORS void sort_branches(std::span<const BranchRecord> log, const CounterTable& table,
                                Word& history, Directions& directions, BranchRecord*& to) {
  const __m512i backwards = lane_numbers() ^ each_half(lanes - 1);
  const __m512i ages = _mm512_sub_epi32(each_half(lanes), lane_numbers());
  const __m512i history_mask = each_half(table.history_mask);
  const __m512i if_not_taken = each_half(table.transitions);
  const __m512i if_taken = each_half(table.transitions >> 32);
  const __m512i taken = each_half((BranchRecord::taken ^ BranchRecord::not_taken) << 24);
  const __m512i site = each_half((1 << 24) - 1);
  BranchRecord* others = to;
  std::size_t sorted = 0;
  auto outcomes = static_cast<unsigned>(history);
  for (std::size_t left = log.size(), step = 0; left != 0; left -= step) {
    step = std::min(left, lanes);
    const __m512i newest_first = _mm512_loadu_si512(log.data() + left - lanes);
    const __m512i records = _mm512_permutexvar_epi32(backwards, newest_first);
    const unsigned in_log = _bzhi_u32(0xffff, static_cast<unsigned>(step));
    const unsigned indirect = _mm512_movepi32_mask(records) & in_log;
    _mm512_storeu_si512(others, pack_halves(records, indirect));
    others += count_of(indirect);

    // The newest outcome is bit 0 of the history. Each lane shifts out its own and the later ones.
    const unsigned count = count_of(in_log ^ indirect);
    const unsigned conditional = ~_mm512_movepi32_mask(newest_first) & 0xffff0000U >> step & 0xffff;
    outcomes =
        outcomes << count | _pext_u32(_mm512_test_epi32_mask(newest_first, taken), conditional);
    const __m512i histories = _mm512_srlv_epi32(each_half(outcomes << (lanes - count)), ages);
    const __m512i branches = pack_halves(records, in_log ^ indirect);
    _mm512_storeu_si512(directions.indices + sorted,
                        (branches & site) ^ (histories & history_mask));
    _mm512_storeu_si512(
        directions.transitions + sorted,
        _mm512_mask_blend_epi32(_mm512_test_epi32_mask(branches, taken), if_not_taken, if_taken));
    sorted += count;
  }
  history = outcomes;
  directions.count = sorted;
  to = others;
}

WIDE_VECTORS Word update_counters(std::uint8_t* counters, Directions& directions) {
  const std::size_t count = directions.count;
  // Each instruction counts here. So the loop only keeps its results, and vectors add them up.
  const auto update = [&directions, counters](std::size_t index) {
    const Word slot = directions.indices[index];
    const std::uint32_t next = directions.transitions[index] >> counters[slot] % 32;
    counters[opaque(slot)] = static_cast<std::uint8_t>(next);
    directions.transitions[index] = next;
  };
  std::size_t index = 0;
  for (; index != count / 8 * 8; index += 8) {
#pragma GCC unroll 8
    for (std::size_t offset = 0; offset < 8; ++offset) update(index + offset);
  }
  for (; index != count; ++index) update(index);

  _mm512_storeu_si512(directions.transitions + count, _mm512_setzero_si512());
  Word misses = 0;
  for (std::size_t first = 0; first < count; first += lanes) {
    misses += count_of(_mm512_test_epi32_mask(_mm512_load_si512(directions.transitions + first),
                                              each_half(CounterTable::missed)));
  }
  return misses;
}

/// Sixteen addresses, as their low and their high halves.
struct Halves {
  __m512i low;
  __m512i high;

  /// The lanes that may change a cache with so many sets, of lines of that size: all but those that
  /// use the same line as the nearest earlier lane with their set.
  [[nodiscard]] WIDE_VECTORS unsigned without_repeats(Word sets, Word size) const {
    const __m512i same_set = _mm512_conflict_epi32(low & each_half((sets - 1) * size));
    const __m512i nearest = _mm512_lzcnt_epi32(same_set) ^ each_half(31);  // 63 if there is none.
    const __m512i differences =
        ((_mm512_permutexvar_epi32(nearest, low) ^ low) & each_half(-size)) |
        (_mm512_permutexvar_epi32(nearest, high) ^ high) | (nearest & each_half(32));
    return _mm512_test_epi32_mask(differences, differences);
  }
};

/// Appends the chosen ones of sixteen words, and junk after them.
WIDE_VECTORS Word* append(Word* to, __m512i first, __m512i second, unsigned chosen) {
  _mm512_storeu_si512(to, pack_words(first, chosen));
  _mm512_storeu_si512(to + count_of(chosen & 0xff), pack_words(second, chosen >> 8));
  return to + count_of(chosen);
}

}  // namespace

Word replay_directions(std::span<const BranchRecord> log, const CounterTable& table, Word& history,
                       BranchRecord*& others) {
  Word misses = 0;
  while (!log.empty()) {
    const std::size_t part = std::min(log.size(), Directions::size);
    Directions directions;
    sort_branches(log.last(part), table, history, directions, others);
    misses += update_counters(table.counters, directions);
    log = log.first(log.size() - part);
  }
  return misses;
}

WIDE_VECTORS const Word* add_without_repeats(const Word* record, AccessBatch& batch) {
  constexpr CacheGeometry l1d = usual_geometry.l1d;
  constexpr CacheGeometry dtlb = usual_geometry.dtlb;
  const __m512i line_bits = each_word((Word{1} << 56) - line_size);
  const __m512i even = _mm512_add_epi32(lane_numbers(), lane_numbers());
  Word* lines = batch.lines + batch.line_count;
  Word* pages = batch.pages + batch.page_count;
  unsigned unusual = 0;
  while (unusual == 0 && lines < batch.lines + AccessBatch::size &&
         pages < batch.pages + AccessBatch::size) {
    const __m512i first = _mm512_loadu_si512(record);
    const __m512i second = _mm512_loadu_si512(record + lanes / 2);
    const Halves halves{
        _mm512_permutex2var_epi32(first & line_bits, even, second & line_bits),
        _mm512_permutex2var_epi32(first & line_bits, even | each_half(1), second & line_bits)};
    // The kernel's addresses, and line 0.
    unusual = _mm512_test_epi32_mask(halves.high, each_half(1 << 23)) |
              _mm512_testn_epi32_mask(halves.low | halves.high, halves.low | halves.high);
    unsigned count = lanes;
    if (unusual != 0) [[unlikely]]
      count = opaque(_tzcnt_u32(unusual));
    lines = append(lines, first & line_bits, second & line_bits,
                   _bzhi_u32(halves.without_repeats(l1d.sets, line_size), count));
    pages = append(pages, first, second,
                   _bzhi_u32(halves.without_repeats(dtlb.sets, 1 << dtlb.line_bits), count));
    record += count;
  }
  batch.line_count = static_cast<std::size_t>(lines - batch.lines);
  batch.page_count = static_cast<std::size_t>(pages - batch.pages);
  return record;
}

// In the next two, packing closes the gap that the line leaves in its set. `alignr` then moves each
// way back by one and puts the line first, which after a miss drops the oldest way.

WIDE_VECTORS void keep_first_level_misses(Word* sets, AccessBatch& batch) {
  static_assert(usual_geometry.l1d == CacheGeometry{.sets = 64, .ways = 8, .line_bits = 6});
  const std::size_t count = batch.line_count;
  // The misses are picked out afterwards. A store whose address depends on them would delay loads.
  __mmask8 other_ways[AccessBatch::size + AccessBatch::slack];
#pragma GCC unroll 4
  for (std::size_t index = 0; index != count; ++index) {
    const __m512i line = each_word(batch.lines[index]);
    // A second load is cheaper than moving the line from a general register to a vector.
    const Word offset = *pointer<volatile std::uint32_t>(address_of(batch.lines + index));
    auto& ways = *pointer<__m512i>(address_of(sets) + offset % (64 * line_size));
    const __mmask8 others = other_ways[index] = _mm512_cmpneq_epi64_mask(ways, line);
    ways = _mm512_alignr_epi64(pack_words(ways, others), line, 7);
  }
  Word* misses = batch.lines;
  for (std::size_t index = 0; index < count; index += lanes) {
    const __m128i others = _mm_loadu_epi8(other_ways + index);
    const unsigned missed = _mm_cmpeq_epi8_mask(others, _mm_set1_epi8(-1));
    misses = append(misses, _mm512_load_si512(batch.lines + index),
                    _mm512_load_si512(batch.lines + index + lanes / 2),
                    _bzhi_u32(missed, static_cast<unsigned>(std::min(count - index, lanes))));
  }
  batch.line_count = static_cast<std::size_t>(misses - batch.lines);
}

WIDE_VECTORS std::size_t count_last_level_misses(std::uint32_t* sets,
                                                 std::span<const Address> lines) {
  static_assert(usual_geometry.llc == CacheGeometry{.sets = 8192, .ways = 16, .line_bits = 6});
  std::size_t misses = 0;
#pragma GCC unroll 4
  for (const Address& line : lines) {
    // A tag is bits 16 to 47 of the address. The set implies bit 16, so it can mean "not empty".
    const __m512i tag = each_half(*pointer<std::uint32_t>(address_of(&line) + 2)) | each_half(1);
    auto& ways = *pointer<__m512i>(address_of(sets) + line % (8192 * line_size));
    const unsigned others = _mm512_cmpneq_epi32_mask(ways, tag);
    ways = _mm512_alignr_epi32(pack_halves(ways, others), tag, 15);
    misses += (others + 1) >> 16;
  }
  return misses;
}

}  // namespace perftally::translator
