// Counts a launched command under the translator, by reading the ledger that it counts in.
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
  int region_table = -1;  ///< Its descriptor, for processes that a sandbox hides the tool from.
};

/// Each of `events` must have a tally_index().
Result<std::unique_ptr<RunCounter>> open_run_counter(LedgerFile file,
                                                     std::vector<events::Event> events,
                                                     const TaskOptions& options);

}  // namespace perftally::soft
