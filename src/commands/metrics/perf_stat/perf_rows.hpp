// The lines of `perf stat`'s output, and of ours under -x and -j.
#pragma once

#include <span>
#include <string_view>

#include "commands/metrics/counts_file.hpp"

namespace perftally::tool {

/// A longer line of text or CSV is no count.
constexpr std::size_t longest_perf_line = 64 << 10;

/// One count as it was written.
struct PerfRow {
  PartName part;
  std::string event;
  std::string value;  ///< A number in any locale, "<not counted>", empty, or damaged.
  std::string unit;
  std::optional<double> running_ns;
  /// Empty in the CSV of perf before 4.1, which does not say.
  std::optional<double> percent_running = 100;
  char decimal_mark = 0;     ///< If the rest of the line shows it.
  bool may_be_mean = false;  ///< So a fraction is no damage.
  /// What only we write: a status, flags, and "user-only".
  std::vector<std::string> qualifiers;
};

// What the layouts share, in perf_rows.cpp.

/// A number, or "<not counted>" and its like.
bool is_value(std::string_view text);
bool starts_with_letter(std::string_view text);
/// `line` with no space left in "<not counted>" or "raw 0x1a8", so that spaces can separate fields.
std::string with_words_joined(std::string_view line);
/// What comes before the value: a time; then a CPU, a thread, or a place and its number of CPUs.
/// With `has_intervals`, a time need not have decimals.
std::optional<PartName> read_prefix(std::span<const std::string> fields,
                                    bool has_intervals = false);
/// Removes the first line from `text`, and returns it with its line end.
std::string_view take_line(std::string_view& text);

// Text, in perf_text.cpp.

std::optional<PerfRow> text_row(std::string_view line);
/// The percentage in "(50.00%)", "[50.00%]" or "(scaled from 50.00%)" at the end of a line.
std::optional<double> share_in_text(std::string_view line);
/// Whether the line only has one more metric of the count above it.
bool continues_text_row(std::string_view line);
/// Whether a line that is no count should have been one.
bool resembles_text_row(std::string_view line);

// CSV, in perf_csv.cpp.

struct CsvLayout {
  std::string separator;
  bool has_running_times = true;
  bool has_intervals = false;
};

/// That which makes counts of most of the lines. Empty if none does of any.
std::optional<CsvLayout> find_csv_layout(std::string_view text);
std::optional<PerfRow> csv_row(std::string_view line, const CsvLayout& layout);
bool resembles_csv_row(std::string_view line, const CsvLayout& layout);

// JSON, in perf_json.cpp.

bool has_json_rows(std::string_view text);
/// Like `take_line`, but an object comes by itself and whole, however `jq` has laid it out.
std::string_view take_json_record(std::string_view& text);
std::optional<PerfRow> json_row(std::string_view record);

}  // namespace perftally::tool
