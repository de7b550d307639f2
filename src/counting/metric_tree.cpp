#include "counting/metric_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/text.hpp"
#include "counting/count_table.hpp"

namespace perftally::counting {
namespace {

using metrics::Metric;
using Block = std::vector<const Metric*>;

constexpr std::size_t widest_name = 44;

std::size_t columns(std::string_view text) {
  return static_cast<std::size_t>(
      std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::string padded(std::string text, std::size_t width) {
  return text.append(width - std::min(width, columns(text)), ' ');
}

bool is_child(const Metric& node, const Metric& of) {
  return node.definition->parent == of.name && node.definition->level > of.definition->level;
}

/// Each name, after the branches that lead to it.
std::vector<std::string> labels_of(const Block& block) {
  std::vector<std::string> labels;
  std::vector<std::string> trunks;  // What each one's children start with.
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
  const bool estimated = metric.status == Status::scaled || metric.status == Status::modelled;
  return fmt::format(
      "{}{}{}{}", estimated ? "~" : "", *metric.value <= -0.5 * std::pow(10, -decimals) ? "-" : "",
      size < 1e18 ? group_digits(size, decimals) : fmt::format("{:.3g}", size), percent ? "%" : "");
}

/// Ten columns for the whole, in eighths of one.
std::string bar_of(double percent) {
  constexpr const char* parts[] = {"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"};
  const long eighths = std::lround(std::clamp(percent, 0.0, 100.0) * 0.8);
  std::string bar;
  for (long full = 0; full < eighths / 8; ++full) bar += "█";
  return padded(bar + parts[eighths % 8], 10);
}

std::string remarks_on(const Metric& metric, const Block& block, Flags of_all) {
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
  const std::string flags = join(names_of(Flags{metric.flags.bits() & ~of_all.bits()}), ", ");
  if (!flags.empty()) remarks.push_back('(' + flags + ')');
  return join(remarks, " ");
}

/// The flags of all that have a value, if there are several.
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

bool fits_beside(std::string_view line, std::string_view remarks) {
  const std::size_t room = screen_width - std::min(screen_width, columns(line));
  const auto fits = [&](std::string_view text) { return text.size() <= room; };
  return fits(remarks) || (room >= 30 && std::ranges::all_of(split(remarks, ' '), fits));
}

std::string block_text(const Block& block, std::string_view indent) {
  const metrics::Definition& first = *block.front()->definition;
  const bool is_tree = first.level > 0;
  const Flags of_all = is_tree ? shared_flags(block) : Flags{};
  std::vector<std::string> title = names_of(of_all);
  if (!first.modes.empty()) title.insert(title.begin(), ':' + first.modes);
  if (!first.pmu.empty()) title.insert(title.begin(), printable(first.pmu));
  if (is_tree) title.insert(title.begin(), "top-down");
  std::string out = title.empty() ? "\n" : fmt::format("\n{}{}\n", indent, join(title, " · "));

  const std::vector<std::string> labels = labels_of(block);
  std::size_t name_width = 0;
  std::size_t figure_width = 0;
  for (std::size_t index = 0; index < block.size(); ++index) {
    name_width = std::min(widest_name, std::max(name_width, columns(labels[index])));
    figure_width = std::max(figure_width, figure_of(*block[index]).size());
  }
  for (std::size_t index = 0; index < block.size(); ++index) {
    const Metric& metric = *block[index];
    const bool is_long = columns(labels[index]) > name_width;
    if (is_long) out += fmt::format("{}{}\n", indent, labels[index]);
    std::string line =
        fmt::format("{}{}  {:>{}}  ", indent, padded(is_long ? "" : labels[index], name_width),
                    figure_of(metric), figure_width);
    std::string remarks = metric.value ? remarks_on(metric, block, of_all) : metric.reason;
    if (metric.value && is_tree) line += bar_of(*metric.value) + ' ';
    if (!metric.value && index > 0 && block[index - 1]->reason == metric.reason)
      remarks = "likewise";
    if (!fits_beside(line, remarks)) {
      out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
      line = std::string(indent.size() + 6, ' ');
    }
    line += wrap(printable(remarks), columns(line));
    out += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return out;
}

}  // namespace

std::string format_metrics(std::span<const Metric> metrics, std::string_view indent,
                           bool with_ratios) {
  std::map<std::pair<bool, std::size_t>, Block> blocks;
  std::vector<std::pair<std::string_view, std::string_view>> kinds;
  for (const Metric& metric : metrics) {
    if (!with_ratios && !metric.has_own_line()) continue;
    const std::pair<std::string_view, std::string_view> kind{metric.definition->pmu,
                                                             metric.definition->modes};
    const auto place = static_cast<std::size_t>(std::ranges::find(kinds, kind) - kinds.begin());
    if (place == kinds.size()) kinds.push_back(kind);
    blocks[{metric.definition->level > 0, place}].push_back(&metric);
  }
  std::string out;
  for (const auto& [key, block] : blocks) out += block_text(block, indent);
  return out;
}

}  // namespace perftally::counting
