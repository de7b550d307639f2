#include "commands/metrics/perf_stat/perf_rows.hpp"

#include "base/text.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"

namespace perftally::tool {
namespace {

bool is_place(std::string_view name) {
  return (name.starts_with('S') || name.starts_with('N')) && is_digits(name.substr(1, 1));
}

const char* kind_of_place(std::string_view name) {
  const auto has = [&](std::string_view piece) { return name.find(piece) != name.npos; };
  if (name.starts_with('N')) return "node";
  if (has("-L")) return "cache";
  if (has("-CLS")) return "cluster";
  if (has("-C")) return "core";
  return has("-D") ? "die" : "socket";
}

}  // namespace

bool is_value(std::string_view text) {
  return equal_ignoring_case(text.substr(0, 4), "<not") || WrittenNumber::parse(text);
}

bool starts_with_letter(std::string_view text) {
  return !text.empty() && (text.front() | 0x20) >= 'a' && (text.front() | 0x20) <= 'z';
}

std::string with_words_joined(std::string_view line) {
  std::string text{line};
  if (const std::size_t at = text.find("<not "); at != text.npos) text[at + 4] = '_';
  // perf 3.0's name for r1a8.
  if (const std::size_t at = text.find("raw 0x"); at != text.npos) text.replace(at, 6, "r");
  return text;
}

std::optional<SectionKey> read_prefix(std::span<const std::string> fields, bool has_intervals) {
  SectionKey section;
  if (fields.empty()) return section;
  const std::string& first = fields.front();
  if (has_intervals || !is_digits(first)) section.interval_end_ns = nanoseconds(first);
  if (section.interval_end_ns || equal_ignoring_case(first, "summary") || first.empty())
    fields = fields.subspan(1);
  if (fields.empty()) return section;

  const std::string& name = fields.front();
  // Under -A, an event with the term `percore` has its core, but no number of CPUs.
  const bool is_percore = fields.size() == 1 && name.find("-C") != name.npos;
  if (is_place(name) && (is_percore || (fields.size() == 2 && WrittenNumber::parse(fields[1])))) {
    section.labels.emplace_back(kind_of_place(name), name);
  } else if (fields.size() == 1 && lowercase(name).starts_with("cpu") &&
             is_digits(name.substr(3))) {
    section.labels.emplace_back("cpu", name.substr(3));
  } else {
    // "NAME-TID", where the name may have the separator in it.
    const std::string thread = join(fields, " ");
    const std::size_t dash = thread.rfind('-');
    if (dash == thread.npos || !is_digits(thread.substr(dash + 1))) return std::nullopt;
    section.labels.emplace_back("thread", thread);
  }
  return section;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1);
  text.remove_prefix(line.size());
  return line;
}

}  // namespace perftally::tool
