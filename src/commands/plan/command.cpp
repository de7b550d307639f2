#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "metrics/selection.hpp"
#include "results/views/machine_views.hpp"

namespace perftally::tool {

int plan_command(std::span<char*> arguments) {
  EventFlags flags;
  bool json = false;
  const auto operands =
      parse({.command = "plan",
             .summary = "Shows how events would be encoded and grouped. Opens no counter.",
             .flags = {flags.events_flag(), flags.metrics_flag(), flags.cpuid_flag(),
                       flags.event_dir_flag(), json_flag(json)}},
            arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;

  const auto machine = flags.machine();
  if (!machine) return fail(machine.error());
  const auto planned = metrics::plan_measurement(
      {.events = flags.asked_or_default(),
       .metrics = flags.metrics,
       .event_dir = flags.event_dir,
       .formula_context = {.constants = metrics::constants_of_dump(flags.cpuid)},
       .fallback = ""},
      *machine);
  if (!planned) return fail(planned.error());
  const auto selected = metrics::describe(planned->selection, planned->plan);
  return finish(json ? as_json(planned->plan, *machine, selected)
                     : as_text(planned->plan, *machine, selected));
}

}  // namespace perftally::tool
