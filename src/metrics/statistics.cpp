#include "metrics/statistics.hpp"

#include <cmath>
#include <numeric>

namespace perftally::metrics {
namespace {

__extension__ using Wide = unsigned __int128;

Wide sum_of(std::span<const std::uint64_t> samples) {
  return std::accumulate(samples.begin(), samples.end(), Wide{0});
}

}  // namespace

std::uint64_t rounded_mean(std::span<const std::uint64_t> samples) {
  if (samples.empty()) return 0;
  return static_cast<std::uint64_t>((sum_of(samples) + samples.size() / 2) / samples.size());
}

// Finds the median bit by bit, with no branch on the data. This runs inside measured programs,
// whose instruction counts should be the same in every run.
std::uint64_t median(std::span<const std::uint64_t> samples) {
  if (samples.empty()) return 0;
  std::uint64_t found = 0;
  for (int bit = 63; bit >= 0; --bit) {
    const std::uint64_t guess = found | std::uint64_t{1} << bit;
    std::size_t below = 0;
    for (const std::uint64_t sample : samples) below += static_cast<std::size_t>(sample < guess);
    found |= static_cast<std::uint64_t>(2 * below < samples.size()) << bit;
  }
  return found;
}

double relative_standard_error(std::span<const std::uint64_t> samples) {
  const Wide sum = sum_of(samples);
  if (samples.size() < 2 || sum == 0) return 0;
  const auto size = static_cast<double>(samples.size());
  const double mean = static_cast<double>(sum) / size;
  double squares = 0;
  for (const std::uint64_t sample : samples)
    squares += std::pow(static_cast<double>(sample) - mean, 2);
  return 100 * std::sqrt(squares / (size - 1) / size) / mean;
}

}  // namespace perftally::metrics
