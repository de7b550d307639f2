// Named regions: mark the phases of a program, and get each one's calls and counts.
#pragma once

#include <perftally/edge.h>
#include <perftally/export.h>

#include <cstdint>
#include <perftally/counters.hpp>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

namespace detail {

/// Which call a Region stands for. The library fills it in, outside any region.
struct RegionCall {
  void* thread;
  std::uint64_t serial;
};
PERFTALLY_EDGE_API const perftally_edge* enter_region(std::string_view name, RegionCall& call,
                                                      bool optimised);
PERFTALLY_EDGE_API const perftally_edge* leave_region(const RegionCall& call);

}  // namespace detail

/// Counts what its thread does during its lifetime, under a name. Regions nest, and the work of
/// entering and leaving one is counted in none of them. Those that overlap without nesting, or end
/// on another thread, are flagged `partial` and `disturbed`.
class Region {
 public:
  [[gnu::always_inline]] explicit Region(std::string_view name) {
    PERFTALLY_STOP_EDGE();
    PERFTALLY_START_EDGE(detail::enter_region(name, call_, detail::optimising));
  }
  /// Finds the name's length outside the enclosing region.
  [[gnu::always_inline]] explicit Region(const char* name) {
    PERFTALLY_STOP_EDGE();
    PERFTALLY_START_EDGE(detail::enter_region(name, call_, detail::optimising));
  }
  [[gnu::always_inline]] ~Region() {
    PERFTALLY_STOP_EDGE();
    PERFTALLY_START_EDGE(detail::leave_region(call_));
  }
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;

 private:
  detail::RegionCall call_;
};

/// The totals of one name over all calls and threads.
struct RegionCounts {
  std::string name;
  std::uint64_t calls = 0;
  Counts inclusive;
  Counts exclusive;  ///< Without the regions inside it.
};

/// Chooses the events and metrics of named regions, before the first region or not at all: the
/// default is "instructions,cycles,task-clock,page-faults". Under `perftally stat`, the tool's
/// events replace the default and are added to a choice. `options.scope` must be the thread.
PERFTALLY_API Result<void> configure_regions(std::string_view events, const Options& options = {});

/// This process's regions so far, in the order of first use, those of ended threads included.
/// A region that is still open has the flag `partial`. If some names found no room, all have it,
/// and the last is named "(lost regions)" and is unavailable.
PERFTALLY_API std::vector<RegionCounts> regions();

}  // namespace perftally
