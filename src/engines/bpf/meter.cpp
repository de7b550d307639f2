#include "engines/bpf/meter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engines/bpf/collector.hpp"
#include "engines/bpf/shared_counters.hpp"
#include "engines/perf_event/cpus/cpu_follower.hpp"
#include "os/process_info.hpp"

namespace perftally::bpf {
namespace {

using perf_event::SiteCounters;

bool is_uncore(const events::Encoding& encoding) {
  return encoding.kind == events::PmuKind::uncore;
}

bool is_uncore(const events::Event& event) {
  return !event.encodings.empty() && is_uncore(event.encodings.front());
}

bool counts_whole_cpus(const MeterTarget& target) {
  return !target.cgroups && target.processes.empty() && target.threads.empty();
}

events::Plan without_uncore(events::Plan plan, std::string_view subject) {
  std::erase_if(plan.groups,
                [](const events::Group& group) { return is_uncore(group.members[0].encoding); });
  for (events::Event& event : plan.events) {
    if (!is_uncore(event)) continue;
    event.encodings.clear();
    event.unavailable =
        fmt::format("unsupported: its PMU counts a whole package and cannot follow a {}", subject);
  }
  return plan;
}

Result<void> check_target(const MeterTarget& target, const os::FileTree& files) {
  if (target.cgroups && !target.cgroups->is_unified()) {
    return Error{Errc::unsupported, "the bpf engine needs cgroup v2, and perf_event is on v1 here",
                 "boot with systemd.unified_cgroup_hierarchy=1, or use --engine perf"};
  }
  if (target.cgroups && !(target.processes.empty() && target.threads.empty())) {
    return Error{Errc::invalid_argument, "cannot count both cgroups and chosen tasks",
                 "ask for one or the other"};
  }
  for (const auto& ids : {target.processes, target.threads}) {
    for (const pid_t id : ids) {
      if (os::thread_status(files, id)) continue;
      return Error{Errc::not_found, fmt::format("there is no process or thread {}", id)};
    }
  }
  return {};
}

std::size_t cpu_limit(const os::FileTree& files) {
  const auto cpus = os::parse_cpu_list(files.read("/sys/devices/system/cpu/possible").value_or(""));
  if (!cpus || cpus->empty()) return os::possible_cpu_count(files);
  return static_cast<std::size_t>(cpus->back()) + 1;
}

class BpfMeter final : public CpuMeter {
 public:
  BpfMeter(std::unique_ptr<Collector> collector, bool whole_cpus, os::Kernel& kernel)
      : kernel_(kernel),
        whole_cpus_(whole_cpus),
        shared_(kernel),
        collector_(std::move(collector)) {}

  Result<void> open(const events::Plan& plan, const os::CpuList& cpus,
                    const events::Machine& machine) {
    const auto lender = [this](auto members, int cpu) { return shared_.lend(members, cpu); };
    auto follower = perf_event::CpuFollower::open(
        shared_.fit(plan, cpus.empty() ? os::online_cpus(machine.files) : cpus, machine),
        {.cpus = cpus}, kernel_, machine, lender);
    shared_.end_opening();
    PERFTALLY_TRY(follower);
    follower_ = std::move(*follower);
    events_ = follower_->layout().counted_events();
    for (CountedEvent& event : events_) {
      EventLabel label = *event.label;
      label.engine = Engine::bpf;
      event.label = std::make_shared<const EventLabel>(std::move(label));
    }
    since_ns_ = kernel_.now_ns();
    return start_new_cpus();
  }

  [[nodiscard]] const std::vector<CountedEvent>& events() const override { return events_; }

  Sweep read() override {
    follower_->mark_ended();
    Sweep sweep{.before_ns = kernel_.now_ns()};
    Collection collection = collector_->take();
    const std::vector<Slice> wholes = read_whole_cpus();
    sweep.after_ns = collection.collected_ns;
    const std::uint64_t elapsed_ns = sweep.after_ns - std::exchange(since_ns_, sweep.before_ns);
    for (const SubjectUsage& subject : collection.subjects) {
      for (const Slice& whole : wholes) {
        sweep.slices.push_back(slice_of(whole, subject, collection, elapsed_ns));
      }
    }
    renew();
    for (const std::string& text : collection.notes) follower_->note(text);
    sweep.notes = follower_->take_notes();
    // A new cgroup is counted from its creation. But any subject may already have run on a new CPU.
    for (Slice slice : follower_->newcomers()) {
      for (const SubjectUsage& subject : collection.subjects) {
        slice.cgroup = subject.cgroup;
        slice.last = subject.last;
        sweep.newcomers.push_back(slice);
      }
    }
    return sweep;
  }

