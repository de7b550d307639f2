// `perftally merge`, less its flags and its output.
#pragma once

#include "commands/merge/sums.hpp"

namespace perftally::tool {

struct MergedRegion {
  std::string name;
  std::uint64_t calls = 0;
  Sums inclusive;
  Sums exclusive;
};

struct Merged {
  std::vector<Source> sources;
  int exit_status = 0;  ///< Of the first source that failed.
  Spread elapsed;
  bool translated = false;
  bool attached = false;  ///< Some source counted a process that was already running.
  std::optional<std::set<std::string>> passed_variables;  ///< By any source.
  std::map<std::string, std::string> controls;            ///< Those that all sources share.
  std::optional<std::uint64_t> ranks;                     ///< How many the job had.
  std::uint64_t missing_ranks = 0;

  Sums total;
  std::map<std::string, Sums> cgroups;
  std::vector<MergedRegion> regions;
  std::vector<FunctionCounts> functions;
  std::vector<OnlyInRun> only_in_runs;  ///< Summed run by run, as far as all sources have them.
  std::vector<std::string> notes;       ///< Ours, and then some of the sources'.
  std::vector<SourceNote> source_notes;
};

/// `paths` is not empty. One file is in memory at a time.
Result<Merged> merge(std::span<const std::string> paths);

}  // namespace perftally::tool
