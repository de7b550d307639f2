// Briefly counts a known piece of code on the calling thread, to see how the PMU really behaves.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "events/event.hpp"
#include "os/descriptor.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// One group of counters, counting user mode.
class Probe {
 public:
  /// One count for each encoding. Empty for an event that did not open.
  using Counts = std::vector<std::optional<std::uint64_t>>;

  /// A pinned group evicts other groups from the counters. An unpinned one may be multiplexed.
  Probe(std::span<const events::Encoding> encodings, os::Kernel& kernel, bool pinned = false);

  /// The counts of `work` plus two read(2) calls. Empty unless the group ran the whole time.
  std::optional<Counts> count(void (*work)());

 private:
  os::Kernel* kernel_;
  std::vector<os::Descriptor> members_;  ///< The first one that opened is the leader.
  std::size_t open_ = 0;
  int leader_ = -1;
};

/// Calls `action` on a core of `pmu`. On a hybrid CPU this moves the thread there and back, and
/// skips the call if the thread may not run there.
void on_core_of(const events::CorePmu& pmu, os::Kernel& kernel, const events::Machine& machine,
                const std::function<void()>& action);

/// What run_known_loop() executes. Half of the branches are conditional, and are not taken.
constexpr std::uint64_t known_loop_branches = 512;
constexpr std::uint64_t known_loop_instructions = 64 * known_loop_branches;

/// The loop's body is long and has few branches, so that a binary translator adds little to it.
void run_known_loop();

/// Causes a few of each portable event: cache and TLB misses, atomics and mispredictions.
void run_mixed_work();

}  // namespace perftally::perf_event
