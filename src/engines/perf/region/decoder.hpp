// Makes counts of the record that the stubs wrote for one region.
#pragma once

#include <memory>
#include <vector>

#include "engines/perf/region/step.hpp"
#include "engines/perf_event/layout.hpp"

namespace perftally::perf {

/// A region's record: a RecordHeader and its samples.
using Record = const std::uint64_t*;

/// How the edges of one region were read. Each way has its own bias.
enum class ReadPath {
  user_space,   ///< Every step that has a page used it.
  system_call,  ///< No step did.
  irregular,    ///< Some did, or a read was repeated.
};

/// Converts ticks of the TSC or of Arm's counter to nanoseconds, as the mmap page prescribes.
struct TickRate {
  std::uint32_t mult = 1;
  std::uint16_t shift = 0;

  [[nodiscard]] std::uint64_t to_ns(std::uint64_t ticks) const;
};

struct RegionDecoder {
  /// Where a step's samples lie in the record, in words.
  struct Place {
    std::size_t start = 0;
    std::size_t stop = 0;
  };

  std::shared_ptr<const perf_event::Layout> layout;
  std::vector<Place> places;  ///< For each counter. A group that is read as one shares a place.
  std::vector<std::size_t> mapped_counters;
  std::size_t record_words = 0;
  TickRate clock;  ///< Of RecordHeader's times.

  /// For each counter, whether it is a top-down share or the slots that lead one. Empty if none is.
  std::vector<bool> topdown;
  std::optional<std::size_t> witness;  ///< Set when the edges read the top-down registers.
  Place outer_reads;                   ///< With a witness: the reads before and after the edges.

  [[nodiscard]] Usage usage(std::size_t event, Record record,
                            std::optional<pid_t> only_thread = {}) const;
  /// The event is part of top-down, whose shares this record gives less well than it should.
  [[nodiscard]] bool doubts(std::size_t event, Record record) const;
  /// With a witness: a read(2) must follow the stop edge, as the registers do not tell it all.
  [[nodiscard]] bool lacks_totals(Record record) const;
  [[nodiscard]] static bool perturbed(Record record);
  [[nodiscard]] ReadPath path(Record record) const;
  [[nodiscard]] std::uint64_t elapsed_ns(Record record) const;
};

}  // namespace perftally::perf
