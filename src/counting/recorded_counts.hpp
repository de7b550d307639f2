// The result of a region of Counters: its record as the engines wrote it. The record is decoded
// only when someone looks.
#pragma once

#include "counting/count_source.hpp"
#include "counting/record_interpreter.hpp"
#include "metrics/selection.hpp"

namespace perftally::counting {

/// What all results of one Counters share. They keep it alive.
struct ResultContext {
  ResultContext(const RecordInterpreter& opened, const metrics::Selection& selection);

  RecordInterpreter interpreter;
  metrics::MetricSet metrics;
  bool metrics_requested;  ///< The list named some metrics.
  std::vector<const EventLabel*> labels;
  std::vector<PlainEvent> plain_events;
};

struct RecordedCounts final : detail::CountSource {
  RecordedCounts(std::shared_ptr<const ResultContext> shared, std::vector<std::uint64_t> words);

  [[nodiscard]] Count at(std::size_t index) const override;
  [[nodiscard]] std::vector<metrics::Metric> derive(std::span<const Count> all) const override;

  /// The same as at(), in a fifth of the instructions if the region is plain.
  [[nodiscard, gnu::always_inline]] Count at_quickly(std::size_t index) const {
    if (as_calibrated && !unoptimised && has_plain_header(record.data())) [[likely]] {
      const PlainEvent& event = context->plain_events[index];
      const PlainUsage usage = event.usage(record.data());
      if (usage.time_ns != 0) [[likely]]
        return event.count(usage, style);
    }
    return at(index);
  }

  [[nodiscard]] RecordView view() const {
    return {record.data(), context->interpreter.clock, style, as_calibrated};
  }

  std::shared_ptr<const ResultContext> context;
  std::vector<std::uint64_t> record;
  RegionStyle style = RegionStyle::start_stop;
  bool as_calibrated = false;  ///< Also false for a refusal.
  bool unoptimised = false;
  const char* refusal = nullptr;  ///< Why nothing was counted. The record is then empty.
};

}  // namespace perftally::counting
