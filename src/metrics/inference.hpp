// Metrics for counts that were read from a file. The events and the CPU are unknown then, so these
// functions infer them from the names and values of the counts.
#pragma once

#include <span>

#include "metrics/selection.hpp"

namespace perftally::metrics {

/// An Event for each count, with only the fields that metrics use. If `catalog` is given, raw codes
/// get their encodings too.
std::vector<events::Event> events_of(std::span<const Count> counts,
                                     const events::Catalog* catalog = nullptr);

/// The core PMUs that the counts name, if they come from a hybrid CPU. Otherwise empty.
std::vector<std::string> core_types_in(std::span<const Count> counts);

/// Like events_of(), but only the events of the PMU `core_type` get a name, without that prefix.
std::vector<events::Event> events_on(std::string_view core_type, std::span<const Count> counts);

/// select() for existing counts. Skylake's formulas use different events depending on #smt_on and
/// #core_wide. Unless `given` sets those, this picks the values that make the most metrics
/// computable. `defaults` has the lowest priority.
Result<Selection> select_for(std::span<const Count> counts, std::string_view names,
                             const MetricLibrary& library, const Constants& defaults = {},
                             const Constants& given = {});

/// The id of the CPU whose built-in top-down metrics best fit the counts, or empty if none fit.
/// Fails if several CPUs fit equally well and give different values.
Result<std::string> infer_cpu(std::span<const Count> counts);

/// The built-in top-down metrics of the CPU `id` that can be computed from the counts.
Selection topdown_for(std::span<const Count> counts, const std::string& id);

}  // namespace perftally::metrics
