// Decodes the perf engine's part of a region's record: sign extension, times and the bias.
#pragma once

#include "engines/perf/region/step.hpp"
#include "engines/perf_event/layout.hpp"
#include "engines/region_counter.hpp"

namespace perftally::perf {

/// How the edges of one region read the counters.
enum class ReadPath {
  user_space,   ///< Every counter with an mmap page was read by rdpmc or mrs.
  system_call,  ///< All were read by read(2).
  irregular,    ///< The two were mixed, or a read was repeated. No bias fits exactly.
};

struct PerfRegionDecoder final : RegionDecoder {
  std::shared_ptr<const perf_event::Layout> layout;
  std::vector<ReadOffsets> offsets;  ///< One per counter, shared within a group read in one call.
  std::vector<std::size_t> mapped_counters;  ///< The counters that have an mmap page.
  BiasesByStyle system_call_biases;
  BiasesByStyle user_space_biases;
  bool calibrated_measure = false;  ///< Regions of RegionStyle::measure may occur.

  /// For each counter, whether it is a top-down share or its slots leader. Empty without top-down.
  std::vector<bool> topdown;
  /// The reference counter (see topdown.hpp). Set if the edges read the top-down registers.
  std::optional<std::size_t> reference;
  ReadOffsets outer_reads;  ///< With a reference: the read(2) calls before and after the edges.

  [[nodiscard]] RegionUsage usage(std::size_t event, const RecordView& record) const override;
  [[nodiscard]] PlainDecoder plain(std::size_t event) const override;
  [[nodiscard]] std::vector<ReadOffsets> edge_words() const override { return offsets; }
  /// Like usage(), but without the bias and the flags.
  [[nodiscard]] Usage raw_usage(std::size_t event, const RecordView& record,
                                std::optional<pid_t> only_thread = {}) const;
  /// Whether the top-down registers missed part of the region, so that a read(2) has to follow.
  [[nodiscard]] bool lacks_totals(const RecordView& record) const;
  [[nodiscard]] ReadPath path(const RecordView& record) const;
};

}  // namespace perftally::perf
