#include "run/one_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "counting/prepare.hpp"
#include "engines/perf/exit_reports.hpp"
#include "engines/perf/thread_follower.hpp"
#include "os/process_info.hpp"
#include "run/usage_fallback.hpp"
#include "run/watch.hpp"

namespace perftally::run {
namespace {

perf::Target target_for(const RunContext& context, pid_t child) {
  using perf::Inherit;
  const StatOptions& options = context.options;
  const Inherit inherit = options.inherit ? Inherit::threads_and_processes : Inherit::nothing;
  if (options.attaches()) {
    return {.threads = options.threads,
            .processes = options.processes,
            .inherit = options.threads.empty() ? inherit : Inherit::nothing,
            .start = perf::Start::on_request};
  }
  const bool by_exits = options.per_thread && !options.interval &&
                        perf::kernel_reports_exits(os::Kernel::host(), context.machine);
  return {.threads = {child},
          .inherit = inherit,
          .start = options.delay.count() == 0 ? perf::Start::on_exec : perf::Start::on_request,
          .tied_to = by_exits ? os::online_cpus(context.machine.files) : os::CpuList{},
          .report_exits = by_exits};
}

Result<Child> fork_command(const RunContext& context) {
  const std::string& path = context.options.input;
  const os::Descriptor input = path.empty() ? os::Descriptor{} : context.state.open_input(path);
  if (const int cause = errno; !path.empty() && !input) {
    return system_error(cause, fmt::format("--input: cannot read {}", path),
                        "name a file that exists, or that --prepare makes");
  }
  return Child::fork(context.options.command, input.get(), context.state);
}

bool counts_user_space_only(const perf::Layout& layout) {
  bool any = false;
  for (const perf::OpenEvent& open : layout.events) {
    if (open.counters.empty() || open.event.canonical.ends_with("-clock")) continue;
    if (!open.event.modifiers.user || open.event.modifiers.kernel) return false;
    any = true;
  }
  return any;
}

/// Makes the sections of a report from a session's snapshots.
class Sectioner {
 public:
  Sectioner(const perf::Session& session, perf::ThreadSplitter* splitter, bool per_thread)
      : session_(session), splitter_(splitter), metrics_(counting::metrics_of(*session.layout())) {
    if (!per_thread || splitter != nullptr) return;
    for (const pid_t thread : session.threads()) attached_.push_back({.id = thread});
    refresh_names();
  }

  [[nodiscard]] Section section(std::vector<Count> counts, std::uint64_t elapsed_ns) const {
    auto derived = metrics_.evaluate(counts, elapsed_ns);
    return {.counts = std::move(counts), .metrics = std::move(derived)};
  }

  std::vector<Section> interval(const perf::Snapshot& begin, const perf::Snapshot& end,
                                std::uint64_t end_ns) {
    const std::uint64_t length = end.after_ns - std::min(begin.after_ns, end.after_ns);
    std::vector<Section> sections =
        by_thread(splitter_ ? splitter_->interval() : attached(begin, end), length);
    if (!splitter_ && attached_.empty())
      sections.push_back(section(session_.counts(begin, end), length));
    for (Section& one : sections) one.interval_end_ns = end_ns;
    return sections;
  }

  void add_threads(Report& report, const perf::Snapshot& end) {
    report.threads = by_thread(
        splitter_ ? splitter_->totals(end, report.notes) : attached(session_.origin(), end),
        report.elapsed_ns);
  }

  [[nodiscard]] const metrics::MetricSet& metrics() const { return metrics_; }

 private:
  [[nodiscard]] std::vector<Section> by_thread(std::vector<perf::ThreadCounts> threads,
                                               std::uint64_t elapsed_ns) const {
    std::vector<Section> sections;
    for (perf::ThreadCounts& thread : threads) {
      sections.push_back(section(std::move(thread.counts), elapsed_ns));
      sections.back().thread = {thread.thread, std::move(thread.name)};
    }
    return sections;
  }

  std::vector<perf::ThreadCounts> attached(const perf::Snapshot& begin, const perf::Snapshot& end) {
    refresh_names();
    std::vector<perf::ThreadCounts> threads;
    threads.reserve(attached_.size());
    for (const ThreadName& thread : attached_) {
      threads.push_back({thread.id, thread.name, session_.counts(begin, end, thread.id)});
    }
    return threads;
  }

  /// A thread that has ended keeps the last name that we saw.
  void refresh_names() {
    for (ThreadName& thread : attached_) {
      if (auto status = os::thread_status({}, thread.id)) thread.name = std::move(status->name);
    }
  }

  const perf::Session& session_;
  perf::ThreadSplitter* splitter_;
  metrics::MetricSet metrics_;
  std::vector<ThreadName> attached_;  ///< The threads of -p or -t, under --per-thread.
};

Result<Run> count(const RunContext& context, perf::Session& session, Child* child,
                  perf::ThreadSplitter* splitter) {
  const StatOptions& options = context.options;
  Sectioner sectioner{session, splitter, options.per_thread};
  Run run{.report = {.notes = session.notes()}, .metrics = sectioner.metrics()};
  Report& report = run.report;

  const auto on_interval = [&](const auto& begin, const auto& end, std::uint64_t end_ns) {
    const std::vector<Section> sections = sectioner.interval(begin, end, end_ns);
    context.on_interval(sections);
    if (options.keep_intervals) std::ranges::copy(sections, std::back_inserter(report.intervals));
  };
  const WatchResult watched =
      watch({options, context.state, session, child, context.control, splitter, on_interval});

  report.exit_status = watched.ending ? watched.ending->status : 0;
  run.timed_out = watched.timed_out;
  run.launch_failure = child != nullptr ? child->launch_failure() : std::nullopt;
  if (run.launch_failure) return run;

  report.elapsed_ns = watched.counting_ns;
  report.user_space_only = counts_user_space_only(*session.layout());
  for (const std::string& note : watched.notes) report.note(note);
  report.total.counts = session.counts(session.origin(), watched.last);
  if (watched.ending && options.counts_whole_command() && options.inherit) {
    fall_back_on_usage(report, *session.layout(), watched.ending->usage);
  }
  report.total = sectioner.section(std::move(report.total.counts), report.elapsed_ns);

  sectioner.add_threads(report, watched.last);
  return run;
}

}  // namespace

Result<Run> run_once(const RunContext& context) {
  std::optional<Child> child;
  if (!context.options.command.empty()) {
    auto forked = fork_command(context);
    PERFTALLY_TRY(forked);
    child.emplace(std::move(*forked));
  }

  os::Kernel& kernel = os::Kernel::host();
  const perf::Target target = target_for(context, child ? child->id() : 0);
  auto session = perf::Session::open(context.plan, target, kernel, context.machine);
  PERFTALLY_TRY(session);
  Child* const command = child ? &*child : nullptr;
  if (!context.options.per_thread || context.options.attaches()) {
    return count(context, *session, command, nullptr);
  }
  const auto splitter =
      target.report_exits
          ? perf::split_by_exit_reports(*session, target.threads.front(), kernel, context.machine)
          : perf::split_by_following(context.plan, target, kernel, context.machine);
  PERFTALLY_TRY(splitter);
  return count(context, *session, command, splitter->get());
}

}  // namespace perftally::run
