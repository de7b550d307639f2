#include "metrics/library.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_ids.hpp"

namespace perftally::metrics {

Result<MetricLibrary> MetricLibrary::open(const events::Machine& machine,
                                          const std::string& event_dir) {
  auto catalog = events::Catalog::open(machine, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);
  std::vector<Definition> tables;
  if (!event_dir.empty()) {
    const auto entries = events::read_metric_entries(machine, event_dir);
    PERFTALLY_TRY(entries);
    tables = table_definitions(*entries);
    std::erase_if(tables, [](const Definition& one) { return one.name.empty(); });
    // Linux's tables are alphabetical, so put the top two levels in pipeline order.
    std::ranges::stable_sort(tables, {}, [](const Definition& one) {
      return one.level == 1 || one.level == 2 ? topdown_rank(one.name) : SIZE_MAX;
    });
  }

  MetricLibrary library{machine, std::move(*catalog)};
  for (const events::CorePmu& core : events::core_types(machine)) {
    const std::string pmu = machine.hybrid() ? core.name : "";
    // Do not mix built-in levels with a tree from the tables.
    const bool tables_have_tree = std::ranges::any_of(tables, [&](const Definition& one) {
      return one.level == 1 && events::applies_to(one.pmu, core);
    });
    for (Definition& one : topdown_definitions(tables_have_tree ? "" : core.microarchitecture)) {
      const bool is_listed = one.level > 0;
      library.add(std::move(one), pmu, is_listed);
    }
    for (const Definition& one : tables) {
      if (events::applies_to(one.pmu, core)) library.add(one, one.pmu.empty() ? "" : pmu, true);
    }
  }
  return library;
}

void MetricLibrary::add(Definition definition, const std::string& pmu, bool is_listed) {
  SharedDefinition& entry = by_pmu_and_name_[{pmu, lowercase(definition.name)}];
  if (entry) return;
  definition.pmu = pmu;
  entry = std::make_shared<const Definition>(std::move(definition));
  if (is_listed) definitions_.push_back(entry);
}

SharedDefinition MetricLibrary::find(const std::string& pmu, std::string_view name) const {
  auto found = by_pmu_and_name_.find({pmu, lowercase(name)});
  if (found == by_pmu_and_name_.end()) found = by_pmu_and_name_.find({"", lowercase(name)});
  return found == by_pmu_and_name_.end() ? nullptr : found->second;
}

}  // namespace perftally::metrics
