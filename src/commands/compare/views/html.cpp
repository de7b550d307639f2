// `compare --html`: a self-contained page with tables and plots.

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/plots.hpp"
#include "commands/compare/views/views.hpp"
#include "text/html/page.hpp"

namespace perftally::tool {
namespace {

constexpr Asset compare_css =
#include "commands/compare/views/compare.css.inc"
    ;

/// A table row. `plot` is HTML; the other cells are plain text, and are escaped here.
std::string plotted_row(std::string_view tag, std::string_view name,
                        const std::vector<std::string>& figures, std::string_view plot,
                        std::string_view words) {
  std::string out = fmt::format("<tr><{0}>{1}</{0}>", tag, html_text(name));
  for (const std::string& figure : figures)
    out += fmt::format(R"(<{0} class="figure">{1}</{0}>)", tag, html_text(figure));
  return out + fmt::format("<{0} class=\"plot\">{1}</{0}><{0}>{2}</{0}></tr>\n", tag, plot,
                           html_text(words));
}

std::string plotted_table(std::string_view head, std::string_view rows) {
  return fmt::format("<table>\n<thead>{}</thead>\n<tbody>\n{}</tbody>\n</table>\n", head, rows);
}

std::string changes_html(const CandidateResult& result) {
  std::string gates;
  std::string rows;
  for (const CountChange& change : result.changes) {
    const std::string name = change.quantity().name();
    rows += plotted_row("td", name, cells_of(change), interval_plot(change), verdict_of(change));
    if (change.gate == Gate::none) continue;
    gates += fmt::format("<p class=\"gate {0}\"><b>{0}</b> <code>{1}</code>: {2}</p>\n",
                         word_for(change.gate), html_text(name), html_text(gate_reason(change)));
  }
  return gates +
         plotted_table(
             plotted_row("th", "Event", {"Baseline", "Candidate", "Change", "95% interval"},
                         gates.empty() ? "Against 0" : "Against 0 and the limit", "Verdict"),
             rows);
}

std::string functions_html(const CandidateResult& result, std::size_t most) {
  const auto shown = top_functions(result, most);
  if (shown.empty()) return "";
  std::string rows;
  for (const FunctionChange& function : shown) {
    rows += plotted_row("td", function.name, cells_of(function),
                        difference_plot(function.difference(), std::abs(shown[0].difference())),
                        function.module);
  }
  return fmt::format(
             "<h3>The functions whose {} moved most <span class=\"faint\">{} of {}</span></h3>\n",
             html_text(result.function_event), shown.size(),
             group_digits(result.functions.size())) +
         plotted_table(plotted_row("th", "Function", {"Baseline", "Candidate", "Moved", "Change"},
                                   "", "Module"),
                       rows);
}

std::string runs_html(const CandidateResult& result) {
  std::string figures;
  for (const CountChange& change : result.changes) {
    if (change.exact || !change.interval) continue;
    figures += fmt::format("<figure><figcaption><code>{}</code></figcaption>{}</figure>\n",
                           html_text(change.quantity().name()), runs_plot(change));
  }
  if (figures.empty()) return "";
  return "<h3>Run by run <span class=\"baseline\">○ baseline</span> "
         "<span class=\"candidate\">● candidate</span></h3>\n<div class=\"runs\">\n" +
         figures + "</div>\n";
}

}  // namespace

std::string html(const Comparison& comparison, std::size_t functions) {
  std::string body = fmt::format("<p class=\"faint\">{}</p>\n",
                                 html_text(join(headline_parts(comparison), " · ")));
  for (const Error& warning : comparison.warnings)
    body += fmt::format("<p class=\"warning\">{}</p>\n", html_text(warning.message()));
  for (const CandidateResult& result : comparison.candidates) {
    body += fmt::format("<h2><code>{}</code> against the baseline <code>{}</code></h2>\n",
                        html_text(comparison.sides[result.side].name()),
                        html_text(comparison.sides.front().name()));
    body += changes_html(result) + functions_html(result, functions) + runs_html(result);
  }
  for (const std::string& note : comparison.notes)
    body += fmt::format("<p class=\"faint\">Note: {}</p>\n", html_text(note));
  return html(HtmlPage{.title = "perftally compare", .body = body, .styles = {compare_css}});
}

}  // namespace perftally::tool
