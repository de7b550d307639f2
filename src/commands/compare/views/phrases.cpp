#include "commands/compare/views/phrases.hpp"

#include <fmt/core.h>

#include <cmath>

#include "base/text.hpp"
#include "text/tables/count_table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

/// Numbers below 100,000 are written in full, and larger ones with four digits and an SI prefix.
std::string short_number(double value) {
  if (value < 100'000)
    return group_digits(value, value < 100 && value != std::round(value) ? 1 : 0);
  std::size_t prefix = 0;
  while (prefix < 5 && value >= 999.95 * std::pow(1000, prefix + 1)) ++prefix;
  value /= std::pow(1000, prefix + 1);
  return fmt::format("{:.{}f} {}", value, value < 9.9995 ? 3 : (value < 99.995 ? 2 : 1),
                     "kMGTPE"[prefix]);
}

int decimals_for(double percent) {
  const double size = std::abs(percent);
  if (size >= 1000) return 0;
  if (size >= 10) return 1;
  return size >= 0.01 || size == 0 ? 2 : static_cast<int>(std::ceil(-std::log10(size)));
}

/// Raises `decimals` until rounding leaves `percent` on its own side of the limit.
int decimals_beside(std::optional<double> limit, double percent, int decimals) {
  const auto crosses = [&] {
    const double scale = std::pow(10, decimals);
    return (std::round(percent * scale) / scale > *limit) != (percent > *limit);
  };
  while (limit && decimals < 15 && crosses()) ++decimals;
  return decimals;
}

std::string change_text(const CountChange& change) {
  if (change.percent == 0 || std::isinf(change.percent)) return percent_text(change.percent);
  return fmt::format("{:+.{}f}%", change.percent,
                     decimals_beside(change.limit, change.percent, decimals_for(change.percent)));
}

std::string bounds_text(const CountChange& change) {
  const ConfidenceInterval interval = change.interval.value_or(ConfidenceInterval{});
  int decimals = decimals_for(std::max(std::abs(interval.low), std::abs(interval.high)));
  for (const double bound : {interval.low, interval.high})
    decimals = decimals_beside(change.limit, bound, decimals);
  return fmt::format("{0:+.{2}f}..{1:+.{2}f}", interval.low, interval.high, decimals);
}

std::string runs_text(std::span<const Side> sides) {
  const auto saved = static_cast<std::size_t>(std::ranges::count(sides, true, &Side::saved));
  if (saved == sides.size()) return plural(saved, "saved result");
  const std::size_t runs = std::ranges::find(sides, false, &Side::saved)->runs;
  if (saved > 0)
    return fmt::format("{} and {}", plural(saved, "saved result"), plural(runs, "run"));
  return plural(runs, sides.size() == 2 ? "interleaved pair" : "interleaved round");
}

}  // namespace

std::string_view word_for(Gate gate) {
  constexpr std::array<std::string_view, 4> words{"", "passed", "inconclusive", "exceeded"};
  return words.at(static_cast<std::size_t>(gate));
}

std::string_view word_for(Direction direction) {
  constexpr std::array<std::string_view, 5> words{"same", "fewer", "more", "unclear",
                                                  "unavailable"};
  return words.at(static_cast<std::size_t>(direction));
}

std::string verdict_of(const CountChange& change) {
  const bool fewer = change.direction == Direction::fewer;
  if (!fewer && change.direction != Direction::more) return std::string{word_for(change.direction)};
  const std::string& event = change.quantity().event;
  const bool is_amount = !change.baseline.label.unit.empty();
  return fmt::format("{} {}", fewer && is_amount ? "less" : word_for(change.direction),
                     event == wall_time ? "time" : event);
}

std::string value_text(const RunSeries& series, double value) {
  const std::string& unit = series.label.unit;
  value *= series.label.scale;
  if (unit == "ns" || unit == "msec")
    return duration(static_cast<std::uint64_t>(std::min(unit == "ns" ? value : value * 1e6, 1e19)));
  return estimate_mark(series.status) + short_number(value) + (unit.empty() ? "" : ' ' + unit);
}

std::string mean_text(const RunSeries& series) {
  return series.values.empty() ? "-" : value_text(series, arithmetic_mean(series.values));
}

std::string percent_text(double percent) {
  if (std::isinf(percent)) return "from 0";
  return percent == 0 ? "0%" : fmt::format("{:+.{}f}%", percent, decimals_for(percent));
}

std::vector<std::string> cells_of(const CountChange& change) {
  std::vector<std::string> figures{mean_text(change.baseline), mean_text(change.candidate), "-",
                                   "-"};
  if (change.direction == Direction::unavailable) return figures;
  figures[2] = change_text(change);
  if (change.interval) figures[3] = bounds_text(change);
  if (change.exact) {
    const Status status = weakest(change.baseline.status, change.candidate.status);
    figures[3] = status == Status::exact ? "exact" : "no spread";
  }
  return figures;
}

std::vector<std::string> cells_of(const FunctionChange& change) {
  const double difference = change.difference();
  std::string percent = change.candidate ? "new" : "gone";
  if (change.baseline && change.candidate)
    percent = percent_text(100 * difference / *change.baseline);
  return {change.baseline ? short_number(*change.baseline) : "-",
          change.candidate ? short_number(*change.candidate) : "-",
          (difference < 0 ? "-" : "+") + short_number(std::abs(difference)), percent};
}

std::string gate_reason(const CountChange& change) {
  const std::string limit = fmt::format("the limit of {:+}%", change.limit.value_or(0));
  if (change.doubt)
    return fmt::format("{} cannot be judged, since {}", limit, change.doubt->message());
  if (change.gate != Gate::inconclusive) {
    return fmt::format("{} is {} {}",
                       std::isinf(change.percent) ? "a rise from 0" : change_text(change),
                       change.gate == Gate::passed ? "within" : "above", limit);
  }
  if (!change.interval) return "the noise is not known, so it may be on either side of " + limit;
  return fmt::format("the interval {}% straddles {}", bounds_text(change), limit);
}

std::vector<std::string> headline_parts(const Comparison& comparison) {
  std::vector<std::string> parts{runs_text(comparison.sides)};
  const Side& baseline = comparison.sides.front();
  if (baseline.native_runs > 0) {
    parts.push_back(group_digits(baseline.native_runs) +
                    (baseline.timed_runs > 0 ? " timed natively" : " native"));
  }
  std::vector<std::string> engines;
  for (const RunSeries& series : baseline.series) {
    if (!series.values.empty() && series.quantity.event != wall_time &&
        std::ranges::count(engines, series.engine) == 0)
      engines.push_back(series.engine);
  }
  if (!engines.empty())
    parts.push_back(join(engines, " and ") + (engines.size() > 1 ? " engines" : " engine"));
  if (std::ranges::any_of(comparison.sides, [](const Side& side) { return side.runs > 1; }))
    parts.emplace_back("means");
  return parts;
}

std::span<const FunctionChange> top_functions(const CandidateResult& result, std::size_t most) {
  return std::span{result.functions}.first(std::min(most, result.functions.size()));
}

}  // namespace perftally::tool
