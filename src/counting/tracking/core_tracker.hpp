// Implements perftally_core_*: keeps each core's counters, and how often each was started.
#pragma once

#include <array>
#include <map>
#include <mutex>

#include "counting/tracking/core_source.hpp"

namespace perftally::counting {

/// Each call acts on the core that the caller is on. Safe to use from several threads at once.
class CoreTracker {
 public:
  /// `kernel` and `processors` must outlive the tracker.
  CoreTracker(os::Kernel& kernel, os::Processors& processors, events::Machine machine)
      : kernel_(&kernel), processors_(&processors), machine_(std::move(machine)) {}

  Result<void> init(Engine engine);
  Result<void> deinit();
  Result<void> start(CoreEvent event);
  Result<void> stop(CoreEvent event);
  Result<CoreValue> value(CoreEvent event);

 private:
  struct Tracked {
    std::uint64_t starts = 0;
    std::unique_ptr<CoreCounter> counter;
  };
  struct Core {
    int cpu = 0;
    std::mutex lock;  ///< Per core, so that no core waits for another core's system calls.
    std::uint64_t inits = 0;
    Engine engine = Engine::perf;
    std::unique_ptr<CoreSource> source;
    std::array<Tracked, PMU_TRACKED_EVENTS> events;

    [[nodiscard]] Result<void> check_initialised() const;
    Result<Tracked*> tracked(CoreEvent event);
    Result<void> close();
  };

  Core& callers_core();

  os::Kernel* kernel_;
  os::Processors* processors_;
  events::Machine machine_;
  std::mutex cores_lock_;
  std::map<int, Core> cores_;  ///< Never erased, so references stay valid.
};

}  // namespace perftally::counting
