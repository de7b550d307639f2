#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "counting/prepare.hpp"
#include "render/machine_views.hpp"

namespace perftally::cli {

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
  const auto list = flags.event_list();
  if (!list) return fail(list.error());
  const auto plan = counting::plan_events(*list, *machine, flags.event_dir);
  if (!plan) return fail(plan.error());
  return finish(json ? render::json(*plan, *machine) : render::text(*plan, *machine));
}

}  // namespace perftally::cli
