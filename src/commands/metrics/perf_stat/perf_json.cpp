// Parses the objects of `perf stat -j`, which are not always valid JSON.
#include <fmt/core.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"

namespace perftally::tool {
namespace {

/// The string that `text` starts with, in its quotes. An unclosed string ends with its line.
std::string_view leading_string(std::string_view text) {
  std::size_t end = 1;
  for (; end < text.size() && text[end] != '"' && text[end] != '\n'; ++end)
    end += text[end] == '\\' ? 1 : 0;
  return text.substr(0, end < text.size() && text[end] == '"' ? end + 1 : end);
}

std::string_view after_blanks(std::string_view text) {
  return text.substr(std::min(text.find_first_not_of(" \t\n"), text.size()));
}

/// Repairs what various versions of perf get wrong: a missing comma or closing brace, a trailing
/// comma, a decimal comma, and nan or inf as a number.
std::string repaired(std::string_view record) {
  std::string text;
  int lists = 0;
  while (!record.empty()) {
    const char c = record.front();
    const std::string_view token = c == '"' ? leading_string(record) : record.substr(0, 1);
    const bool is_nan = record.starts_with("nan") || record.starts_with("inf");
    record.remove_prefix(is_nan ? 3 : token.size());
    lists += c == '[' ? 1 : c == ']' ? -1 : 0;
    if (is_nan) {
      if (text.ends_with('-')) text.pop_back();
      text += "null";
    } else if (c == ',' && lists == 0 && is_digits(record.substr(0, 1))) {
      text += '.';
    } else if (c == ',' && (after_blanks(record).empty() || after_blanks(record).front() == '}')) {
      continue;
    } else {
      if (c == '"' && text.ends_with('"')) text += ',';
      text += token;
    }
  }
  return trim(text).ends_with('}') ? text : text + '}';
}

/// perf writes some numbers as strings.
std::string text_of(const JsonNode& node) {
  if (node.is(JsonKind::whole)) return std::to_string(node.whole());
  if (node.is_number()) return fmt::format("{:.9f}", node.number());
  return node ? std::string{trim(node.view())} : "";
}

PerfRow row_of_object(const JsonNode& json) {
  // perftally's rows name the event that really ran, and have the raw count too.
  const bool is_ours = static_cast<bool>(json["counted_as"]);
  PerfRow row{.event = std::string{trim(json[is_ours ? "counted_as" : "event"].view())},
              .value = text_of(json["counter-value"]),
              .unit = text_of(json["unit"]),
              .running_ns = parse_decimal(text_of(json["event-runtime"])),
              .decimal_mark = '.',
              .may_be_mean = true,
              .qualifiers = json["flags"].list(&JsonNode::keyword)};
  if (is_ours && !row.unit.empty() && json["value"]) {
    row.value = std::to_string(json["value"].whole());
    row.unit = "raw";
  }
  if (json["pcnt-running"]) row.percent_running = parse_decimal(text_of(json["pcnt-running"]));
  if (json["status"]) row.qualifiers.push_back(json["status"].keyword());
  if (const JsonNode end = json["interval"]) {
    row.section.interval_end_ns = nanoseconds(text_of(end));
    end.expect(row.section.interval_end_ns.has_value(), "a time");
  }
  for (const char* key :
       {"cpu", "core", "cache", "cluster", "die", "socket", "node", "thread", "cgroup", "region"}) {
    if (std::string name = text_of(json[key]); !name.empty())
      row.section.labels.emplace_back(key, std::move(name));
  }
  return row;
}

}  // namespace

bool has_json_rows(std::string_view text) {
  constexpr std::string_view key = "\"counter-value\"";
  for (std::size_t at = text.find(key); at != text.npos; at = text.find(key, at + 1)) {
    if (after_blanks(text.substr(at + key.size())).starts_with(':')) return true;
  }
  return false;
}

std::string_view take_json_record(std::string_view& text) {
  std::size_t end = 0;
  if (text.starts_with('{') && after_blanks(text.substr(1)).starts_with('"')) {
    int depth = 0;
    // A brace at the start of a line begins another object, whether or not this one was closed.
    do {
      depth += text[end] == '{' ? 1 : text[end] == '}' ? -1 : 0;
      end += text[end] == '"' ? leading_string(text.substr(end)).size() : 1;
    } while (depth > 0 && end < text.size() && !text.substr(end).starts_with("\n{") &&
             !text.substr(end).starts_with("\n#"));
  } else {
    end = text.starts_with('\n') ? 1 : std::min(text.find_first_of("{\n", 1), text.size());
  }
  const std::string_view record = text.substr(0, end);
  text.remove_prefix(end);
  return record;
}

std::optional<PerfRow> json_row(std::string_view record) {
  if (!has_json_rows(record)) return std::nullopt;
  const auto document = JsonDocument::parse(repaired(record));
  if (!document) return std::nullopt;
  try {
    return row_of_object(document->root());
  } catch (const WrongJson&) {
    return std::nullopt;  // The caller reports the line.
  }
}

}  // namespace perftally::tool
