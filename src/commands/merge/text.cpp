#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "commands/merge/views.hpp"
#include "counting/count_table.hpp"
#include "counting/metric_tree.hpp"
#include "results/views/function_views.hpp"
#include "results/views/text_result.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

/// In at most seven columns: "999,999", "12.35", "1.235 M".
std::string figure(double number) {
  if (number == std::floor(number) && number < 999'999.5) return group_digits(number, 0);
  if (number < 0.001 || number > 1e20) return fmt::format("{:.1e}", number);
  std::string suffix;
  if (number >= 999'999.5) {
    number /= 1000;
    for (const char prefix : std::string_view{"MGTPE"}) {
      number /= 1000;
      suffix = {' ', prefix};
      if (number < 999.95) break;
    }
  }
  const int decimals = number >= 999.95 ? 0 : number >= 99.995 ? 1 : number >= 9.9995 ? 2 : 3;
  return group_digits(number, decimals) + suffix;
}

/// The table of `stat --by function`, which needs every function to have the events that it shows.
std::string merged_functions_text(const Merged& merged) {
  if (merged.functions.empty()) return "";
  constexpr std::size_t most_columns = 8;
  RunResult result;
  for (const Count& count : merged.total.section.counts) {
    if (result.total.counts.size() == most_columns) break;
    if (!count.value() || !merged.functions.front().counts.contains(count.event())) continue;
    // The table shows the soft engine's events, and a sum may be over other engines too.
    result.total.counts.emplace_back(std::make_shared<const EventLabel>(EventLabel{
                                         .event = count.event(), .engine = Engine::soft}),
                                     count.measurement());
  }
  result.functions = merged.functions;
  for (FunctionCounts& function : result.functions) {
    for (const Count& count : result.total.counts) function.counts.try_emplace(count.event(), 0);
  }
  return functions_text(result);
}

class Writer {
 public:
  explicit Writer(const Merged& merged)
      : merged_(merged), by_rank_(std::ranges::all_of(merged.sources, [](const auto& one) {
          return one.job_rank().has_value();
        })) {}

  std::string text();

 private:
  using Cells = std::array<std::string, 8>;

  [[nodiscard]] const char* noun() const { return by_rank_ ? "rank" : "file"; }
  [[nodiscard]] std::string headline() const;
  [[nodiscard]] std::string title(std::string name, const Sums& sums) const;
  std::string source(std::size_t index);
  Cells cells(std::string name, const Spread& spread, double scale, bool estimated);
  std::string spread_table(const Sums& sums, std::string_view indent);
  std::string tables(const Sums& sums, std::string_view indent, const Sums* exclusive = nullptr);

  const Merged& merged_;
  bool by_rank_;
  std::set<std::size_t> files_shown_;
};

std::string Writer::headline() const {
  std::string sources = plural(merged_.sources.size(), noun());
  if (by_rank_ && merged_.ranks && merged_.missing_ranks > 0)
    sources = fmt::format("{} of {}", group_digits(merged_.sources.size()),
                          plural(*merged_.ranks, "rank"));
  std::set<std::string> hosts;
  for (const Source& one : merged_.sources) hosts.insert(one.origin.host);
  if (!hosts.contains("")) sources += " on " + plural(hosts.size(), "host");
  const char* caveat = merged_.translated ? " (perturbed)" : "";
  return headline_of(std::array{"sum of " + sources,
                                "longest " + duration(merged_.elapsed.most.value) + caveat,
                                fmt::format("exit {}", merged_.exit_status)});
}

std::string Writer::title(std::string name, const Sums& sums) const {
  if (sums.sources.size() < merged_.sources.size()) {
    name += fmt::format(" · in {} of {}", group_digits(sums.sources.size()),
                        plural(merged_.sources.size(), noun()));
  }
  return '\n' + broken_to_fit("  " + printable(name));
}

std::string Writer::source(std::size_t index) {
  if (by_rank_) return std::to_string(merged_.sources[index].job_rank().value_or(0));
  files_shown_.insert(index);
  return fmt::format("#{}", index + 1);
}

Writer::Cells Writer::cells(std::string name, const Spread& spread, double scale, bool estimated) {
  const auto shown = [&](auto value) {
    return (estimated ? "~" : "") + figure(static_cast<double>(value) * scale);
  };
  return {std::move(name),
          shown(spread.least.value),
          source(spread.least.source),
          shown(spread.mean),
          shown(spread.most.value),
          source(spread.most.source),
          shown(spread.deviation),
          spread.imbalance ? fmt::format("{:.1f}%", *spread.imbalance) : "-"};
}

std::string Writer::spread_table(const Sums& sums, std::string_view indent) {
  if (sums.sources.size() == 1) return "";
  std::vector<Cells> rows{{"", "least", noun(), "mean", "most", noun(), "std dev", "imbalance"}};
  for (std::size_t index = 0; index < sums.details.size(); ++index) {
    const Count& count = sums.section.counts[index];
    const auto& spread = sums.details[index].spread;
    if (!spread) continue;
    const std::string unit = count.unit().empty() ? "" : " (" + count.unit() + ")";
    rows.push_back(cells(printable(count.event() + unit), *spread, count.scale(),
                         count.status() == Status::scaled || count.status() == Status::modelled));
  }
  if (&sums == &merged_.total)
    rows.push_back(cells("elapsed (msec)", merged_.elapsed, 1e-6, false));
  if (rows.size() == 1) return "";

  std::array<std::size_t, std::tuple_size_v<Cells>> widths{};
  for (const Cells& row : rows) {
    std::ranges::transform(widths, row, widths.begin(), [](auto width, const auto& cell) {
      return std::max(width, cell.size());
    });
  }
  std::string table = "\n";
  for (const Cells& row : rows) {
    std::string figures;
    for (std::size_t column = 1; column < row.size(); ++column)
      figures += fmt::format("  {:>{}}", row[column], widths[column]);
    const std::size_t room = screen_width - std::min(screen_width, figures.size());
    std::string name = std::string{indent} + row[0];
    if (name.size() > room) table += broken_to_fit(std::exchange(name, ""));
    table += fmt::format("{:<{}}{}\n", name, std::min(room, indent.size() + widths[0]), figures);
  }
  return table;
}

std::string Writer::tables(const Sums& sums, std::string_view indent, const Sums* exclusive) {
  const std::vector<Count>& counts = sums.section.counts;
  std::vector<std::string> extra;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const auto& flags = sums.details[index].other_flags;
    std::vector<std::string> words{flags.begin(), flags.end()};
    if (exclusive != nullptr && index < exclusive->section.counts.size()) {
      const Count& own = exclusive->section.counts[index];
      if (own.event() == counts[index].event() && own.value() &&
          own.value() != counts[index].value())
        words.insert(words.begin(), counting::format_value(own) + " self");
    }
    extra.push_back(printable(join(words, "; ")));
  }
  return counting::format_counts(counts, sums.section.metrics,
                                 {.extra = extra, .indent = indent, .breaks_rows = true}) +
         spread_table(sums, indent) + counting::format_metrics(sums.section.metrics, indent);
}

std::string Writer::text() {
  std::string out = headline() + '\n' + tables(merged_.total, "  ");
  for (const auto& [name, sums] : merged_.cgroups)
    out += title("cgroup " + name, sums) + tables(sums, "    ");
  for (const MergedRegion& region : merged_.regions) {
    out += title(fmt::format("region {} · {}", region.name, plural(region.calls, "call")),
                 region.inclusive);
    out += tables(region.inclusive, "    ", &region.exclusive);
  }
  out += merged_functions_text(merged_);
  if (!files_shown_.empty()) out += '\n';
  for (const std::size_t index : files_shown_)
    out += broken_to_fit(
        fmt::format("  #{} is {}", index + 1, printable(merged_.sources[index].file)));
  return merged_.notes.empty() ? out : out + '\n' + notes_text(merged_.notes);
}

}  // namespace

std::string as_text(const Merged& merged) { return Writer{merged}.text(); }

}  // namespace perftally::tool
