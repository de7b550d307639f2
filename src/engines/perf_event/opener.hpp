// Opens a plan's groups on a list of threads, keeping whatever the kernel allows.
#pragma once

#include <functional>

#include "engines/perf_event/layout.hpp"
#include "engines/perf_event/target.hpp"
#include "events/planning/plan.hpp"
#include "os/descriptor.hpp"
#include "os/kernel.hpp"

namespace perftally::perf_event {

struct OpenCounters {
  Layout layout;
  std::vector<os::Descriptor> descriptors;  ///< One for each of layout.counters, all disabled.
  std::vector<std::string> notes;
};

/// Offers a group that already counts on `cpu`, in place of a new one with these attributes: one
/// descriptor for each member, in order, and an empty one for a member that the group lacks. The
/// group must have no other members. Gives nothing if there is no such group.
using GroupLender =
    std::function<std::vector<os::Descriptor>(std::span<const perf_event_attr> members, int cpu)>;

/// An event that is refused becomes unavailable, and a thread that has ended is passed over.
/// Fails only when descriptors run out.
Result<OpenCounters> open_counters(const events::Plan& plan, const CounterTarget& target,
                                   std::span<const pid_t> threads, os::Kernel& kernel,
                                   const events::Machine& machine, const GroupLender& lender = {});

}  // namespace perftally::perf_event
