// Implements pfcRemoveBias: subtracts what an empty PFCSTART and PFCEND pair counts.
#pragma once

#include "capi/libpfc/cpu_slots.hpp"

namespace perftally::libpfc {

/// Measures the bias now, and subtracts it once for each of `pairs` PFCSTART/PFCEND pairs. `masks`
/// has the valid bits of each count; a count whose mask is 0 becomes 0. No count goes below 0.
void remove_bias(std::span<std::int64_t, slot_count> counts, std::int64_t pairs,
                 const PerSlot<std::uint64_t>& masks);

}  // namespace perftally::libpfc
