// `compare --html`: a self-contained page with tables, and SVG plots that compare.css colours.

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "commands/compare/views/phrases.hpp"
#include "commands/compare/views/views.hpp"
#include "text/html/page.hpp"

namespace perftally::tool {
namespace {

constexpr Asset compare_css =
#include "commands/compare/views/compare.css.inc"
    ;

/// Maps values to pixels.
struct PlotAxis {
  double low;
  double high;
  double first_pixel;
  double last_pixel;

  double operator()(double value) const {
    const double share = high > low ? std::clamp((value - low) / (high - low), 0.0, 1.0) : 0.5;
    return first_pixel + share * (last_pixel - first_pixel);
  }
};

constexpr int strip_width = 240;
constexpr int strip_height = 18;

PlotAxis strip_axis(double reach) { return {-reach, reach, 8, strip_width - 8}; }

std::string svg_of(int width, int height, std::string_view label, std::string_view shapes) {
  return fmt::format(R"(<svg width="{}" height="{}" role="img" aria-label="{}">{}</svg>)", width,
                     height, html_text(label), shapes);
}

std::string svg_line(std::string_view kind, double x1, double y1, double x2, double y2) {
  return fmt::format(R"(<line class="{}" x1="{:.1f}" y1="{:.1f}" x2="{:.1f}" y2="{:.1f}"/>)", kind,
                     x1, y1, x2, y2);
}

std::string svg_dot(std::string_view kind, double x, double y, std::string_view title) {
  return fmt::format(
      R"(<circle class="{}" cx="{:.1f}" cy="{:.1f}" r="3.5"><title>{}</title></circle>)", kind, x,
      y, html_text(title));
}

std::string svg_text(std::string_view anchor, double x, double y, std::string_view text) {
  return fmt::format(R"(<text text-anchor="{}" x="{:.1f}" y="{:.1f}">{}</text>)", anchor, x, y,
                     html_text(text));
}

std::string upright(std::string_view kind, double x) {
  return svg_line(kind, x, 0, x, strip_height);
}

/// Plots the change and its interval, with marks for 0 and the limit. Each plot has its own scale.
std::string interval_plot(const CountChange& change) {
  if (change.direction == Direction::unavailable) return "";
  const auto interval =
      change.interval.value_or(ConfidenceInterval{change.percent, change.percent});
  double reach = 1;  // At least 1% each way, so that a tiny change looks tiny.
  for (const double mark : {interval.low, interval.high, change.limit.value_or(0)}) {
    if (std::isfinite(mark)) reach = std::max(reach, std::abs(mark));
  }
  const PlotAxis x = strip_axis(reach);
  constexpr double y = strip_height / 2.0;
  const std::string kind{word_for(change.direction)};
  std::string shapes = svg_line("axis", x(-reach), y, x(reach), y) + upright("zero", x(0));
  if (change.limit) shapes += upright("limit", x(*change.limit));
  shapes += svg_line("span " + kind, x(interval.low), y, x(interval.high), y);
  shapes += svg_dot(kind, x(change.percent), y, percent_text(change.percent));
  return svg_of(strip_width, strip_height, verdict_of(change), shapes);
}

/// A bar that starts in the middle. It reaches the edge if `difference` is as large as `farthest`.
std::string difference_plot(double difference, double farthest) {
  const PlotAxis x = strip_axis(farthest);
  constexpr double y = strip_height / 2.0;
  const std::string kind = difference > 0 ? "more" : "fewer";
  return svg_of(strip_width, strip_height, kind,
                upright("zero", x(0)) + svg_line("bar " + kind, x(0), y, x(difference), y));
}

/// Plots both sides' values, run by run.
std::string runs_plot(const CountChange& change) {
  constexpr int width = 440;
  constexpr int height = 170;
  const auto [low_a, high_a] = std::ranges::minmax(change.baseline.values);
  const auto [low_b, high_b] = std::ranges::minmax(change.candidate.values);
  const std::size_t runs = std::max(change.baseline.values.size(), change.candidate.values.size());
  const PlotAxis x{1, static_cast<double>(runs), 86, width - 12};
  const PlotAxis y{static_cast<double>(std::min(low_a, low_b)),
                   static_cast<double>(std::max(high_a, high_b)), height - 28, 10};

  std::string shapes = svg_text("start", x(x.low), height - 6, "run 1") +
                       svg_text("end", x(x.high), height - 6, fmt::format("run {}", runs));
  for (const double value : {y.low, (y.low + y.high) / 2, y.high}) {
    shapes += svg_line("axis", x(x.low), y(value), x(x.high), y(value));
    shapes += svg_text("end", x(x.low) - 10, y(value) + 4, value_text(change.baseline, value));
  }
  for (const RunSeries* series : {&change.baseline, &change.candidate}) {
    const std::string kind = series == &change.baseline ? "baseline" : "candidate";
    const double mean = y(arithmetic_mean(series->values));
    shapes += svg_line("mean " + kind, x(x.low), mean, x(x.high), mean);
    for (std::size_t run = 0; run < series->values.size(); ++run) {
      const auto value = static_cast<double>(series->values[run]);
      shapes += svg_dot(kind, x(static_cast<double>(run + 1)), y(value),
                        fmt::format("{}: {}", kind, value_text(*series, value)));
    }
  }
  return svg_of(width, height, change.quantity().name() + " in each run", shapes);
}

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
