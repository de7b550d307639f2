#include <fmt/core.h>
#include <unistd.h>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/flags.hpp"
#include "commands/run/with_pmu.hpp"
#include "launch/child.hpp"
#include "os/files/output_file.hpp"

namespace perftally::tool {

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
      lines += fmt::format("perftally: {}: {}\n", kind, printable(as_utf8(text)));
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
