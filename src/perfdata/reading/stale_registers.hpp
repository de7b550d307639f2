// Notices user registers that belong to the interrupt after a batch of precise samples, and not to
// the samples. Linux puts the right IP among them, so only the others give it away.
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
  /// One for each event whose registers look stale.
  [[nodiscard]] std::vector<Error> warnings() const;

 private:
  struct RepeatCounts {
    std::uint64_t compared_mask = 0;  ///< The registers that are compared.
    std::uint64_t pairs = 0;
    std::uint64_t repeats = 0;
    bool repeated_elsewhere = false;  ///< With another IP.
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
  /// By event and thread. Those that share a slot only miss some comparisons.
  std::array<Previous, 1021> previous_{};
};

}  // namespace perftally::perfdata
