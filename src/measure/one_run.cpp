#include "measure/one_run.hpp"

#include <algorithm>

#include "engines/direct/task/direct_run.hpp"
#include "engines/perf/task/exit_reports.hpp"
#include "engines/perf/task/thread_follower.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/geometry.hpp"
#include "engines/soft/task/translation.hpp"
#include "measure/cpus/metered_run.hpp"
#include "measure/engine_choice.hpp"
#include "measure/repeatable.hpp"
#include "measure/resource_usage.hpp"
#include "measure/run_steps.hpp"
#include "measure/sections.hpp"
#include "measure/session_gauge.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

perf_event::CounterTarget target_for(const RunContext& context, pid_t child, bool starts_on_exec) {
  using perf_event::Inherit;
  const MeasureOptions& options = context.options;
  const Inherit inherit = options.inherit ? Inherit::threads_and_processes : Inherit::nothing;
  if (options.attaches()) {
    return {.threads = options.threads,
            .processes = options.processes,
            .inherit = inherit,
            .start = perf_event::Start::on_request};
  }
  const bool by_exits = options.per_thread && !options.interval && !context.plan.groups.empty() &&
                        perf::kernel_reports_exits(os::Kernel::host(), context.machine);
  return {.threads = {child},
          .inherit = inherit,
          .start = starts_on_exec ? perf_event::Start::on_exec : perf_event::Start::on_request,
          .tied_to = by_exits ? os::online_cpus(context.machine.files) : os::CpuList{},
          .report_exits = by_exits};
}

Run count(const RunContext& context, const perf_event::CounterTarget& target,
          const Watched& watched, const Sources& counters) {
  const MeasureOptions& options = context.options;
  const perf::Session& session = counters.session;
  const perf_event::Layout& layout = *session.layout();
  Sectioner sectioner{session, counters.splitter, counters.second, options};
  Run run{.result = {.notes = {session.notes().begin(), session.notes().end()}},
          .metrics = sectioner.metrics()};
  RunResult& result = run.result;

  SessionGauge gauge{counters, target.start == perf_event::Start::on_exec,
                     [&](const auto& begin, const auto& end, std::uint64_t end_ns) {
                       return hand_on(sectioner.interval(begin, end, end_ns), context, result);
                     }};
  const bool translated = counters.second != nullptr && counters.second->slows_command();
  if (context.coverage != nullptr && !translated && !layout.counters.empty())
    context.coverage->watch_execs(session.threads(), os::online_cpus(context.machine.files));
  const WatchResult watching = watch(watched, gauge);
  if (!record_ending(run, watching, watched)) return run;

  result.elapsed_ns = watching.counting_ns;
  result.total.counts = session.counts(session.origin(), gauge.last());
  auto threads = sectioner.split_total(result, gauge.last());
  if (watching.ending && watching.counted_throughout && !options.attaches() && options.inherit) {
    apply_resource_usage(result, layout.counted_events(), options.command.front(),
                         watching.ending->usage);
  }
  sectioner.complete(result, std::move(threads));
  record_findings(result, layout.counted_events());
  return run;
}

/// Splits a launched command by thread, and counts it.
Result<Run> count_by_thread(const RunContext& context, const perf_event::CounterTarget& target,
                            const Watched& watched, Sources counters) {
  os::Kernel& kernel = os::Kernel::host();
  const auto splitter =
      target.report_exits ? perf::split_by_exit_reports(counters.session, target.threads.front(),
                                                        kernel, context.machine)
                          : perf::split_by_following(context.plan, target, kernel, context.machine);
  PERFTALLY_TRY(splitter);
  counters.splitter = splitter->get();
  return count(context, target, watched, counters);
}

