// `stat -x`: perf's fields, quoted as RFC 4180 asks.

#include <fmt/core.h>

#include "base/text.hpp"
#include "commands/stat/views/views.hpp"

namespace perftally::tool {
namespace {

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
std::string as_csv_text(std::string field) {
  if (!field.empty() &&
      std::string_view{"=+-@\t\r"}.find(field.front()) != std::string_view::npos) {
    field.insert(0, 1, '\'');
  }
  return field;
}

std::string quoted(const std::string& field, const std::string& separator) {
  if (field.find(separator) == field.npos && field.find_first_of("\"\r\n") == field.npos)
    return field;
  std::string out = "\"";
  for (const char c : field) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

std::string value_of(const Count& count) {
  const auto value = count.value();
  if (!value) return "";
  return count.scale() == 1 ? std::to_string(*value)
                            : fmt::format("{:.6f}", count.per(1).value_or(0));
}

/// The status and flags in brackets. perf has no field for them, so they follow the metric's unit,
/// which is free text. They contain no usual separator, as scripts split lines without unquoting.
std::string qualifiers_of(const Count& count, const metrics::Metric* metric) {
  std::vector<std::string> words = names_of(count.flags());
  if (count.status() == Status::unavailable || count.status() == Status::modelled) {
    words.emplace(words.begin(), to_string(count.status()));
  }
  if (count.value() && count.label()->kernel_mode_denied) words.emplace_back("user-only");
  for (const std::string& flag :
       names_of(metric != nullptr ? metric->flags_beyond(count) : Flags{})) {
    words.push_back("metric-" + flag);
  }
  return words.empty() ? "" : '[' + join(words, " ") + ']';
}

std::vector<std::string> position_fields(const CountRow& row, const CsvFormat& format) {
  std::vector<std::string> fields;
  if (const auto end = row.section->interval_end_ns; format.interval) {
    fields.push_back(end ? fmt::format("{}.{:09}", *end / 1'000'000'000, *end % 1'000'000'000)
                         : "");
  }
  if (format.thread) fields.push_back(as_csv_text(row.thread()));
  if (format.grouping != Grouping::all) fields.push_back(row.section->place.name());
  if (format.grouping == Grouping::core || format.grouping == Grouping::socket)
    fields.push_back(std::to_string(row.section->aggregated_cpus(row.index).value_or(0)));
  return fields;
}

/// The line of a metric that belongs to no count. As in perf, the count's fields are empty.
std::vector<std::string> metric_fields(const CountRow& row, const metrics::Metric& metric,
                                       const CsvFormat& format) {
  std::vector<std::string> fields = position_fields(row, format);
  fields.resize(fields.size() + 3);
  if (format.cgroup) fields.push_back(as_csv_text(for_terminal(row.section->cgroup)));
  fields.resize(fields.size() + (format.spread ? 3 : 2));
  fields.push_back(metric.value ? fmt::format("{:.3f}", *metric.value) : "");
  std::vector<std::string> words = names_of(metric.flags);
  if (metric.status > Status::counted) words.emplace(words.begin(), to_string(metric.status));
  if (metric.bottleneck) words.emplace_back("bottleneck");
  fields.push_back(as_csv_text(printable(row.caption_of(metric))) +
                   (words.empty() ? "" : " [" + join(words, " ") + ']'));
  if (format.per) fields.emplace_back();
  return fields;
}

std::vector<std::string> fields_of(const CountRow& row, const CsvFormat& format) {
  const Count& count = row.count();
  std::vector<std::string> fields = position_fields(row, format);
  fields.insert(fields.end(),
                {value_of(count), as_csv_text(count.unit()), as_csv_text(row.name())});
  if (format.cgroup) fields.push_back(as_csv_text(for_terminal(row.section->cgroup)));
  if (const auto spread = row.section->spread(row.index); format.spread) {
    fields.push_back(spread ? fmt::format("{:.2f}%", *spread) : "");
  }
  fields.push_back(std::to_string(count.running_ns()));
  fields.push_back(fmt::format("{:.2f}", row.percent_running()));

  const metrics::Metric* metric = row.section->metric_beside(row.index);
  fields.push_back(metric != nullptr ? fmt::format("{:.3f}", metric->value.value_or(0)) : "");
  const std::string caption = metric != nullptr ? metric->definition->perf_caption : "";
  fields.emplace_back(trim(fmt::format("{} {}", caption, qualifiers_of(count, metric))));
  if (format.per) {
    const auto each = count.per(*format.per);
    fields.push_back(each ? fmt::format("{}", *each) : "");
  }
  return fields;
}

}  // namespace

std::string csv(std::span<const CountRow> rows, const CsvFormat& format) {
  std::string out;
  const auto add = [&](std::vector<std::string> fields) {
    for (std::string& field : fields) field = quoted(field, format.separator);
    out += join(fields, format.separator) + '\n';
  };
  for (const CountRow& row : rows) {
    add(fields_of(row, format));
    if (!row.ends_section()) continue;
    for (const metrics::Metric& metric : row.section->metrics) {
      if (metric.has_own_line()) add(metric_fields(row, metric, format));
    }
  }
  return out;
}

}  // namespace perftally::tool
