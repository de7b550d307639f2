#include "measure/run_steps.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "results/finding.hpp"

namespace perftally::tool {
namespace {

bool counts_user_space_only(std::span<const Count> counts,
                            const std::vector<CountedEvent>& events) {
  bool any = false;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const events::Event& event = events[index].event;
    if (!counts[index].value() || counts[index].engine() == Engine::rusage ||
        event.canonical.ends_with("-clock"))
      continue;
    const bool user_only = event.modifiers.user && !event.modifiers.kernel;
    if (!user_only && counts[index].engine() != Engine::soft) return false;
    any = true;
  }
  return any;
}

}  // namespace

Result<std::optional<Child>> fork_command(const RunContext& context, const Program& program) {
  if (context.options.command.empty()) return std::optional<Child>{};
  const std::string& path = context.options.input;
  const os::Descriptor input = path.empty() ? os::Descriptor{} : context.state.open_input(path);
  if (const int cause = errno; !path.empty() && !input) {
    return system_error(cause, fmt::format("--input: cannot read {}", path),
                        "name a file that exists, or that --prepare makes");
  }
  auto child = Child::fork(program, input.get(), context.state);
  PERFTALLY_TRY(child);
  return std::optional<Child>{std::move(*child)};
}

Watched what_to_watch(const RunContext& context, std::optional<Child>& child) {
  // A command that is already waiting decides whether counting starts at the exec.
  std::optional<bool> ordered;
  if (context.control != nullptr && context.options.counts_command()) {
    context.control->obey([&](bool on) { ordered = on; });
  }
  return {.options = context.options,
          .state = context.state,
          .child = child ? &*child : nullptr,
          .control = context.control,
          .counts_from_start = ordered.value_or(context.options.delay.count() == 0),
          .delay_applies = !ordered,
          .coverage = context.coverage};
}

Error nothing_to_count(const std::string& reason, const std::string& advice) {
  if (advice.empty()) return {Errc::unsupported, "nothing can be counted: " + reason};
  auto [cause, fix] = split_reason(advice);
  return {Errc::unsupported, fmt::format("nothing can be counted: {}, and {}", reason, cause),
          std::move(fix)};
}

bool hand_on(std::span<const ResultSection> interval, const RunContext& context,
             RunResult& result) {
  std::vector<ResultSection> sections{interval.begin(), interval.end()};
  if (context.coverage != nullptr) {
    for (ResultSection& section : sections) context.coverage->qualify(section);
  }
  const bool kept = context.options.saves;
  if (kept) std::ranges::copy(sections, std::back_inserter(result.intervals));
  return context.on_interval(sections) || kept;
}

bool record_ending(Run& run, const WatchResult& watching, const Watched& watched) {
  // A command that only says for how long to count has not failed when the timeout ends it.
  const bool counted = watched.options.counts_command();
  if (watching.ending && (counted || !watching.timed_out))
    run.result.exit_status = watching.ending->status;
  if (watched.child != nullptr) run.launch_failure = watched.child->launch_failure();
  if (run.launch_failure) return false;
  if (watching.timed_out && counted) {
    run.result.note(timeout_note);
    run.result.controls.cut_short = "--timeout";
  } else if (watched.state.interrupted_by() != 0 && counted) {
    run.result.controls.cut_short = fmt::format("signal {}", watched.state.interrupted_by());
  }
  return true;
}

void record_findings(RunResult& result, const std::vector<CountedEvent>& events) {
  result.user_space_only = counts_user_space_only(result.total.counts, events);
  for (const metrics::Metric& metric : result.total.metrics) {
    if (metric.requested && !metric.value && !metric.has_own_line())
      result.note(fmt::format("{} is unavailable: {}", metric.name, metric.reason));
  }
}

}  // namespace perftally::tool
