// Reads a whole file of `perf stat` output, which may hold several runs and the command's own
// output.
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <utility>

#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"
#include "events/names/syntax.hpp"
#include "results/saved_result.hpp"

namespace perftally::tool {
namespace {

constexpr std::string_view text_heading = "Performance counter stats";
constexpr std::string_view start_mark = "# started on";

/// A spreadsheet may quote a comment.
std::string_view unquoted_start(std::string_view line) {
  line = trim(line);
  return line.substr(line.starts_with('"') ? 1 : 0);
}

/// "1.001179699 seconds time elapsed", perhaps with a spread after the number.
std::optional<std::uint64_t> elapsed_in(std::string_view line) {
  if (line.find("seconds time elapsed") == std::string_view::npos) return std::nullopt;
  return nanoseconds(trim(line).substr(0, trim(line).find_first_of(" \t")));
}

/// Two unscaled counts of one event in the same run cannot differ by much.
bool are_from_different_runs(const Count& a, const Count& b) {
  if (weakest(a.status(), b.status()) > Status::counted) return false;
  const auto [less, more] = std::minmax(a.measurement().value, b.measurement().value);
  return more - less > 10 + more / 20;
}

/// Checks a file that has no marks between its runs. A repeated event is either from another run,
/// which is an error, or from another group of the same run.
Result<void> check_repeats(CountsFile& file) {
  const std::string advice = fmt::format("put a line '{}' between the runs", start_mark);
  const Count* repeated = nullptr;
  for (const CountsSection& section : file.sections) {
    std::map<std::string_view, const Count*> seen;
    for (const Count& count : section.counts) {
      const auto [first, is_new] = seen.try_emplace(count.counted_as(), &count);
      if (is_new) continue;
      if (repeated == nullptr) repeated = &count;
      if (!are_from_different_runs(*first->second, count)) continue;
      return Error{Errc::invalid_argument,
                   fmt::format("holds runs that cannot be told apart: {} is {}, and then {}",
                               events::quote(count.event()), first->second->measurement().value,
                               count.measurement().value),
                   advice};
    }
  }
  if (repeated == nullptr) return {};
  file.notes.push_back(fmt::format(
      "{} comes more than once, and its first count is used; if the file holds several runs, {}",
      events::quote(repeated->event()), advice));
  return {};
}

/// Remarks about lines. Only the first is kept, with the number of the others.
class LineRemarks {
 public:
  void add(std::size_t line, std::string_view remark) {
    if (lines_++ == 0) first_ = fmt::format("line {} {}", line, remark);
  }
  [[nodiscard]] bool empty() const { return lines_ == 0; }
  void add_to(std::vector<std::string>& notes) const {
    if (lines_ == 1) notes.push_back(first_);
    if (lines_ > 1) notes.push_back(fmt::format("{} (and {} more)", first_, lines_ - 1));
  }

 private:
  std::string first_;
  std::size_t lines_ = 0;
};

class PerfReader {
 public:
  explicit PerfReader(std::string_view text) : text_(text) {
    has_headings_ = text.find(text_heading) != std::string_view::npos;
    marks_runs_ = has_headings_ || text.find(start_mark) != std::string_view::npos;
    is_json_ = !has_headings_ && has_json_rows(text);
    if (!has_headings_ && !is_json_) csv_ = find_csv_layout(text);
  }

  Result<CountsFile> read() && {
    if (!marks_runs_) rows_per_run_ = period_of_rows();
    if (csv_) find_modelled_rows();
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = take_record(rest);
      read_line(line.substr(0, line.find_last_not_of('\n') + 1));
      line_number_ += static_cast<std::size_t>(std::ranges::count(line, '\n'));
    }
    set_durations(sections_.all, elapsed_);
    if (!sections_.all.empty() && sections_.all.back().name.run == 1U) {
      for (CountsSection& section : sections_.all) section.name.run.reset();
    }
    CountsFile file{.sections = std::move(sections_.all), .has_unread_lines = !unread_.empty()};
    for (const LineRemarks* remarks : {&damaged_, &unread_, &estimated_})
      remarks->add_to(file.notes);
    if (!marks_runs_) PERFTALLY_TRY(check_repeats(file));
    return file;
  }

 private:
  std::string_view take_record(std::string_view& text) const {
    return is_json_ ? take_json_record(text) : take_line(text);
  }

  [[nodiscard]] std::optional<PerfRow> row_of(std::string_view line) const {
    if (trim(line).empty() || (!is_json_ && line.size() > longest_perf_line)) return std::nullopt;
    auto row = is_json_ ? json_row(line) : csv_ ? csv_row(line, *csv_) : text_row(line);
    if (row && (row->event.empty() || row->event.size() > longest_name)) row.reset();
    return row;
  }

  /// Whether a line that did not parse should have. Comments and lines with only a metric need not.
  [[nodiscard]] bool should_be_a_row(std::string_view line) const {
    if (is_json_) return line.find("\"event\"") != line.npos || has_json_rows(line);
    if (trim(line).empty() || unquoted_start(line).starts_with('#')) return false;
    if (line.size() > longest_perf_line) return true;
    return csv_ ? resembles_csv_row(line, *csv_) : resembles_text_row(line);
  }

  /// The number of rows after which the whole sequence of events repeats, or 0. A single repeated
  /// event proves nothing, since perf repeats an event in each group that needs it.
  [[nodiscard]] std::size_t period_of_rows() const {
    std::vector<std::size_t> rows;
    for (std::string_view rest = text_; !rest.empty();) {
      const auto row = row_of(take_record(rest));
      if (row && row->section.interval_end_ns) return 0;
      if (row) rows.push_back(std::hash<std::string>{}(key_of(row->section) + '\n' + row->event));
    }
    for (std::size_t period = 1; period < rows.size(); ++period) {
      if (rows.size() % period == 0 &&
          std::ranges::equal(std::span{rows}.subspan(period),
                             std::span{rows}.first(rows.size() - period)))
        return period;
    }
    return 0;
  }

