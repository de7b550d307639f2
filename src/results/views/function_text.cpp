#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "commands/report/fitting.hpp"
#include "results/function_sums.hpp"
#include "results/views/function_views.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

constexpr std::size_t functions_shown = 20;
constexpr std::size_t least_for_function = 26;
constexpr std::size_t most_for_module = 20;
constexpr std::size_t share_width = 8;

std::size_t column_width(const Count& total) {
  return 2 + std::max(group_digits(total.measurement().value).size(), total.event().size());
}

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

std::string functions_text(const RunResult& result) {
  if (result.functions.empty()) return "";
  const std::vector<FunctionCounts> rows = rows_to_show(result.functions);
  std::size_t module_width = std::string_view{"module"}.size();
  std::size_t name_width = std::string_view{"function"}.size();
  for (const FunctionCounts& row : rows) {
    module_width = std::max(module_width, std::min(columns_of(row.module), most_for_module));
    name_width = std::max(name_width, columns_of(row.name));
  }

  // As many events as leave room for the names.
  std::vector<Count> totals;
  std::size_t used = share_width + 2 + 2 + module_width;
  for (const Count& total : split_by_function(result)) {
    const std::size_t needed = column_width(total) + std::min(name_width, least_for_function);
    if (!totals.empty() && used + needed > screen_width) break;
    used += column_width(total);
    totals.push_back(total);
  }
  name_width = std::min(name_width, screen_width - std::min(used, screen_width - 12));

  const auto names = [&](std::string_view name, std::string_view module) {
    std::string text = symbol_to_fit(name, name_width);
    if (!module.empty()) {
      text.append(2 + name_width - std::min(name_width, columns_of(text)), ' ');
      text += cut_to_fit(module, module_width);
    }
    return "  " + text + '\n';
  };
  std::string out = fmt::format("\n{:>{}}", "self", share_width);
  for (const Count& total : totals)
    out += fmt::format("{:>{}}", total.event(), column_width(total));
  out += names("function", "module");
  const auto whole = static_cast<double>(std::max<std::uint64_t>(1, totals[0].measurement().value));
  for (const FunctionCounts& row : rows) {
    const auto first = static_cast<double>(row.counts.at(totals[0].event()));
    out += fmt::format("{:>{}.1f}%", 100 * first / whole, share_width - 1);
    for (const Count& total : totals)
      out += fmt::format("{:>{}}", group_digits(row.counts.at(total.event())), column_width(total));
    out += names(row.name, row.module);
  }
  return out;
}

}  // namespace perftally::tool
