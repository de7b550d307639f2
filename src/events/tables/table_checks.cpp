// Finds the fields of a table entry that would be misread, or left out of the event's encoding.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "events/names/syntax.hpp"
#include "events/tables/table_entry.hpp"

namespace perftally::events {
namespace {

constexpr std::uint64_t any_value = UINT64_MAX;

/// The largest value of a field for each kind of PMU, or 0 if that kind has no such field. For an
/// uncore PMU, its format files in sysfs set tighter limits.
struct FieldRange {
  std::string_view key;
  std::uint64_t intel = 0;
  std::uint64_t amd = 0;
  std::uint64_t arm = 0;
  std::uint64_t uncore = 0;
};

constexpr FieldRange field_ranges[] = {
    {.key = "EventCode", .intel = 0xff, .amd = 0xfff, .arm = 0xffff, .uncore = any_value},
    {.key = "ConfigCode", .intel = any_value, .amd = any_value, .arm = 0xffff, .uncore = any_value},
    {.key = "UMask", .intel = 0xffff, .amd = 0xff, .uncore = any_value},
    {.key = "UMaskExt", .intel = 0xff, .uncore = any_value >> 8},
    {.key = "EdgeDetect", .intel = 1, .amd = 1, .uncore = 1},
    {.key = "Invert", .intel = 1, .amd = 1, .uncore = 1},
    {.key = "CounterMask", .intel = 0xff, .amd = 0xff, .uncore = 0xff},
    {.key = "AnyThread", .intel = 1},
    {.key = "Equal", .intel = 1},
    {.key = "MSRValue", .intel = any_value},
    {.key = "ExtSel", .uncore = any_value >> 8},
    {.key = "FILTER_VALUE", .uncore = UINT32_MAX},
    {.key = "PortMask", .uncore = any_value},
    {.key = "FCMask", .uncore = any_value},
    {.key = "EnAllCores", .uncore = any_value},
    {.key = "EnAllSlices", .uncore = any_value},
    {.key = "SliceId", .uncore = any_value},
    {.key = "ThreadMask", .uncore = any_value},
    {.key = "RdWrMask", .uncore = any_value},
};

Error bad_field(const TableEntry& entry, std::string_view key, std::string fix) {
  const std::string_view name =
      field_of(entry, entry.contains("EventName") ? "EventName" : "MetricName");
  return malformed(
      fmt::format("{} has the bad {} {}", quote(name), key, quote(field_of(entry, key))),
      std::move(fix));
}

/// A number, or alternatives such as "0xB7, 0xBB". "1,000" and "0,5" are neither.
bool is_field_number(std::string_view text, std::uint64_t largest) {
  const std::vector<std::string_view> items = split(text, ',');
  return text.empty() || std::ranges::all_of(items, [&](std::string_view item) {
           const auto value = parse_unsigned(trim(item));
           return value && *value <= largest &&
                  (items.size() == 1 || lowercase(trim(item)).starts_with("0x"));
         });
}

/// Linux's tables omit an EventCode of 0. That is valid only if the unit mask selects a fixed
/// counter or a PERF_METRICS field.
bool lacks_code(const TableEntry& entry) {
  const auto has = [&](const char* key) { return !field_of(entry, key).empty(); };
  if (has("EventCode") || has("ConfigCode") || !is_core_entry(entry)) return false;
  const std::uint64_t umask = number_in(entry, "UMask");
  return umask == 0 ? !has("Counter") && !has("UMask") : umask > 8 && (umask & ~7UL) != 0x80;
}

}  // namespace

Result<void> check_event_entry(const TableEntry& entry) {
  const bool is_core = is_core_entry(entry);
  for (const auto& [key, intel, amd, arm, uncore] : field_ranges) {
    // If this kind of PMU lacks the field, why_not_encodable() refuses just this event.
    const std::uint64_t largest = is_core ? std::max({intel, amd, arm}) : uncore;
    if (!is_field_number(field_of(entry, key), largest != 0 ? largest : any_value))
      return bad_field(entry, key, "give a number that fits the field, in decimal or after 0x");
  }
  if (const std::string_view filter = field_of(entry, "Filter");
      filter.find('=') != filter.npos && !parse_terms(filter))
    return bad_field(entry, "Filter", "give terms as in perf, such as filter_opc=0x182");
  if (lacks_code(entry)) {
    return malformed(fmt::format("{} has no EventCode", quote(field_of(entry, "EventName"))),
                     "give every event its code");
  }
  return check_scale_unit(entry);
}

Result<void> check_scale_unit(const TableEntry& entry) {
  if (field_of(entry, "ScaleUnit").empty()) return {};
  const auto [scale, unit] = scale_unit_of(entry);
  // Reject "0,5x", "1,000 per k" and "0x10", where part of the number was taken for the unit.
  const std::size_t start = unit.find_first_not_of(",.'_\xc2\xa0\xe2\x80\xaf");
  const bool number_continues = start != unit.npos && unit[start] >= '0' && unit[start] <= '9';
  if (std::isfinite(scale) && scale > 0 && !number_continues) return {};
  return bad_field(entry, "ScaleUnit",
                   "give a factor above 0, with a decimal point and no groups, and then the unit, "
                   "as in 0.5MiB");
}

std::string why_not_encodable(const Machine& machine, const TableEntry& entry) {
  if (const std::string_view key = field_of(entry, unknown_key_field); !key.empty()) {
    return fmt::format(
        "its table gives it the unknown key {}; fix: remove the key if it is no part of the "
        "encoding",
        key);
  }
  const bool is_core = is_core_entry(entry);
  if (is_core && machine.core_pmus.empty()) return {};
  if (is_core && field_of(entry, "Filter").find('=') != std::string_view::npos)
    return "its table gives it a Filter, which is for uncore events";
  for (const auto& [key, intel, amd, arm, uncore] : field_ranges) {
    const Vendor vendor = machine.vendor;
    const std::uint64_t of_core = vendor == Vendor::arm ? arm : vendor == Vendor::amd ? amd : intel;
    if (number_in(entry, key) <= (is_core ? of_core : uncore)) continue;
    return fmt::format("its {} {} does not fit this PMU; fix: use this CPU's own tables", key,
                       quote(field_of(entry, key)));
  }
  return {};
}

}  // namespace perftally::events
