// Makes the read(2) calls that Intel's top-down needs outside a region's edges. See topdown.hpp.
#pragma once

#include <vector>

#include "engines/perf/region/decoder.hpp"
#include "engines/perf/session.hpp"

namespace perftally::perf {

/// A read(2) of their group resets the top-down registers. The kernel first adds their values to
/// its totals, so nothing is lost.
class TopdownResetter {
 public:
  TopdownResetter(os::Kernel& kernel, const Session& session, std::size_t leader,
                  const perf_event_mmap_page& slots_page,
                  const perf_event_mmap_page& reference_page);

  /// Resets the registers if they have grown large, and copies the kernel's totals as of the last
  /// reset into the record.
  void before_start(const PerfRegionDecoder& decoder, std::uint64_t* record);
  /// If the registers do not cover the whole region, reads the kernel's totals into the record.
  void after_stop(const PerfRegionDecoder& decoder, std::uint64_t* record, TickRate clock);
  /// Makes the next before_start() reset, which gives that region the most precise shares.
  void force_reset() { due_ = true; }

 private:
  void reset();

  os::Kernel* kernel_;
  const Session* session_;
  std::size_t leader_;
  const perf_event_mmap_page* slots_page_;
  const volatile perf_event_mmap_page* reference_page_;
  std::vector<std::uint64_t> totals_;  ///< As of the last reset: a RawRead, then read(2)'s data.
  bool due_ = true;
};

}  // namespace perftally::perf
