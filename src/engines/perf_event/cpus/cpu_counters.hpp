// A plan's counters on single CPUs. Both kinds of CpuMeter are built on them.
#pragma once

#include <vector>

#include "engines/perf_event/opener.hpp"

namespace perftally::perf_event {

/// Opens the groups that belong on `cpu`, for all that runs there, or only for the cgroup whose
/// directory is open as `cgroup`. They come back counting. An event that is refused is unavailable.
/// Fails for want of rights or of descriptors, and with Errc::not_found if the CPU is offline or
/// the cgroup is gone. Which uncore groups belong there is for the caller to say: see
/// cpu_sites.hpp.
Result<OpenCounters> open_on_cpu(const events::Plan& plan, int cpu, std::optional<int> cgroup,
                                 os::Kernel& kernel, const events::Machine& machine,
                                 const GroupLender& lender = {});

/// For an event that any kernel takes, so that a refusal is about the CPU, the cgroup or our
/// rights.
Result<os::Descriptor> open_software_event(const perf_event_attr& attributes, int cpu,
                                           std::optional<int> cgroup, int leader,
                                           os::Kernel& kernel, const events::Machine& machine);

/// The totals of each of the counters, with one read(2) for each group. They outlast their CPU.
std::vector<Reading> read_totals(const OpenCounters& counters, os::Kernel& kernel);

/// Tells whether a CPU has been offline, however briefly. The kernel then stops the CPU's events
/// for good and takes their groups apart, so this is a group of two that never counts.
class CpuWatch {
 public:
  static constexpr std::size_t descriptors = 2;

  /// Fails as open_on_cpu does.
  static Result<CpuWatch> open(int cpu, os::Kernel& kernel, const events::Machine& machine);
  [[nodiscard]] bool has_been_offline(os::Kernel& kernel) const;

 private:
  os::Descriptor leader_;
  os::Descriptor sibling_;
};

}  // namespace perftally::perf_event
