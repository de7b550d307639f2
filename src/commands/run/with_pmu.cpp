#include "commands/run/with_pmu.hpp"

#include <perftally/counters.hpp>

#include "commands/run/pmu_service.hpp"
#include "counting/prepare.hpp"
#include "engines/perf_event/attributes.hpp"
#include "launch/child.hpp"
#include "os/kernel.hpp"
#include "results/finding.hpp"

namespace perftally::tool {
namespace {

/// Each emulated event stands on one of them.
Result<void> check_software_events() {
  if (os::Descriptor{os::Kernel::host().perf_event_open(perf_event::dummy_event(), 0, -1, -1)})
    return {};
  auto counters = Counters::open("dummy:u", {.engine = Engine::perf});
  PERFTALLY_TRY(counters);
  auto [cause, fix] = split_reason(counters->measure([] {}).at(0).reason());
  return Error{Errc::permission, "`run` needs the kernel's software events: " + cause,
               std::move(fix)};
}

/// `service` is null if the command runs natively.
Result<PmuOutcome> run_to_end(const std::vector<std::string>& command, PmuService* service) {
  auto state = ProcessState::take_over();
  PERFTALLY_TRY(state);
  const Program program{.words = command,
                        .ledger = service != nullptr ? &service->ledger() : nullptr};
  auto child = Child::fork(program, -1, *state);
  PERFTALLY_TRY(child);
  if (service != nullptr) PERFTALLY_TRY(service->start());
  child->release();
  PmuOutcome outcome{.exit_status = child->wait(*state).status, .error = child->launch_failure()};
  outcome.stopped_from_keyboard =
      state->had_keyboard_interrupt() && outcome.exit_status == 128 + SIGINT;
  return outcome;
}

}  // namespace

Result<PmuOutcome> run_with_pmu(const std::vector<std::string>& command) {
  if (command.empty()) {
    return Error{Errc::invalid_argument, "no command was given", "try `perftally run -- ./bench`"};
  }
  if (hardware_opens(os::Kernel::host())) return run_to_end(command, nullptr);

  PERFTALLY_TRY(check_software_events());
  auto file = soft::LedgerFile::create();
  PERFTALLY_TRY(file);
  auto first_chunk = PmuService::map_table(*file);
  PERFTALLY_TRY(first_chunk);
  PmuService service{std::move(*file), std::move(*first_chunk)};
  auto outcome = run_to_end(command, &service);
  if (!outcome || outcome->error) return outcome;
  outcome->notes = service.notes();
  outcome->warnings = service.warnings();
  if (const auto checked = service.check(); !checked) {
    outcome->error = checked.error();
    outcome->exit_status = exit_own_failure;
  }
  return outcome;
}

}  // namespace perftally::tool
