#include "commands/compare/views/plots.hpp"

#include <fmt/core.h>

#include <cmath>

#include "commands/compare/views/phrases.hpp"
#include "text/html/page.hpp"

namespace perftally::tool {
namespace {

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

}  // namespace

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

std::string difference_plot(double difference, double farthest) {
  const PlotAxis x = strip_axis(farthest);
  constexpr double y = strip_height / 2.0;
  const std::string kind = difference > 0 ? "more" : "fewer";
  return svg_of(strip_width, strip_height, kind,
                upright("zero", x(0)) + svg_line("bar " + kind, x(0), y, x(difference), y));
}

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

}  // namespace perftally::tool
