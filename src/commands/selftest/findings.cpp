#include "commands/selftest/findings.hpp"

#include <fmt/core.h>

#include "results/views/json.hpp"
#include "text/tables/table.hpp"

namespace perftally::tool {
namespace {

const char* status_word(CheckStatus status) {
  return status == CheckStatus::skip ? "skip" : status == CheckStatus::ok ? "ok" : "no";
}

}  // namespace

std::string findings_text(const Findings& findings) {
  TextTable table{{{.width = 4}, {}, {.gap = 3}}};
  for (const Finding& check : findings.checks)
    table.add({status_word(check.status), check.name, ""});

  const MachineSummary& machine = findings.machine;
  std::string out =
      fmt::format("{} · {} · Linux {}\n\n", printable(machine.cpu), machine.arch, machine.kernel);
  for (std::size_t index = 0; index < table.rows.size(); ++index) {
    const Finding& check = findings.checks[index];
    out += labelled(table.padded(table.rows[index]), check.detail);
    if (!check.fix.empty()) out += labelled("        fix: ", check.fix);
  }
  if (!findings.works_now.empty()) out += fmt::format("\nWorks now: {}\n", findings.works_now);
  return out;
}

std::string findings_json(const Findings& findings) {
  Json checks = Json::array();
  for (const Finding& check : findings.checks) {
    checks.push_back({{"name", check.name},
                      {"status", status_word(check.status)},
                      {"detail", check.detail},
                      {"fix", check.fix}});
  }
  Json all{{"machine", machine_json(findings.machine)}, {"checks", std::move(checks)}};
  if (!findings.works_now.empty()) all["works_now"] = findings.works_now;
  return dump(all);
}

}  // namespace perftally::tool
