#include "events/tables/table_entry.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/names/terms.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

/// A key of the tables, its term in sysfs, and its position in an x86 event-select register.
struct TableField {
  std::string_view field;
  std::string_view term;
  int shift = -1;
};

constexpr TableField table_fields[] = {
    {.field = "UMask", .shift = 8},
    {.field = "UMaskExt", .shift = 40},
    {.field = "EdgeDetect", .term = "edge", .shift = 18},
    {.field = "AnyThread", .shift = 21},
    {.field = "Invert", .term = "inv", .shift = 23},
    {.field = "CounterMask", .term = "cmask", .shift = 24},
    {.field = "Equal", .shift = 36},
    {.field = "ConfigCode", .term = "config"},
    {.field = "PortMask", .term = "ch_mask"},
    {.field = "FCMask", .term = "fc_mask"},
    {.field = "EnAllCores", .term = "enallcores"},
    {.field = "EnAllSlices", .term = "enallslices"},
    {.field = "SliceId", .term = "sliceid"},
    {.field = "ThreadMask", .term = "threadmask"},
    {.field = "RdWrMask", .term = "rdwrmask"},
};

/// The values of the Unit field whose PMU has a different name.
constexpr std::pair<std::string_view, std::string_view> unit_pmus[] = {
    {"cbo", "cbox"},     {"sbo", "sbox"},     {"qpi ll", "qpi"},
    {"upi ll", "upi"},   {"imph-u", "arb"},   {"ncu", "clock"},
    {"l3pmc", "amd_l3"}, {"dfpmc", "amd_df"}, {"umcpmc", "amd_umc"},
};

bool is_fixed(const TableEntry& entry) {
  return lowercase(field_of(entry, "Counter")).starts_with("fixed");
}

/// Linux selects the first three fixed counters by event codes that differ from the tables' codes.
std::optional<std::uint64_t> fixed_counter_code(const TableEntry& entry) {
  if (number_in(entry, "EventCode") != 0 || number_in(entry, "ConfigCode") != 0)
    return std::nullopt;
  const std::string name = lowercase(field_of(entry, "EventName"));
  if (name == "inst_retired.any") return 0xc0;
  if (name.starts_with("cpu_clk_unhalted.thread") || name == "cpu_clk_unhalted.core") return 0x3c;
  if (name.starts_with("cpu_clk_unhalted.ref")) return 0x0300;
  return std::nullopt;
}

std::uint64_t x86_config(const Machine& machine, const TableEntry& entry) {
  const auto fixed = machine.vendor == Vendor::intel ? fixed_counter_code(entry) : std::nullopt;
  std::uint64_t config = fixed.value_or(x86_event_bits(number_in(entry, "EventCode")));
  for (const TableField& known : table_fields) {
    if (known.shift < 0 || (fixed && known.field == "UMask")) continue;
    const std::uint64_t value = number_in(entry, known.field);
    config |= (value & 0xff) << known.shift;
    // Linux's tables fold UMaskExt into the second byte of UMask.
    if (known.field == "UMask") config |= (value >> 8 & 0xff) << 40;
  }
  return config | number_in(entry, "ConfigCode");
}

/// The general counters that the entry lists, if any.
CounterSet listed_counters(const CorePmu& pmu, const TableEntry& entry) {
  // With hyper-threading off, older cores have eight counters instead of four.
  const bool has_eight = (pmu.counters & 0xf0) != 0;
  std::string_view list = has_eight ? field_of(entry, "CounterHTOff") : "";
  if (list.empty()) list = field_of(entry, "Counter");
  CounterSet counters = 0;
  for (const std::string_view item : split(list, ',')) {
    const auto counter = parse_unsigned(trim(item));
    if (counter && *counter < 32) counters |= CounterSet{1} << *counter;
  }
  return counters;
}

