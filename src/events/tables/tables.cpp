#include "events/tables/tables.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/names/syntax.hpp"
#include "events/tables/table_files.hpp"

namespace perftally::events {
namespace {

constexpr std::size_t most_table_metrics = 10'000;

using Standards = std::map<std::string, TableEntry>;

std::string key_of(std::string_view name) {
  std::string key = lowercase(name);
  std::ranges::replace(key, ':', '.');
  return key;
}

Result<Standards> read_standards(const std::vector<std::string>& paths) {
  Standards standards;
  for (const std::string& path : paths) {
    auto records = read_entries(path);
    PERFTALLY_TRY(records);
    for (TableEntry& record : *records) {
      const char* name = record.contains("EventName") ? "EventName" : "MetricName";
      std::string key = key_of(field_of(record, name));
      standards.emplace(std::move(key), std::move(record));
    }
  }
  return standards;
}

/// Adds the fields that the entry inherits from its ArchStdEvent, and checks an event's fields.
Result<void> complete(TableEntry& record, const Standards& standards) {
  if (const std::string_view name = field_of(record, "ArchStdEvent"); !name.empty()) {
    const auto standard = standards.find(key_of(name));
    if (standard == standards.end()) {
      return malformed(fmt::format("no file defines the ArchStdEvent {}", quote(name)),
                       "keep the model's directory in its place below arch/arm64");
    }
    record.insert(standard->second.begin(), standard->second.end());
  }
  if (!field_of(record, "EventName").empty()) return check_event_entry(record);
  if (!record.contains("EventCode")) return {};
  return malformed(fmt::format("the event with the code {} has no EventName",
                               quote(field_of(record, "EventCode"))),
                   "give every event its name");
}

Result<void> in_file(const TableFile& file, const Result<void>& done) {
  if (done) return {};
  return malformed(fmt::format("{}: {}", file.path, done.error().cause), done.error().fix);
}

bool defines_metric(const TableEntry& record) {
  return record.contains("MetricExpr") || record.contains("Formula");
}

}  // namespace

bool applies_to(std::string_view wanted, const CorePmu& pmu) {
  if (wanted.empty() || wanted == "cpu" || wanted == pmu.name) return true;
  // On a hybrid model with only one type of core enabled, the PMU is named plain "cpu".
  return pmu.name == "cpu" && wanted == (pmu.atom ? "cpu_atom" : "cpu_core");
}

Result<std::vector<MetricEntry>> read_metric_entries(const Machine& machine,
                                                     const std::string& path) {
  auto files = find_table_files(machine, path);
  PERFTALLY_TRY(files);
  const auto standards = read_standards(files->standard);
  PERFTALLY_TRY(standards);
  files->metrics.insert(files->metrics.end(), files->events.begin(), files->events.end());
  std::vector<MetricEntry> entries;
  for (const TableFile& file : files->metrics) {
    auto records = read_entries(file.path);
    PERFTALLY_TRY(records);
    for (TableEntry& record : *records) {
      PERFTALLY_TRY(in_file(file, complete(record, *standards)));
      if (!defines_metric(record)) continue;
      PERFTALLY_TRY(in_file(file, check_scale_unit(record)));
      if (entries.size() == most_table_metrics) {
        return malformed(fmt::format("the tables in {} are beyond the limit of {} metrics", path,
                                     group_digits(most_table_metrics)),
                         "name the file that has the metrics you want");
      }
      const std::string_view unit = field_of(record, "Unit");
      std::string pmu = unit.starts_with("cpu_") ? std::string{unit} : file.pmu;
      entries.push_back({std::move(record), std::move(pmu)});
    }
  }
  return entries;
}

Result<EventTables> EventTables::load(const Machine& machine, const std::string& path) {
  const auto files = find_table_files(machine, path);
  PERFTALLY_TRY(files);
  const auto standards = read_standards(files->standard);
  PERFTALLY_TRY(standards);

  EventTables tables;
  bool has_metrics = !files->metrics.empty();
  for (const TableFile& file : files->events) {
    auto records = read_entries(file.path);
    PERFTALLY_TRY(records);
    for (TableEntry& record : *records) {
      PERFTALLY_TRY(in_file(file, complete(record, *standards)));
      const std::string key = key_of(field_of(record, "EventName"));
      has_metrics = has_metrics || defines_metric(record);
      if (key.empty()) continue;  // A metric, or a description of the counters.
      const std::string_view unit = field_of(record, "Unit");
      std::string pmu = unit.empty() ? file.pmu : std::string{unit};
      tables.entries_[key].push_back({std::move(record), std::move(pmu),
                                      static_cast<std::size_t>(&file - files->events.data())});
    }
  }
  if (tables.entries_.empty() && !has_metrics) {
    return malformed(fmt::format("the tables in {} define no events", path),
                     "give files whose entries have an EventName and an EventCode");
  }
  return tables;
}

/// Uses the first file that defines the event for this PMU.
void EventTables::add_encoding(Event& event, const Machine& machine, const CorePmu& pmu,
                               std::span<const Entry> entries) {
  const Entry* chosen = nullptr;
  for (const Entry& entry : entries) {
    if (!applies_to(entry.pmu, pmu)) continue;
    if (chosen != nullptr && (entry.file != chosen->file || entry.pmu != chosen->pmu)) continue;
    if (std::string reason = why_not_encodable(machine, entry.fields); !reason.empty())
      event.unavailable = std::move(reason);
    const Encoding encoding = encode_core_entry(machine, pmu, entry.fields);
    if (chosen == nullptr) {
      chosen = &entry;
      event.encodings.push_back(encoding);
    } else if (encoding.config != event.encodings.back().config ||
               encoding.config1 != event.encodings.back().config1) {
      event.unavailable = "its table has its EventName twice, with different encodings";
    }
  }
}

std::optional<Event> EventTables::find(const Machine& machine, std::string_view name) const {
  const auto found = entries_.find(key_of(name));
  if (found == entries_.end()) return std::nullopt;
  const std::vector<Entry>& entries = found->second;
  const TableEntry& first = entries.front().fields;

  const std::string canonical{field_of(first, "EventName")};
  if (!is_core_entry(first) || machine.core_pmus.empty()) {
    Event event{.unavailable = why_not_encodable(machine, first)};
    if (event.unavailable.empty() && !is_core_entry(first))
      event = encode_uncore_entry(machine, first);
    event.canonical = canonical;
    return event;
  }
  Event event{.canonical = canonical};
  for (const CorePmu& pmu : machine.core_pmus) add_encoding(event, machine, pmu, entries);
  if (!event.unavailable.empty()) {
    event.encodings.clear();
  } else if (event.encodings.empty()) {
    event.unavailable = "it is for a type of core that this machine lacks";
  }
  return event;
}

std::vector<Listing> EventTables::list() const {
  std::vector<Listing> all;
  for (const auto& [key, entries] : entries_) {
    const TableEntry& fields = entries.front().fields;
    std::string_view description = field_of(fields, "BriefDescription");
    if (description.empty()) description = field_of(fields, "PublicDescription");
    all.push_back({printable(field_of(fields, "EventName")), "table", printable(description)});
  }
  return all;
}

}  // namespace perftally::events
