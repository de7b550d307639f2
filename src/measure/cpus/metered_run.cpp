#include "measure/cpus/metered_run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "base/text.hpp"
#include "measure/cpus/cpu_ledger.hpp"
#include "measure/cpus/meter_choice.hpp"
#include "measure/cpus/meter_metrics.hpp"
#include "measure/cpus/meter_target.hpp"
#include "measure/resource_usage.hpp"
#include "measure/run_steps.hpp"

namespace perftally::tool {
namespace {

/// A meter takes up new CPUs and cgroups when it is read. A little over a second, so that -I 1000
/// needs no reads but its own.
constexpr std::uint64_t longest_unread_ns = 1'100'000'000;
// These keep memory flat while containers come and go for days.
constexpr std::size_t most_notes = 50;
constexpr std::size_t most_notes_of_vanishing = 10;  // Apart, since they would crowd out failures.
constexpr std::size_t most_vanished_cgroups = 256;

metrics::MetricSet metrics_for(const std::vector<CountedEvent>& events,
                               const MeasureOptions& options) {
  return metrics_with_either_clock(as_opened(events), options.selection);
}

class MeterGauge final : public RunObserver {
 public:
  MeterGauge(CpuMeter& meter, const MeterTarget& target, const RunContext& context, Run& run)
      : meter_(meter),
        cgroups_(target.cgroups),
        context_(context),
        run_(run),
        topology_(context.machine.files),
        interval_(meter.events(), target, context.options.grouping, topology_),
        whole_(interval_) {
    sweep();  // The topology is now known, should a CPU go offline.
  }

  void count_from_start() override { set_counting(true); }
  void set_counting(bool on) override {
    sweep();
    counting_ = on;
  }
  [[nodiscard]] std::uint64_t due() const override { return due_; }
  void keep_up() override {
    if (os::monotonic_ns() >= due_) sweep();
  }
  void read() override { sweep(); }

  bool end_interval(std::uint64_t zero_ns) override {
    std::vector<ResultSection> sections =
        interval_.splits() ? interval_.rows() : std::vector<ResultSection>{interval_.total()};
    for (ResultSection& section : sections) {
      complete(section, interval_);
      section.interval_end_ns = swept_ns_ - std::min(zero_ns, swept_ns_);
    }
    interval_.clear();
    if (whole_.fold_vanished(most_vanished_cgroups))
      run_.result.note("so many cgroups vanished that the summary has some only in its total");
    return sections.empty() || hand_on(sections, context_, run_.result);
  }

  void finish() {
    RunResult& result = run_.result;
    result.elapsed_ns = whole_.counting_ns();
    result.total = whole_.total();
    complete(result.total, whole_);
    if (whole_.splits()) result.places = whole_.rows();
    for (ResultSection& section : result.places) complete(section, whole_);
    if (context_.options.system_wide()) result.cpus = whole_.cpus();
    if (whole_.has_nested_cgroups())
      result.note("a nested cgroup's work is also in its parent's rows, and in the total once");
    if (notes_ > most_notes)
      result.note(fmt::format("{} more notes were left out", notes_ - most_notes));
    if (vanished_ > most_notes_of_vanishing)
      result.note(fmt::format("{} more cgroups vanished", vanished_ - most_notes_of_vanishing));
  }

 private:
  void sweep() {
    Sweep swept = meter_.read();
    const std::uint64_t length = swept.after_ns - std::exchange(swept_ns_, swept.after_ns);
    const auto enter = [&](CpuLedger& ledger) {
      counting_ ? ledger.add(swept, length) : ledger.skip(swept);
    };
    enter(whole_);
    if (context_.options.interval) enter(interval_);
    for (std::string& text : swept.notes) note(std::move(text));
    note_vanished(swept);
    due_ = os::monotonic_ns() + longest_unread_ns;
  }

  void note(std::string text) {
    if (++notes_ <= most_notes) run_.result.note(std::move(text));
  }

