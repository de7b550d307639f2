// `perftally stat -x`: perf's fields, quoted as RFC 4180 asks.
#pragma once

#include "results/views/rows.hpp"

namespace perftally::tool {

/// The columns follow from the flags alone, so every line of a run has the same ones.
struct CsvFormat {
  std::string separator = ",";
  bool interval = false;
  bool thread = false;
  bool spread = false;
  std::optional<double> per;
  Grouping grouping = Grouping::all;
  bool cgroup = false;
};

std::string csv(std::span<const Row> rows, const CsvFormat& format);

}  // namespace perftally::tool
