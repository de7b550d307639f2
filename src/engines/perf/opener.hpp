// Opens a plan's groups on a list of threads, keeping whatever the kernel allows.
#pragma once

#include "engines/perf/layout.hpp"
#include "engines/perf/target.hpp"
#include "events/plan.hpp"
#include "os/descriptor.hpp"
#include "os/kernel.hpp"

namespace perftally::perf {

struct OpenCounters {
  Layout layout;
  std::vector<os::Descriptor> descriptors;  ///< One for each of layout.counters, all disabled.
  std::vector<std::string> notes;
};

/// An event that is refused becomes unavailable, and a thread that has ended is passed over.
/// Fails only when descriptors run out.
Result<OpenCounters> open_counters(const events::Plan& plan, const Target& target,
                                   std::span<const pid_t> threads, os::Kernel& kernel,
                                   const events::Machine& machine);

}  // namespace perftally::perf
