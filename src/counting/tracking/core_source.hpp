// What an engine does for per-core tracking.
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

/// One event, counting all that runs on one CPU.
class CoreCounter {
 public:
  virtual ~CoreCounter() = default;
  /// Since it started. Once it is disturbed it stays so, since the total keeps the fault.
  virtual Result<CoreValue> read() = 0;
  /// The last call.
  virtual Result<void> stop() = 0;
};

class CoreSource {
 public:
  virtual ~CoreSource() = default;
  /// `name` is a portable event. The source must outlive the counter.
  virtual Result<std::unique_ptr<CoreCounter>> start(const std::string& name) = 0;
};

// These fail where no event could be started. Their arguments must outlive the source.
Result<std::unique_ptr<CoreSource>> open_perf_core(int cpu, os::Kernel& kernel,
                                                   const events::Machine& machine);
Result<std::unique_ptr<CoreSource>> open_direct_core(int cpu, os::Processors& processors,
                                                     os::Kernel& clock);

inline Error core_lacks_event() {
  return {Errc::unsupported, "this CPU has no such event, or none that perftally knows",
          "track another event; `perftally list` shows those of this CPU"};
}

}  // namespace perftally::counting
