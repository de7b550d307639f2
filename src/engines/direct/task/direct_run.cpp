#include "engines/direct/task/direct_run.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "engines/direct/pin.hpp"
#include "engines/direct/task/direct_meter.hpp"
#include "engines/direct/task/msr_guard.hpp"
#include "launch/environment/path_search.hpp"
#include "os/process_info.hpp"

namespace perftally::tool {
namespace {

/// Null if there is nowhere else. `taskset -c N` chooses the command's CPU, so we may look beyond.
std::unique_ptr<direct::Pin> move_away_from(int cpu, os::Processors& processors) {
  for (const os::CpuList& cpus : {processors.affinity(0), os::online_cpus(processors.files())}) {
    for (const int other : cpus) {
      if (other == cpu) continue;
      if (auto pin = direct::Pin::to(other, processors)) return std::move(*pin);
    }
  }
  return nullptr;
}

Result<void> stop_at_exec(Child& child, const std::string& program) {
  if (geteuid() == 0 || !may_be_privileged(program)) return child.stop_at_exec();
  return Error{Errc::permission, "the command would lose its rights if it were stopped at its exec",
               "run perftally as root"};
}

bool counts_kernel_mode(const direct::OpenEvent& open) {
  return open.place && (open.event.modifiers.kernel || !open.event.modifiers.names_a_level());
}

class DirectRun final : public SecondEngine {
 public:
  DirectRun(std::unique_ptr<direct::Pin> pin, std::unique_ptr<MsrGuard> guard,
            direct::Session session, const MeasureOptions& options)
      : pin_(std::move(pin)),
        guard_(std::move(guard)),
        session_(std::move(session)),
        options_(options) {
    if (pin_ != nullptr) return;
    perturbations_.push_back(
        fmt::format("perturbed: the tool had to share CPU {} with the command; fix: allow it a "
                    "second CPU",
                    cpu()));
  }

  [[nodiscard]] events::Plan plan_for_kernel(const events::Machine& machine) const override {
    return session_.plan_for_kernel(machine);
  }

  Result<void> start(Child& child) override {
    if (const int status = session_.access().processors().set_affinity(child.id(), {cpu()})) {
      return system_error(-status, fmt::format("cannot keep the command on CPU {}", cpu()),
                          "choose another with taskset");
    }
    if (const auto stops = stop_at_exec(child, options_.command.front()); !stops) {
      perturbations_.push_back("perturbed: counts include the launch, since " +
                               stops.error().message());
    }
    meter_.emplace(session_, child);
    return {};
  }

  void set_counting(bool on) override { meter_->set_counting(on); }
  void read() override { meter_->read(); }
  [[nodiscard]] std::uint64_t read_by() const override { return meter_->read_by(); }
  void command_ended() override { meter_->set_counting(false); }

  void merge_interval(std::vector<Count>& total,
                      std::vector<perf::ThreadCounts>& /*threads*/) override {
    merge(meter_->interval(), total);
  }
  void merge_whole(std::vector<Count>& total,
                   std::vector<perf::ThreadCounts>& /*threads*/) const override {
    merge(meter_->whole(), total);
  }

  [[nodiscard]] std::vector<std::string> notes() const override {
    if (session_.counters().empty()) return {};
    std::vector<std::string> notes = perturbations_;
    if (std::ranges::any_of(session_.events(), counts_kernel_mode)) {
      notes.emplace_back(
          "perturbed: kernel mode includes the interrupts by which the tool reads; fix: add :u");
    }
    for (const Disturbance one : meter_->disturbances()) notes.push_back(note_on(one, cpu()));
    return notes;
  }

 private:
  [[nodiscard]] int cpu() const { return session_.access().cpu(); }

  [[nodiscard]] Measurement measure(const direct::OpenEvent& open,
                                    const DirectMeter::Span& span) const {
    if (!open.place) return unavailable(open.unavailable);
    if (span.counting_ns == 0) return unavailable(never_on);
    Measurement measurement = span.places[*open.place];
    if (measurement.status == Status::unavailable) return measurement;
    if (open.unproven && measurement.raw == 0) return unavailable(doubtful_zero);
    measurement.flags |= open.flags;
    if (!perturbations_.empty() || counts_kernel_mode(open)) measurement.flags |= Flag::perturbed;
    return measurement;
  }

  void merge(const DirectMeter::Span& span, std::vector<Count>& total) const {
    for (std::size_t index = 0; index < session_.events().size(); ++index) {
      const direct::OpenEvent& open = session_.events()[index];
      if (!open.by_kernel) total[index] = {open.label, measure(open, span)};
    }
  }

  std::unique_ptr<direct::Pin> pin_;
  std::unique_ptr<MsrGuard> guard_;
  direct::Session session_;
  const MeasureOptions& options_;
  std::vector<std::string> perturbations_;  ///< Notes on what puts our work in every count.
  std::optional<DirectMeter> meter_;
};

}  // namespace

// The last, since CPU 0 has the most housekeeping; but of a hybrid, not an E-core unless told to.
int cpu_for_command(const events::Machine& machine) {
  const os::CpuList allowed = os::Processors::host().affinity(0);
  for (const events::CorePmu& pmu : machine.core_pmus) {
    const os::CpuList of_type = os::intersect(allowed, pmu.cpus);
    if (!pmu.atom && !of_type.empty()) return of_type.back();
  }
  return allowed.empty() ? os::Processors::host().current() : allowed.back();
}

Result<void> check_direct_engine(const events::Machine& machine) {
  const auto access = direct::PmuAccess::open(cpu_for_command(machine), os::Processors::host());
  PERFTALLY_TRY(access);
  return (*access)->check_claims();
}

Result<std::unique_ptr<SecondEngine>> open_direct_run(int cpu, const events::Plan& plan,
                                                      const events::Machine& machine,
                                                      const MeasureOptions& options) {
  auto access = direct::PmuAccess::open(cpu, os::Processors::host());
  PERFTALLY_TRY(access);
  auto pin = move_away_from(cpu, os::Processors::host());
  auto guard = std::make_unique<MsrGuard>(**access);
  auto session = direct::Session::open(plan.events, machine, options.event_dir, std::move(*access));
  PERFTALLY_TRY(session);
  return std::unique_ptr<SecondEngine>{
      std::make_unique<DirectRun>(std::move(pin), std::move(guard), std::move(*session), options)};
}

}  // namespace perftally::tool
