// Metrics for counts that were taken elsewhere, with what the counts say of where that was.
#pragma once

#include <span>

#include "metrics/selection.hpp"

namespace perftally::tool {

/// As much of each count's event as metrics go by. `catalog` is for the names that are raw.
std::vector<events::Event> events_of(std::span<const Count> counts,
                                     const events::Catalog* catalog = nullptr);

/// The PMUs of the types of core that the counts name, if they are from a hybrid CPU.
std::vector<std::string> core_types_in(std::span<const Count> counts);

/// Like `events_of`, but only those of one type of core, and as if there were no other.
std::vector<events::Event> events_on(std::string_view core_type, std::span<const Count> counts);

/// Skylake's formulas use other events with SMT on, and for whole cores. So unless `given` has
/// those constants, they take the values under which the counts are of most use.
Result<metrics::Selection> select_for(std::span<const Count> counts, std::string_view names,
                                      const metrics::MetricLibrary& library,
                                      const metrics::Constants& defaults = {},
                                      const metrics::Constants& given = {});

/// The id of the CPU whose built-in top-down metrics fit the counts best; empty if none's do.
/// Fails if several fit alike and give different figures.
Result<std::string> infer_cpu(std::span<const Count> counts);

/// The built-in top-down metrics that the counts suffice for, on the CPU of `id`.
metrics::Selection topdown_for(std::span<const Count> counts, const std::string& id);

}  // namespace perftally::tool
