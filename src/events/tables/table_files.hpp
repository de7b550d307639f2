// Finds the JSON files for a machine's CPU in a copy of Intel's perfmon tables or of Linux's
// pmu-events tables.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "events/machine/machine.hpp"

namespace perftally::events {

struct TableFile {
  std::string path;
  /// The core PMU that the file is for, such as "cpu_atom". Empty if it applies to every PMU.
  std::string pmu;
};

struct TableFiles {
  std::vector<TableFile> events;
  std::vector<TableFile> metrics;     ///< Files with only metrics. Event files may have some too.
  std::vector<std::string> standard;  ///< Arm: the files that ArchStdEvent fields refer to.
};

/// `path` may be the root of either set of tables, a directory within it, or a single file.
Result<TableFiles> find_table_files(const Machine& machine, const std::string& path);

/// Whether `pattern`, a POSIX regular expression, matches the id with or without its stepping.
bool matches_x86(const std::string& pattern, const X86Id& id);

}  // namespace perftally::events
