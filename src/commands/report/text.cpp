#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/text.hpp"
#include "commands/report/grids.hpp"
#include "commands/report/views.hpp"
#include "text/fitting.hpp"
#include "text/tables/table.hpp"
#include "text/words.hpp"

namespace perftally::tool {
namespace {

/// Narrows the widest text columns until the table fits the screen. Symbols get the most room.
void narrow(TextTable& table, const std::vector<Grid::Column>& columns) {
  constexpr std::size_t narrowest = 4;
  constexpr std::size_t usual_text = 19;  // The length of "libstdc++.so.6.0.30".
  for (TableColumn& column : table.columns) column.width = std::min(column.width, screen_width);
  while (table.width() > screen_width) {
    std::size_t* widest = nullptr;
    std::size_t most = 0;
    for (std::size_t index = 0; index < columns.size(); ++index) {
      std::size_t& width = table.columns[index].width;
      if (columns[index].numeric() || width <= narrowest) continue;
      const bool long_text = columns[index].kind == Grid::Kind::text && width > usual_text;
      const std::size_t excess = width * (long_text ? 2 : 1);
      if (excess > most) most = excess, widest = &width;
    }
    if (widest == nullptr) return;
    --*widest;
  }
}

/// Fills in a table's rows from `grid`. Each cell is shortened to its width in `limits`, if given.
TextTable table_of(const Grid& grid, std::span<const TableColumn> limits = {}) {
  TextTable table{{limits.begin(), limits.end()}};
  Grid::Row titles;
  for (const Grid::Column& column : grid.columns) {
    titles.cells.push_back(column.title);
    if (limits.empty()) table.columns.push_back({column.numeric() ? Align::right : Align::left});
  }
  const auto add = [&](const Grid::Row& row) {
    TableRow cells;
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      const bool is_symbol = grid.columns[index].kind == Grid::Kind::symbol;
      const std::string indent = row.detail && is_symbol ? "  " : "";
      const std::size_t room = limits.empty() ? SIZE_MAX : limits[index].width - indent.size();
      const auto fit = is_symbol ? symbol_to_fit : cut_to_fit;
      cells.push_back(indent + fit(for_terminal(row.cells[index]), room));
    }
    table.add(std::move(cells));
  };
  add(titles);
  std::ranges::for_each(grid.rows, add);
  return table;
}

std::string grid_text(const Grid& grid, const ProfileView& view) {
  TextTable table = table_of(grid);
  if (!view.whole_names && table.width() > screen_width) {
    narrow(table, grid.columns);
    table = table_of(grid, table.columns);
  }
  std::string out = table.text();
  if (grid.left_out > 0) out += fmt::format("  … and {}\n", plural(grid.left_out, "more row"));
  if (!grid.notes.empty()) out += '\n';
  return out + notes_text(grid.notes);
}

std::string headline(std::string_view subject, std::vector<std::string> parts) {
  parts.insert(parts.begin(), cut_to_fit(for_terminal(subject), screen_width));
  return headline_of(parts);
}

}  // namespace

std::string text(const profile::Profile& profile, const ProfileView& view) {
  std::string out = headline(view.file, headline_parts(profile));
  if (!profile.recording->command_line.empty())
    out += cut_to_fit(for_terminal(command_text(*profile.recording)), screen_width) + '\n';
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
    names.push_back(for_terminal(label.name));
    std::ranges::replace(names.back(), ';', ':');  // The format cannot escape its separator.
  }

  std::string stack;
  std::vector<std::size_t> lengths{0};  // The length of `stack` before each depth.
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
