// Makes counts of the record that the stubs wrote for one region.
#pragma once

#include <memory>
#include <vector>

#include "engines/perf/layout.hpp"
#include "engines/perf/step.hpp"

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

  std::shared_ptr<const Layout> layout;
  std::vector<Place> places;  ///< For each counter. A group that is read as one shares a place.
  std::vector<std::size_t> mapped_counters;
  std::size_t record_words = 0;
  TickRate clock;  ///< Of RecordHeader's times.

  [[nodiscard]] Usage usage(std::size_t event, Record record,
                            std::optional<pid_t> only_thread = {}) const;
  [[nodiscard]] static bool perturbed(Record record);
  [[nodiscard]] ReadPath path(Record record) const;
  [[nodiscard]] std::uint64_t elapsed_ns(Record record) const;
};

}  // namespace perftally::perf