std::vector<Term> uncore_terms(const TableEntry& entry) {
  std::vector<Term> terms;
  const auto add = [&](std::string_view key, std::uint64_t value) {
    if (value != 0) terms.push_back({std::string{key}, std::to_string(value)});
  };
  if (is_fixed(entry)) return {{"event", "0xff"}};
  add("event", number_in(entry, "EventCode") | number_in(entry, "ExtSel") << 8);
  // If there is a port mask, UMaskExt only repeats it.
  const bool has_ports = number_in(entry, "PortMask") != 0 || number_in(entry, "FCMask") != 0;
  add("umask", number_in(entry, "UMask") | (has_ports ? 0 : number_in(entry, "UMaskExt") << 8));
  for (const TableField& known : table_fields) {
    if (!known.term.empty()) add(known.term, number_in(entry, known.field));
  }
  const std::string_view filter = field_of(entry, "Filter");
  if (equal_ignoring_case(filter, "Filter1"))
    add("config1", number_in(entry, "FILTER_VALUE") << 32);
  if (const auto more = parse_terms(filter); more && filter.find('=') != std::string_view::npos) {
    terms.insert(terms.end(), more->begin(), more->end());
  }
  return terms;
}

std::string pmu_of_unit(const TableEntry& entry) {
  std::string unit = lowercase(field_of(entry, "Unit"));
  for (const auto& [known, pmu] : unit_pmus) {
    if (unit == known) return std::string{pmu};
  }
  return unit;
}

}  // namespace

std::string_view field_of(const TableEntry& entry, std::string_view key) {
  const auto found = entry.find(key);
  return found == entry.end() ? std::string_view{} : found->second;
}

std::uint64_t number_in(const TableEntry& entry, std::string_view key) {
  const std::string_view text = field_of(entry, key);
  return parse_unsigned(trim(text.substr(0, text.find(',')))).value_or(0);
}

ScaleUnit scale_unit_of(const TableEntry& entry) {
  // Take the longest prefix that is a number.
  const std::string_view text = field_of(entry, "ScaleUnit");
  for (std::size_t end = std::min<std::size_t>(text.size(), 64); end > 0; --end) {
    if (const auto scale = parse_double(text.substr(0, end)))
      return {*scale, std::string{trim(text.substr(end))}};
  }
  return {.scale = text.empty() ? 1.0 : 0.0};
}

bool is_core_entry(const TableEntry& entry) {
  const std::string_view unit = field_of(entry, "Unit");
  return unit.empty() || unit == "cpu" || unit.starts_with("cpu_");
}

Encoding encode_core_entry(const Machine& machine, const CorePmu& pmu, const TableEntry& entry) {
  if (machine.vendor == Vendor::arm)
    return raw_encoding(machine, pmu,
                        number_in(entry, "EventCode") | number_in(entry, "ConfigCode"));
  Encoding encoding = raw_encoding(machine, pmu, x86_config(machine, entry));
  encoding.config1 = number_in(entry, "MSRValue");
  const CounterSet listed = listed_counters(pmu, entry) & pmu.counters;
  if (listed != 0 && (encoding.counters & general_counters) != 0) {
    encoding.counters = listed | (encoding.counters & ~general_counters);
  }
  return encoding;
}

Event encode_uncore_entry(const Machine& machine, const TableEntry& entry) {
  const std::string unit = pmu_of_unit(entry);
  if (equal_ignoring_case(field_of(entry, "CounterType"), "FREERUN")) {
    return {.unavailable = "Intel's tables give no code for a free-running counter"};
  }
  Event event;
  for (const Pmu& pmu : Pmu::matching(machine, unit)) event.encodings.push_back(pmu.blank());
  if (const auto applied = apply_terms(machine, event, uncore_terms(entry)); !applied)
    return {.unavailable = applied.error().cause};
  if (event.encodings.empty()) {
    event.unavailable = fmt::format("this machine has no {} PMU", unit);
    event.missing_pmu = MissingPmu::named;
  }
  ScaleUnit scaled = scale_unit_of(entry);
  event.scale = scaled.scale;
  event.unit = std::move(scaled.unit);
  return event;
}

}  // namespace perftally::events
