#include "text/tables/count_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/text.hpp"
#include "text/tables/table.hpp"

namespace perftally {
namespace {

/// Two decimals, or as many as it takes to show two significant digits.
std::string format_figure(double figure) {
  const bool small = figure > 0 && figure < 0.1;
  return group_digits(
      figure, small ? std::min(9, 1 - static_cast<int>(std::floor(std::log10(figure)))) : 2);
}

std::string with_unit(std::string number, const Count& count) {
  if (!count.unit().empty()) number += ' ' + printable(count.unit());
  return estimate_mark(count.status()) + number;
}

std::string describe(const metrics::Metric& metric, const Count& beside) {
  const std::string flags = join(names_of(metric.flags_beyond(beside)), ", ");
  return fmt::format("{}{}{} {}{}", estimate_mark(metric.status),
                     format_figure(metric.value.value_or(0)), metric.definition->percent ? "%" : "",
                     metric.definition->caption, flags.empty() ? "" : " (" + flags + ")");
}

/// Says why counts have no value. A reason that several counts share is spelled out only once.
class Reasons {
 public:
  std::string of(const Count& count) {
    const auto [first, is_new] = first_with_.try_emplace(count.reason(), &count);
    return is_new ? count.reason() : "unavailable, as " + first->second->event();
  }

 private:
  std::unordered_map<std::string_view, const Count*> first_with_;
};

std::string remarks_on(const Count& count, std::size_t index,
                       std::span<const metrics::Metric> metrics) {
  std::vector<std::string> remarks;
  const metrics::Metric* first = metrics::first_beside(metrics, index);
  for (const metrics::Metric& metric : metrics) {
    const bool wanted = &metric == first || (metric.requested && metric.beside == index);
    if (wanted && metric.value) remarks.push_back(describe(metric, count));
  }
  if (count.status() == Status::scaled) {
    const double share =
        static_cast<double>(count.running_ns()) / static_cast<double>(count.enabled_ns());
    remarks.push_back(
        fmt::format("estimated: counted {:.0f}% of the time", std::clamp(100 * share, 1.0, 99.0)));
  }
  for (std::string& flag : names_of(count.flags())) remarks.push_back(std::move(flag));
  return join(remarks, "; ");
}

}  // namespace

const char* estimate_mark(Status status) {
  return status == Status::scaled || status == Status::modelled ? "~" : "";
}

std::string format_value(const Count& count) {
  const auto value = count.value();
  if (!value) return "-";
  const bool whole = count.scale() == 1;
  return with_unit(whole ? group_digits(*value) : format_figure(count.per(1).value_or(0)), count);
}

std::string format_counts(std::span<const Count> counts, std::span<const metrics::Metric> metrics,
                          const CountTableOptions& options) {
  constexpr std::size_t gap = 3;
  constexpr TableColumn figures{Align::right, gap};
  TextTable table{{{.gap = options.indent.size()}, figures, figures, figures}};
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Count& count = counts[index];
    const auto each = options.per ? count.per(*options.per) : std::nullopt;
    table.add({printable(count.event()), format_value(count),
               each ? with_unit(format_figure(*each), count) + " each" : "",
               options.extra.empty() ? "" : options.extra[index]});
  }
  for (TableColumn& column : std::span{table.columns}.subspan(1)) {
    if (column.width == 0) column.gap = 0;
  }
  if (options.breaks_rows)
    table.columns[0].width = std::min(table.columns[0].width, table.room_for(0));

  std::string out;
  Reasons reasons;
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Count& count = counts[index];
    const std::string remarks = count.value()          ? remarks_on(count, index, metrics)
                                : options.with_reasons ? reasons.of(count)
                                                       : "";
    const TableRow& row = table.rows[index];
    const std::size_t needed = std::min(printable(remarks).size(), narrowest_wrap);
    if (remarks.empty() || table.width() + gap + needed <= screen_width) {
      out += labelled(table.padded(row).append(gap, ' '), remarks);
    } else {
      out += table.line(row) + labelled(std::string(options.indent.size() + 2, ' '), remarks);
    }
  }
  return out;
}

}  // namespace perftally
