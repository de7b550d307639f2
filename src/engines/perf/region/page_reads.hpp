// Decodes a counter that was read in user space at both edges, in the usual case that the kernel
// did not rewrite its mmap page in between. Inline, because a named region does this at every edge.
#pragma once

#include "engines/perf/region/step.hpp"
#include "engines/region_counter.hpp"

namespace perftally::perf {

/// No time below this can fail the check against the elapsed time. A longer region gains nothing
/// from a shortcut.
inline constexpr std::uint64_t longest_plain_ns = std::uint64_t{1} << 23;
static_assert(longest_plain_ns <= with_clock_tolerance(0));

/// No hardware event reaches this count in that time. A counter of 32 bits or more seems to, if its
/// two reads were made in the wrong order.
inline constexpr std::uint64_t highest_plain_count = longest_plain_ns << 8;

/// The two RawReads of one counter.
struct PageReads {
  [[nodiscard, gnu::always_inline]] const RawRead& start() const { return read_at(start_words); }
  [[nodiscard, gnu::always_inline]] const RawRead& stop() const { return read_at(stop_words); }

  /// Whether both stubs ran, and saw the same version of the page.
  [[nodiscard, gnu::always_inline]] bool page_held() const {
    constexpr std::size_t lock_and_index = PAGE_LOCK / sizeof(std::uint64_t);
    return start_words[lock_and_index] == stop_words[lock_and_index] && stop().index != 0 &&
           start().result != not_read && stop().result != not_read;
  }
  [[nodiscard, gnu::always_inline]] bool has_clock() const {
    return (stop().capabilities & CAP_USER_TIME) != 0;
  }

  [[nodiscard, gnu::always_inline]] std::uint64_t raw() const {
    return stop().distance(start().result, stop().result);
  }

  // These need has_clock(). The time is right only if the region is_short().
  [[nodiscard, gnu::always_inline]] std::uint64_t ticks() const {
    return stop().ticks - start().ticks;
  }
  [[nodiscard, gnu::always_inline]] std::uint64_t time_ns() const {
    const std::uint64_t time = ticks() * stop().time_mult >> (stop().time_shift % 64);
    return time != 0 ? time : 1;
  }
  [[nodiscard, gnu::always_inline]] bool is_short() const {
    return (ticks() | time_ns() | raw() / (highest_plain_count / longest_plain_ns)) <
           longest_plain_ns;
  }

  const std::uint64_t* start_words = nullptr;
  const std::uint64_t* stop_words = nullptr;
};

/// The PlainDecoder::Function for such a counter. Its first two places are those of the RawReads.
PlainUsage plain_from_page(const std::uint64_t* record, const PlainDecoder& self);

}  // namespace perftally::perf
