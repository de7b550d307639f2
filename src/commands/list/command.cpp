#include <fmt/core.h>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "commands/list/list.hpp"

namespace perftally::tool {

int list_command(std::span<char*> arguments) {
  EventFlags flags;
  bool json = false;
  const auto operands =
      parse({.command = "list",
             .operands = " [PATTERN]",
             .summary =
                 "Lists the events and metrics whose names contain PATTERN, or match it as a glob.",
             .flags = {flags.event_dir_flag(), flags.cpuid_flag(), json_flag(json)},
             .most_operands = 1},
            arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;
  const std::string pattern = (*operands)->empty() ? "" : (*operands)->front();

  const auto machine = flags.machine();
  if (!machine) return fail(machine.error());
  const auto events = list_events(*machine, flags.event_dir, pattern);
  if (!events) return fail(events.error());
  const metrics::FormulaContext formula_context{.constants =
                                                    metrics::constants_of_dump(flags.cpuid)};
  auto metrics = list_metrics(*machine, flags.event_dir, formula_context, pattern);
  if (!metrics) {  // The tables' events are useful even if their metrics are broken.
    warn(metrics.error());
    metrics = list_metrics(*machine, "", formula_context, pattern);
  }
  if (!metrics) return fail(metrics.error());
  if (json) return finish(listing_json(*events, *metrics));
  const std::string text = listing_text(*events, *metrics);
  return finish(text.empty() ? fmt::format("No event matches '{}'.\n", pattern) : text);
}

}  // namespace perftally::tool
