// Opens the groups of a Plan with perf_event_open. Where the kernel refuses something, this falls
// back to what it allows, such as user mode only, and adds a note.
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

/// Supplies a group that is already counting on `cpu`, so that no new one need be opened. Returns a
/// descriptor for each of `members`, in order, with an empty one for a member that the group lacks.
/// The group must have no other members. Returns an empty vector if there is no such group.
using GroupLender =
    std::function<std::vector<os::Descriptor>(std::span<const perf_event_attr> members, int cpu)>;

/// A refused event is marked unavailable, and a thread that has exited is skipped. Fails only if
/// the process runs out of descriptors.
Result<OpenCounters> open_counters(const events::Plan& plan, const CounterTarget& target,
                                   std::span<const pid_t> threads, os::Kernel& kernel,
                                   const events::Machine& machine, const GroupLender& lender = {});

}  // namespace perftally::perf_event
