#include "commands/selftest/selftest.hpp"

#include <algorithm>

#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"

namespace perftally::tool {

int selftest_command(std::span<char*> arguments) {
  Engine engine = Engine::automatic;
  bool json = false;
  const auto operands =
      parse({.command = "selftest",
             .summary = "Runs code whose counts are known against this machine's counters. "
                        "Exits with 1 if a count is wrong, or if none could be taken.",
             .flags = {engine_flag(engine), json_flag(json)}},
            arguments);
  if (!operands) return fail(operands.error());
  if (!*operands) return 0;
  if (engine == Engine::bpf) {
    return fail({Errc::invalid_argument,
                 "selftest counts regions of code, which the bpf engine cannot",
                 "choose auto, perf, soft or direct; `perftally doctor` tries bpf"});
  }

  const Findings findings = run_selftest(engine);
  if (const int failed = finish(json ? findings_json(findings) : findings_text(findings)))
    return failed;
  const auto with = [&](CheckStatus status) {
    return std::ranges::count(findings.checks, status, &Finding::status);
  };
  return with(CheckStatus::no) > 0 || with(CheckStatus::ok) == 0 ? 1 : 0;
}

}  // namespace perftally::tool
