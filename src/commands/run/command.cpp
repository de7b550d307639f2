// `perftally run`: runs a command that opens hardware events itself, and emulates them if needed.

#include <fmt/core.h>
#include <unistd.h>

#include <perftally/counters.hpp>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "commands/run/pmu_service.hpp"
#include "engines/assign/survey.hpp"
#include "engines/perf_event/attributes.hpp"
#include "engines/soft/task/run_notes.hpp"
#include "launch/child.hpp"
#include "os/files/output_file.hpp"
#include "os/kernel.hpp"

namespace perftally::tool {
namespace {

struct PmuOutcome {
  int exit_status = 0;
  std::optional<Error> error;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  bool stopped_from_keyboard = false;
};

/// Each emulated event is backed by a dummy software event.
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

/// Emulates a PMU if no hardware event opens here. Fails only if the command was not started.
Result<PmuOutcome> run_with_pmu(const std::vector<std::string>& command) {
  if (command.empty()) {
    return Error{Errc::invalid_argument, "no command was given", "try `perftally run -- ./bench`"};
  }
  if (hardware_opens(os::Kernel::host())) return run_to_end(command, nullptr);

  PERFTALLY_TRY(check_software_events());
  auto file = soft::LedgerFile::create();
  PERFTALLY_TRY(file);
  namespace pmu = translator::pmu;
  auto first_chunk =
      os::Mapping::shared(file->descriptor(), pmu::table_offset + sizeof(pmu::Table));
  PERFTALLY_TRY(first_chunk);
  PmuService service{std::move(*file), std::move(*first_chunk)};
  auto outcome = run_to_end(command, &service);
  if (!outcome || outcome->error) return outcome;
  outcome->notes = soft::uncounted_code_notes(service.ledger());
  for (std::string& text : service.remarks(false)) outcome->notes.push_back(std::move(text));
  outcome->warnings = service.remarks(true);
  if (const auto checked = soft::check_ledger(service.damaged()); !checked) {
    outcome->error = checked.error();
    outcome->exit_status = exit_own_failure;
  }
  return outcome;
}

}  // namespace

int run_command(std::span<char*> arguments) {
  bool quiet = false;
  const auto command = parse(
      {.command = "run",
       .operands = " [--] COMMAND...",
       .summary = "Runs a command that counts for itself with perf_event_open. Where there is no "
                  "PMU, its hardware events are emulated. Exits with the command's status.",
       .flags = {{'q', "quiet", nullptr, "do not say which events were refused or changed",
                  set(quiet)}},
       .wraps_command = true},
      arguments);
  if (!command) return fail(command.error(), exit_own_failure);
  if (!*command) return 0;

  const auto outcome = run_with_pmu(**command);
  if (!outcome) return fail(outcome.error(), exit_own_failure);
  std::string lines;
  const auto add = [&](std::string_view kind, const std::vector<std::string>& texts) {
    for (const std::string& text : texts)
      lines += fmt::format("perftally: {}: {}\n", kind, for_terminal(text));
  };
  if (!quiet) add("note", outcome->notes);
  add("warning", outcome->warnings);
  // The command's status matters more than a note that cannot be written.
  static_cast<void>(os::write_all(STDERR_FILENO, lines, "the notes"));
  if (outcome->error) fail(*outcome->error);
  if (outcome->stopped_from_keyboard) ProcessState::die_of_interrupt();
  return outcome->exit_status;
}

}  // namespace perftally::tool
