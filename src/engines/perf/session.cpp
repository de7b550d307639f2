#include "engines/perf/session.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "engines/perf/region/topdown.hpp"
#include "engines/perf_event/event_id.hpp"
#include "engines/perf_event/metrics_overflow.hpp"
#include "engines/perf_event/schedulability.hpp"
#include "engines/perf_event/self_check.hpp"
#include "events/perf_metrics.hpp"
#include "os/process_info.hpp"

namespace perftally::perf {
namespace {

Result<std::vector<pid_t>> list_threads(const perf_event::CounterTarget& target,
                                        const os::FileTree& files) {
  std::vector<pid_t> threads = target.threads;
  for (const pid_t process : target.processes) {
    const std::vector<pid_t> found = os::threads_of(files, process);
    if (found.empty()) {
      return Error{.code = Errc::not_found,
                   .cause = fmt::format("there is no process {} in /proc", process),
                   .fix = "check that it still runs, and that /proc is mounted"};
    }
    threads.insert(threads.end(), found.begin(), found.end());
  }
  std::ranges::sort(threads);
  threads.erase(std::unique(threads.begin(), threads.end()), threads.end());
  return threads;
}

void admit_missed_threads(perf_event::OpenCounters& counters) {
  for (perf_event::OpenEvent& event : counters.layout.events) event.traits.flags |= Flag::partial;
  counters.notes.emplace_back("threads kept starting while we attached, and some may be missed");
}

}  // namespace

Result<Session> Session::open(events::Plan plan, const perf_event::CounterTarget& target,
                              os::Kernel& kernel, const events::Machine& machine) {
  perf_event::check_events(plan, kernel, machine);
  perf_event::split_until_schedulable(plan, kernel, machine);
  perf_event::warn_of_lost_overflows(plan, machine);

  // A thread born while we attach may or may not have inherited counters, and nothing tells
  // which. Attaching to it could count it twice, so start again until no thread is born.
  constexpr int attempts = 8;
  for (int attempt = 1;; ++attempt) {
    auto threads = list_threads(target, machine.files);
    PERFTALLY_TRY(threads);
    auto counters = perf_event::open_counters(plan, target, *threads, kernel, machine);
    PERFTALLY_TRY(counters);
    const auto threads_now = list_threads(target, machine.files);
    if (threads_now && !std::ranges::includes(*threads, *threads_now)) {
      if (attempt < attempts) continue;
      admit_missed_threads(*counters);
    }

    counters->notes.insert(counters->notes.begin(), plan.notes.begin(), plan.notes.end());
    if (target.inherit != perf_event::Inherit::nothing) {
      counters->layout.cpus_covered = os::possible_cpu_count(machine.files);
    }
    Session session{std::move(*counters), std::move(*threads), kernel};
    if (target.start == perf_event::Start::now) session.enable();
    return session;
  }
}

Session::Session(perf_event::OpenCounters counters, std::vector<pid_t> threads, os::Kernel& kernel)
    : kernel_(&kernel),
      layout_(std::make_shared<const perf_event::Layout>(std::move(counters.layout))),
      descriptors_(std::move(counters.descriptors)),
      threads_(std::move(threads)),
      notes_(std::move(counters.notes)) {
  origin_.readings.resize(descriptors_.size());
  origin_.before_ns = origin_.after_ns = kernel.now_ns();
}

void Session::control(unsigned long request) {
  for (std::size_t counter = 0; counter < descriptors_.size(); ++counter) {
    if (layout_->counters[counter].leader == counter) {
      kernel_->ioctl(descriptor(counter), request, 0);
    }
  }
}

std::uint64_t Session::ask_event_id(std::size_t counter) const {
  return perf_event::event_id_of(descriptor(counter), *kernel_);
}

void Session::identify_descriptors() {
  for (os::Descriptor& one : descriptors_) {
    if (const int moved = kernel_->renumber(one.get()); moved != one.get())
      one = os::Descriptor{moved};
  }
  while (event_ids_.size() < descriptors_.size())
    event_ids_.push_back(ask_event_id(event_ids_.size()));
}

void Session::let_go_of_reused_descriptors() {
  for (std::size_t counter = 0; counter < event_ids_.size(); ++counter) {
    if (!is_still_ours(counter)) descriptors_[counter].release();
  }
}

Snapshot Session::read() const {
  Snapshot snapshot{.before_ns = kernel_->now_ns()};
  snapshot.readings.reserve(descriptors_.size());
  std::vector<std::uint64_t> buffer;
  long returned = 0;
  for (std::size_t counter = 0; counter < descriptors_.size(); ++counter) {
    const perf_event::ReadFormat& format = layout_->counters[counter].format;
    if (format.comes_first()) {
      buffer.resize(format.words);
      returned = kernel_->read(descriptor(counter), buffer);
    }
    snapshot.readings.push_back(format.decode(returned, buffer.data()));
  }
  snapshot.after_ns = kernel_->now_ns();
  return snapshot;
}

void Session::reset_shares() const {
  std::vector<std::uint64_t> unused;
  std::optional<std::size_t> last_leader;
  for (std::size_t counter = 0; counter < descriptors_.size(); ++counter) {
    const perf_event::CounterInfo& info = layout_->counters[counter];
    if (!events::host_perf_metrics_field(info.encoding) ||
        std::exchange(last_leader, info.leader) == info.leader)
      continue;
    unused.resize(layout_->counters[info.leader].format.words);
    kernel_->read(descriptor(info.leader), unused);
  }
}

bool Session::has_shares() const {
  return std::ranges::any_of(layout_->counters, [](const perf_event::CounterInfo& counter) {
    return events::host_perf_metrics_field(counter.encoding).has_value();
  });
}

Usage Session::usage(std::size_t counter, const Snapshot& begin, const Snapshot& end) const {
  return usage_between(begin.readings[counter], end.readings[counter],
                       (end.after_ns - begin.before_ns) * layout_->cpus_covered);
}

Count Session::count_of(std::size_t event, const Usage& usage, const Snapshot& end) const {
  const perf_event::OpenEvent& open = layout_->events[event];
  const auto has_moved = [&](std::size_t counter) { return end.readings[counter].value > 0; };
  if (!open.traits.doubts_zero || std::ranges::none_of(open.counters, has_moved))
    return layout_->count(event, usage);
  // The event has counted on another thread or in an earlier interval, so a 0 can be trusted.
  EventTraits proven = open.traits;
  proven.doubts_zero = false;
  return {open.label, conclude(usage, 0, proven)};
}

std::vector<Count> Session::counts(const Snapshot& begin, const Snapshot& end,
                                   std::optional<pid_t> thread) const {
  const auto usage_of = [&](std::size_t counter) { return usage(counter, begin, end); };
  std::vector<Usage> usages;
  std::uint64_t longest_ns = 0;
  for (std::size_t event = 0; event < layout_->events.size(); ++event) {
    usages.push_back(layout_->total(event, usage_of, thread));
    longest_ns = std::max(longest_ns, usages.back().enabled_ns);
  }

  const std::uint64_t read_skew_ns =
      (begin.after_ns - begin.before_ns + end.after_ns - end.before_ns) * layout_->cpus_covered;
  std::vector<Count> result;
  for (Usage& usage : usages) {
    // Once its thread has ended, a pinned event that lost its counter no longer reads as 0 bytes.
    // The loss shows only as an enabled time that is shorter than the other events'.
    const bool pinned = layout_->events[result.size()].event.modifiers.pinned;
    if (pinned && usage.fault == Fault::none &&
        usage.enabled_ns + longest_ns / 20 + read_skew_ns < longest_ns) {
      usage.fault = Fault::evicted;
    }
    result.push_back(count_of(result.size(), usage, end));
  }
  reject_impossible_shares(result, *layout_);
  return result;
}

}  // namespace perftally::perf
