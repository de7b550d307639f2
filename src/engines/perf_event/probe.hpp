// Counters that we open on our own thread for a moment, to see what the PMU really does.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "events/event.hpp"
#include "os/descriptor.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

/// One group, in user mode.
class Probe {
 public:
  /// One for each encoding. Empty for an event that did not open.
  using Counts = std::vector<std::optional<std::uint64_t>>;

  /// A pinned group pushes others off the counters. Any other may have to wait for its turn.
  Probe(std::span<const events::Encoding> encodings, os::Kernel& kernel, bool pinned = false);

  /// What `work` and two system calls count. Empty unless the group ran all that time.
  std::optional<Counts> count(void (*work)());

 private:
  os::Kernel* kernel_;
  std::vector<os::Descriptor> members_;  ///< The first that is open leads.
  std::size_t open_ = 0;
  int leader_ = -1;
};

/// Calls `action` on a core of `pmu`, moving there for a while if the CPU is a hybrid. Does not
/// call it if the thread may not run there.
void on_core_of(const events::CorePmu& pmu, os::Kernel& kernel, const events::Machine& machine,
                const std::function<void()>& action);

}  // namespace perftally::perf_event
