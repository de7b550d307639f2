// The table of counts that both `perftally stat` and the library print.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "metrics/metric.hpp"

namespace perftally {

struct CountTableOptions {
  std::optional<double> per;  ///< Adds a column with each count divided by this number.
  /// An additional column after the values: empty, or one cell for each count.
  std::span<const std::string> extra;
  std::string_view indent = "  ";
  bool with_reasons = true;  ///< Says why a count has no value.
  bool breaks_rows = false;  ///< A name too long to fit beside its figures gets its own line.
};

std::string format_counts(std::span<const Count> counts, std::span<const metrics::Metric> metrics,
                          const CountTableOptions& options = {});

/// "1,234", "~1,234" for an estimate, "0.52 msec", or "-".
std::string format_value(const Count& count);

/// "~" for a value that is scaled or modelled, otherwise "".
const char* estimate_mark(Status status);

}  // namespace perftally
