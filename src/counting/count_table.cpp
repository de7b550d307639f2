#include "counting/count_table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "base/text.hpp"

namespace perftally::counting {
namespace {

constexpr std::size_t narrowest_remarks = 30;

/// Two decimals, or as many as it takes to show two digits.
std::string format_figure(double figure) {
  const bool small = figure > 0 && figure < 0.1;
  return group_digits(
      figure, small ? std::min(9, 1 - static_cast<int>(std::floor(std::log10(figure)))) : 2);
}

const char* estimate_mark(Status status) {
  return status == Status::scaled || status == Status::modelled ? "~" : "";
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

/// Gives a reason that several counts share only once.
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

std::string format_value(const Count& count) {
  const auto value = count.value();
  if (!value) return "-";
  const bool whole = count.scale() == 1;
  return with_unit(whole ? group_digits(*value) : format_figure(count.per(1).value_or(0)), count);
}

std::string wrap(std::string_view text, std::size_t column) {
  const std::size_t width =
      std::max(narrowest_remarks, screen_width - std::min(column, screen_width));
  std::string wrapped;
  while (text.size() > width) {
    // A fix is easier to copy from a line of its own.
    std::size_t end = text.find("; fix: ");
    end = end < width ? end + 1 : text.rfind(' ', width);
    if (end == std::string_view::npos) end = text.find(' ');
    if (end == std::string_view::npos) break;
    wrapped += fmt::format("{}\n{:{}}", text.substr(0, end), "", column);
    text.remove_prefix(end + 1);
  }
  return wrapped += text;
}

std::string format_counts(std::span<const Count> counts, std::span<const metrics::Metric> metrics,
                          const TableOptions& options) {
  using Cells = std::array<std::string, 4>;
  std::vector<Cells> rows;
  std::array<std::size_t, 4> widths{};
  for (std::size_t index = 0; index < counts.size(); ++index) {
    const Count& count = counts[index];
    const auto each = options.per ? count.per(*options.per) : std::nullopt;
    rows.push_back({printable(count.event()), format_value(count),
                    each ? with_unit(format_figure(*each), count) + " each" : "",
                    options.extra.empty() ? "" : options.extra[index]});
    std::ranges::transform(widths, rows.back(), widths.begin(), [](auto width, const auto& cell) {
      return std::max(width, cell.size());
    });
  }

  if (options.breaks_rows) {
    std::size_t taken = options.indent.size();
    for (const std::size_t width : std::span{widths}.subspan(1)) taken += width > 0 ? width + 3 : 0;
    widths[0] = std::min(widths[0], screen_width - std::min(screen_width, taken));
  }

  std::string table;
  Reasons reasons;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (std::string& name = rows[index][0]; name.size() > widths[0])
      table += fmt::format("{}{}\n", options.indent, std::exchange(name, {}));
    std::string line = fmt::format("{}{:<{}}", options.indent, rows[index][0], widths[0]);
    for (std::size_t column = 1; column < widths.size(); ++column) {
      if (widths[column] > 0) line += fmt::format("   {:>{}}", rows[index][column], widths[column]);
    }
    line += "   ";
    if (options.with_reasons || counts[index].value()) {
      const Count& count = counts[index];
      const std::string remarks =
          printable(count.value() ? remarks_on(count, index, metrics) : reasons.of(count));
      std::size_t column = line.size();
      if (column + std::min(remarks.size(), narrowest_remarks) > screen_width && !remarks.empty()) {
        column = options.indent.size() + 2;
        line = fmt::format("{}\n{:{}}", line.substr(0, line.find_last_not_of(' ') + 1), "", column);
      }
      line += wrap(remarks, column);
    }
    table += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return table;
}

}  // namespace perftally::counting
