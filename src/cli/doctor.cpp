#include "run/doctor.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "render/machine_views.hpp"

namespace perftally::cli {

int doctor_command(std::span<char*> arguments) {
  bool json = false;
  const auto operands = parse(
      {.command = "doctor",
       .summary =
           "Says what works here, what blocks the rest, and the smallest fix. Changes nothing.",
       .flags = {json_flag(json)}},
      arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;

  const run::Findings findings = run::examine_machine();
  return finish(json ? render::json(findings) : render::text(findings));
}

}  // namespace perftally::cli