  void find_modelled_rows() {
    for (std::string_view rest = text_; !rest.empty();) {
      const std::string_view line = take_line(rest);
      if (line.find("[modelled") == line.npos) continue;
      if (const auto row = row_of(line)) modelled_times_.insert(row->running_ns);
    }
  }

  /// Whether `row` starts a new run in a file without marks, as `2>>` or --append with -x or -j
  /// writes it.
  bool follows_unmarked_end(const PerfRow& row) {
    if (const auto end = row.section.interval_end_ns)
      return *end < std::exchange(last_end_ns_, *end);
    return rows_per_run_ != 0 && rows_++ % rows_per_run_ == 0;
  }

  /// perftally's CSV lists a region's counts as REGION/EVENT, after those of the whole run.
  void split_off_region(PerfRow& row) const {
    for (std::size_t slash = row.event.find('/'); slash != std::string_view::npos;
         slash = row.event.find('/', slash + 1)) {
      if (!labels_.contains({row.event.substr(slash + 1), false}) &&
          !labels_.contains({row.event.substr(slash + 1), true}))
        continue;
      row.section.labels.emplace_back("region", row.event.substr(0, slash));
      row.event.erase(0, slash + 1);
      return;
    }
  }

  std::shared_ptr<const EventLabel> label_of(const PerfRow& row) {
    const bool is_user_only = std::ranges::count(row.qualifiers, "user-only") > 0;
    std::shared_ptr<const EventLabel>& label = labels_[{row.event, is_user_only}];
    if (label) return label;
    std::string counted_as = row.event == "task-clock-msecs" ? "task-clock" : row.event;
    if (is_user_only) counted_as += row.event.ends_with('/') ? "u" : ":u";
    return label = std::make_shared<const EventLabel>(
               EventLabel{.event = row.event, .counted_as = std::move(counted_as)});
  }

  /// Tracks headings and footers. False for a line outside perf's table.
  bool follow_structure(std::string_view line) {
    const bool is_heading = line.find(text_heading) != std::string_view::npos;
    const bool is_columns = line.starts_with('#') && trim(line).ends_with(" events") &&
                            line.find("counts") != line.npos;
    // A heading that follows intervals belongs to their --summary, and begins no new run.
    const bool begins_run = unquoted_start(line).starts_with(start_mark) ||
                            ((is_heading || is_columns) && !in_intervals_);
    if (begins_run && std::exchange(run_has_rows_, false)) ++run_;
    if (begins_run || is_heading) in_intervals_ = is_columns;
    if (is_heading || is_columns) in_table_ = true;
    if (const auto elapsed = elapsed_in(line)) {
      elapsed_.emplace(run_, *elapsed);
      in_table_ = false;
    }
    return !has_headings_ || (in_table_ && !is_heading);
  }

  void read_line(std::string_view line) {
    Count* const above = std::exchange(count_above_, nullptr);
    if (!follow_structure(line)) return;
    if (auto row = row_of(line)) return add_row(*row);
    if (above != nullptr && !is_json_ && !csv_ && line.size() <= longest_perf_line &&
        continues_text_row(line)) {
      // perf writes the percentage after a count's last metric, even if that is on a later line.
      Measurement measurement = above->measurement();
      if (percent_running_in(line).value_or(100) < 100)
        measurement.status = weakest(measurement.status, Status::scaled);
      *above = {above->label(), std::move(measurement)};
      count_above_ = above;
    } else if (should_be_a_row(line)) {
      unread_.add(line_number_, "is not a count, and was left out: " + events::quote(trim(line)));
    }
  }

  void add_row(PerfRow& row) {
    if (follows_unmarked_end(row) && run_has_rows_) ++run_;
    run_has_rows_ = true;
    row.section.run = run_;
    if (csv_) split_off_region(row);
    row.lost_status |= modelled_times_.contains(row.running_ns);
    auto [measurement, remark] = read_count(row);
    Count& count =
        sections_[row.section].counts.emplace_back(label_of(row), std::move(measurement));
    count_above_ = &count;
    if (!remark.empty()) (count.value() ? estimated_ : damaged_).add(line_number_, remark);
    if (count.value() && row.event.starts_with("duration_time") && !row.section.interval_end_ns)
      elapsed_.emplace(run_, count.measurement().value);
  }

  std::string_view text_;
  bool has_headings_ = false;
  bool is_json_ = false;
  bool marks_runs_ = false;
  std::optional<CsvLayout> csv_;
  std::size_t rows_per_run_ = 0;
  /// The running times of modelled counts. Other misses with such a time were modelled too.
  std::set<std::optional<double>> modelled_times_;

  SectionList sections_;
  /// Keyed by the event, and by whether it counts user mode only.
  std::map<std::pair<std::string, bool>, std::shared_ptr<const EventLabel>> labels_;
  Count* count_above_ = nullptr;
  std::size_t line_number_ = 1;
  std::uint64_t run_ = 1;
  std::size_t rows_ = 0;
  std::uint64_t last_end_ns_ = 0;
  bool run_has_rows_ = false;
  bool in_table_ = false;
  bool in_intervals_ = false;
  std::map<std::uint64_t, std::uint64_t> elapsed_;
  LineRemarks damaged_;
  LineRemarks unread_;
  LineRemarks estimated_;
};

}  // namespace

Result<CountsFile> read_perf_output(std::string_view text) { return PerfReader{text}.read(); }

}  // namespace perftally::tool
