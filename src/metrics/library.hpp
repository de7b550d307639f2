// Every metric of one CPU: the built-in top-down ones, and those of --event-dir.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "events/catalog.hpp"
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
  /// Those that can be asked for. On a hybrid CPU a name may be there for each type of core.
  [[nodiscard]] const std::vector<SharedDefinition>& definitions() const { return definitions_; }

  /// The metric that a formula for `pmu` means by `name`, or null.
  [[nodiscard]] SharedDefinition find(const std::string& pmu, std::string_view name) const;

 private:
  MetricLibrary(const events::Machine& machine, events::Catalog catalog)
      : machine_(&machine), catalog_(std::move(catalog)) {}
  /// The first of a name stays.
  void add(Definition definition, const std::string& pmu, bool is_listed);

  const events::Machine* machine_;
  events::Catalog catalog_;
  std::vector<SharedDefinition> definitions_;
  std::map<std::pair<std::string, std::string>, SharedDefinition> by_pmu_and_name_;
};

}  // namespace perftally::metrics
