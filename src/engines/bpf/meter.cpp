#include "engines/bpf/meter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engines/bpf/bookkeeper.hpp"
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
  BpfMeter(std::unique_ptr<Bookkeeper> keeper, bool whole_cpus, os::Kernel& kernel)
      : kernel_(kernel), whole_cpus_(whole_cpus), shared_(kernel), keeper_(std::move(keeper)) {}

  Result<void> open(const events::Plan& plan, const os::CpuList& cpus,
                    const events::Machine& machine) {
    const auto lender = [this](auto members, int cpu) { return shared_.lend(members, cpu); };
    auto follower = perf_event::CpuFollower::open(
        shared_.fit(plan, cpus.empty() ? os::online_cpus(machine.files) : cpus, machine),
        {.cpus = cpus}, kernel_, machine, lender);
    shared_.end_turn();
    PERFTALLY_TRY(follower);
    follower_ = std::move(*follower);
    events_ = follower_->layout().counted_events();
    for (CountedEvent& event : events_) {
      EventLabel label = *event.label;
      label.engine = Engine::bpf;
      event.label = std::make_shared<const EventLabel>(std::move(label));
    }
    since_ns_ = kernel_.now_ns();
    return start_fresh_posts();
  }

  [[nodiscard]] const std::vector<CountedEvent>& events() const override { return events_; }

  Sweep read() override {
    follower_->mark_ended();
    Sweep sweep{.before_ns = kernel_.now_ns()};
    Books books = keeper_->close_books();
    const std::vector<Slice> wholes = read_whole_cpus();
    sweep.after_ns = books.collected_ns;
    const std::uint64_t elapsed_ns = sweep.after_ns - std::exchange(since_ns_, sweep.before_ns);
    for (const Statement& statement : books.statements) {
      for (const Slice& whole : wholes) {
        sweep.slices.push_back(share_of(whole, statement, books, elapsed_ns));
      }
    }
    sweep.notes = std::move(books.notes);
    renew(sweep.notes);
    // A new cgroup has missed nothing, but any subject may have run on a new CPU.
    for (Slice slice : follower_->newcomers()) {
      for (const Statement& statement : books.statements) {
        slice.cgroup = statement.cgroup;
        slice.last = statement.last;
        sweep.newcomers.push_back(slice);
      }
    }
    return sweep;
  }

 private:
  /// What read(2) says of each CPU: which events belong there, and whether they took turns.
  std::vector<Slice> read_whole_cpus() {
    std::vector<Slice> wholes;
    for (SiteCounters& post : follower_->posts()) {
      if (wholes.empty() || wholes.back().cpu != post.site.cpu) {
        wholes.push_back({.cpu = post.site.cpu, .last = post.ended});
      }
      follower_->collect(post, wholes.back());
    }
    return wholes;
  }

  [[nodiscard]] Slice share_of(const Slice& whole, const Statement& statement, const Books& books,
                               std::uint64_t elapsed_ns) const {
    const bool collected = books.collected.contains(whole.cpu);
    // read(2) also has what a CPU did before it went offline, and always has the times.
    if (whole_cpus_ && (!collected || whole.last || !keeper_->has_times())) return whole;

    Slice slice = whole;
    slice.cgroup = statement.cgroup;
    slice.last |= statement.last;
    for (std::size_t event = 0; event < slice.usages.size(); ++event) {
      const CountedEvent& open = events_[event];
      std::optional<Usage>& usage = slice.usages[event];
      if (!usage || usage->fault == Fault::not_opened || is_uncore(open.event)) continue;
      Usage booked = statement.account.of(whole.cpu, event);
      if (!keeper_->has_times() && booked.enabled_ns > 0) {
        booked.fault = std::max(booked.fault, usage->fault);
        if (usage->running_ns < usage->enabled_ns) booked.fault = Fault::no_times;
      }
      if (books.incomplete.contains(whole.cpu) || (!collected && !whole.last)) {
        booked.fault = Fault::dropped;
      }
      if (books.misbooked.contains(whole.cpu)) booked.flags |= Flag::disturbed;
      usage = checked(booked, elapsed_ns, open.traits);
    }
    return slice;
  }

  void renew(std::vector<std::string>& notes) {
    for (const SiteCounters& post : follower_->posts()) {
      if (!post.ended) continue;
      if (post.site.uncore.empty()) keeper_->stop(post.site.cpu);
      shared_.forget(post.site.opened_on);
    }
    follower_->renew();
    shared_.end_turn();
    if (const auto started = start_fresh_posts(); !started) {
      notes.push_back("a CPU that came online is not counted: " + started.error().message());
    }
    std::ranges::move(follower_->take_notes(), std::back_inserter(notes));
    std::ranges::move(shared_.take_notes(), std::back_inserter(notes));
  }

  Result<void> start_fresh_posts() {
    Result<void> outcome;
    for (const SiteCounters& post : follower_->posts()) {
      if (!post.fresh || !post.counters || !post.site.uncore.empty()) continue;
      std::vector<int> counters;
      for (const perf_event::OpenEvent& event : post.counters->layout.events) {
        counters.push_back(
            event.counters.empty() ? -1 : post.counters->descriptors[event.counters[0]].get());
      }
      Result<void> started = keeper_->start(post.site.cpu, counters);
      if (!started && started.error().code != Errc::not_found) outcome = std::move(started);
    }
    return outcome;
  }

  os::Kernel& kernel_;
  bool whole_cpus_;
  SharedCounters shared_;
  std::optional<perf_event::CpuFollower> follower_;
  std::unique_ptr<Bookkeeper> keeper_;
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
  auto keeper = Bookkeeper::open(target, plan.events.size(), cpu_limit(machine.files), kernel);
  PERFTALLY_TRY(keeper);
  const bool whole_cpus = counts_whole_cpus(target);
  auto meter = std::make_unique<BpfMeter>(std::move(*keeper), whole_cpus, kernel);
  PERFTALLY_TRY(
      meter->open(whole_cpus ? plan : without_uncore(plan, target.cgroups ? "cgroup" : "task"),
                  target.cpus, machine));
  return std::unique_ptr<CpuMeter>{std::move(meter)};
}

}  // namespace perftally::bpf
