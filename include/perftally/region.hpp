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

/// Identifies one call of a named region. The library fills it in.
struct RegionCall {
  void* thread;
  std::uint64_t serial;
};
PERFTALLY_EDGE_API const perftally_edge* enter_region(std::string_view name, RegionCall& call,
                                                      bool optimised);
PERFTALLY_EDGE_API const perftally_edge* leave_region(const RegionCall& call);

}  // namespace detail

/// Counts what its thread does during its lifetime, under a name. Regions nest, and the work of
/// entering and leaving one is counted in none of them. A region that overlaps another without
/// nesting, or that ends on another thread, is flagged `partial` and `disturbed`.
class Region {
 public:
  [[gnu::always_inline]] explicit Region(std::string_view name) {
    PERFTALLY_STOP_EDGE();
    PERFTALLY_START_EDGE(detail::enter_region(name, call_, detail::optimising));
  }
  /// With this overload, the enclosing region does not count the call of strlen.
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

/// Chooses the events and metrics of named regions. Call it at most once, before the first region.
/// The default is "instructions,cycles,task-clock,page-faults". Under `perftally stat`, the tool's
/// events replace the default, or are added to the events chosen here. `options.scope` must be
/// Scope::thread.
PERFTALLY_API Result<void> configure_regions(std::string_view events, const Options& options = {});

/// The totals of this process's regions so far, including those of threads that have ended, in the
/// order of first use. A region that is still open is flagged `partial`. If the table had no room
/// for some names, all regions are `partial`, and an unavailable last one is named "(lost
/// regions)".
PERFTALLY_API std::vector<RegionCounts> regions();

}  // namespace perftally
