// Short pieces of code whose counts are known, for the self-check.
#pragma once

#include <cstdint>

namespace perftally::perf_event {

constexpr std::uint64_t known_loop_branches = 512;
constexpr std::uint64_t known_loop_instructions = 64 * known_loop_branches;

/// Its body is long and plain, so that a binary translator adds little to it.
void run_known_loop();

/// A little of everything that the portable events count: misses, atomics, mispredictions.
void run_mixed_work();

}  // namespace perftally::perf_event
