// The system calls that top-down needs outside a region's edges. See region_topdown.hpp.
#pragma once

#include <vector>

#include "engines/perf/region/decoder.hpp"
#include "engines/perf/session.hpp"

namespace perftally::perf {

/// A reset is a read(2) of this group alone, so it loses nothing, and no other group sees it.
class Resetter {
 public:
  Resetter(os::Kernel& kernel, const Session& session, std::size_t leader,
           const perf_event_mmap_page& slots_page, const perf_event_mmap_page& witness_page);

  /// Resets the registers if that is worth it, and records the totals of the last reset.
  void before_start(const RegionDecoder& decoder, std::uint64_t* record);
  /// Records the totals if the registers do not tell the whole region.
  void after_stop(const RegionDecoder& decoder, std::uint64_t* record);
  void insist() { due_ = true; }

 private:
  void reset();

  os::Kernel* kernel_;
  const Session* session_;
  std::size_t leader_;
  const perf_event_mmap_page* slots_page_;
  const volatile perf_event_mmap_page* witness_page_;
  std::vector<std::uint64_t> totals_;  ///< A Sample with the lock before read(2), and its data.
  bool due_ = true;
};

}  // namespace perftally::perf
