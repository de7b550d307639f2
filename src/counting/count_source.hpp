// The implementation behind the public Counts handle.
#pragma once

#include <perftally/counts.hpp>
#include <span>
#include <vector>

#include "metrics/metric.hpp"

namespace perftally::detail {

/// Either the record of a region, which is decoded on demand, or a finished list of counts.
class CountSource : public Shared {
 public:
  virtual ~CountSource() = default;
  /// `index` must be below size().
  [[nodiscard]] virtual Count at(std::size_t index) const = 0;
  /// Derives the metrics from `all`, which must be this object's counts.
  [[nodiscard]] virtual std::vector<metrics::Metric> derive(std::span<const Count> all) const = 0;

  [[nodiscard]] std::size_t size() const { return labels.size(); }

  std::span<const EventLabel* const> labels;  ///< One for each event.
  bool is_recorded = false;                   ///< This is a counting::RecordedCounts.
};

}  // namespace perftally::detail

namespace perftally::counting {

/// `metrics`, if given, must be bound to the same events and must outlive the result.
Counts to_counts(std::vector<Count> counts, const metrics::MetricSet* metrics = nullptr);

/// False for the placeholder that Counts::metric() returns for an unknown name.
bool is_known(const Metric& metric);

}  // namespace perftally::counting
