#include "engines/perf/task/run_counter.hpp"

#include <algorithm>
#include <perftally/measurement_sum.hpp>

#include "base/count.hpp"
#include "engines/perf/task/exit_reports.hpp"
#include "engines/perf/task/thread_follower.hpp"
#include "os/process_info.hpp"

namespace perftally::perf {
namespace {

constexpr const char* unattributed = "(unattributed)";

Count sum_over(std::span<const ThreadCounts> threads, std::size_t event) {
  MeasurementSum sum;
  const Count* with_value = nullptr;
  for (const ThreadCounts& thread : threads) {
    if (thread.incomplete) sum.add_flags(Flag::partial);
    if (!thread.counts[event].value()) continue;
    with_value = &thread.counts[event];
    sum.add(with_value->measurement());
  }
  return with_value != nullptr ? Count{with_value->label(), sum.total()}
                               : threads.front().counts[event];
}

/// Adds a row for the work that the threads' own rows miss, so that the rows add up to the total.
void add_remainder(std::vector<ThreadCounts>& threads, std::span<const Count> total) {
  if (std::ranges::none_of(threads, &ThreadCounts::incomplete)) return;
  ThreadCounts rest{.name = unattributed};
  for (const Count& whole : total) {
    const Count parts = sum_over(threads, rest.counts.size());
    Measurement left = whole.measurement();
    if (whole.value() && parts.value()) {
      left.status = weakest(left.status, parts.status());
      for (const auto number : measured_numbers)
        left.*number -= std::min(left.*number, parts.measurement().*number);
    }
    rest.counts.emplace_back(whole.label(), std::move(left));
  }
  threads.push_back(std::move(rest));
}

RunCounts run_counts_of(std::vector<Count> total, std::vector<ThreadCounts> threads) {
  RunCounts counts{.total = {.counts = total}, .of_unlisted_thread = std::move(total)};
  for (Count& count : counts.of_unlisted_thread) {
    if (count.value())
      count = {count.label(), unavailable("the kernel did not report this thread")};
  }
  for (ThreadCounts& thread : threads) {
    counts.parts.push_back({.thread = tool::ThreadName{thread.thread, std::move(thread.name)},
                            .counts = std::move(thread.counts)});
  }
  return counts;
}

class PerfRunCounter final : public RunCounter {
 public:
  PerfRunCounter(events::Plan plan, TaskOptions options, os::Kernel& kernel,
                 const events::Machine& machine)
      : plan_(std::move(plan)), options_(std::move(options)), kernel_(kernel), machine_(machine) {}

  Result<void> attach(tool::Child* command, bool counts_from_start) override {
    const bool launched = options_.threads.empty() && options_.processes.empty();
    const bool splits = launched && options_.per_thread;
    perf_event::CounterTarget target{
        .threads = launched ? std::vector{command->id()} : options_.threads,
        .processes = options_.processes,
        .inherit = options_.inherit ? perf_event::Inherit::threads_and_processes
                                    : perf_event::Inherit::nothing,
        .start = perf_event::Start::on_request};
    starts_on_exec_ = launched && counts_from_start && !command->stops_at_exec();
    if (starts_on_exec_) target.start = perf_event::Start::on_exec;
    target.report_exits = splits && !options_.has_intervals && !plan_.groups.empty() &&
                          kernel_reports_exits(kernel_, machine_);
    if (target.report_exits) target.tied_to = os::online_cpus(machine_.files);

    auto session = Session::open(
        splits && !target.report_exits ? plan_beside_follower(plan_, machine_) : plan_, target,
        kernel_, machine_);
    PERFTALLY_TRY(session);
    session_ = std::make_unique<Session>(std::move(*session));
    previous_ = session_->origin();
    if (session_->has_shares()) schedule_reset();
    if (splits) return split_by_thread(target);
    if (!options_.per_thread) return {};
    for (const pid_t thread : session_->threads()) attached_.push_back({.id = thread});
    refresh_names();
    return {};
  }

  [[nodiscard]] std::vector<CountedEvent> events() const override {
    return session_->layout()->counted_events();
  }
  [[nodiscard]] std::span<const pid_t> perf_event_threads() const override {
    if (session_->layout()->counters.empty()) return {};
    return session_->threads();
  }

