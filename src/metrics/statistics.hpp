// The mean, median and standard error of repeated measurements. Each is 0 for no samples.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace perftally::metrics {

std::uint64_t rounded_mean(std::span<const std::uint64_t> samples);
/// With an even number of samples, the lower of the middle two.
std::uint64_t median(std::span<const std::uint64_t> samples);
/// The standard error of the mean as a percentage of the mean: what perf prints after "+-".
double relative_standard_error(std::span<const std::uint64_t> samples);

}  // namespace perftally::metrics
