// The default output of `merge`: each sum, and its spread over the ranks or files.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "commands/merge/merge.hpp"
#include "results/views/function_text.hpp"
#include "text/tables/count_table.hpp"
#include "text/tables/metric_tree.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

/// Writes a number in at most seven columns: "999,999", "12.35", "1.235 M".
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

std::string merged_functions_text(const MergedResult& merged) {
  if (merged.functions.empty()) return "";
  constexpr std::size_t most_columns = 8;
  std::vector<Count> totals;
  for (const Count& count : merged.total.section.counts) {
    if (totals.size() < most_columns && count.value() &&
        merged.functions.front().counts.contains(count.event()) &&
        std::ranges::count(totals, count.event(), &Count::event) == 0)
      totals.push_back(count);
  }
  return functions_text(merged.functions, totals);
}

class MergeTextWriter {
 public:
  explicit MergeTextWriter(const MergedResult& merged)
      : merged_(merged), by_rank_(std::ranges::all_of(merged.sources, [](const auto& one) {
          return one.job_rank().has_value();
        })) {}

  std::string text();

 private:
  [[nodiscard]] const char* noun() const { return by_rank_ ? "rank" : "file"; }
  [[nodiscard]] std::string headline() const;
  [[nodiscard]] std::string title(std::string name, const SummedSection& sums) const;
  std::string source(std::size_t index);
  TableRow cells(std::string name, const Spread& spread, double scale, Status status);
  std::string spread_table(const SummedSection& sums, std::string_view indent);
  std::string tables(const SummedSection& sums, std::string_view indent,
                     const SummedSection* exclusive = nullptr);

  const MergedResult& merged_;
  bool by_rank_;
  std::set<std::size_t> files_shown_;  ///< The sources that the tables refer to as "#N".
};

std::string MergeTextWriter::headline() const {
  std::string sources = plural(merged_.sources.size(), noun());
  if (by_rank_ && merged_.ranks && merged_.missing_ranks > 0)
    sources = fmt::format("{} of {}", group_digits(merged_.sources.size()),
                          plural(*merged_.ranks, "rank"));
  std::set<std::string> hosts;
  for (const SourceRun& one : merged_.sources) hosts.insert(one.origin.host);
  if (!hosts.contains("")) sources += " on " + plural(hosts.size(), "host");
  const char* caveat = merged_.translated ? " (perturbed)" : "";
  return headline_of(std::array{"sum of " + sources,
                                "longest " + duration(merged_.elapsed.most.value) + caveat,
                                fmt::format("exit {}", merged_.exit_status)});
}

std::string MergeTextWriter::title(std::string name, const SummedSection& sums) const {
  if (sums.sources.size() < merged_.sources.size()) {
    name += fmt::format(" · in {} of {}", group_digits(sums.sources.size()),
                        plural(merged_.sources.size(), noun()));
  }
  return '\n' + broken_to_fit("  " + printable(name));
}

std::string MergeTextWriter::source(std::size_t index) {
  if (by_rank_) return std::to_string(merged_.sources[index].job_rank().value_or(0));
  files_shown_.insert(index);
  return fmt::format("#{}", index + 1);
}

TableRow MergeTextWriter::cells(std::string name, const Spread& spread, double scale,
                                Status status) {
  const auto shown = [&](auto value) {
    return estimate_mark(status) + figure(static_cast<double>(value) * scale);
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

std::string MergeTextWriter::spread_table(const SummedSection& sums, std::string_view indent) {
  if (sums.sources.size() == 1) return "";
  TextTable table{.columns = std::vector<TableColumn>(8, {.align = Align::right})};
  table.columns.front() = {.gap = indent.size()};
  table.add({"", "least", noun(), "mean", "most", noun(), "std dev", "imbalance"});
  for (std::size_t index = 0; index < sums.details.size(); ++index) {
    const Count& count = sums.section.counts[index];
    const auto& spread = sums.details[index].spread;
    if (!spread) continue;
    const std::string unit = count.unit().empty() ? "" : " (" + count.unit() + ")";
    table.add(cells(printable(count.event() + unit), *spread, count.scale(), count.status()));
  }
  if (&sums == &merged_.total)
    table.add(cells("elapsed (msec)", merged_.elapsed, 1e-6, Status::counted));
  if (table.rows.size() == 1) return "";

  // A name that does not fit goes on lines of its own, above its figures.
  const std::size_t room = table.columns.front().width =
      std::min(table.columns.front().width, table.room_for(0));
  std::string out = "\n";
  for (TableRow& row : table.rows) {
    if (display_width(row.front()) > room)
      out += broken_to_fit(std::string{indent} + std::exchange(row.front(), ""));
    out += table.line(row);
  }
  return out;
}

std::string MergeTextWriter::tables(const SummedSection& sums, std::string_view indent,
                                    const SummedSection* exclusive) {
  const std::vector<Count>& counts = sums.section.counts;
  std::vector<std::string> extra;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const auto& flags = sums.details[index].other_flags;
    std::vector<std::string> words{flags.begin(), flags.end()};
    if (exclusive != nullptr && index < exclusive->section.counts.size()) {
      const Count& own = exclusive->section.counts[index];
      if (own.event() == counts[index].event() && own.value() &&
          own.value() != counts[index].value())
        words.insert(words.begin(), format_value(own) + " self");
    }
    extra.push_back(printable(join(words, "; ")));
  }
  return format_counts(counts, sums.section.metrics,
                       {.extra = extra, .indent = indent, .breaks_rows = true}) +
         spread_table(sums, indent) + format_metrics(sums.section.metrics, indent);
}

std::string MergeTextWriter::text() {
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
  return merged_.notes.empty() ? out : out + '\n' + notes_text(texts_of(merged_.notes));
}

}  // namespace

std::string as_text(const MergedResult& merged) { return MergeTextWriter{merged}.text(); }

}  // namespace perftally::tool
