#include "text/tables/table.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace perftally {

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((byte & 0xc0) == 0x80) continue;  // Continues a character.
    // Characters from U+3000 to U+DFFF, and past U+FFFF, are nearly all wide.
    width += (byte >= 0xe3 && byte <= 0xed) || byte >= 0xf0 ? 2 : 1;
  }
  return width;
}

std::string wrap(std::string_view text, std::size_t indent) {
  const std::size_t width = std::max(narrowest_wrap, screen_width - std::min(indent, screen_width));
  std::string wrapped;
  while (text.size() > width) {
    // A fix is easier to copy from a line of its own.
    std::size_t end = text.find("; fix: ");
    end = end < width ? end + 1 : text.rfind(' ', width);
    if (end == std::string_view::npos) end = text.find(' ');
    if (end == std::string_view::npos) break;
    wrapped.append(text.substr(0, end)).append("\n").append(indent, ' ');
    text.remove_prefix(end + 1);
  }
  return wrapped += text;
}

std::string labelled(std::string_view label, std::string_view text) {
  const std::string_view last_line = label.substr(label.rfind('\n') + 1);
  std::string out = std::string{label} + wrap(for_terminal(text), display_width(last_line));
  out.erase(out.find_last_not_of(" \n") + 1);
  return out += '\n';
}

std::string notes_text(std::span<const std::string> notes) {
  std::string out;
  for (const std::string& note : notes) out += labelled("note: ", note);
  return out;
}

void TextTable::add(TableRow row) {
  for (std::size_t index = 0; index < row.size() && row.size() > 1; ++index)
    columns[index].width = std::max(columns[index].width, display_width(row[index]));
  rows.push_back(std::move(row));
}

std::size_t TextTable::width() const {
  std::size_t sum = 0;
  for (const TableColumn& column : columns) sum += column.gap + column.width;
  return sum;
}

std::size_t TextTable::room_for(std::size_t column) const {
  return screen_width - std::min(screen_width, width() - columns[column].width);
}

std::string TextTable::padded(const TableRow& row) const {
  std::string out;
  for (std::size_t index = 0; index < row.size(); ++index) {
    const auto [align, gap, room] = columns[index];
    const std::size_t used = display_width(row[index]);
    const std::size_t padding = room - std::min(room, used);
    out.append(gap + (align == Align::right ? padding : 0), ' ').append(row[index]);
    if (align == Align::left) out.append(padding, ' ');
    if (index == 0 && used > room) out.append("\n").append(gap + room, ' ');
  }
  return out;
}

std::string TextTable::text() const {
  std::string out;
  for (const TableRow& row : rows) out += line(row);
  return out;
}

}  // namespace perftally
