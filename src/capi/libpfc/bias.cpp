#include "capi/libpfc/bias.hpp"

#include <perftally/compat/libpfc.h>

#include <algorithm>

#include "engines/region_bias.hpp"

namespace perftally::libpfc {
namespace {

__extension__ using Wide = __int128;

/// Programs call pfcRemoveBias for each region, so the sampling must take only microseconds.
constexpr std::size_t samples = 63;

// A sanitizer would put its own instructions between the macros.
[[gnu::no_sanitize_address, gnu::noinline]] void count_nothing(std::uint64_t* counts) {
  PFCSTART(counts);
  PFCEND(counts);
}

}  // namespace

void remove_bias(std::span<std::int64_t, slot_count> counts, std::int64_t pairs,
                 const PerSlot<std::uint64_t>& masks) {
  Biases biases(slot_count);
  if (masks != PerSlot<std::uint64_t>{}) {
    PerSlot<std::uint64_t> empty{};
    biases = measure_biases(
        slot_count, {.samples = samples}, [&] { empty = {}, count_nothing(empty.data()); },
        [&](std::size_t slot) {
          return Usage{empty[slot], 1, 1};
        });
  }
  for (std::size_t slot = 0; slot < slot_count; ++slot) {
    const Wide count = static_cast<std::uint64_t>(counts[slot]) & masks[slot];
    const Wide net = count - Wide{pairs} * biases[slot].value_or(0);
    counts[slot] = static_cast<std::int64_t>(std::clamp<Wide>(net, 0, masks[slot]));
  }
}

}  // namespace perftally::libpfc
