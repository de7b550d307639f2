#include "results/views/function_text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "text/fitting.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

constexpr std::size_t functions_shown = 20;
// Widths, in terminal columns.
constexpr std::size_t wanted_for_name = 26;
constexpr std::size_t least_for_name = 12;
constexpr std::size_t most_for_module = 20;
constexpr std::size_t share_width = 8;

std::vector<FunctionCounts> rows_to_show(std::span<const FunctionCounts> functions) {
  const std::size_t shown =
      functions.size() <= functions_shown + 1 ? functions.size() : functions_shown;
  std::vector<FunctionCounts> rows;
  for (const FunctionCounts& function : functions.first(shown))
    rows.push_back({printable(function.name), printable(function.module), function.counts});
  if (shown == functions.size()) return rows;
  rows.push_back({.name = plural(functions.size() - shown, "other function")});
  for (const FunctionCounts& function : functions.subspan(shown)) {
    for (const auto& [event, value] : function.counts) rows.back().counts[event] += value;
  }
  return rows;
}

}  // namespace

std::string functions_text(std::span<const FunctionCounts> functions,
                           std::span<const Count> totals) {
  if (functions.empty() || totals.empty()) return "";
  const std::vector<FunctionCounts> rows = rows_to_show(functions);
  std::size_t module_width = std::string_view{"module"}.size();
  std::size_t name_width = std::string_view{"function"}.size();
  for (const FunctionCounts& row : rows) {
    module_width = std::max(module_width, std::min(display_width(row.module), most_for_module));
    name_width = std::max(name_width, display_width(row.name));
  }

  // Show as many events as leave room for the names.
  TextTable table{.columns = {{Align::right, 0, share_width}}};
  TableRow head{"self"};
  for (const Count& total : totals) {
    const std::size_t width =
        std::max(group_digits(total.measurement().value).size(), total.event().size());
    const std::size_t names = 2 + std::min(name_width, wanted_for_name) + 2 + module_width;
    if (head.size() > 1 && table.width() + 2 + width + names > screen_width) break;
    table.columns.push_back({.align = Align::right, .width = width});
    head.push_back(total.event());
  }
  const std::span<const Count> shown = totals.first(head.size() - 1);
  table.columns.insert(table.columns.end(), {TableColumn{}, TableColumn{.width = module_width}});
  name_width = std::min(name_width, std::max(least_for_name, table.room_for(head.size())));

  const auto add = [&](TableRow row, std::string_view name, std::string_view module) {
    row.insert(row.end(), {symbol_to_fit(name, name_width), cut_to_fit(module, module_width)});
    table.add(std::move(row));
  };
  add(std::move(head), "function", "module");
  const auto whole = static_cast<double>(std::max<std::uint64_t>(1, shown[0].measurement().value));
  for (const FunctionCounts& function : rows) {
    const auto own = static_cast<double>(function.count_of(shown[0].event()));
    TableRow row{fmt::format("{:.1f}%", 100 * own / whole)};
    for (const Count& total : shown) row.push_back(group_digits(function.count_of(total.event())));
    add(std::move(row), function.name, function.module);
  }
  return '\n' + table.text();
}

}  // namespace perftally::tool
