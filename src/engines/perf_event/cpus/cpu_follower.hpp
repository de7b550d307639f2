// Keeps a plan's counters open on the wanted CPUs and cgroups, while CPUs go on and offline and
// cgroups are created and removed.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "engines/cpu_meter.hpp"
#include "engines/perf_event/cpus/cpu_counters.hpp"
#include "engines/perf_event/cpus/cpu_sites.hpp"
#include "engines/perf_event/cpus/cpu_wait_check.hpp"

namespace perftally::perf_event {

/// The counters at one site, for everything that runs there or for one cgroup.
struct SiteCounters {
  CounterSite site;
  os::Cgroup cgroup;  ///< Has no name unless the target has cgroups.
  /// Empty if the counters could not be opened. Each renew() tries again.
  std::optional<OpenCounters> counters;
  std::optional<CgroupTimeCheck> wait_check;
  std::vector<Reading> totals;  ///< At the last read, which began at `read_ns`.
  std::uint64_t read_ns = 0;
  bool ended = false;  ///< Its CPU has been offline, its cgroup is gone, or its uncore mask moved.
  bool fresh = true;   ///< Opened by the latest open() or renew().
};

/// To read, a meter calls mark_ended(), then collect() for each of site_counters(), then renew().
class CpuFollower {
 public:
  /// Uses only the target's `cpus` and `cgroups`. The plan's groups must already be schedulable:
  /// see schedulability.hpp. Fails without permission or descriptors, or if a named CPU is offline.
  static Result<CpuFollower> open(events::Plan plan, const MeterTarget& target, os::Kernel& kernel,
                                  const events::Machine& machine, GroupLender lender = {});

  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// Sorted by cgroup and then by site. A CPU's own counters come before its uncore ones.
  [[nodiscard]] std::span<SiteCounters> site_counters() { return entries_; }

  /// Sets `ended` where it applies. Call this before reading, so the final read misses nothing.
  void mark_ended();
  /// Adds what `entry` has counted since its last collect() to `slice`.
  void collect(SiteCounters& entry, Slice& slice);
  /// Closes the counters that have ended, and opens those of new CPUs and cgroups.
  void renew();
  /// The CPUs and cgroups that the last renew() added, as in Sweep::newcomers.
  [[nodiscard]] std::vector<Slice> newcomers() const;
  /// Like newcomers(), but for a cgroup that was created and removed between two reads.
  [[nodiscard]] std::vector<Slice> missed(const std::string& cgroup) const;

  /// Adds a note, unless the same text was added before.
  void note(std::string text);
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  CpuFollower(events::Plan plan, const MeterTarget& target, os::Kernel& kernel,
              const events::Machine& machine, GroupLender lender);

  Result<void> start();
  Result<void> watch_new_cpus();
  void find_sites(const os::CpuList& cpus);
  void add_new_entries();
  Result<void> open_entry(SiteCounters& entry);
  void open_late(SiteCounters& entry);
  [[nodiscard]] Error explain_absence(const os::Cgroup& cgroup) const;
  [[nodiscard]] Error descriptor_shortage() const;
  void describe_events();
  [[nodiscard]] OpenEvent describe(std::size_t index,
                                   const std::vector<SiteCounters>& entries) const;
  void note_refusals(const SiteCounters& entry);
  void flag_wrong_times(const SiteCounters& entry, Usage& usage);
  void flag_perf_metrics_drift(const SiteCounters& entry, Usage& usage);
  void add_empty_slice(const CounterSite& site, const std::string& cgroup,
                       std::vector<Slice>& slices) const;

  events::Plan plan_;
  MeterTarget target_;
  os::Kernel* kernel_;
  events::Machine machine_;  ///< A copy, since its PMUs' CPU lists are updated on hotplug.
  GroupLender lender_;
  Layout layout_;
  std::map<int, HotplugWatch> watches_;
  UncoreMasks masks_;
  os::CpuList cpus_;  ///< `sites_` was computed from these and from `masks_`.
  std::vector<CounterSite> sites_;
  std::vector<SiteCounters> entries_;
  bool has_controller_ = false;  ///< We have seen the perf_event controller enabled below the root.
  std::vector<std::string> notes_;
  std::set<std::string> told_;
};

}  // namespace perftally::perf_event
