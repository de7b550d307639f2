#include "engines/direct/task/run_counter.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "engines/direct/pin.hpp"
#include "engines/direct/task/accumulator.hpp"
#include "engines/direct/task/msr_guard.hpp"
#include "launch/environment/path_search.hpp"
#include "os/kernel.hpp"
#include "os/process_info.hpp"

namespace perftally::direct {
namespace {

/// The last CPU that we may use, since CPU 0 has the most housekeeping. On a hybrid CPU it is an
/// E-core only if there is no other choice.
int cpu_for_command(const events::Machine& machine) {
  const os::CpuList allowed = os::Processors::host().affinity(0);
  for (const events::CorePmu& pmu : machine.core_pmus) {
    const os::CpuList of_type = os::intersect(allowed, pmu.cpus);
    if (!pmu.atom && !of_type.empty()) return of_type.back();
  }
  return allowed.empty() ? os::Processors::host().current() : allowed.back();
}

/// Pins the tool to another CPU, or returns null if there is none. `taskset -c N` is meant to
/// choose the command's CPU, so the tool may go outside its own affinity mask.
std::unique_ptr<Pin> move_away_from(int cpu, os::Processors& processors) {
  for (const os::CpuList& cpus : {processors.affinity(0), os::online_cpus(processors.files())}) {
    for (const int other : cpus) {
      if (other == cpu) continue;
      if (auto pin = Pin::to(other, processors)) return std::move(*pin);
    }
  }
  return nullptr;
}

Result<void> stop_at_exec(tool::Child& child, const std::string& program) {
  if (geteuid() == 0 || !tool::may_be_privileged(program)) return child.stop_at_exec();
  return Error{Errc::permission, "the command would lose its rights if it were stopped at its exec",
               "run perftally as root"};
}

bool counts_kernel_mode(const OpenEvent& open) {
  return open.place && (open.event.modifiers.kernel || !open.event.modifiers.names_a_level());
}

class DirectRunCounter final : public RunCounter {
 public:
  DirectRunCounter(std::unique_ptr<Pin> pin, std::unique_ptr<MsrGuard> guard, Session session)
      : pin_(std::move(pin)), guard_(std::move(guard)), session_(std::move(session)) {
    if (pin_ != nullptr) return;
    perturbations_.push_back(
        fmt::format("perturbed: the tool had to share CPU {} with the command; fix: allow it a "
                    "second CPU",
                    cpu()));
  }

  void prepare(tool::Program& program) override { program_ = program.words.front(); }
  Result<void> attach(tool::Child* command, bool /*counts_from_start*/) override {
    if (const int status = session_.access().processors().set_affinity(command->id(), {cpu()})) {
      return system_error(-status, fmt::format("cannot keep the command on CPU {}", cpu()),
                          "choose another with taskset");
    }
    if (const auto stops = stop_at_exec(*command, program_); !stops) {
      perturbations_.push_back("perturbed: counts include the launch, since " +
                               stops.error().message());
    }
    accumulator_ = std::make_unique<Accumulator>(session_, *command);
    return {};
  }
  [[nodiscard]] std::vector<CountedEvent> events() const override {
    return session_.counted_events();
  }
  [[nodiscard]] bool outlasts_command() const override { return false; }

  void set_counting(bool on) override { accumulator_->set_counting(on); }
  void read() override { accumulator_->read(); }
  [[nodiscard]] std::uint64_t due() const override { return accumulator_->read_by(); }
  void keep_up() override {
    if (os::monotonic_ns() >= due()) read();
  }
  void command_ended() override { set_counting(false); }
  RunCounts interval(std::uint64_t /*zero_ns*/) override {
    return counts_of(accumulator_->interval());
  }
  RunCounts whole() override { return counts_of(accumulator_->whole()); }

  Result<void> finish(tool::RunResult& result) override {
    result.controls.pinned_cpu = cpu();
    if (session_.counters().empty()) return {};
    for (const std::string& note : perturbations_) result.note(note);
    if (std::ranges::any_of(session_.events(), counts_kernel_mode))
      result.note(
          "perturbed: kernel mode includes the interrupts by which the tool reads; fix: add :u");
    for (const Disturbance one : accumulator_->disturbances()) result.note(note_on(one, cpu()));
    return {};
  }

 private:
  [[nodiscard]] int cpu() const { return session_.access().cpu(); }

  [[nodiscard]] Measurement measure(const OpenEvent& open,
                                    const Accumulator::Period& period) const {
    if (!open.place) return unavailable(open.unavailable);
    if (period.counting_ns == 0) return unavailable(never_on);
    const MeasurementSum& sum = period.places[*open.place];
    if (const auto& missing = sum.first_missing()) return *missing;
    Measurement measurement = sum.total();
    if (open.unproven && measurement.raw == 0) return unavailable(doubtful_zero);
    measurement.flags |= open.flags;
    if (!perturbations_.empty() || counts_kernel_mode(open)) measurement.flags |= Flag::perturbed;
    return measurement;
  }

  [[nodiscard]] RunCounts counts_of(const Accumulator::Period& period) const {
    RunCounts counts;
    for (const OpenEvent& open : session_.events())
      counts.total.counts.emplace_back(open.label, measure(open, period));
    return counts;
  }

  std::unique_ptr<Pin> pin_;
  std::unique_ptr<MsrGuard> guard_;
  Session session_;
  std::string program_;
  std::vector<std::string> perturbations_;  ///< Notes on why every count includes our own work.
  std::unique_ptr<Accumulator> accumulator_;
};

}  // namespace

Result<void> check_engine(const events::Machine& machine) {
  const auto access = PmuAccess::open(cpu_for_command(machine), os::Processors::host());
  PERFTALLY_TRY(access);
  return (*access)->check_claims();
}

Result<std::unique_ptr<RunCounter>> open_run_counter(std::span<const events::Event> events,
                                                     const events::Machine& machine,
                                                     const std::string& event_dir) {
  const int cpu = cpu_for_command(machine);
  auto access = PmuAccess::open(cpu, os::Processors::host());
  PERFTALLY_TRY(access);
  auto pin = move_away_from(cpu, os::Processors::host());
  auto guard = std::make_unique<MsrGuard>(**access);
  auto session = Session::open(events, event_dir, std::move(*access));
  PERFTALLY_TRY(session);
  return std::unique_ptr<RunCounter>{
      std::make_unique<DirectRunCounter>(std::move(pin), std::move(guard), std::move(*session))};
}

}  // namespace perftally::direct
