// The lines of -x. perf has added fields over the years:
//   to 3.13    PREFIX, VALUE, EVENT [, CGROUP] [, SPREAD%]
//   from 3.14  a UNIT before the event
//   from 4.1   then RUNNING_NS, SHARE
//   from 4.6   then METRIC, ITS_UNIT
#include <algorithm>
#include <array>
#include <set>

#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"

namespace perftally::tool {
namespace {

using Fields = std::span<const std::string>;

/// perftally quotes a field that contains the separator. perf does not.
std::vector<std::string> split_fields(std::string_view text, std::string_view separator) {
  // perf pads the time of an interval.
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const std::string joined = with_words_joined(text);
  std::vector<std::string> fields(1);
  bool is_quoted = false;
  for (std::string_view line = joined; !line.empty();) {
    std::size_t length = 1;
    if (is_quoted && line.starts_with("\"\"")) {
      fields.back() += '"';
      length = 2;
    } else if (line.front() == '"' && (is_quoted || trim(fields.back()).empty())) {
      is_quoted = !is_quoted;
    } else if (!is_quoted && line.starts_with(separator)) {
      fields.emplace_back();
      length = separator.size();
    } else {
      fields.back() += line.front();
    }
    line.remove_prefix(length);
  }
  for (std::string& field : fields) field = std::string{trim(field)};
  return fields;
}

/// perftally writes REGION/EVENT, and a region's name may start with any character.
bool is_event_field(std::string_view field) {
  return starts_with_letter(field) || field.find('/') != field.npos;
}

/// Reads the event that `fields` start with, and returns the fields after it.
Fields read_csv_event(Fields fields, std::string_view separator, PerfRow& row) {
  row.event = fields.front();
  std::size_t next = 1;
  // Rejoin an event that was split at a comma between its terms, or at the colon of its modifiers.
  for (; next < fields.size() && starts_with_letter(fields[next]); ++next) {
    if (std::ranges::count(row.event, '/') != 1 && separator != ":") break;
    row.event += std::string{separator} + fields[next];
  }
  return fields.subspan(next);
}

/// Reads the fields between the event and its running time.
bool read_cgroup(Fields fields, PerfRow& row) {
  const auto is_empty = [](const std::string& field) { return field.empty(); };
  while (!fields.empty() && is_empty(fields.back())) fields = fields.first(fields.size() - 1);
  if (fields.empty()) return true;
  // Drop the spread of -r. A decimal comma splits it in two, and a spreadsheet may save it as a
  // fraction.
  if (const std::string& last = fields.back(); last.ends_with('%')) {
    const bool is_cut = fields.size() > 1 && is_digits(last.substr(0, last.size() - 1)) &&
                        is_digits(fields[fields.size() - 2]);
    fields = fields.first(fields.size() - (is_cut ? 2 : 1));
  } else if (parse_decimal(last).value_or(1) < 1) {
    fields = fields.first(fields.size() - 1);
  }
  if (fields.size() == 1 && !is_empty(fields[0]))
    row.section.labels.emplace_back("cgroup", fields[0]);
  return fields.size() <= 1;
}

void read_qualifiers(Fields fields, PerfRow& row) {
  const std::string rest = join(fields, " ");
  const std::size_t open = rest.find('[');
  if (open == rest.npos) return;
  for (const auto word :
       split(std::string_view{rest}.substr(open + 1, rest.find(']') - open - 1), ' '))
    row.qualifiers.emplace_back(word);
}

/// Whether a metric's value and its unit, which `fields` start with, are unlike any that perf or
/// perftally writes beside a count of misses.
bool is_edited_miss_metric(Fields fields) {
  std::string unit;
  for (const std::string& field : fields) {
    if (!parse_decimal(field)) unit += lowercase(field) + ' ';
  }
  unit = std::string{trim(unit.substr(0, unit.find('[')))};
  if (fields.empty() || fields.front().empty()) return !unit.empty();
  // An underscore marks the name of one of perf's metrics.
  return std::ranges::none_of(std::array{"of all", "per ", "/sec", "_"},
                              [&](const char* part) { return unit.find(part) != unit.npos; });
}

/// `fields` follow the event.
bool read_running_times(Fields fields, PerfRow& row) {
  for (std::size_t at = 0; at + 1 < fields.size() && at < 4; ++at) {
    const auto running = WrittenNumber::parse(fields[at]);
    const std::string& share = fields[at + 1];
    row.percent_running = parse_decimal(share);
    if (!running || running->has_fraction() || row.percent_running.value_or(101) > 100) continue;
    row.running_ns = running->value();
    if (const std::size_t mark = share.find_first_of(".,"); mark != share.npos)
      row.decimal_mark = share[mark];
    Fields metric = fields.subspan(at + 2);
    // A decimal comma splits the share in two.
    if (is_digits(share) && !metric.empty() && metric[0].size() == 2 && is_digits(metric[0]) &&
        metric.size() > 2)
      metric = metric.subspan(1);
    read_qualifiers(metric, row);
    row.lost_status = is_edited_miss_metric(metric);
    return read_cgroup(fields.first(at), row);
  }
  return false;
}

/// `fields` start with the event.
bool read_from_event(Fields fields, const CsvLayout& layout, PerfRow& row) {
  if (fields.empty() || !is_event_field(fields.front())) return false;
  const Fields rest = read_csv_event(fields, layout.separator, row);
  if (layout.has_running_times) return read_running_times(rest, row);
  row.percent_running.reset();
  return starts_with_letter(row.event) && read_cgroup(rest, row);
}

/// The row, if `fields[at]` is its value.
std::optional<PerfRow> row_with_value_at(Fields fields, std::size_t at, const CsvLayout& layout) {
  PerfRow row{.value = fields[at]};
  const std::string& next = fields[at + 1];
  const bool has_unit =
      next.empty() || (layout.has_running_times ? starts_with_letter(next) : is_known_unit(next));
  if (has_unit) row.unit = next;
  if (!has_unit && layout.has_running_times) return std::nullopt;

  auto section = read_prefix(fields.first(at), layout.has_intervals);
  // Under `-x,` a decimal comma splits the value in two. perf writes two decimals, formerly six.
  if (!section && layout.separator == "," && is_digits(fields[at - 1]) && is_digits(row.value) &&
      (row.value.size() == 2 || row.value.size() == 6)) {
    section = read_prefix(fields.first(at - 1), layout.has_intervals);
    row.value = fields[at - 1] + '.' + row.value;
  }
  if (!section) return std::nullopt;
  row.section = std::move(*section);
  if (!read_from_event(fields.subspan(at + (has_unit ? 2 : 1)), layout, row)) return std::nullopt;
  return row;
}

/// Adds candidate separators: each run of up to four punctuation characters after a digit.
void add_separators(std::string_view line, std::set<std::string_view>& separators) {
  const auto is_sign = [&](std::size_t at) {
    return !starts_with_letter(line.substr(at)) && !is_digits(line.substr(at, 1));
  };
  for (std::size_t start = 1; start < line.size() && separators.size() < 200; ++start) {
    if (!is_digits(line.substr(start - 1, 1))) continue;
    for (std::size_t end = start; end < std::min(line.size(), start + 4) && is_sign(end); ++end)
      separators.insert(line.substr(start, end + 1 - start));
  }
}

/// The first and the last lines that have a digit. The counted command's output may be long.
std::vector<std::string_view> sample_lines(std::string_view text) {
  constexpr std::size_t each_end = 40;
  std::vector<std::string_view> lines;
  for (std::size_t found = 0; !text.empty();) {
    std::string_view line = take_line(text);
    if (line.size() > 1024 || line.find_first_of("0123456789") == line.npos) continue;
    if (line.ends_with('\n')) line.remove_suffix(1);
    if (found < 2 * each_end) lines.emplace_back();
    lines[found < each_end ? found : each_end + found % each_end] = line;
    ++found;
  }
  std::ranges::reverse(lines);
  return lines;
}

}  // namespace

std::optional<PerfRow> csv_row(std::string_view line, const CsvLayout& layout) {
  const std::vector<std::string> fields = split_fields(line, layout.separator);
  const std::size_t places = std::min<std::size_t>(fields.size() - 1, 8);
  // Prefer to parse the line so that it has a valid value and a known unit. Otherwise accept a bad
  // value or unit, so that the error can name the event.
  for (const int oddities : {0, 1, 2}) {
    for (std::size_t at = 0; at < places; ++at) {
      const bool odd_value =
          !is_value(fields[at]) && !(fields[at].empty() && layout.has_running_times);
      const bool odd_unit = !fields[at + 1].empty() && !is_known_unit(fields[at + 1]);
      if (layout.has_running_times ? (odd_value ? 1 : 0) + (odd_unit ? 2 : 0) != oddities
                                   : odd_value || oddities > 0)
        continue;
      if (auto row = row_with_value_at(fields, at, layout)) return row;
    }
  }
  return std::nullopt;
}

bool resembles_csv_row(std::string_view line, const CsvLayout& layout) {
  if (trim(line).starts_with("sep=")) return false;  // Excel's hint.
  // A title, or the names of the columns.
  if (layout.has_running_times && line.find_first_of("0123456789") == line.npos) return false;
  // A count's second metric has a line of its own, with empty fields where the count would be.
  const std::vector<std::string> fields = split_fields(line, layout.separator);
  const auto gap = std::search_n(fields.begin(), fields.end(), 3, std::string{});
  const auto written = [](const std::string& field) { return !field.empty(); };
  if (gap == fields.end()) return std::ranges::any_of(fields, written);
  return !read_prefix({fields.begin(), gap}, layout.has_intervals);
}

std::optional<CsvLayout> find_csv_layout(std::string_view text) {
  const std::vector<std::string_view> sample = sample_lines(text);
  std::set<std::string_view> separators{",", ";", "\t"};
  for (const std::string_view line : sample) add_separators(line, separators);

  std::optional<CsvLayout> best;
  std::ptrdiff_t most = 0;
  for (const bool has_running_times : {true, false}) {
    for (const std::string_view separator : separators) {
      CsvLayout layout{std::string{separator}, has_running_times};
      const auto rows = std::ranges::count_if(sample, [&](std::string_view line) {
        const auto row = csv_row(line, layout);
        if (row && row->section.interval_end_ns) layout.has_intervals = true;
        return row && (row->value.empty() || is_value(row->value));
      });
      if (rows <= most) continue;
      most = rows;
      best = std::move(layout);
    }
    if (best) break;
    // The old layouts match almost anything, so they must beat perf's plain text format.
    most = std::ranges::count_if(sample, [](auto line) { return text_row(line).has_value(); });
  }
  return best;
}

}  // namespace perftally::tool
