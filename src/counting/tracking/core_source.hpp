// The interface by which the perf and direct engines count one core, for per-core tracking.
#pragma once

#include <memory>
#include <string>

#include "base/count.hpp"
#include "base/result.hpp"
#include "events/machine/machine.hpp"
#include "kmod/pmu/tracked.h"
#include "os/kernel.hpp"
#include "os/processors.hpp"

namespace perftally::counting {

/// In the order of pmu_tracked_names.
enum class CoreEvent { instructions, clock, loads, stores, cache_misses, tlb_misses };

struct CoreValue {
  std::uint64_t value = 0;
  Flags flags;
};

/// Counts one event for everything that runs on one CPU.
class CoreCounter {
 public:
  virtual ~CoreCounter() = default;
  /// The count since the start. Once `disturbed`, always so, because the error stays in the total.
  virtual Result<CoreValue> read() = 0;
  /// After this, no other function may be called.
  virtual Result<void> stop() = 0;
};

/// One engine's access to one core.
class CoreSource {
 public:
  virtual ~CoreSource() = default;
  /// `name` is a portable event. The source must outlive the counter.
  virtual Result<std::unique_ptr<CoreCounter>> start(const std::string& name) = 0;
};

// These fail if no event at all could be started. Their arguments must outlive the source.
Result<std::unique_ptr<CoreSource>> open_perf_core(int cpu, os::Kernel& kernel,
                                                   const events::Machine& machine);
Result<std::unique_ptr<CoreSource>> open_direct_core(int cpu, os::Processors& processors,
                                                     os::Kernel& clock);

inline Error core_lacks_event() {
  return {Errc::unsupported, "this CPU has no such event, or none that perftally knows",
          "track another event; `perftally list` shows those of this CPU"};
}

}  // namespace perftally::counting
