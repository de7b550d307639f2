#include "text/tables/metric_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "text/tables/count_table.hpp"
#include "text/tables/table.hpp"

namespace perftally {
namespace {

using metrics::Metric;
using Block = std::vector<const Metric*>;

constexpr std::size_t widest_name = 44;

bool is_child(const Metric& node, const Metric& of) {
  return node.definition->parent == of.name && node.definition->level > of.definition->level;
}

/// Each metric's name, preceded by the lines that draw the tree.
std::vector<std::string> labels_of(const Block& block) {
  std::vector<std::string> labels;
  std::vector<std::string> trunks;  // The prefix for the children of each metric.
  for (auto node = block.begin(); node != block.end(); ++node) {
    const auto parent = std::find_if(block.begin(), node,
                                     [&](const Metric* one) { return is_child(**node, *one); });
    if (parent == node) {
      labels.push_back(printable((*node)->name));
      trunks.emplace_back();
      continue;
    }
    const bool is_last = std::none_of(node + 1, block.end(),
                                      [&](const Metric* one) { return is_child(*one, **parent); });
    const std::string trunk = trunks[static_cast<std::size_t>(parent - block.begin())];
    labels.push_back(trunk + (is_last ? "└ " : "├ ") + printable((*node)->name));
    trunks.push_back(trunk + (is_last ? "  " : "│ "));
  }
  return labels;
}

std::string figure_of(const Metric& metric) {
  if (!metric.value) return "-";
  const double size = std::abs(*metric.value);
  const bool percent = metric.definition->percent;
  const int decimals = percent ? 1 : (size > 0 && size < 0.1 ? 4 : 2);
  return fmt::format("{}{}{}{}", estimate_mark(metric.status),
                     *metric.value <= -0.5 * std::pow(10, -decimals) ? "-" : "",
                     size < 1e18 ? group_digits(size, decimals) : fmt::format("{:.3g}", size),
                     percent ? "%" : "");
}

/// A bar in which 100% takes ten columns, drawn to an eighth of a column.
std::string bar_of(double percent) {
  constexpr const char* parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const long eighths = std::lround(std::clamp(percent, 0.0, 100.0) * 0.8);
  std::string bar;
  for (long full = 0; full < eighths / 8; ++full) bar += "█";
  return fmt::format("{:<10}", bar + parts[eighths % 8]);
}

std::string remarks_on(const Metric& metric, const Block& block, Flags common) {
  std::vector<std::string> remarks;
  const metrics::Definition& definition = *metric.definition;
  if (!definition.caption.empty()) remarks.push_back(definition.caption);
  if (!definition.unit.empty() && !definition.percent) remarks.push_back(definition.unit);
  const bool goes_deeper = std::ranges::any_of(
      block, [&](const Metric* one) { return one->bottleneck && is_child(*one, metric); });
  if (metric.bottleneck) {
    remarks.emplace_back(goes_deeper ? "<==" : "<== bottleneck");
  } else if (metric.above_threshold == true) {
    remarks.emplace_back("high");
  }
  const std::string flags = join(names_of(Flags{metric.flags.bits() & ~common.bits()}), ", ");
  if (!flags.empty()) remarks.push_back('(' + flags + ')');
  return join(remarks, " ");
}

/// The flags common to all metrics that have a value. Empty unless several have one.
Flags shared_flags(const Block& block) {
  std::uint32_t bits = ~0U;
  int known = 0;
  for (const Metric* metric : block) {
    if (!metric->value) continue;
    bits &= metric->flags.bits();
    ++known;
  }
  return known > 1 ? Flags{bits} : Flags{};
}

/// Whether `remarks` fit the screen, if need be wrapped, when they begin at column `start`.
bool fits_beside(std::size_t start, std::string_view remarks) {
  const std::size_t room = screen_width - std::min(screen_width, start);
  const auto fits = [&](std::string_view text) { return text.size() <= room; };
  return fits(remarks) ||
         (room >= narrowest_wrap && std::ranges::all_of(split(remarks, ' '), fits));
}

std::string block_text(const Block& block, std::string_view indent) {
  const metrics::Definition& first = *block.front()->definition;
  const bool is_tree = first.level > 0;
  const Flags common = is_tree ? shared_flags(block) : Flags{};
  std::vector<std::string> title = names_of(common);
  if (!first.modes.empty()) title.insert(title.begin(), ':' + first.modes);
  if (!first.pmu.empty()) title.insert(title.begin(), printable(first.pmu));
  if (is_tree) title.insert(title.begin(), "top-down");
  std::string out = title.empty() ? "\n" : fmt::format("\n{}{}\n", indent, join(title, " · "));

  const std::vector<std::string> labels = labels_of(block);
  TextTable table{{{.gap = indent.size()}, {Align::right}, {}}};
  for (std::size_t index = 0; index < block.size(); ++index)
    table.add({labels[index], figure_of(*block[index]), ""});
  table.columns[0].width = std::min(table.columns[0].width, widest_name);

  for (std::size_t index = 0; index < block.size(); ++index) {
    const Metric& metric = *block[index];
    const std::string bar = metric.value && is_tree ? bar_of(*metric.value) + ' ' : "";
    const std::string row = table.padded(table.rows[index]) + bar;
    std::string remarks = metric.value ? remarks_on(metric, block, common) : metric.reason;
    if (!metric.value && index > 0 && block[index - 1]->reason == metric.reason)
      remarks = "likewise";
    out += fits_beside(table.width() + display_width(bar), remarks)
               ? labelled(row, remarks)
               : labelled(row, "") + labelled(std::string(indent.size() + 6, ' '), remarks);
  }
  return out;
}

}  // namespace

std::string format_metrics(std::span<const Metric> metrics, std::string_view indent,
                           bool with_ratios) {
  std::map<std::pair<bool, std::size_t>, Block> blocks;
  std::vector<std::pair<std::string_view, std::string_view>> core_types;
  for (const Metric& metric : metrics) {
    if (!with_ratios && !metric.has_own_line()) continue;
    const std::pair<std::string_view, std::string_view> core_type{metric.definition->pmu,
                                                                  metric.definition->modes};
    const auto order =
        static_cast<std::size_t>(std::ranges::find(core_types, core_type) - core_types.begin());
    if (order == core_types.size()) core_types.push_back(core_type);
    blocks[{metric.definition->level > 0, order}].push_back(&metric);
  }
  std::string out;
  for (const auto& [key, block] : blocks) out += block_text(block, indent);
  return out;
}

}  // namespace perftally