  void count_from_start() override {
    if (!starts_on_exec_) session_->enable();
  }
  void set_counting(bool on) override {
    on ? session_->enable() : session_->disable();
    if (splitter_) splitter_->set_counting(on);
  }
  [[nodiscard]] std::vector<int> descriptors() const override {
    return splitter_ ? splitter_->descriptors() : std::vector<int>{};
  }
  [[nodiscard]] std::uint64_t due() const override { return reset_at_; }
  void keep_up() override {
    if (splitter_) splitter_->update();
    if (os::monotonic_ns() < reset_at_) return;
    session_->reset_shares();
    schedule_reset();
  }
  void read() override { last_ = session_->read(); }

  RunCounts interval(std::uint64_t zero_ns) override {
    previous_.after_ns = std::max(previous_.after_ns, zero_ns);
    const Snapshot begin = std::exchange(previous_, last_);
    auto threads = splitter_ ? splitter_->interval() : attached_threads_since(begin);
    std::vector<Count> total = session_->counts(begin, last_);
    add_remainder(threads, total);
    RunCounts counts = run_counts_of(std::move(total), std::move(threads));
    // The total is shown in place of rows if the last thread ended just before the interval.
    if (splitter_) counts.total.thread = tool::ThreadName{.name = unattributed};
    return counts;
  }

  RunCounts whole() override {
    std::vector<std::string> notes = session_->notes();
    auto threads =
        splitter_ ? splitter_->totals(last_, notes) : attached_threads_since(session_->origin());
    const std::vector<Count> of_session = session_->counts(session_->origin(), last_);
    std::vector<Count> total = of_session;
    for (std::size_t event = 0; splitter_ && event < total.size(); ++event) {
      if (session_->layout()->events[event].counters.empty())
        total[event] = sum_over(threads, event);
    }
    add_remainder(threads, of_session);
    RunCounts counts = run_counts_of(std::move(total), std::move(threads));
    counts.notes.assign(notes.begin(), notes.end());
    return counts;
  }

 private:
  Result<void> split_by_thread(const perf_event::CounterTarget& target) {
    const perf_event::Layout& layout = *session_->layout();
    if (layout.counters.empty() && std::ranges::any_of(layout.events, &CountedEvent::denied))
      return {};
    auto splitter = target.report_exits ? split_by_exit_reports(*session_, target.threads.front(),
                                                                kernel_, machine_)
                                        : split_by_following(plan_, target, kernel_, machine_);
    PERFTALLY_TRY(splitter);
    splitter_ = std::move(*splitter);
    return {};
  }

  void schedule_reset() { reset_at_ = os::monotonic_ns() + events::perf_metrics_read_period_ns; }

  /// A thread that has ended keeps the last name that we saw.
  void refresh_names() {
    for (tool::ThreadName& thread : attached_) {
      if (auto status = os::thread_status({}, thread.id)) thread.name = std::move(status->name);
    }
  }

  std::vector<ThreadCounts> attached_threads_since(const Snapshot& begin) {
    refresh_names();
    std::vector<ThreadCounts> threads;
    threads.reserve(attached_.size());
    for (const tool::ThreadName& thread : attached_)
      threads.push_back({thread.id, thread.name, session_->counts(begin, last_, thread.id)});
    return threads;
  }

  events::Plan plan_;
  TaskOptions options_;
  os::Kernel& kernel_;
  const events::Machine& machine_;
  std::unique_ptr<Session> session_;
  std::unique_ptr<ThreadSplitter> splitter_;  ///< For a launched command, under --per-thread.
  std::vector<tool::ThreadName> attached_;    ///< The threads of -p or -t, under --per-thread.
  bool starts_on_exec_ = false;
  Snapshot previous_;  ///< The reading that ended the last interval.
  Snapshot last_;
  std::uint64_t reset_at_ = tool::never;  ///< When Intel's top-down registers are next reset.
};

}  // namespace

std::unique_ptr<RunCounter> open_run_counter(events::Plan plan, TaskOptions options,
                                             os::Kernel& kernel, const events::Machine& machine) {
  return std::make_unique<PerfRunCounter>(std::move(plan), std::move(options), kernel, machine);
}

}  // namespace perftally::perf
