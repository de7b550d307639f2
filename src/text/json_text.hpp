// Writes JSON text directly, since a profile can have too many rows to build a document first.
#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "base/text.hpp"

namespace perftally::tool {

/// Quotes any bytes as a JSON string. "<" is escaped, so the result is safe in a <script> element.
inline std::string json_string(std::string_view bytes) {
  std::string out = "\"";
  for (const char c : as_utf8(bytes)) {
    const auto byte = static_cast<unsigned char>(c);
    if (byte < 0x20 || byte == 0x7f || c == '<') {
      out += fmt::format("\\u{:04x}", byte);
      continue;
    }
    if (c == '"' || c == '\\') out += '\\';
    out += c;
  }
  return out += '"';
}

/// Builds an object or an array. With a `depth` of 0 or more, each member gets its own line,
/// indented for that depth. Otherwise everything is on one line.
class JsonList {
 public:
  static JsonList object(int depth = -1) { return {"{}", depth}; }
  static JsonList array(int depth = -1) { return {"[]", depth}; }

  void add(std::string_view json) {
    if (!members_.empty()) members_ += depth_ < 0 ? ", " : ",";
    members_ += line_at(depth_ + 1);
    members_ += json;
  }
  JsonList& raw(std::string_view key, std::string_view json) {
    add(fmt::format("\"{}\": ", key));
    members_ += json;
    return *this;
  }
  /// Adds a string, or null if `value` is empty.
  JsonList& text(std::string_view key, std::string_view value) {
    return raw(key, value.empty() ? "null" : json_string(value));
  }
  template <class Number>
  JsonList& number(std::string_view key, Number value, bool known = true) {
    return raw(key, known ? fmt::format("{}", value) : "null");
  }

  [[nodiscard]] std::string json() const {
    return brackets_[0] + members_ + (members_.empty() ? "" : line_at(depth_)) + brackets_[1];
  }

 private:
  JsonList(const char* brackets, int depth) : brackets_(brackets), depth_(depth) {}

  [[nodiscard]] std::string line_at(int depth) const {
    return depth_ < 0 ? "" : '\n' + std::string(static_cast<std::size_t>(depth) * 2, ' ');
  }

  const char* brackets_;
  int depth_;
  std::string members_;
};

}  // namespace perftally::tool
