// All the CPU-specific metrics of one machine: the built-in top-down metrics, and the metrics in
// the tables of --event-dir.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "events/tables/tables.hpp"
#include "metrics/metric.hpp"

namespace perftally::metrics {

using SharedDefinition = std::shared_ptr<const Definition>;

class MetricLibrary {
 public:
  /// `machine` must outlive the library.
  static Result<MetricLibrary> open(const events::Machine& machine,
                                    const std::string& event_dir = {});

  [[nodiscard]] const events::Machine& machine() const { return *machine_; }
  [[nodiscard]] const events::Catalog& catalog() const { return catalog_; }
  /// The metrics that -M can select. On a hybrid CPU, a name may appear once for each type of core.
  [[nodiscard]] const std::vector<SharedDefinition>& definitions() const { return definitions_; }

  /// The metric that `name` refers to in a formula for `pmu`, or null.
  [[nodiscard]] SharedDefinition find(const std::string& pmu, std::string_view name) const;

 private:
  MetricLibrary(const events::Machine& machine, events::Catalog catalog)
      : machine_(&machine), catalog_(std::move(catalog)) {}
  /// Does nothing if the PMU already has a metric of that name.
  void add(Definition definition, const std::string& pmu, bool is_listed);

  const events::Machine* machine_;
  events::Catalog catalog_;
  std::vector<SharedDefinition> definitions_;
  std::map<std::pair<std::string, std::string>, SharedDefinition> by_pmu_and_name_;
};

/// Converts table entries, in perf's format or in Intel's, to definitions in perf's language.
std::vector<Definition> table_definitions(std::span<const events::MetricEntry> entries);

/// The built-in metrics of one microarchitecture. Those of level 0 are helper terms for the others.
std::vector<Definition> topdown_definitions(std::string_view microarchitecture);

/// The first built-in metric of that name, on any microarchitecture.
std::optional<Definition> any_topdown_definition(std::string_view name);

/// A sort key that puts siblings in pipeline order, and unknown names last.
std::size_t topdown_rank(std::string_view name);

/// Whether the event only makes a small correction to top-down levels 1 and 2, which can therefore
/// be computed without it. `key` is an EventName::key.
bool is_correction(std::string_view key);

}  // namespace perftally::metrics
