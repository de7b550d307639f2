// Measures the bias of a region: what its two edges count when there is nothing between them.
#pragma once

#include <array>
#include <functional>

#include "engines/region_record.hpp"
#include "engines/usage.hpp"

namespace perftally {

/// The bias of each event. It is empty for an event that did not count during calibration.
using Biases = std::vector<std::optional<std::uint64_t>>;
/// Indexed by RegionStyle.
using BiasesByStyle = std::array<Biases, 2>;

struct BiasSampling {
  std::size_t samples = 31;
  /// By default the bias is the median sample. That is exact for instructions, and for cycles it is
  /// robust against an interrupt or a cold cache.
  bool take_minimum = false;
  std::uint64_t max_wait_ns = 0;  ///< How long to wait for multiplexed events to be scheduled.
};

/// Calls `run_empty_region` repeatedly, and after each call asks `usage_of` for each event.
Biases measure_biases(std::size_t events, const BiasSampling& sampling,
                      const std::function<void()>& run_empty_region,
                      const std::function<Usage(std::size_t event)>& usage_of);

/// Lets an engine run empty regions through the edges of all engines, as a user's region runs.
struct EmptyRegions {
  std::vector<RegionStyle> styles;  ///< The styles that need a bias.
  std::function<RecordView(RegionStyle)> run;

  /// measure_biases() for each of `styles`.
  [[nodiscard]] BiasesByStyle biases(
      std::size_t events, const BiasSampling& sampling,
      const std::function<Usage(std::size_t event, const RecordView&)>& usage_of) const;
};

}  // namespace perftally
