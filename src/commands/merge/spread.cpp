#include "commands/merge/spread.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace perftally::tool {
namespace {

std::string some_of(std::span<const std::string> names, std::size_t most) {
  return names.size() <= most ? join(names, ", ") : join(names.first(most), ", ") + ", ...";
}

}  // namespace

std::optional<Spread> spread_of(const OptionalValues& values, std::span<const std::size_t> which,
                                std::span<const SourceRun> sources) {
  std::vector<Spread::Extreme> all;
  for (std::size_t index = 0; index < values.size(); ++index) {
    if (const auto value = values[index]) all.push_back({*value, which[index]});
  }
  if (all.empty()) return std::nullopt;
  std::ranges::stable_sort(all, {},
                           [&](const auto& one) { return sources[one.source].origin.rank; });
  Spread spread{.least = *std::ranges::min_element(all, {}, &Spread::Extreme::value),
                .most = *std::ranges::max_element(all, {}, &Spread::Extreme::value)};

  // Subtract the minimum first, so that a double keeps small differences between large counts.
  const auto excess = [&](const auto& one) {
    return static_cast<double>(one.value - spread.least.value);
  };
  const auto size = static_cast<double>(all.size());
  double sum = 0;
  for (const auto& one : all) sum += excess(one);
  const double mean_excess = sum / size;
  double squares = 0;
  for (const auto& one : all) squares += std::pow(excess(one) - mean_excess, 2);
  spread.mean = static_cast<double>(spread.least.value) + mean_excess;
  spread.deviation = std::sqrt(squares / size);
  if (spread.mean > 0) spread.imbalance = 100 * (excess(spread.most) - mean_excess) / spread.mean;
  return spread;
}

std::string name_ranks(std::span<const RankRange> ranges) {
  std::vector<std::string> names;
  for (const auto& [first, last] : ranges)
    names.push_back(first == last ? std::to_string(first) : fmt::format("{}-{}", first, last));
  const bool one = ranges.size() == 1 && ranges[0].first == ranges[0].last;
  return (one ? "rank " : "ranks ") + some_of(names, 8);
}

std::string name_sources(std::span<const std::size_t> which, std::span<const SourceRun> sources) {
  std::vector<std::uint64_t> ranks;
  std::vector<std::string> files;
  for (const std::size_t index : which) {
    if (const auto rank = sources[index].job_rank()) ranks.push_back(*rank);
    files.push_back(sources[index].file);
  }
  if (ranks.size() < files.size()) return some_of(files, 3);
  std::ranges::sort(ranks);
  std::vector<RankRange> ranges;
  for (const std::uint64_t rank : ranks) {
    if (ranges.empty() || ranges.back().last + 1 != rank) ranges.push_back({rank, rank});
    ranges.back().last = rank;
  }
  return name_ranks(ranges);
}

}  // namespace perftally::tool