  void note_vanished(const Sweep& swept) {
    std::map<std::string_view, bool> goes_on;
    for (const Slice& slice : swept.slices) goes_on[slice.cgroup] |= !slice.last;
    for (const auto& [cgroup, on] : goes_on) {
      if (on || !cgroups_ || access(cgroups_->directory_of(cgroup).c_str(), F_OK) == 0) continue;
      if (++vanished_ <= most_notes_of_vanishing)
        run_.result.note(fmt::format("cgroup {} vanished, so its rows end there", cgroup));
    }
  }

  void complete(ResultSection& section, const CpuLedger& ledger) const {
    apply_elapsed_time(section.counts, meter_.events(), ledger.counting_ns());
    section.derive_metrics(run_.metrics, ledger.counting_ns());
  }

  CpuMeter& meter_;
  const std::optional<os::CgroupSelection>& cgroups_;
  const RunContext& context_;
  Run& run_;
  Topology topology_;
  CpuLedger interval_;
  CpuLedger whole_;
  bool counting_ = false;
  std::uint64_t swept_ns_ = 0;
  std::uint64_t due_ = never;
  std::size_t notes_ = 0;
  std::size_t vanished_ = 0;
};

/// Gives user_time and system_time their values. The other counts are kept from the check for a
/// setuid program, at which only the perf engine stops counting.
void add_cpu_times(std::vector<Count>& counts, const std::vector<CountedEvent>& events,
                   const rusage& usage) {
  RunResult times;
  for (const Count& count : counts) times.total.counts.emplace_back(count.label(), Measurement{});
  apply_resource_usage(times, events, "", usage);
  for (std::size_t event = 0; event < counts.size(); ++event) {
    if (times.total.counts[event].value()) counts[event] = times.total.counts[event];
  }
}

/// Only the bpf engine sees a cgroup's work from its birth, so only it may wait for the first.
Result<void> check_matches(const os::CgroupSelection& cgroups, const MeasureOptions& options,
                           RunResult& result) {
  const std::vector<std::string> unmatched = cgroups.unmatched();
  if (unmatched.empty()) return {};
  const std::string list = join(unmatched, "', '");
  if (options.engine != Engine::bpf && cgroups.find().empty()) {
    return Error{Errc::not_found, fmt::format("--for-each-cgroup: no cgroup matches '{}'", list),
                 fmt::format("give paths below {}, or wait for them with --engine bpf",
                             cgroups.directory_of("/"))};
  }
  result.note(fmt::format("no cgroup matched '{}' at the start", list));
  return {};
}

Result<MeterTarget> target_for(const RunContext& context, const std::optional<Child>& child) {
  const MeasureOptions& options = context.options;
  if (options.system_wide())
    return meter_target(options.cpus, options.cgroups, context.machine.files);
  MeterTarget target{
      .processes = options.processes, .threads = options.threads, .inherit = options.inherit};
  if (child && options.counts_command()) {
    target.processes = {child->id()};
    target.from_exec = true;
  }
  return target;
}

}  // namespace

Result<Run> run_metered(const RunContext& context, const Program& program) {
  const MeasureOptions& options = context.options;
  auto forked = fork_command(context, program);
  PERFTALLY_TRY(forked);
  std::optional<Child>& child = *forked;
  const auto target = target_for(context, child);
  PERFTALLY_TRY(target);
  Run run;
  if (const auto& cgroups = target->cgroups)
    PERFTALLY_TRY(check_matches(*cgroups, options, run.result));
  const auto meter = open_meter(options.engine, context.plan, *target, context.machine);
  PERFTALLY_TRY(meter);
  const std::vector<CountedEvent>& events = (*meter)->events();
  const auto is_unavailable = [](const auto& open) { return !open.traits.unavailable.empty(); };
  if (!child && !options.timeout && std::ranges::all_of(events, is_unavailable))
    return nothing_to_count(events.front().traits.unavailable, "");

  run.metrics = metrics_for(events, options);
  MeterGauge gauge{**meter, *target, context, run};
  const Watched watched = what_to_watch(context, child);
  const WatchResult watching = watch(watched, gauge);
  if (!record_ending(run, watching, watched)) return run;
  gauge.finish();
  if (watching.ending && watching.counted_throughout && options.counts_command() && options.inherit)
    add_cpu_times(run.result.total.counts, events, watching.ending->usage);
  record_findings(run.result, events);
  return run;
}

}  // namespace perftally::tool
