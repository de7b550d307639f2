// Parses single lines of `perf stat`'s output, and of ours under -x and -j, into PerfRows.
#pragma once

#include <span>
#include <string_view>

#include "commands/metrics/counts_file.hpp"

namespace perftally::tool {

/// A line of text or CSV that is longer than this is not parsed.
constexpr std::size_t longest_perf_line = 64 << 10;

/// One count, with its value still as text.
struct PerfRow {
  SectionKey section;
  std::string event;
  std::string value;  ///< A number in any locale, "<not counted>", empty, or damaged.
  std::string unit;
  std::optional<double> running_ns;
  /// Empty in the CSV of perf before 4.1, which does not say.
  std::optional<double> percent_running = 100;
  char decimal_mark = 0;     ///< '.' or ',' if another field of the line shows it.
  bool may_be_mean = false;  ///< The value may be a mean, so a fraction is valid.
  /// Words that only perftally writes: a status, flags and "user-only".
  std::vector<std::string> qualifiers;
  bool lost_status = false;  ///< In CSV: the cell for the qualifiers seems to have been edited.
};

// Shared by all formats, in perf_rows.cpp.

/// Whether `text` is a number, or a placeholder such as "<not counted>".
bool is_value(std::string_view text);
bool starts_with_letter(std::string_view text);
/// Removes the space within "<not counted>" and "raw 0x1a8", so that the line can be split at
/// spaces.
std::string with_words_joined(std::string_view line);
/// Parses the fields before the value: an optional time, and then optionally a CPU, a thread, or a
/// core or socket with its number of CPUs. With `has_intervals`, a time needs no decimals.
std::optional<SectionKey> read_prefix(std::span<const std::string> fields,
                                      bool has_intervals = false);
/// Removes the first line from `text`, and returns it with its line end.
std::string_view take_line(std::string_view& text);

// Text, in perf_text.cpp.

std::optional<PerfRow> text_row(std::string_view line);
/// The percentage in "(50.00%)", "[50.00%]" or "(scaled from 50.00%)" at the end of a line.
std::optional<double> percent_running_in(std::string_view line);
/// Whether the line holds only a further metric of the count above it.
bool continues_text_row(std::string_view line);
/// For a line that did not parse: whether it looks like a damaged count.
bool resembles_text_row(std::string_view line);

// CSV, in perf_csv.cpp.

struct CsvLayout {
  std::string separator;
  bool has_running_times = true;
  bool has_intervals = false;
};

/// The layout under which the most lines parse. Empty if none does.
std::optional<CsvLayout> find_csv_layout(std::string_view text);
std::optional<PerfRow> csv_row(std::string_view line, const CsvLayout& layout);
bool resembles_csv_row(std::string_view line, const CsvLayout& layout);

// JSON, in perf_json.cpp.

bool has_json_rows(std::string_view text);
/// Like take_line(), but takes one whole object, even if `jq` has spread it over several lines.
std::string_view take_json_record(std::string_view& text);
std::optional<PerfRow> json_row(std::string_view record);

// From a row to a raw count, in perf_counts.cpp.

struct ParsedCount {
  Measurement measurement;
  std::string remark;  ///< A warning about how the value was read, or empty.
};

ParsedCount read_count(const PerfRow& row);

/// Whether the event is task-clock or cpu-clock, with any modifiers.
bool is_clock(std::string_view event);
bool is_known_unit(std::string_view word);

}  // namespace perftally::tool
