// Detects stale user registers. Linux can give all samples of a PEBS batch the registers of the
// interrupt that ended the batch. It corrects only the IP, so the other registers repeat.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "base/result.hpp"
#include "perfdata/recording.hpp"
#include "perfdata/sample.hpp"

namespace perftally::perfdata {

class StaleRegisters {
 public:
  explicit StaleRegisters(const Recording& recording) : recording_(&recording) {}

  void observe(const Sample& sample) {
    if (sample.precise_event && sample.user_at_interrupt.mask != 0) compare(sample);
  }
  /// One warning for each event whose registers look stale.
  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  struct RepeatCounts {
    std::uint64_t compared_mask = 0;  ///< The registers that are compared.
    std::uint64_t pairs = 0;
    std::uint64_t repeats = 0;
    bool repeated_elsewhere = false;  ///< The registers repeated while the IP changed.
  };
  struct Previous {
    std::size_t event = SIZE_MAX;
    std::int32_t tid = 0;
    std::uint64_t ip = 0;
    std::uint64_t hash = 0;
  };

  void compare(const Sample& sample);

  const Recording* recording_;
  std::vector<RepeatCounts> by_event_;
  /// The previous sample of each event and thread, hashed. A collision only skips a comparison.
  std::array<Previous, 1021> previous_{};
};

}  // namespace perftally::perfdata
