#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <vector>

#include "base/text.hpp"
#include "commands/report/fitting.hpp"
#include "commands/report/grids.hpp"
#include "commands/report/views.hpp"
#include "counting/count_table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

constexpr std::string_view gap = "  ";

std::string shown(std::string_view text) { return printable(as_utf8(text)); }

std::string labelled(std::string_view label, std::string_view text) {
  return fmt::format("{}{}\n", label, counting::wrap(shown(text), label.size()));
}

/// The titles as a first row, and all cells as they are to be shown.
std::vector<Grid::Row> lines_of(const Grid& grid) {
  std::vector<Grid::Row> lines(1);
  for (const Grid::Column& column : grid.columns) lines[0].cells.push_back(column.title);
  lines.insert(lines.end(), grid.rows.begin(), grid.rows.end());
  for (Grid::Row& line : lines) {
    for (std::string& cell : line.cells) cell = shown(cell);
  }
  return lines;
}

/// Takes from the widest columns of text until they fit. Symbols get the most room.
void narrow(std::vector<std::size_t>& widths, const std::vector<Grid::Column>& columns) {
  constexpr std::size_t narrowest = 4;
  constexpr std::size_t usual_text = 19;  // As in libstdc++.so.6.0.30.
  for (std::size_t& width : widths) width = std::min(width, screen_width);
  for (std::size_t sum = std::accumulate(widths.begin(), widths.end(), widths.size() * gap.size());
       sum > screen_width; --sum) {
    std::size_t* widest = nullptr;
    std::size_t most = 0;
    for (std::size_t index = 0; index < widths.size(); ++index) {
      if (columns[index].numeric() || widths[index] <= narrowest) continue;
      const bool long_text = columns[index].kind == Grid::Kind::text && widths[index] > usual_text;
      const std::size_t excess = widths[index] * (long_text ? 2 : 1);
      if (excess > most) most = excess, widest = &widths[index];
    }
    if (widest == nullptr) return;
    --*widest;
  }
}

std::string grid_text(const Grid& grid, const ProfileView& view) {
  const std::vector<Grid::Row> lines = lines_of(grid);
  const auto indent_of = [&](const Grid::Row& line, std::size_t index) {
    return line.detail && grid.columns[index].kind == Grid::Kind::symbol ? gap.size() : 0;
  };
  std::vector<std::size_t> widths(grid.columns.size());
  for (const Grid::Row& line : lines) {
    for (std::size_t index = 0; index < widths.size(); ++index)
      widths[index] =
          std::max(widths[index], indent_of(line, index) + columns_of(line.cells[index]));
  }
  if (!view.whole_names) narrow(widths, grid.columns);

  std::string out;
  for (const Grid::Row& line : lines) {
    for (std::size_t index = 0; index < widths.size(); ++index) {
      const Grid::Column& column = grid.columns[index];
      const auto fit = column.kind == Grid::Kind::symbol ? symbol_to_fit : cut_to_fit;
      const std::size_t indent = indent_of(line, index);
      const std::string cell =
          std::string(indent, ' ') + fit(line.cells[index], widths[index] - indent);
      const std::string padding(widths[index] - columns_of(cell), ' ');
      out += gap;
      out += column.numeric() ? padding + cell : cell + padding;
    }
    out.erase(out.find_last_not_of(' ') + 1);
    out += '\n';
  }
  if (grid.left_out > 0) out += fmt::format("  … and {}\n", plural(grid.left_out, "more row"));
  if (!grid.notes.empty()) out += '\n';
  for (const std::string& note : grid.notes) out += labelled("note: ", note);
  return out;
}

std::string headline(std::string_view subject, std::vector<std::string> parts) {
  parts.insert(parts.begin(), cut_to_fit(shown(subject), screen_width));
  return headline_of(parts);
}

}  // namespace

std::string text(const profile::Profile& profile, const ProfileView& view) {
  std::string out = headline(view.file, headline_parts(profile));
  if (!profile.recording->command_line.empty())
    out += cut_to_fit(shown(command_text(*profile.recording)), screen_width) + '\n';
  for (const profile::EventProfile& event : profile.events) {
    out += '\n' + headline(event.name, headline_parts(event));
    for (const Grid& grid : grids_of(event, view)) out += '\n' + grid_text(grid, view);
  }
  return out;
}

std::string warnings_text(std::span<const Error> warnings) {
  std::string out;
  for (const Error& warning : warnings) {
    out += labelled("warning: ", warning.cause);
    if (!warning.fix.empty()) out += labelled("    fix: ", warning.fix);
  }
  return out;
}

Result<void> write_folded(const profile::CallTree& tree,
                          const std::function<Result<void>(std::string_view)>& write) {
  constexpr std::size_t chunk_size = 1 << 16;
  std::vector<std::string> names;
  names.reserve(tree.labels.size());
  for (const auto& label : tree.labels) {
    names.push_back(printable(as_utf8(label.name)));
    std::ranges::replace(names.back(), ';', ':');  // The format has no escapes.
  }

  std::string stack;
  std::vector<std::size_t> lengths{0};  // Of `stack`, above each depth.
  std::string chunk;
  for (const auto& node : tree.nodes) {
    lengths.resize(node.depth + 1);
    stack.resize(lengths.back());
    if (node.depth > 0) stack += ';';
    stack += names[node.label];
    lengths.push_back(stack.size());
    if (node.self.samples == 0) continue;
    chunk += stack;
    chunk += ' ' + std::to_string(node.self.weight) + '\n';
    if (chunk.size() < chunk_size) continue;
    PERFTALLY_TRY(write(chunk));
    chunk.clear();
  }
  return write(chunk);
}

}  // namespace perftally::tool
