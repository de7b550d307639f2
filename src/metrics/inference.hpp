// Computes metrics for counts that were read from a file. The file does not describe the events or
// the CPU, so these functions infer both from the names and values of the counts.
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

/// Like events_of(), but only the events of the PMU `core_type` are named, without the PMU prefix.
std::vector<events::Event> events_on(std::string_view core_type, std::span<const Count> counts);

/// Like select(), for counts that already exist. Skylake's formulas use different events depending
/// on #smt_on and #core_wide. Unless `given` sets those constants, this picks the values that make
/// the most metrics computable. `defaults` supplies the constants that are still unset.
Result<Selection> select_for(std::span<const Count> counts, std::string_view names,
                             const MetricLibrary& library, const Constants& defaults = {},
                             const Constants& given = {});

/// The id of the CPU whose built-in top-down metrics best fit the counts, or empty if none fit.
/// Fails if several CPUs fit equally well and give different values.
Result<std::string> infer_cpu(std::span<const Count> counts);

/// The built-in top-down metrics of the CPU `id` that can be computed from the counts.
Selection topdown_for(std::span<const Count> counts, const std::string& id);

}  // namespace perftally::metrics
