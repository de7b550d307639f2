// Turns a value that perf wrote in some unit, such as msec or Joules, back into a raw count.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "commands/metrics/perf_stat/perf_rows.hpp"
#include "commands/metrics/perf_stat/written_number.hpp"
#include "engines/soft/events.hpp"
#include "events/names/syntax.hpp"

namespace perftally::tool {
namespace {

struct WrittenUnit {
  std::string_view name;
  double counts;  ///< Raw counts per unit. 0 if that depends on the event.
};

constexpr double counts_per_msec = 1e6;

constexpr WrittenUnit written_units[] = {
    {"raw", 1},    {"ns", 1},    {"nsec", 1},        {"us", 1e3},     {"usec", 1e3}, {"ms", 1e6},
    {"msec", 1e6}, {"sec", 1e9}, {"Joules", 0x1p32}, {"MiB", 0x1p14}, {"MB", 0},     {"Bytes", 0}};

const WrittenUnit* find_unit(std::string_view word) {
  const auto* found = std::ranges::find_if(
      written_units, [&](const WrittenUnit& unit) { return equal_ignoring_case(unit.name, word); });
  return found != std::end(written_units) ? found : nullptr;
}

/// A clock's count roughly equals its running time, so the running time reveals the value's unit.
bool fits_running_time(const PerfRow& row, double nanoseconds) {
  return is_clock(row.event) && row.running_ns > nanoseconds / 10 &&
         row.running_ns < nanoseconds * 10;
}

/// A clock without a unit is either raw or, from perf before 4.19, in milliseconds.
double counts_per_unit_of_clock(const PerfRow& row, const WrittenNumber& number) {
  if (fits_running_time(row, number.value())) return 1;
  const bool is_msec = fits_running_time(row, number.value() * counts_per_msec) ||
                       number.has_fraction() || !row.percent_running ||
                       (number.exponent == -6 && !row.may_be_mean) ||
                       (number.unclear_mark != 0 && row.running_ns);
  return is_msec ? counts_per_msec : 1;
}

/// 0 if the unit's size is unknown.
double counts_per_unit(const PerfRow& row, const WrittenNumber& number) {
  if (row.unit.empty()) return is_clock(row.event) ? counts_per_unit_of_clock(row, number) : 1;
  const WrittenUnit* unit = find_unit(row.unit);
  // A memory controller counts lines of 64 bytes, but the PCIe bandwidth events have other sizes.
  if (unit == nullptr || (unit->name == "MiB" && row.event.find("bw_") != row.event.npos)) return 0;
  return unit->counts;
}

/// Whether "1,234" or "1.234" has three decimals. Empty if there is no way to tell.
std::optional<bool> has_decimals(const PerfRow& row, const WrittenNumber& number, double counts) {
  if (fits_running_time(row, number.value() * counts)) return false;
  if (fits_running_time(row, number.with_decimals().value() * counts)) return true;
  if (row.decimal_mark != 0) return row.decimal_mark == number.unclear_mark;
  return counts == 1 ? std::optional{false} : std::nullopt;
}

/// True for a spreadsheet's "4.00E+09". With five digits or more, rounding does not affect metrics.
bool is_coarsely_rounded(const WrittenNumber& number) {
  return number.exponent > 0 && number.digits.size() < 5 && number.value() > 0;
}

void add_qualifiers(const PerfRow& row, Measurement& measurement) {
  for (const std::string& word : row.qualifiers) {
    if (measurement.status == Status::counted && word == to_string(Status::exact))
      measurement.status = Status::exact;
    for (const Status status : {Status::scaled, Status::modelled}) {
      if (equal_ignoring_case(word, to_string(status))) measurement.status = status;
    }
    measurement.flags |= flag_named(word);
  }
}

ParsedCount unreadable(const PerfRow& row, std::string_view why) {
  std::string reason = fmt::format("{} {}", events::quote(trim(row.value + ' ' + row.unit)), why);
  return {unavailable(reason),
          fmt::format("is not a count of {}: {}", events::quote(row.event), reason)};
}

ParsedCount read_number(const PerfRow& row, WrittenNumber number) {
  const double counts = counts_per_unit(row, number);
  if (counts == 0) return unreadable(row, "is in a unit that does not tell the raw count");
  if (number.unclear_mark != 0) {
    const auto decimals = has_decimals(row, number, counts);
    if (!decimals)
      return unreadable(row, "may have thousands or decimals; write it without either");
    if (*decimals) number = number.with_decimals();
  }
  if (counts == 1 && number.has_fraction() && !row.may_be_mean)
    return unreadable(row, "is not a whole number");

  std::optional<std::uint64_t> value = number.whole();
  if (counts != 1) {
    const double raw = std::round(number.value() * counts);
    value = raw < 0x1p64 ? std::optional{static_cast<std::uint64_t>(raw)} : std::nullopt;
  }
  if (!value) return unreadable(row, "does not fit in 64 bits");

  ParsedCount read{{.status = Status::counted, .value = *value, .raw = *value}};
  if (is_coarsely_rounded(number)) {
    read.remark = fmt::format("has the rounded value {}, so its metrics are estimates",
                              events::quote(row.value));
  } else if (!row.percent_running && !is_clock(row.event)) {
    read.remark = "does not say whether its count was scaled, so its metrics may be estimates";
  }
  if (!read.remark.empty() || row.percent_running.value_or(100) < 100)
    read.measurement.status = Status::scaled;
  add_qualifiers(row, read.measurement);
  if (row.lost_status && read.measurement.status != Status::modelled &&
      soft::is_modelled(row.event)) {
    return unreadable(row,
                      "may be modelled, but the cell that would say so was changed; restore the "
                      "cell after the metric's value");
  }
  return read;
}

}  // namespace

bool is_clock(std::string_view event) {
  const std::string name = lowercase(event.substr(0, 10));
  return name == "task-clock" || name.starts_with("cpu-clock");
}

bool is_known_unit(std::string_view word) { return find_unit(word) != nullptr; }

ParsedCount read_count(const PerfRow& row) {
  if (auto number = WrittenNumber::parse(row.value)) return read_number(row, std::move(*number));
  if (is_value(row.value))
    return {unavailable(row.value.ends_with("supported>") ? "not supported" : "not counted")};
  // perftally writes an empty value and the status "unavailable".
  if (std::ranges::count(row.qualifiers, to_string(Status::unavailable)) > 0)
    return {unavailable("not counted")};
  return unreadable(row, "is not a number");
}

}  // namespace perftally::tool