/// `second` is null if perf is the only engine. `advice` is for when nothing can be counted.
Result<Run> launch_and_count(const RunContext& context, const Program& program,
                             SecondEngine* second, const std::string& advice) {
  const MeasureOptions& options = context.options;
  auto forked = fork_command(context, program);
  PERFTALLY_TRY(forked);
  std::optional<Child>& child = *forked;
  if (child && second != nullptr) PERFTALLY_TRY(second->start(*child));

  const Watched watched = what_to_watch(context, child);
  const bool held = child && child->stops_at_exec();
  const perf_event::CounterTarget target =
      target_for(context, child ? child->id() : 0, watched.counts_from_start && !held);
  const bool splits = options.per_thread && !options.attaches();
  auto session = perf::Session::open(splits && !target.report_exits
                                         ? perf::plan_beside_follower(context.plan, context.machine)
                                         : context.plan,
                                     target, os::Kernel::host(), context.machine);
  PERFTALLY_TRY(session);

  const std::vector<perf_event::OpenEvent>& events = session->layout()->events;
  if (session->layout()->counters.empty() && !child && !options.timeout)
    return nothing_to_count(events.front().traits.unavailable, advice);
  const bool all_denied = session->layout()->counters.empty() &&
                          std::ranges::any_of(events, &perf_event::OpenEvent::denied);
  const bool translator_splits_all = second != nullptr && context.plan.groups.empty();
  if (splits && !all_denied && !translator_splits_all)
    return count_by_thread(context, target, watched, {.session = *session, .second = second});
  return count(context, target, watched, {.session = *session, .second = second});
}

Result<Run> run_beside(SecondEngine& second, const RunContext& context, const Program& program) {
  const events::Plan for_kernel = second.plan_for_kernel(context.machine);
  auto run = launch_and_count({context.options, context.machine, for_kernel, context.state,
                               context.control, context.on_interval, context.coverage},
                              program, &second, "");
  PERFTALLY_TRY(run);
  PERFTALLY_TRY(second.check());
  run->result.translated = second.slows_command();
  for (std::string& note : second.notes()) run->result.note(std::move(note));
  return run;
}

Result<Run> run_on(EngineChoice& choice, const RunContext& context, Program program) {
  if (context.options.metered()) return run_metered(context, program);
  if (choice.ledger) {
    if (context.coverage != nullptr && context.coverage->regions() != nullptr)
      PERFTALLY_TRY(choice.ledger->share_regions(context.coverage->regions()->file.get()));
    if (context.options.splits_code()) PERFTALLY_TRY(choice.ledger->count_by_function());
    Translation translation{std::move(*choice.ledger), context.plan, context.options};
    program.ledger = &translation.ledger();
    auto run = run_beside(translation, context, program);
    if (run && !run->launch_failure) PERFTALLY_TRY(translation.finish(run->result));
    return run;
  }
  if (choice.direct_cpu) {
    const auto direct =
        open_direct_run(*choice.direct_cpu, context.plan, context.machine, context.options);
    PERFTALLY_TRY(direct);
    if (context.coverage != nullptr) context.coverage->end_with_command();
    return run_beside(**direct, context, program);
  }
  return launch_and_count(context, program, nullptr, choice.note);
}

}  // namespace

Result<Run> run_once(const RunContext& context) {
  const MeasureOptions& options = context.options;
  auto choice = choose_for_run(options, context.plan, context.machine);
  PERFTALLY_TRY(choice);
  Controls controls = controls_for(options, choice->engine(), context.machine);
  controls.pinned_cpu = choice->direct_cpu;
  controls.only_in = options.only_in;
  if (choice->ledger) {
    controls.geometry = soft::describe(options.geometry.value_or(translator::usual_geometry),
                                       soft::models_of(context.plan.events));
  }
  const Program program{
      .words = options.command,
      .environment = controls.environment ? &controls.environment->variables : nullptr,
      .fixed_addresses = options.repeatable};
  auto run = run_on(*choice, context, program);
  PERFTALLY_TRY(run);
  controls.cut_short = std::move(run->result.controls.cut_short);
  run->result.controls = controls;
  if (!choice->note.empty()) run->result.notes.insert(run->result.notes.begin(), choice->note);
  return run;
}

}  // namespace perftally::tool
