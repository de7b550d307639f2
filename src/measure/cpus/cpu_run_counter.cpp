#include "measure/cpus/cpu_run_counter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "measure/cpus/cpu_totals.hpp"
#include "measure/cpus/meter_target.hpp"
#include "measure/cpus/open_meter.hpp"
#include "os/kernel.hpp"

namespace perftally::tool {
namespace {

/// A meter notices new CPUs and cgroups only when it is read. This is a little over a second, so
/// that -I 1000 needs no extra reads.
constexpr std::uint64_t longest_unread_ns = 1'100'000'000;
// These keep memory flat while containers come and go for days.
constexpr std::size_t most_notes = 50;
constexpr std::size_t most_notes_of_vanishing = 10;  // A limit of its own, so failures still show.
constexpr std::size_t most_vanished_cgroups = 256;

RunCounts counts_in(const CpuTotals& totals) {
  return {.total = totals.total(),
          .parts = totals.splits() ? totals.rows() : std::vector<ResultSection>{},
          .counting_ns = totals.counting_ns(),
          .omit_total = totals.splits()};
}

class CpuRunCounter final : public RunCounter {
 public:
  CpuRunCounter(Engine engine, events::Plan plan, const MeasureOptions& options,
                const events::Machine& machine)
      : engine_(engine), plan_(std::move(plan)), options_(options), machine_(machine) {}

  Result<void> attach(Child* command, bool /*counts_from_start*/) override {
    auto target = target_for(command);
    PERFTALLY_TRY(target);
    target_ = std::move(*target);
    if (target_.cgroups) PERFTALLY_TRY(check_matches(*target_.cgroups));
    auto meter = open_meter(engine_, plan_, target_, machine_);
    PERFTALLY_TRY(meter);
    meter_ = std::move(*meter);
    whole_ = std::make_unique<CpuTotals>(meter_->events(), target_, options_.grouping, topology_);
    interval_ = std::make_unique<CpuTotals>(*whole_);
    read();  // Learns each CPU's core and socket now, in case it goes offline.
    return {};
  }
  [[nodiscard]] std::vector<CountedEvent> events() const override { return meter_->events(); }

  void set_counting(bool on) override {
    read();
    counting_ = on;
  }
  [[nodiscard]] std::uint64_t due() const override { return due_; }
  void keep_up() override {
    if (os::monotonic_ns() >= due_) read();
  }
  void read() override {
    Sweep sweep = meter_->read();
    const std::uint64_t length = sweep.after_ns - std::exchange(swept_ns_, sweep.after_ns);
    const auto add_to = [&](CpuTotals& totals) {
      counting_ ? totals.add(sweep, length) : totals.skip(sweep);
    };
    add_to(*whole_);
    if (options_.interval) add_to(*interval_);
    for (std::string& text : sweep.notes) {
      if (++meter_notes_ <= most_notes) notes_.emplace_back(std::move(text));
    }
    note_vanished(sweep);
    due_ = os::monotonic_ns() + longest_unread_ns;
  }

  RunCounts interval(std::uint64_t /*zero_ns*/) override {
    RunCounts counts = counts_in(*interval_);
    counts.read_ns = swept_ns_;
    interval_->clear();
    if (whole_->fold_vanished(most_vanished_cgroups) && !std::exchange(folded_, true))
      notes_.emplace_back("so many cgroups vanished that the summary has some only in its total");
    return counts;
  }

  RunCounts whole() override {
    if (whole_->has_nested_cgroups())
      notes_.emplace_back(
          "a nested cgroup's work is also in its parent's rows, and in the total once");
    if (meter_notes_ > most_notes)
      notes_.emplace_back(fmt::format("{} more notes were left out", meter_notes_ - most_notes));
    if (vanished_ > most_notes_of_vanishing)
      notes_.emplace_back(
          fmt::format("{} more cgroups vanished", vanished_ - most_notes_of_vanishing));
    RunCounts counts = counts_in(*whole_);
    counts.notes = std::move(notes_);
    return counts;
  }

  Result<void> finish(RunResult& result) override {
    if (options_.system_wide()) result.cpus = whole_->cpus();
    return {};
  }

 private:
  [[nodiscard]] Result<MeterTarget> target_for(const Child* command) const {
    if (options_.system_wide())
      return meter_target(options_.cpus, options_.cgroups, machine_.files);
    const bool launched = options_.counts_command();
    return MeterTarget{.processes = launched ? std::vector{command->id()} : options_.processes,
                       .threads = options_.threads,
                       .inherit = options_.inherit,
                       .from_exec = launched};
  }

  /// Only the bpf engine counts a cgroup from its creation, so the others need a match at once.
  Result<void> check_matches(const os::CgroupSelection& cgroups) {
    const std::vector<std::string> unmatched = cgroups.unmatched();
    if (unmatched.empty()) return {};
    const std::string list = join(unmatched, "', '");
    if (engine_ != Engine::bpf && cgroups.find().empty()) {
      return Error{Errc::not_found, fmt::format("--for-each-cgroup: no cgroup matches '{}'", list),
                   fmt::format("give paths below {}, or wait for them with --engine bpf",
                               cgroups.directory_of("/"))};
    }
    notes_.emplace_back(fmt::format("no cgroup matched '{}' at the start", list));
    return {};
  }

  void note_vanished(const Sweep& sweep) {
    if (!target_.cgroups) return;
    std::map<std::string_view, bool> goes_on;
    for (const Slice& slice : sweep.slices) goes_on[slice.cgroup] |= !slice.last;
    for (const auto& [cgroup, on] : goes_on) {
      if (on || access(target_.cgroups->directory_of(cgroup).c_str(), F_OK) == 0) continue;
      if (++vanished_ <= most_notes_of_vanishing)
        notes_.emplace_back(fmt::format("cgroup {} vanished, so its rows end there", cgroup));
    }
  }

  Engine engine_;
  events::Plan plan_;
  const MeasureOptions& options_;
  const events::Machine& machine_;
  Topology topology_{machine_.files};
  MeterTarget target_;
  std::unique_ptr<CpuMeter> meter_;
  std::unique_ptr<CpuTotals> whole_;
  std::unique_ptr<CpuTotals> interval_;
  bool counting_ = false;
  bool folded_ = false;
  std::uint64_t swept_ns_ = 0;
  std::uint64_t due_ = never;
  std::vector<Note> notes_;
  std::size_t meter_notes_ = 0;
  std::size_t vanished_ = 0;
};

}  // namespace

std::unique_ptr<RunCounter> open_cpu_run_counter(Engine engine, events::Plan plan,
                                                 const MeasureOptions& options,
                                                 const events::Machine& machine) {
  return std::make_unique<CpuRunCounter>(engine, std::move(plan), options, machine);
}

}  // namespace perftally::tool
