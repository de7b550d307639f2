#include "run/one_run.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "engines/perf/exit_reports.hpp"
#include "engines/perf/thread_follower.hpp"
#include "os/process_info.hpp"
#include "run/resource_usage.hpp"
#include "run/sections.hpp"
#include "run/watch.hpp"

namespace perftally::run {
namespace {

perf::Target target_for(const RunContext& context, pid_t child, bool counts_from_start) {
  using perf::Inherit;
  const StatOptions& options = context.options;
  const Inherit inherit = options.inherit ? Inherit::threads_and_processes : Inherit::nothing;
  if (options.attaches()) {
    return {.threads = options.threads,
            .processes = options.processes,
            .inherit = inherit,
            .start = perf::Start::on_request};
  }
  const bool by_exits = options.per_thread && !options.interval &&
                        perf::kernel_reports_exits(os::Kernel::host(), context.machine);
  return {.threads = {child},
          .inherit = inherit,
          .start = counts_from_start ? perf::Start::on_exec : perf::Start::on_request,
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

bool counts_user_space_only(std::span<const Count> counts, const perf::Layout& layout) {
  bool any = false;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const events::Event& event = layout.events[index].event;
    if (!counts[index].value() || counts[index].engine() != Engine::perf ||
        event.canonical.ends_with("-clock"))
      continue;
    if (!event.modifiers.user || event.modifiers.kernel) return false;
    any = true;
  }
  return any;
}

/// `watched` lacks only its handler of intervals.
Run count(const RunContext& context, Watched watched) {
  const StatOptions& options = context.options;
  const perf::Session& session = watched.session;
  const perf::Layout& layout = *session.layout();
  Sectioner sectioner{session, watched.splitter, options};
  Run run{.report = {.notes = session.notes()}, .metrics = sectioner.metrics()};
  Report& report = run.report;

  watched.on_interval = [&](const auto& begin, const auto& end, std::uint64_t end_ns) {
    const std::vector<Section> sections = sectioner.interval(begin, end, end_ns);
    if (options.keep_intervals) std::ranges::copy(sections, std::back_inserter(report.intervals));
    return context.on_interval(sections) || options.keep_intervals;
  };
  const WatchResult result = watch(watched);

  // A command that only says for how long to count has not failed when the timeout ends it.
  if (result.ending && !(options.attaches() && result.timed_out))
    report.exit_status = result.ending->status;
  run.launch_failure = watched.child != nullptr ? watched.child->launch_failure() : std::nullopt;
  if (run.launch_failure) return run;

  report.elapsed_ns = result.counting_ns;
  report.total.counts = session.counts(session.origin(), result.last);
  sectioner.add_threads(report, result.last);
  if (result.timed_out && !options.attaches()) report.note("--timeout ended the command");
  if (result.ending && result.counted_throughout && !options.attaches() && options.inherit) {
    apply_resource_usage(report, layout, options.command.front(), result.ending->usage);
  }
  report.total = sectioner.section(std::move(report.total.counts), report.elapsed_ns);
  report.user_space_only = counts_user_space_only(report.total.counts, layout);
  for (const metrics::Metric& metric : report.total.metrics) {
    if (metric.requested && !metric.value)
      report.note(fmt::format("{} is unavailable: {}", metric.name, metric.reason));
  }
  return run;
}

/// Splits a launched command by thread, and counts it.
Result<Run> count_by_thread(const RunContext& context, const perf::Target& target,
                            Watched watched) {
  os::Kernel& kernel = os::Kernel::host();
  const auto splitter =
      target.report_exits ? perf::split_by_exit_reports(watched.session, target.threads.front(),
                                                        kernel, context.machine)
                          : perf::split_by_following(context.plan, target, kernel, context.machine);
  PERFTALLY_TRY(splitter);
  watched.splitter = splitter->get();
  return count(context, std::move(watched));
}

}  // namespace

Result<Run> run_once(const RunContext& context) {
  const StatOptions& options = context.options;
  std::optional<Child> child;
  if (!options.command.empty()) {
    auto forked = fork_command(context);
    PERFTALLY_TRY(forked);
    child.emplace(std::move(*forked));
  }

  // A command that is already waiting decides whether counting starts at the exec.
  std::optional<bool> ordered;
  if (context.control != nullptr && !options.attaches()) {
    context.control->obey([&](bool on) { ordered = on; });
  }
  const bool from_start = ordered.value_or(options.delay.count() == 0);
  const perf::Target target = target_for(context, child ? child->id() : 0, from_start);
  const bool splits = options.per_thread && !options.attaches();
  auto session = perf::Session::open(splits && !target.report_exits
                                         ? perf::plan_beside_follower(context.plan, context.machine)
                                         : context.plan,
                                     target, os::Kernel::host(), context.machine);
  PERFTALLY_TRY(session);

  const std::vector<perf::OpenEvent>& events = session->layout()->events;
  if (session->layout()->counters.empty() && !child && !options.timeout) {
    return Error{Errc::unsupported, "nothing can be counted: " + events.front().traits.unavailable};
  }
  Watched watched{.options = options,
                  .state = context.state,
                  .session = *session,
                  .child = child ? &*child : nullptr,
                  .control = context.control,
                  .counts_from_start = from_start,
                  .delay_applies = !ordered};
  const bool all_denied =
      session->layout()->counters.empty() && std::ranges::any_of(events, &perf::OpenEvent::denied);
  if (splits && !all_denied) return count_by_thread(context, target, std::move(watched));
  return count(context, std::move(watched));
}

}  // namespace perftally::run
