#include "commands/doctor/doctor.hpp"

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"

namespace perftally::tool {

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

  const Findings findings = examine_machine();
  return finish(json ? findings_json(findings) : findings_text(findings));
}

}  // namespace perftally::tool