 private:
  /// Reads each CPU's totals with read(2). They tell which events exist there, and whether those
  /// were multiplexed.
  std::vector<Slice> read_whole_cpus() {
    std::vector<Slice> wholes;
    for (SiteCounters& entry : follower_->site_counters()) {
      if (wholes.empty() || wholes.back().cpu != entry.site.cpu) {
        wholes.push_back({.cpu = entry.site.cpu, .last = entry.ended});
      }
      follower_->collect(entry, wholes.back());
    }
    return wholes;
  }

  [[nodiscard]] Slice slice_of(const Slice& whole, const SubjectUsage& subject,
                               const Collection& collection, std::uint64_t elapsed_ns) const {
    const bool collected = collection.collected.contains(whole.cpu);
    // Prefer read(2) if the BPF program has no times, or missed the end of a CPU that went offline.
    if (whole_cpus_ && (!collected || whole.last || !collector_->has_times())) return whole;

    Slice slice = whole;
    slice.cgroup = subject.cgroup;
    slice.last |= subject.last;
    for (std::size_t event = 0; event < slice.usages.size(); ++event) {
      const CountedEvent& open = events_[event];
      std::optional<Usage>& usage = slice.usages[event];
      if (!usage || usage->fault == Fault::not_opened || is_uncore(open.event)) continue;
      Usage charged = subject.usage.of(whole.cpu, event);
      if (!collector_->has_times() && charged.enabled_ns > 0) {
        charged.fault = std::max(charged.fault, usage->fault);
        if (usage->running_ns < usage->enabled_ns) charged.fault = Fault::no_times;
      }
      if (collection.incomplete.contains(whole.cpu) || (!collected && !whole.last)) {
        charged.fault = Fault::dropped;
      }
      if (collection.misattributed.contains(whole.cpu)) charged.flags |= Flag::disturbed;
      usage = checked(charged, elapsed_ns, open.traits);
    }
    return slice;
  }

  void renew() {
    for (const SiteCounters& entry : follower_->site_counters()) {
      if (!entry.ended) continue;
      if (entry.site.uncore.empty()) collector_->stop(entry.site.cpu);
      shared_.forget(entry.site.opened_on);
    }
    follower_->renew();
    shared_.end_opening();
    if (const auto started = start_new_cpus(); !started) {
      follower_->note("a CPU that came online is not counted: " + started.error().message());
    }
    for (const std::string& text : shared_.take_notes()) follower_->note(text);
  }

  Result<void> start_new_cpus() {
    Result<void> outcome;
    for (const SiteCounters& entry : follower_->site_counters()) {
      if (!entry.fresh || !entry.counters || !entry.site.uncore.empty()) continue;
      std::vector<int> counters;
      for (const perf_event::OpenEvent& event : entry.counters->layout.events) {
        counters.push_back(
            event.counters.empty() ? -1 : entry.counters->descriptors[event.counters[0]].get());
      }
      Result<void> started = collector_->start(entry.site.cpu, counters);
      if (!started && started.error().code != Errc::not_found) outcome = std::move(started);
    }
    return outcome;
  }

  os::Kernel& kernel_;
  bool whole_cpus_;
  SharedCounters shared_;
  std::optional<perf_event::CpuFollower> follower_;
  std::unique_ptr<Collector> collector_;
  std::vector<CountedEvent> events_;
  std::uint64_t since_ns_ = 0;
};

}  // namespace

Result<std::unique_ptr<CpuMeter>> open_cpu_meter(const events::Plan& plan,
                                                 const MeterTarget& target, os::Kernel& kernel,
                                                 const events::Machine& machine) {
  if (const auto supported = check_support(); !supported) {
    Error error = supported.error();
    error.cause.insert(0, "the bpf engine cannot run: ");
    return error;
  }
  PERFTALLY_TRY(check_target(target, machine.files));
  auto collector = Collector::open(target, plan.events.size(), cpu_limit(machine.files), kernel);
  PERFTALLY_TRY(collector);
  const bool whole_cpus = counts_whole_cpus(target);
  auto meter = std::make_unique<BpfMeter>(std::move(*collector), whole_cpus, kernel);
  PERFTALLY_TRY(
      meter->open(whole_cpus ? plan : without_uncore(plan, target.cgroups ? "cgroup" : "task"),
                  target.cpus, machine));
  return std::unique_ptr<CpuMeter>{std::move(meter)};
}

}  // namespace perftally::bpf
