// Drives the counters of one run, whether of tasks or CPUs, and makes one result from their counts.
#pragma once

#include <functional>

#include "launch/watch.hpp"
#include "measure/coverage.hpp"
#include "measure/open_counters.hpp"

namespace perftally::tool {

/// Receives each interval's total, or its parts. Returns false if the output has no reader left.
using IntervalSink = std::function<bool(std::span<const ResultSection>)>;

class Combiner final : public RunObserver {
 public:
  /// The counters must be attached. All arguments must outlive the combiner.
  Combiner(const RunCounters& opened, Coverage& coverage, const MeasureOptions& options,
           const metrics::Selection& selection, const IntervalSink& on_interval);

  /// The requested events in their order, followed by any that an engine added.
  [[nodiscard]] const std::vector<CountedEvent>& events() const { return events_; }
  [[nodiscard]] const metrics::MetricSet& metrics() const { return metrics_; }

  void count_from_start() override;
  void set_counting(bool on) override;
  [[nodiscard]] std::vector<int> descriptors() const override;
  [[nodiscard]] std::uint64_t due() const override;
  void keep_up() override;
  void command_ended() override;
  void stopping(bool counting) override { coverage_.end(counting); }
  void read() override;
  bool end_interval(std::uint64_t zero_ns) override;

  /// Puts the counts, metrics and notes of the whole run into `result`.
  Result<void> finish(const WatchResult& watched, RunResult& result);

 private:
  RunCounts collect(const std::function<RunCounts(RunCounter&)>& counts_of) const;
  void complete(ResultSection& section, std::uint64_t elapsed_ns) const;

  const std::vector<std::unique_ptr<RunCounter>>& counters_;  ///< One or two.
  std::span<const std::size_t> first_positions_;  ///< Of the first counter's events, in `events_`.
  Coverage& coverage_;
  const MeasureOptions& options_;
  const IntervalSink& on_interval_;
  std::vector<CountedEvent> events_;
  metrics::MetricSet metrics_;
  bool slowed_ = false;
  std::uint64_t read_ns_ = 0;
  std::uint64_t last_interval_ns_ = 0;
  std::vector<ResultSection> intervals_;  ///< Kept only if they are to be saved.
};

}  // namespace perftally::tool
