// Reads the JSON of an event table into flat entries, and catches misspelled keys.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/json.hpp"
#include "base/text.hpp"
#include "events/names/suggest.hpp"
#include "events/names/syntax.hpp"
#include "events/tables/table_entry.hpp"
#include "os/files/file_tree.hpp"
#include "os/process_wide.hpp"

namespace perftally::events {
namespace {

struct TableKey {
  /// Essential keys change what is counted or computed. Informative keys are read, but do not.
  enum class Role { essential, informative, ignored, unknown };

  std::string_view name;  ///< As the vendors spell it. Empty for an unknown key.
  Role role = Role::unknown;
};

// The keys of intel/perfmon and of Linux's pmu-events, separated by spaces.
constexpr std::string_view essential_keys =
    "EventName ArchStdEvent Unit EventCode ExtSel UMask UMaskExt EdgeDetect AnyThread Invert "
    "CounterMask Equal MSRValue ConfigCode PortMask FCMask EnAllCores EnAllSlices SliceId "
    "ThreadMask RdWrMask Filter FILTER_VALUE ScaleUnit MetricName MetricExpr MetricThreshold "
    "Formula";
constexpr std::string_view informative_keys =
    "BriefDescription PublicDescription Counter CounterHTOff CounterType MetricGroup "
    "MetricConstraint Category ParentCategory LegacyName Level UnitOfMeasure Events Constants "
    "Threshold Metrics";
constexpr std::string_view ignored_keys =
    "AggregationMode BaseFormula CollectPEBSRecord Compat CountDomain CountersNumFixed "
    "CountersNumGeneric Data_LA DefaultMetricgroupName DefaultShowEvents Deprecated ELLC Errata "
    "EventStatus Experimental Internal L1_Hit_Indication LocateWith MetricgroupNoGroup MSRIndex "
    "Offcore Offmodule PDIR_COUNTER PDISTCounter PEBS PEBScounters PerPkg Precise PRECISE_STORE "
    "ProgrammingRestriction ResolutionLevels RetirementLatencyMax RetirementLatencyMean "
    "RetirementLatencyMin SampleAfterValue Speculative TakenAlone";

/// What perf's event syntax calls some of the fields.
constexpr std::pair<std::string_view, std::string_view> perf_terms[] = {
    {"event", "EventCode"}, {"config", "ConfigCode"},   {"cmask", "CounterMask"},
    {"inv", "Invert"},      {"edge", "EdgeDetect"},     {"any", "AnyThread"},
    {"umask2", "UMaskExt"}, {"offcorersp", "MSRValue"}, {"scale", "ScaleUnit"}};

std::string folded_key(std::string_view key) {
  std::string folded = lowercase(key);
  std::erase_if(folded, [](char c) { return c == ' ' || c == '_' || c == '-'; });
  return folded;
}

std::vector<TableKey> known_keys() {
  using enum TableKey::Role;
  std::vector<TableKey> keys;
  for (const auto& [role, names] : {std::pair{essential, essential_keys},
                                    {informative, informative_keys},
                                    {ignored, ignored_keys}}) {
    for (const std::string_view name : split(names, ' ')) keys.push_back({name, role});
  }
  return keys;
}

/// Ignores letter case, spaces, `_` and `-`.
TableKey find_key(std::string_view written) {
  const os::ProcessWide<std::vector<TableKey>> keys;
  if (keys->empty()) *keys = known_keys();
  // A vendor's table has some 100,000 keys, nearly all spelled exactly, so try that first.
  auto found = std::ranges::find(*keys, written, &TableKey::name);
  if (found != keys->end()) return *found;
  found = std::ranges::find(*keys, folded_key(written),
                            [](const TableKey& key) { return folded_key(key.name); });
  return found != keys->end() ? *found : TableKey{};
}

/// The essential keys that an unknown key resembles.
std::vector<std::string> similar_keys(std::string_view written) {
  const std::string folded = folded_key(written);
  for (const auto& [term, key] : perf_terms) {
    if (folded == term) return {std::string{key}};
  }
  std::vector<std::string> near;
  for (const std::string_view name : split(essential_keys, ' ')) {
    // Stricter than suggest(), which would offer "EventName" for "Name".
    if (is_misspelling(folded, folded_key(name), name.size() < 8 ? 1 : 2)) near.emplace_back(name);
  }
  return near;
}

constexpr std::size_t largest_table = std::size_t{64} << 20;

constexpr const char* restore_table = "restore the file from the vendor's or the kernel's tables";

/// The member whose key is `name` in any letter case.
JsonNode member_named(const JsonNode& object, std::string_view name) {
  std::string_view written = name;
  object.each_member([&](std::string_view key, const JsonNode&) {
    if (equal_ignoring_case(key, name)) written = key;
  });
  return object[written];
}

std::string scalar_text(const JsonNode& value) {
  if (value.is(JsonKind::boolean)) return value.boolean() ? "1" : "0";
  if (value.is(JsonKind::whole)) return std::to_string(value.whole());
  // From 2^53 on, the parser has rounded the number, so it must not look like an integer.
  if (value.is(JsonKind::real))
    return value.number() < 0x1p53 ? fmt::format("{}", value.number())
                                   : fmt::format("{:e}", value.number());
  return std::string{trim(value.view())};
}

void add_aliases(TableEntry& fields, std::string_view prefix, const JsonNode& list) {
  list.each_item([&](const JsonNode& item) {
    const JsonNode name = member_named(item, "Name");
    fields[fmt::format("{}.{}", prefix, member_named(item, "Alias").view())] =
        scalar_text(name ? name : member_named(item, "Value"));
  });
}

/// An unknown key with a number may be a new field of the encoding. Remember the key, so that only
/// this event is refused and not the whole table.
void add_unknown_key(TableEntry& fields, std::string_view key, const JsonNode& value) {
  if (const auto similar = similar_keys(key); !similar.empty())
    throw Exception{malformed("has the unknown key " + quote(key),
                              "did you mean " + join(similar, " or ") + '?')};
  if (!value || value.is(JsonKind::list) || value.is(JsonKind::object)) return;
  if (parse_unsigned(scalar_text(value)).value_or(0) != 0)
    fields.emplace(unknown_key_field, quote(key));
}

void add_member(TableEntry& fields, std::string_view written, const JsonNode& value) {
  const auto [key, role] = find_key(written);
  if (role == TableKey::Role::unknown) return add_unknown_key(fields, written, value);
  if (role == TableKey::Role::ignored || (!value && role != TableKey::Role::essential)) return;
  if (key == "Events" || key == "Constants") return add_aliases(fields, key, value);
  const bool is_intels_threshold = key == "Threshold" && value.is(JsonKind::object);
  if (is_intels_threshold) add_aliases(fields, key, member_named(value, "ThresholdMetrics"));
  const JsonNode scalar = is_intels_threshold ? member_named(value, "Formula") : value;
  if (is_intels_threshold && !scalar) return;

  std::string text = scalar_text(scalar);
  if (key == "Unit" && lowercase(text).starts_with("cpu")) text = lowercase(text);
  const auto [field, is_new] = fields.emplace(key, text);
  if (!is_new && role == TableKey::Role::essential && field->second != text) {
    throw Exception{malformed(
        fmt::format("has {} twice, as {} and as {}", key, quote(field->second), quote(text)),
        "keep one of them")};
  }
}

Result<std::vector<TableEntry>> entries_in(const std::string& path, const JsonNode& root) {
  const auto list_of_entries = [&] {
    if (!root.is(JsonKind::object)) return root;
    const JsonNode metrics = member_named(root, "Metrics");
    return metrics ? metrics : member_named(root, "Events");
  };
  std::vector<TableEntry> all;
  std::size_t number = 0;
  try {
    const JsonNode entries = list_of_entries();
    if (!entries.is(JsonKind::list))
      return malformed(path + " is not an event table: it holds no array of events", restore_table);
    entries.each_item([&](const JsonNode& entry) {
      ++number;
      entry.expect(entry.is(JsonKind::object), "an object");
      TableEntry fields;
      entry.each_member(std::bind_front(add_member, std::ref(fields)));
      if (!fields.empty()) all.push_back(std::move(fields));
    });
  } catch (const WrongJson& wrong) {
    return malformed(fmt::format("{}, entry {}: {}", path, number, printable(wrong.what())),
                     restore_table);
  } catch (const Exception& failure) {
    return malformed(fmt::format("{}, entry {} {}", path, number, failure.error().cause),
                     failure.error().fix);
  }
  return all;
}

}  // namespace

Result<std::vector<TableEntry>> read_entries(const std::string& path) {
  const auto text = os::read_text(path, largest_table);
  PERFTALLY_TRY(text);
  const auto document = JsonDocument::parse(*text);
  if (!document) return malformed(path + ' ' + document.error().cause, restore_table);
  return entries_in(path, document->root());
}

}  // namespace perftally::events
