// The events and metrics that --event-dir adds, from Intel's or Linux's JSON tables.
#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "events/catalog.hpp"
#include "events/tables/table_entry.hpp"

namespace perftally::events {

/// An entry that defines a metric, in perf's format or in Intel's.
struct MetricEntry {
  TableEntry fields;
  std::string pmu;  ///< See TableFile::pmu.
};

/// Reads the metric definitions at `path`. Only -M needs them, so EventTables skips them.
Result<std::vector<MetricEntry>> read_metric_entries(const Machine& machine,
                                                     const std::string& path);

/// Whether an entry that names the PMU `wanted` applies to `pmu`.
bool applies_to(std::string_view wanted, const CorePmu& pmu);

class EventTables {
 public:
  static Result<EventTables> load(const Machine& machine, const std::string& path);

  /// A colon in `name` stands for a dot, so that libpfm's spelling works too.
  [[nodiscard]] std::optional<Event> find(const Machine& machine, std::string_view name) const;
  [[nodiscard]] std::vector<Listing> list() const;

 private:
  struct Entry {
    TableEntry fields;
    std::string pmu;  ///< See TableFile::pmu.
    std::size_t file = 0;
  };

  static void add_encoding(Event& event, const Machine& machine, const CorePmu& pmu,
                           std::span<const Entry> entries);

  /// By lower-case name. On a hybrid CPU, a name has an entry for each type of core.
  std::map<std::string, std::vector<Entry>> entries_;
};

}  // namespace perftally::events
