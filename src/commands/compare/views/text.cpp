// The default output of `compare`: tables for a terminal.

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/views.hpp"
#include "text/fitting.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

/// A table with a name, four figures and optionally a verdict in each row.
TextTable table_of(std::span<const TableRow> rows) {
  TextTable table{.columns = std::vector<TableColumn>(rows.front().size())};
  for (std::size_t at = 1; at <= 4; ++at) table.columns[at].align = Align::right;
  for (const TableRow& row : rows) table.add(row);
  return table;
}

std::size_t room_for_names(const TextTable& table) {
  return std::max<std::size_t>(12, table.room_for(0));
}

TableRow row_of(std::string name, const std::vector<std::string>& figures) {
  TableRow row{std::move(name)};
  for (const std::string& figure : figures) row.push_back(for_terminal(figure));
  return row;
}

std::string changes_text(const CandidateResult& result) {
  std::vector<TableRow> rows{{"", "baseline", "candidate", "change", "95% interval", ""}};
  std::optional<std::string> region;
  for (const CountChange& change : result.changes) {
    if (std::exchange(region, change.quantity().region) != change.quantity().region)
      rows.push_back({cut_to_fit("region " + for_terminal(*region), screen_width - 2)});
    rows.push_back(
        row_of((region ? "  " : "") + for_terminal(change.quantity().event), cells_of(change)));
    rows.back().push_back(for_terminal(verdict_of(change)));
  }
  // If the table is too wide, first drop the event's name from the verdict, and then cut the names.
  const TextTable full = table_of(rows);
  const bool terse = full.columns.front().width > room_for_names(full);
  for (TableRow& row : rows) {
    if (terse && row.size() > 1) row.back() = row.back().substr(0, row.back().find(' '));
  }
  const std::size_t room = room_for_names(table_of(rows));
  for (TableRow& row : rows) {
    if (row.size() > 1) row.front() = cut_to_fit(row.front(), room);
  }
  return table_of(rows).text();
}

std::string functions_text(const CandidateResult& result, std::size_t most) {
  const auto shown = top_functions(result, most);
  if (shown.empty()) return "";
  std::vector<TableRow> rows{{for_terminal(result.function_event) + " by function", "baseline",
                              "candidate", "moved", "change"}};
  for (const FunctionChange& function : shown) rows.push_back(row_of("", cells_of(function)));
  const std::size_t room = room_for_names(table_of(rows));
  rows.front().front() = cut_to_fit(rows.front().front(), room);
  for (std::size_t at = 0; at < shown.size(); ++at) {
    const std::string name = for_terminal(shown[at].name);
    const std::string whole = fmt::format("{} ({})", name, for_terminal(shown[at].module));
    const bool with_module = !shown[at].module.empty() && display_width(whole) <= room;
    rows[at + 1].front() = with_module ? whole : symbol_to_fit(name, room);
  }
  if (const std::size_t rest = result.functions.size() - shown.size(); rest > 0)
    rows.push_back({fmt::format("and {} more", group_digits(rest))});
  return '\n' + table_of(rows).text();
}

}  // namespace

std::string gate_text(const Comparison& comparison) {
  std::string out;
  for (const CandidateResult& result : comparison.candidates) {
    const std::string whose =
        comparison.candidates.size() > 1 ? " of " + comparison.sides[result.side].name() : "";
    for (const CountChange& change : result.changes) {
      if (change.gate == Gate::none) continue;
      out +=
          labelled(fmt::format("{}: ", word_for(change.gate)),
                   fmt::format("{}{}: {}", change.quantity().name(), whose, gate_reason(change)));
    }
  }
  return out;
}

std::string text(const Comparison& comparison, std::size_t functions) {
  std::vector<std::string> parts = headline_parts(comparison);
  for (std::string& part : parts) part = for_terminal(part);
  std::string out = headline_of(parts) + labelled("baseline   ", comparison.sides.front().name());
  for (const CandidateResult& result : comparison.candidates) {
    if (comparison.candidates.size() > 1) out += '\n';
    out += labelled("candidate  ", comparison.sides[result.side].name());
    out += '\n' + changes_text(result) + functions_text(result, functions);
  }
  std::string remarks;
  for (const std::string& note : comparison.notes) remarks += labelled("note: ", note);
  for (const Error& warning : comparison.warnings)
    remarks += labelled("warning: ", warning.cause) + labelled("  fix: ", warning.fix);
  for (const std::string& part : {remarks, gate_text(comparison)}) {
    if (!part.empty()) out += '\n' + part;
  }
  return out;
}

}  // namespace perftally::tool
