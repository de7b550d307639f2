// Lays out text in columns for a terminal. Every table that we print is built from these parts.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace perftally {

/// How many terminal columns UTF-8 `text` takes. East Asian characters and emoji take two.
std::size_t display_width(std::string_view text);

/// Text is never wrapped into fewer columns than this, even if it then overflows the screen.
inline constexpr std::size_t narrowest_wrap = 30;

/// Breaks `text` at spaces to fit the screen, given that each line starts at column `indent`.
std::string wrap(std::string_view text, std::size_t indent);

/// `label`, then `text` made safe for a terminal and wrapped beside the label, then a newline.
std::string labelled(std::string_view label, std::string_view text);

/// Each note as a paragraph that starts with "note: ".
std::string notes_text(std::span<const std::string> notes);

enum class Align { left, right };

struct TableColumn {
  Align align = Align::left;
  std::size_t gap = 2;    ///< Spaces before the column. For the first column, the indent.
  std::size_t width = 0;  ///< Grows as rows are added. A caller may narrow it afterwards.
};

/// Cells must already be safe for a terminal. A row may have fewer cells than there are columns.
using TableRow = std::vector<std::string>;

struct TextTable {
  std::vector<TableColumn> columns;
  std::vector<TableRow> rows;

  /// Appends `row` and widens the columns to hold it. A row of one cell is a heading, which may
  /// run across the columns and does not widen them.
  void add(TableRow row);

  /// The sum of all columns' gaps and widths.
  [[nodiscard]] std::size_t width() const;
  /// How wide column number `column` can be if the table is to fit the screen.
  [[nodiscard]] std::size_t room_for(std::size_t column) const;

  /// The cells of `row`, padded, without a newline: use it as the label of `labelled` to put a
  /// remark beside the row. A first cell that is wider than its column gets a line of its own.
  [[nodiscard]] std::string padded(const TableRow& row) const;
  /// `padded(row)` without trailing spaces, and with a newline.
  [[nodiscard]] std::string line(const TableRow& row) const { return labelled(padded(row), ""); }
  /// The lines of all rows.
  [[nodiscard]] std::string text() const;
};

}  // namespace perftally
