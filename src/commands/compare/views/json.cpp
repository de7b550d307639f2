// `compare --json`.

#include <cmath>

#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/views.hpp"
#include "text/json_text.hpp"

namespace perftally::tool {
namespace {

template <class Items, class ToJson>
std::string json_array(const Items& items, const ToJson& to_json, int depth = -1) {
  JsonList list = JsonList::array(depth);
  for (const auto& item : items) list.add(to_json(item));
  return list.json();
}

std::string finite_or_null(std::optional<double> number) {
  return number && std::isfinite(*number) ? fmt::format("{}", *number) : "null";
}

std::string side_json(const Side& side) {
  const MachineSummary& machine = side.machine;
  JsonList controls = JsonList::object();
  for (const auto& [key, word] : side.controls)
    controls.add(json_string(key) + ": " + json_string(word));
  return JsonList::object()
      .text("name", side.name())
      .text("file", side.saved ? side.operand : "")
      .raw("command", json_array(side.command, json_string))
      .text("cwd", side.directory)
      .number("runs", side.runs)
      .number("timed_runs", side.timed_runs)
      .number("native_runs", side.native_runs)
      .raw("controls", controls.json())
      .raw("machine", JsonList::object()
                          .text("arch", machine.arch)
                          .text("cpu", machine.cpu)
                          .text("kernel", machine.kernel)
                          .json())
      .json();
}

std::string series_json(const RunSeries& series) {
  const bool known = !series.values.empty();
  return JsonList::object()
      .number("mean", known ? arithmetic_mean(series.values) : 0, known)
      .raw("runs", json_array(series.values, [](std::uint64_t run) { return std::to_string(run); }))
      .text("unit", series.label.unit)
      .number("scale", series.label.scale)
      .text("engine", series.engine)
      .text("status", to_string(series.status))
      .raw("flags", json_array(names_of(series.flags), json_string))
      .text("reason", series.reason)
      .json();
}

std::string change_json(const CountChange& change) {
  const auto& region = change.quantity().region;
  const auto& interval = change.interval;
  return JsonList::object(4)
      .text("event", change.quantity().event)
      .raw("region", region ? json_string(*region) : "null")
      .raw("baseline", series_json(change.baseline))
      .raw("candidate", series_json(change.candidate))
      .number("change_percent", change.percent,
              change.direction != Direction::unavailable && std::isfinite(change.percent))
      .raw(
          "interval_percent",
          interval ? json_array(std::array{interval->low, interval->high}, finite_or_null) : "null")
      .number("exact", change.exact)
      .text("direction", word_for(change.direction))
      .text("verdict", verdict_of(change))
      .raw("limit_percent", finite_or_null(change.limit))
      .text("gate", word_for(change.gate))
      .text("doubt", change.doubt ? change.doubt->message() : "")
      .json();
}

std::string moved_function_json(const FunctionChange& function) {
  return JsonList::object()
      .text("name", function.name)
      .text("module", function.module)
      .raw("baseline", finite_or_null(function.baseline))
      .raw("candidate", finite_or_null(function.candidate))
      .number("difference", function.difference())
      .json();
}

std::string candidate_json(const CandidateResult& result) {
  return JsonList::object(2)
      .number("side", result.side)
      .raw("changes", json_array(result.changes, change_json, 3))
      .text("function_event", result.function_event)
      .raw("functions", json_array(result.functions, moved_function_json, 3))
      .json();
}

std::string warning_json(const Error& warning) {
  return JsonList::object().text("cause", warning.cause).text("fix", warning.fix).json();
}

}  // namespace

std::string json(const Comparison& comparison) {
  return JsonList::object(0)
             .text("gate", word_for(comparison.gate))
             .raw("sides", json_array(comparison.sides, side_json, 1))
             .raw("comparisons", json_array(comparison.candidates, candidate_json, 1))
             .raw("warnings", json_array(comparison.warnings, warning_json, 1))
             .raw("notes", json_array(comparison.notes, json_string, 1))
             .json() +
         '\n';
}

}  // namespace perftally::tool
