// The flags of `perftally metrics`.
#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/console.hpp"
#include "cli/event_flags.hpp"
#include "commands/metrics/offline.hpp"

namespace perftally::tool {
namespace {

CliFlag::Handler constant(metrics::Constants& constants) {
  return [&constants](const std::string& text) -> Result<void> {
    const std::size_t equals = text.rfind('=');
    const std::string name = lowercase(trim(std::string_view{text}.substr(0, equals)));
    const auto value = parse_double(trim(std::string_view{text}.substr(equals + 1)));
    if (equals == std::string::npos || name.empty() || !value || !std::isfinite(*value)) {
      return Error{Errc::invalid_argument, fmt::format("cannot use '{}'", text),
                   "give a name and a number, such as num_packages=2"};
    }
    constants[name.starts_with('#') || name.ends_with(')') ? name : '#' + name] = *value;
    return {};
  };
}

Result<void> evaluate(std::span<char*> arguments) {
  OfflineOptions options;
  bool json = false;
  const auto files = parse(
      {.command = "metrics",
       .operands = " FILE",
       .summary = "Evaluates metrics from the counts in FILE: a result of `stat --save`, or the "
                  "output of `perf stat` with -x, -j or neither. - is standard input.",
       .flags = {{'M', "metrics", "METRICS",
                  "metrics and groups; by default, the ratios and top-down as far as the counts go",
                  append_list(options.metrics)},
                 {0, "cpuid", "DUMP",
                  "the CPU that counted: its `cpuid -r` dump, or an id such as GenuineIntel-6-8F",
                  store(options.cpuid)},
                 {0, "event-dir", "DIR", "load the metrics of Intel's or Linux's JSON tables",
                  store(options.event_dir)},
                 {0, "constant", "NAME=VALUE", "what formulas mean by #NAME, such as num_packages",
                  constant(options.constants)},
                 json_flag(json)},
       .most_operands = 1},
      arguments);
  PERFTALLY_TRY(files);
  if (!*files) return {};
  if ((*files)->empty()) {
    return Error{
        Errc::invalid_argument, "there is no file of counts to evaluate",
        "name one, or count with `perftally stat -M`; `perftally list metric` has the names"};
  }
  options.file = (*files)->front();
  auto evaluation = evaluate_file(options);
  PERFTALLY_TRY(evaluation);
  std::vector<std::string>& notes = evaluation->notes;
  const auto others = notes.begin() + static_cast<std::ptrdiff_t>(evaluation->notes_on_file);
  for (auto note = notes.begin(); note != others; ++note) warn({Errc::invalid_argument, *note});
  if (!json) notes.erase(notes.begin(), others);
  return print(json ? as_json(*evaluation) : as_text(*evaluation));
}

}  // namespace

int metrics_command(std::span<char*> arguments) { return exit_status_of(evaluate(arguments)); }

}  // namespace perftally::tool
