#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/views.hpp"
#include "commands/report/fitting.hpp"
#include "counting/count_table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

using TextRow = std::vector<std::string>;

std::string for_terminal(std::string_view bytes) { return printable(as_utf8(bytes)); }

std::string captioned(std::string_view label, std::string_view words) {
  return fmt::format("{}{}\n", label, counting::wrap(for_terminal(words), label.size()));
}

std::vector<std::size_t> column_widths(std::span<const TextRow> rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const TextRow& row : rows) {
    for (std::size_t at = 0; at < row.size() && row.size() > 1; ++at)
      widths[at] = std::max(widths[at], columns_of(row[at]));
  }
  return widths;
}

/// What the other columns leave for one of them.
std::size_t room_for(std::size_t column, std::span<const TextRow> rows) {
  const auto widths = column_widths(rows);
  std::size_t taken = 0;
  for (std::size_t at = 0; at < widths.size(); ++at) taken += 2 + (at == column ? 0 : widths[at]);
  return screen_width - std::min(taken, screen_width - 12);
}

/// A name, four figures, and words. A row of one cell is a heading.
std::string laid_out(std::span<const TextRow> rows) {
  const auto widths = column_widths(rows);
  std::string out;
  for (const TextRow& row : rows) {
    std::string line;
    for (std::size_t at = 0; at < row.size(); ++at) {
      const std::string gap(widths[at] - std::min(widths[at], columns_of(row[at])), ' ');
      line += "  " + (at >= 1 && at <= 4 ? gap + row[at] : row[at] + gap);
    }
    out += line.erase(line.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

TextRow row_of(std::string name, const std::vector<std::string>& figures) {
  TextRow row{std::move(name)};
  for (const std::string& figure : figures) row.push_back(for_terminal(figure));
  return row;
}

std::string changes_text(const Contrast& contrast) {
  std::vector<TextRow> rows{{"", "baseline", "candidate", "change", "95% interval", ""}};
  std::optional<std::string> region;
  for (const Change& change : contrast.changes) {
    if (std::exchange(region, change.quantity().region) != change.quantity().region)
      rows.push_back({cut_to_fit("region " + for_terminal(*region), screen_width - 2)});
    rows.push_back(
        row_of((region ? "  " : "") + for_terminal(change.quantity().event), figures_of(change)));
    rows.back().push_back(for_terminal(verdict_of(change)));
  }
  // The verdict repeats the event's name, so that is the first to go.
  const bool terse = column_widths(rows).front() > room_for(0, rows);
  for (TextRow& row : rows) {
    if (terse && row.size() > 1) row.back() = row.back().substr(0, row.back().find(' '));
  }
  const std::size_t room = room_for(0, rows);
  for (TextRow& row : rows) {
    if (row.size() > 1) row.front() = cut_to_fit(row.front(), room);
  }
  return laid_out(rows);
}

std::string functions_text(const Contrast& contrast, std::size_t most) {
  const auto shown = first_functions(contrast, most);
  if (shown.empty()) return "";
  std::vector<TextRow> rows{{for_terminal(contrast.function_event) + " by function", "baseline",
                             "candidate", "moved", "change"}};
  for (const FunctionChange& function : shown) rows.push_back(row_of("", figures_of(function)));
  const std::size_t room = room_for(0, rows);
  rows.front().front() = cut_to_fit(rows.front().front(), room);
  for (std::size_t at = 0; at < shown.size(); ++at) {
    const std::string name = for_terminal(shown[at].name);
    const std::string whole = fmt::format("{} ({})", name, for_terminal(shown[at].module));
    const bool with_module = !shown[at].module.empty() && columns_of(whole) <= room;
    rows[at + 1].front() = with_module ? whole : symbol_to_fit(name, room);
  }
  if (const std::size_t rest = contrast.functions.size() - shown.size(); rest > 0)
    rows.push_back({fmt::format("and {} more", group_digits(rest))});
  return '\n' + laid_out(rows);
}

}  // namespace

std::string gate_text(const Comparison& comparison) {
  std::string out;
  for (const Contrast& contrast : comparison.contrasts) {
    const std::string whose =
        comparison.contrasts.size() > 1 ? " of " + comparison.sides[contrast.side].name() : "";
    for (const Change& change : contrast.changes) {
      if (change.gate == Gate::none) continue;
      out +=
          captioned(fmt::format("{}: ", word_for(change.gate)),
                    fmt::format("{}{}: {}", change.quantity().name(), whose, gate_reason(change)));
    }
  }
  return out;
}

std::string text(const Comparison& comparison, std::size_t functions) {
  std::vector<std::string> parts = headline_parts(comparison);
  for (std::string& part : parts) part = for_terminal(part);
  std::string out = headline_of(parts) + captioned("baseline   ", comparison.sides.front().name());
  for (const Contrast& contrast : comparison.contrasts) {
    if (comparison.contrasts.size() > 1) out += '\n';
    out += captioned("candidate  ", comparison.sides[contrast.side].name());
    out += '\n' + changes_text(contrast) + functions_text(contrast, functions);
  }
  std::string remarks;
  for (const std::string& note : comparison.notes) remarks += captioned("note: ", note);
  for (const Error& warning : comparison.warnings)
    remarks += captioned("warning: ", warning.cause) + captioned("  fix: ", warning.fix);
  for (const std::string& part : {remarks, gate_text(comparison)}) {
    if (!part.empty()) out += '\n' + part;
  }
  return out;
}

}  // namespace perftally::tool
