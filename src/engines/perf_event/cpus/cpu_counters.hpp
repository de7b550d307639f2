// Opens and reads a plan's counters on one CPU. The CpuMeters of the perf and bpf engines use this.
#pragma once

#include <vector>

#include "engines/perf_event/opener.hpp"

namespace perftally::perf_event {

/// Opens and enables the plan's groups on `cpu`: for everything that runs there, or only for the
/// cgroup whose open directory is `cgroup`. A refused event is marked unavailable. Fails without
/// permission or descriptors, and with Errc::not_found if the CPU is offline or the cgroup is gone.
/// The caller must first remove the uncore groups that do not belong on this CPU: see part_of().
Result<OpenCounters> open_on_cpu(const events::Plan& plan, int cpu, std::optional<int> cgroup,
                                 os::Kernel& kernel, const events::Machine& machine,
                                 const GroupLender& lender = {});

/// Opens an event that every kernel supports, so that a failure can only be due to the CPU, the
/// cgroup or our permissions.
Result<os::Descriptor> open_software_event(const perf_event_attr& attributes, int cpu,
                                           std::optional<int> cgroup, int leader,
                                           os::Kernel& kernel, const events::Machine& machine);

/// Reads every counter's total, with one read(2) for each group. Works after the CPU went offline.
std::vector<Reading> read_totals(const OpenCounters& counters, os::Kernel& kernel);

/// Detects that a CPU has been offline, however briefly. The kernel then stops the CPU's events for
/// good and dissolves their groups, so this keeps a group of two dummy events and checks its size.
class HotplugWatch {
 public:
  static constexpr std::size_t descriptors = 2;

  /// Fails as open_on_cpu does.
  static Result<HotplugWatch> open(int cpu, os::Kernel& kernel, const events::Machine& machine);
  [[nodiscard]] bool has_been_offline(os::Kernel& kernel) const;

 private:
  os::Descriptor leader_;
  os::Descriptor sibling_;
};

}  // namespace perftally::perf_event
