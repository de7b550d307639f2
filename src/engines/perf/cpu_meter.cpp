#include "engines/perf/cpu_meter.hpp"

#include "engines/perf_event/cpus/cpu_follower.hpp"
#include "engines/perf_event/schedulability.hpp"
#include "engines/perf_event/self_check.hpp"
#include "os/cgroup_births.hpp"
#include "os/process_info.hpp"

namespace perftally::perf {
namespace {

class PerfMeter final : public CpuMeter {
 public:
  PerfMeter(perf_event::CpuFollower follower, std::unique_ptr<os::CgroupBirths> births,
            const MeterTarget& target, os::Kernel& kernel)
      : follower_(std::move(follower)),
        cgroups_(target.cgroups),
        births_(std::move(births)),
        kernel_(kernel) {}

  [[nodiscard]] const std::vector<CountedEvent>& events() const override { return events_; }

  Sweep read() override {
    follower_.mark_ended();
    Sweep sweep{.before_ns = kernel_.now_ns()};
    for (perf_event::SiteCounters& post : follower_.site_counters()) {
      if (post.site.uncore.empty() || sweep.slices.empty() ||
          sweep.slices.back().cpu != post.site.cpu) {
        sweep.slices.push_back(
            {.cpu = post.site.cpu, .cgroup = post.cgroup.name, .last = post.ended});
      }
      follower_.collect(post, sweep.slices.back());
    }
    sweep.after_ns = kernel_.now_ns();
    follower_.renew();
    sweep.newcomers = follower_.newcomers();
    for (const std::string& cgroup : missed_cgroups())
      std::ranges::move(follower_.missed(cgroup), std::back_inserter(sweep.newcomers));
    sweep.notes = follower_.take_notes();
    return sweep;
  }

 private:
  /// The cgroups that were created and removed between two reads, and so never got counters.
  std::vector<std::string> missed_cgroups() {
    if (!cgroups_) return {};
    std::vector<std::string> missed;
    os::CgroupBirths::News news = births_->take();
    if (news.failure && cgroups_->may_select_more()) {
      follower_.note("partial: " + news.failure->message());
      missed.emplace_back("(unseen)");
    }
    std::ranges::move(std::exchange(awaited_, {}), std::back_inserter(news.made));
    if (news.made.empty()) return missed;

    std::set<std::uint64_t> followed;
    for (const perf_event::SiteCounters& post : follower_.site_counters())
      followed.insert(post.cgroup.id);
    for (os::Cgroup& cgroup : news.made) {
      if (followed.contains(cgroup.id)) continue;
      if (cgroups_->exists(cgroup)) {
        awaited_.push_back(std::move(cgroup));
      } else {
        missed.push_back(std::move(cgroup.name));
      }
    }
    return missed;
  }

  perf_event::CpuFollower follower_;
  std::vector<CountedEvent> events_ = follower_.layout().counted_events();
  std::optional<os::CgroupSelection> cgroups_;
  std::unique_ptr<os::CgroupBirths> births_;
  std::vector<os::Cgroup> awaited_;  ///< Created too late to get counters at the last read.
  os::Kernel& kernel_;
};

}  // namespace

Result<std::unique_ptr<CpuMeter>> open_cpu_meter(const events::Plan& plan,
                                                 const MeterTarget& target, os::Kernel& kernel,
                                                 const events::Machine& machine) {
  if (!target.processes.empty() || !target.threads.empty()) {
    return Error{Errc::invalid_argument, "the perf engine cannot count chosen tasks by CPU",
                 "use --engine bpf"};
  }
  events::Plan split = plan;
  perf_event::check_events(split, kernel, machine);
  perf_event::split_until_schedulable(
      split, kernel, machine, target.cpus.empty() ? os::online_cpus(machine.files) : target.cpus);
  auto births = target.cgroups ? std::make_unique<os::CgroupBirths>(*target.cgroups) : nullptr;
  auto follower = perf_event::CpuFollower::open(std::move(split), target, kernel, machine);
  PERFTALLY_TRY(follower);
  return std::unique_ptr<CpuMeter>{
      std::make_unique<PerfMeter>(std::move(*follower), std::move(births), target, kernel)};
}

}  // namespace perftally::perf
