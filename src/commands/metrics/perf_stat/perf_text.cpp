// Parses the lines of perf's plain text format:
//
// PREFIX VALUE [UNIT] EVENT [CGROUP] [# METRIC] [( +- SPREAD )] [(PERCENT RUNNING)]
#include <algorithm>

#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"

namespace perftally::tool {
namespace {

/// The words before the metric, the spread and the percentage.
std::vector<std::string> leading_words(std::string_view line) {
  line = trim(line);
  if (percent_running_in(line)) line = line.substr(0, line.find_last_of("(["));
  std::string text = with_words_joined(line.substr(0, std::min(line.find(" #"), line.find(" ("))));
  std::ranges::replace(text, '\t', ' ');

  std::vector<std::string> words;
  bool follows_number = false;
  for (const std::string_view word : split(text, ' ')) {
    if (word.starts_with('#')) break;
    // Some locales put a single space between the groups of a number.
    const bool is_group = is_digits(word.substr(0, 3)) && word.size() >= 3 &&
                          (word.size() == 3 || word[3] == ',' || word[3] == '.');
    if (follows_number && is_group) {
      words.back() += word;
    } else if (!word.empty()) {
      words.emplace_back(word);
    }
    follows_number = is_digits(word);
  }
  return words;
}

/// "A B" is a unit and an event, or an event and a cgroup. Only a value in a unit has decimals.
bool starts_with_unit(std::string_view value, std::span<const std::string> words) {
  if (words.size() < 2 || words[1].starts_with('[') || is_clock(words[0])) return false;
  return is_known_unit(words[0]) ||
         WrittenNumber::parse(value).value_or(WrittenNumber{}).exponent < 0;
}

/// `words` follow the value.
bool read_text_event(std::span<const std::string> words, PerfRow& row) {
  if (words.front() == "seconds") return false;
  if (starts_with_unit(row.value, words)) {
    row.unit = words.front();
    words = words.subspan(1);
  }
  row.event = words.front();
  words = words.subspan(1);
  if (!words.empty() && words.front().starts_with('[')) {  // The event's PMU.
    row.event += ' ' + words.front();
    words = words.subspan(1);
  }
  if (words.size() == 1) row.section.labels.emplace_back("cgroup", words.front());
  return words.size() <= 1;
}

}  // namespace

std::optional<double> percent_running_in(std::string_view line) {
  line = trim(line);
  const std::size_t open = line.find_last_of("([");
  if (open == line.npos || !(line.ends_with("%)") || line.ends_with("%]"))) return std::nullopt;
  std::string_view share = line.substr(open + 1, line.size() - open - 3);
  if (constexpr std::string_view lead = "scaled from"; share.starts_with(lead))
    share.remove_prefix(lead.size());
  return parse_decimal(share);
}

std::optional<PerfRow> text_row(std::string_view line) {
  const std::vector<std::string> all = leading_words(line);
  const std::span words{all};
  for (std::size_t value = std::min<std::size_t>(words.size(), 8); value-- > 0;) {
    const auto rest = words.subspan(value + 1);
    if (!is_value(words[value]) || rest.empty() || !starts_with_letter(rest.front())) continue;
    // A number with nine decimals is an interval's time, so the next word is a CPU, not an event.
    if (WrittenNumber::parse(words[value]).value_or(WrittenNumber{}).exponent == -9) break;
    auto section = read_prefix(words.first(value));
    if (!section) return std::nullopt;
    PerfRow row{.section = std::move(*section),
                .value = words[value],
                .percent_running = percent_running_in(line).value_or(100)};
    if (line.find(" (msec)") != line.npos) row.unit = "msec";  // As perf 4 writes it.
    return read_text_event(rest, row) ? std::optional{std::move(row)} : std::nullopt;
  }
  return std::nullopt;
}

bool continues_text_row(std::string_view line) {
  return line.find('#') != line.npos && read_prefix(leading_words(line));
}

bool resembles_text_row(std::string_view line) {
  std::vector<std::string> words = leading_words(line);
  if (words.size() < 2 || words[1] == "seconds" || words[1] == "+-") return false;
  if (read_prefix(words)) return false;
  words.pop_back();  // The last word may name a group of metrics, such as TopdownL1.
  return line.find('%') == line.npos || !read_prefix(words);
}

}  // namespace perftally::tool
