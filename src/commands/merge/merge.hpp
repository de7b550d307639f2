// `perftally merge`: adds up saved results, and writes the sum as text or as a saved result.
#pragma once

#include "commands/merge/sums.hpp"

namespace perftally::tool {

struct MergedRegion {
  std::string name;
  std::uint64_t calls = 0;
  SummedSection inclusive;
  SummedSection exclusive;
};

struct MergedResult {
  std::vector<SourceRun> sources;  ///< A file that was itself merged contributes all its sources.
  int exit_status = 0;             ///< The exit status of the first source that failed.
  Spread elapsed;
  bool translated = false;  ///< The soft engine ran some source's command.
  bool attached = false;    ///< Some source counted a process that was already running.
  std::optional<std::set<std::string>> passed_variables;  ///< The union over all sources.
  SavedControls controls;
  std::optional<std::uint64_t> ranks;  ///< How many ranks the job had, if its launcher said so.
  std::uint64_t missing_ranks = 0;

  SummedSection total;
  std::map<std::string, SummedSection> cgroups;
  std::vector<MergedRegion> regions;
  std::vector<FunctionCounts> functions;
  std::vector<OnlyInRun> only_in_runs;   ///< Summed run by run, for the runs that all sources have.
  std::vector<Note> notes;               ///< To show: the merge's own, then some `source_notes`.
  std::vector<SourceNote> source_notes;  ///< All notes of the sources, kept for a later merge.
};

/// `paths` must not be empty. Only one file is in memory at a time.
Result<MergedResult> merge(std::span<const std::string> paths);

std::string as_text(const MergedResult& merged);
/// The text of a saved result, with everything that is needed to merge it again.
std::string saved_result(const MergedResult& merged);

}  // namespace perftally::tool
