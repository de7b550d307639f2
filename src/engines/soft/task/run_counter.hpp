// Counts a command that runs under the translator, by reading the command's ledger.
#pragma once

#include <memory>

#include "engines/run_counter.hpp"
#include "engines/soft/ledger/file.hpp"

namespace perftally::soft {

struct TaskOptions {
  bool inherit = true;
  bool per_thread = false;
  bool repeatable = false;
  bool by_function = false;
  std::string only_in;
  translator::Geometry geometry = translator::usual_geometry;
  int region_table = -1;  ///< A descriptor, for sandboxed processes that cannot reach the tool.
};

/// Each of `events` must have a tally_index().
Result<std::unique_ptr<RunCounter>> open_run_counter(LedgerFile file,
                                                     std::vector<events::Event> events,
                                                     const TaskOptions& options);

}  // namespace perftally::soft
