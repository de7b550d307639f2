// Finds a machine's files among Intel's perfmon tables or Linux's pmu-events tables.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

struct TableFile {
  std::string path;
  /// The core PMU or the type of core ("cpu_atom") that its events are for. Empty: all.
  std::string pmu;
};

struct TableFiles {
  std::vector<TableFile> events;
  std::vector<TableFile> metrics;  ///< Files of metrics alone. Those of events may have some too.
  std::vector<std::string> standard;  ///< Where ArchStdEvent looks.
};

/// `path` is the root of either layout, any directory on the way to a model's, or one file.
Result<TableFiles> find_table_files(const Machine& machine, const std::string& path);

/// Whether `pattern`, a POSIX regular expression, matches the id with or without its stepping.
bool matches_x86(const std::string& pattern, const X86Id& id);

}  // namespace perftally::events
