#include "launch/watch.hpp"

#include <poll.h>

#include <algorithm>
#include <span>

#include "os/kernel.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

using namespace std::chrono_literals;

std::uint64_t to_ns(std::chrono::nanoseconds time) {
  return static_cast<std::uint64_t>(time.count());
}

bool has_ended(pid_t thread) {
  const auto status = os::thread_status({}, thread);
  return !status || status->ended;
}

bool all_targets_ended(const Schedule& schedule) {
  // A process's first thread may end before the others.
  const auto process_ended = [](pid_t process) {
    return has_ended(process) && std::ranges::all_of(os::threads_of({}, process), has_ended);
  };
  return std::ranges::all_of(schedule.threads, has_ended) &&
         std::ranges::all_of(schedule.processes, process_ended);
}

class Watch {
 public:
  Watch(const Watched& run, RunObserver& observer)
      : run_(run), observer_(observer), schedule_(run.schedule) {}

  WatchResult follow() && {
    list_sources();
    start();
    while (!finished()) {
      sleep_until(std::min({enable_at_, next_interval_, stop_at_, next_look(), observer_.due()}));
      act_on_time(os::monotonic_ns());
    }
    stop();
    return result_;
  }

 private:
  [[nodiscard]] bool attaches() const {
    return !schedule_.processes.empty() || !schedule_.threads.empty();
  }

  /// The first source is for signals, the second for --control, and the rest are the observer's.
  void list_sources() {
    std::vector<int> descriptors = observer_.descriptors();
    if (!sources_.empty() && descriptors == observed_) return;
    observed_ = descriptors;
    descriptors.insert(descriptors.begin(), {run_.state.signals(), -1});
    sources_.clear();
    for (const int fd : descriptors) sources_.push_back({.fd = fd, .events = POLLIN});
  }

  void start() {
    if (run_.child != nullptr && run_.child->stops_at_exec()) run_.child->run_to_exec(run_.state);
    const std::uint64_t now = os::monotonic_ns();
    const bool delayed = schedule_.delay > 0ms;
    zero_ = now + (delayed ? to_ns(schedule_.delay) : 0);
    if (delayed) enable_at_ = zero_;
    if (schedule_.interval) next_interval_ = zero_ + to_ns(*schedule_.interval);
    if (schedule_.timeout) stop_at_ = zero_ + to_ns(*schedule_.timeout);

    result_.counted_throughout = run_.counts_from_start;
    if (run_.counts_from_start) {
      observer_.count_from_start();
      counting_since_ = now;
    }
    if (run_.child == nullptr) return;
    run_.child->release();
    // Wait for the exec: enabling earlier would count our code, and exec would undo a disabling.
    if (delayed || run_.control != nullptr || schedule_.timeout) run_.child->await_exec(run_.state);
  }

  bool finished() {
    if (run_.child != nullptr) {
      run_.child->forward_interruptions(run_.state);
      if (run_.child->has_ended()) {
        observer_.command_ended();
        return true;
      }
    } else if (run_.state.next_interruption() || (attaches() && all_targets_ended(schedule_))) {
      return true;
    }
    return result_.timed_out ||
           ((nobody_reads_ || observer_.gave_up()) && !schedule_.counts_command);
  }

  /// No signal tells us when a process that is not our child ends, so we have to poll.
  [[nodiscard]] std::uint64_t next_look() const {
    const bool looks = run_.child == nullptr && attaches();
    return looks ? os::monotonic_ns() + to_ns(20ms) : never;
  }

  void sleep_until(std::uint64_t deadline) {
    sources_[1].fd = run_.control != nullptr ? run_.control->descriptor() : -1;
    const std::uint64_t left = deadline - std::min(deadline, os::monotonic_ns());
    const timespec timeout{.tv_sec = static_cast<time_t>(left / 1'000'000'000),
                           .tv_nsec = static_cast<long>(left % 1'000'000'000)};
    ppoll(sources_.data(), sources_.size(), deadline == never ? nullptr : &timeout, nullptr);
    for (pollfd& source : std::span{sources_}.subspan(2)) {
      if ((source.revents & POLLHUP) != 0)
        source.fd = -1;  // Its events are gone, as after a setuid exec.
    }
    observer_.keep_up();
    if (run_.control != nullptr && sources_[1].revents != 0) {
      run_.control->obey([&](bool on) { set_counting(on); });
    }
    list_sources();
  }

  void act_on_time(std::uint64_t now) {
    if (now >= enable_at_) set_counting(true);
    if (now >= stop_at_) result_.timed_out = true;
    if (now >= next_interval_ && !result_.timed_out) {
      observer_.read();
      nobody_reads_ = !observer_.end_interval(zero_);
      // Intervals are timed from the start, so that they do not drift. Missed ones are merged.
      const std::uint64_t length = to_ns(schedule_.interval.value_or(1ms));
      next_interval_ = zero_ + ((now - zero_) / length + 1) * length;
    }
  }

  void set_counting(bool on) {
    enable_at_ = never;
    if (on == (counting_since_ != never)) return;
    observer_.set_counting(on);
    const std::uint64_t now = os::monotonic_ns();
    result_.counted_throughout = false;
    if (!on) result_.counting_ns += now - counting_since_;
    counting_since_ = on ? now : never;
  }

  void stop() {
    // Leave out what the command does after the timeout has told it to end.
    if (result_.timed_out) set_counting(false);
    if (counting_since_ != never) result_.counting_ns += os::monotonic_ns() - counting_since_;
    observer_.stopping(counting_since_ != never);
    if (run_.child != nullptr) result_.ending = reap(*run_.child);
    observer_.read();
    const bool ran = run_.child == nullptr || !run_.child->launch_failure();
    if (schedule_.interval && ran) observer_.end_interval(zero_);
  }

  Ending reap(Child& child) {
    if (!child.poll()) child.send(SIGTERM);
    const std::uint64_t patience = os::monotonic_ns() + to_ns(2s);
    while (!child.poll() && os::monotonic_ns() < patience) {
      pollfd signals{.fd = run_.state.signals(), .events = POLLIN};
      poll(&signals, 1, 20);
      child.forward_interruptions(run_.state);
    }
    child.send(SIGKILL);
    return child.wait(run_.state);
  }

  const Watched& run_;
  RunObserver& observer_;
  const Schedule& schedule_;
  std::vector<pollfd> sources_;
  std::vector<int> observed_;
  WatchResult result_;
  bool nobody_reads_ = false;
  std::uint64_t zero_ = 0;
  std::uint64_t counting_since_ = never;
  std::uint64_t enable_at_ = never;
  std::uint64_t next_interval_ = never;
  std::uint64_t stop_at_ = never;
};

}  // namespace

Watched Watched::of(Schedule schedule, ProcessState& state, std::optional<Child>& child,
                    ControlChannel* control) {
  bool from_start = schedule.delay == 0ms;
  if (control != nullptr && schedule.counts_command) {
    control->obey([&](bool on) {
      from_start = on;
      schedule.delay = 0ms;
    });
  }
  return {std::move(schedule), state, child ? &*child : nullptr, control, from_start};
}

WatchResult watch(const Watched& run, RunObserver& observer) {
  return Watch{run, observer}.follow();
}

}  // namespace perftally::tool
