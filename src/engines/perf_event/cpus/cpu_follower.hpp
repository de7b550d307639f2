// Keeps a plan's counters open on the wanted CPUs and cgroups, while those come and go.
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

/// The counters at one site, for all that runs there or for one cgroup.
struct SiteCounters {
  Site site;
  os::Cgroup cgroup;  ///< Has no name unless the target has cgroups.
  /// Empty while they cannot be opened. Each renew() tries again.
  std::optional<OpenCounters> counters;
  std::optional<FalseWaitCheck> wait_check;
  std::vector<Reading> totals;  ///< At the last read, which began at `read_ns`.
  std::uint64_t read_ns = 0;
  bool ended = false;  ///< Its CPU has been offline, its cgroup is gone, or its PMU's mask moved.
  bool fresh = true;   ///< The last open() or renew() opened it.
};

/// A meter's read is mark_ended(), then reading the posts, then renew().
class CpuFollower {
 public:
  /// Goes by the target's `cpus` and `cgroups`. It takes the plan's groups as they are: see
  /// trial.hpp. Fails for want of rights or of descriptors, and if a named CPU is not online.
  static Result<CpuFollower> open(events::Plan plan, const MeterTarget& target, os::Kernel& kernel,
                                  const events::Machine& machine, GroupLender lender = {});

  /// As CpuMeter::layout.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  /// By cgroup and then by site. A CPU's own post comes before those of uncore PMUs.
  [[nodiscard]] std::span<SiteCounters> posts() { return posts_; }

  /// Comes before reading, so that the read of a post that has ended has all that it counted.
  void mark_ended();
  /// Adds what a post counted since this was last called for it to the slice of its CPU.
  void collect(SiteCounters& post, Slice& slice);
  /// Closes the posts that have ended, and opens those of new CPUs and cgroups.
  void renew();
  /// The CPUs and cgroups that the last renew() took up, as in Sweep.
  [[nodiscard]] std::vector<Slice> newcomers() const;
  /// Likewise, for a cgroup that came and went with no post.
  [[nodiscard]] std::vector<Slice> missed(const std::string& cgroup) const;

  /// Each text is kept once.
  void note(std::string text);
  /// Those that it has not given before.
  std::vector<std::string> take_notes() { return std::exchange(notes_, {}); }

 private:
  CpuFollower(events::Plan plan, const MeterTarget& target, os::Kernel& kernel,
              const events::Machine& machine, GroupLender lender);

  Result<void> start();
  Result<void> watch_new_cpus();
  void find_sites(const os::CpuList& cpus);
  void add_new_posts();
  Result<void> open_post(SiteCounters& post);
  void open_late(SiteCounters& post);
  [[nodiscard]] Error explain_absence(const os::Cgroup& cgroup) const;
  [[nodiscard]] Error shortage() const;
  void describe_events();
  [[nodiscard]] OpenEvent describe(std::size_t index, const std::vector<SiteCounters>& posts) const;
  void note_refusals(const SiteCounters& post);
  void doubt_times(const SiteCounters& post, Usage& usage);
  void doubt_share(const SiteCounters& post, Usage& usage);
  void add_empty_slice(const Site& site, const std::string& cgroup,
                       std::vector<Slice>& slices) const;

  events::Plan plan_;
  MeterTarget target_;
  os::Kernel* kernel_;
  events::Machine machine_;  ///< A copy, since its PMUs gain the CPUs that come online.
  GroupLender lender_;
  Layout layout_;
  std::map<int, CpuWatch> watches_;
  UncoreMasks masks_;
  os::CpuList cpus_;  ///< `sites_` is for these and for `masks_`.
  std::vector<Site> sites_;
  std::vector<SiteCounters> posts_;
  bool has_controller_ = false;  ///< A cgroup below the root has had perf_event, so all have it.
  std::vector<std::string> notes_;
  std::set<std::string> told_;
};

}  // namespace perftally::perf_event
