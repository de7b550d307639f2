#include "commands/record/record.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/record/sample_sink.hpp"
#include "measure/cpus/meter_target.hpp"
#include "measure/one_run.hpp"
#include "measure/option_checks.hpp"
#include "os/process_info.hpp"
#include "profile/sampling/choice.hpp"
#include "profile/sampling/description.hpp"

namespace perftally::tool {
namespace {

Result<void> check_targets(const MeasureOptions& run, const events::Machine& machine) {
  if (run.command.empty() && run.counts_command()) {
    return Error{
        Errc::invalid_argument, "there is nothing to sample",
        "name a command, as in `perftally record -- ls`, a process with -p, or all CPUs with -a"};
  }
  if (run.system_wide() && run.attaches()) {
    return Error{Errc::invalid_argument, "-p and -t exclude -a and -C",
                 "sample either those tasks, or CPUs"};
  }
  PERFTALLY_TRY(check(run));
  PERFTALLY_TRY(meter_target(run.cpus, {}, machine.files));
  return {};
}

sampling::SamplingTarget target_of(const MeasureOptions& run, const Watched& watched,
                                   const events::Machine& machine) {
  if (run.system_wide()) {
    return {.cpus = run.cpus.empty() ? os::online_cpus(machine.files) : run.cpus,
            .followed_throughout = true};
  }
  // As in perf, -t means those threads alone.
  const auto inherit = run.inherit && run.threads.empty()
                           ? perf_event::Inherit::threads_and_processes
                           : perf_event::Inherit::nothing;
  if (run.attaches()) {
    return {.threads = run.threads,
            .processes = run.processes,
            .inherit = inherit,
            .followed_throughout = true};
  }
  return {.threads = {watched.child->id()},
          .inherit = inherit,
          .awaits_exec = true,
          .samples_from_exec = watched.counts_from_start,
          .followed_throughout = !watched.counts_from_start || watched.control != nullptr};
}

std::vector<RecordSummary::Event> events_of(const sampling::SamplingPlan& plan) {
  std::vector<RecordSummary::Event> all;
  for (std::size_t index = 0; index < plan.events.size(); ++index) {
    const sampling::PlannedEvent& event = plan.events[index];
    if (event.role == sampling::EventRole::tracks) continue;
    const perf_event_attr attributes = attributes_of(plan, index);
    all.push_back({.name = event.name,
                   .period = attributes.freq ? 0 : attributes.sample_period,
                   .frequency = attributes.freq ? attributes.sample_freq : 0,
                   .is_clock = sampling::is_clock(event.encoding),
                   .mechanism = std::string{plan.mechanism(event)}});
  }
  return all;
}

void note_losses(const SampleSink& sink, std::vector<std::string>& notes) {
  const sampling::RecordCounts& counts = sink.counts();
  if (counts.lost_in_rings > 0 && sink.was_held_up()) {
    notes.push_back(
        fmt::format("{} samples or other records were lost because the pipe's reader fell behind; "
                    "fix: record to a file, or sample less often",
                    group_digits(counts.lost_in_rings)));
  } else if (counts.lost_in_rings > 0) {
    notes.push_back(
        fmt::format("the kernel lost {} samples or other records, as it does when a ring is full; "
                    "fix: raise -m, or sample less often",
                    group_digits(counts.lost_in_rings)));
  }
  if (counts.lost_in_hardware > 0) {
    notes.push_back(fmt::format("the CPU dropped {} samples; fix: sample fewer events at once",
                                group_digits(counts.lost_in_hardware)));
  }
  if (counts.throttles > 0) {
    notes.push_back(fmt::format(
        "the kernel throttled sampling {} times, and took no samples meanwhile; fix: sample less "
        "often, or raise kernel.perf_event_max_sample_rate",
        group_digits(counts.throttles)));
  }
}

RecordOutcome outcome_of(const WatchResult& result, const Watched& watched, const SampleSink& sink,
                         RecordSummary report) {
  // When the command only sets how long to sample, our ending it is not a failure.
  const bool sampled = watched.schedule.counts_command;
  if (result.ending && (sampled || (!result.timed_out && !sink.failure()))) {
    report.command_status = result.ending->status;
  }
  const int status = report.command_status.value_or(0);
  if (auto failure = watched.child != nullptr ? watched.child->launch_failure() : std::nullopt) {
    return {.error = std::move(failure), .exit_status = status == 0 ? exit_own_failure : status};
  }

  const sampling::RecordCounts& counts = sink.counts();
  report.elapsed_ns = result.counting_ns;
  report.samples = counts.samples;
  report.exact_samples = counts.exact_samples;
  report.lost = counts.lost();
  note_losses(sink, report.notes);
  const auto is_precise = [](const RecordSummary::Event& event) {
    return !event.mechanism.empty();
  };
  if (report.samples == 0 && !sink.failure() && std::ranges::any_of(report.events, is_precise)) {
    report.notes.emplace_back(
        "there are no samples: either too few events happened, or a hypervisor offers PEBS or IBS "
        "and does not deliver; fix: sample more often, or try --no-precise and no p");
  }
  if (result.timed_out && sampled) report.notes.emplace_back("--timeout ended the command");
  if (const auto ignored = watched.control != nullptr ? watched.control->ignored() : std::nullopt) {
    report.notes.push_back(
        fmt::format("--control: '{}' was ignored; fix: send enable, disable or ping", *ignored));
  }
  return {
      .report = std::move(report),
      .error = sink.failure(),
      .exit_status = sink.failure() ? exit_own_failure : status,
      .told_to_stop = result.timed_out || watched.state.interrupted_by() != 0,
      .stopped_from_keyboard = watched.state.had_keyboard_interrupt() && status == 128 + SIGINT};
}

Result<RecordOutcome> sample(const RecordOptions& options, const Watched& watched,
                             perfdata::Writer& writer, const events::Machine& machine) {
  auto session = sampling::SamplingSession::open(
      options.request, target_of(options.run, watched, machine), os::Kernel::host(), machine);
  PERFTALLY_TRY(session);
  const sampling::SamplingPlan& plan = session->plan();
  RecordSummary report{.events = events_of(plan), .notes = plan.notes};

  const std::string kernel = kernel_records(plan, machine.files);
  if (kernel.empty() && samples_kernel(plan)) {
    report.notes.emplace_back(
        "the kernel hides its addresses, so its functions will have no names; fix: run as root, "
        "or sudo sysctl kernel.kptr_restrict=0");
  }
  SampleSink sink{*session, writer, watched};
  const std::string existing = process_records(plan, machine.files);
  session->note_existing(existing);
  PERFTALLY_TRY(sink.begin(describe(*session, machine), kernel + existing));

  const WatchResult result = watch(watched, sink);
  sink.finish();
  report.bytes = sink.size();
  return outcome_of(result, watched, sink, std::move(report));
}

Result<RecordOutcome> launch_and_sample(const RecordOptions& options) {
  const events::Machine machine = events::Machine::host();
  const MeasureOptions& run = options.run;
  PERFTALLY_TRY(check_targets(run, machine));

  std::optional<ControlChannel> control;
  if (!run.control.empty()) {
    auto opened = ControlChannel::open(run.control);
    PERFTALLY_TRY(opened);
    control = std::move(*opened);
  }
  // Opening a FIFO blocks until it has a reader, so open it while Ctrl-C still works.
  auto writer = perfdata::Writer::open(options.output);
  PERFTALLY_TRY(writer);
  if (options.output == "-" || options.output == "/dev/stdout") {
    dup2(STDERR_FILENO, STDOUT_FILENO);  // The command's own output would spoil the stream.
  }
  auto state = ProcessState::take_over();
  PERFTALLY_TRY(state);

  std::optional<Child> child;
  if (!run.command.empty()) {
    auto forked = Child::fork({.words = run.command}, -1, *state);
    PERFTALLY_TRY(forked);
    child.emplace(std::move(*forked));
  }
  return sample(options,
                Watched::of(schedule_of(run), *state, child, control ? &*control : nullptr),
                *writer, machine);
}

}  // namespace

RecordOutcome record(const RecordOptions& options) {
  auto outcome = launch_and_sample(options);
  if (!outcome) return {.error = outcome.error(), .exit_status = exit_own_failure};
  return std::move(*outcome);
}

}  // namespace perftally::tool
