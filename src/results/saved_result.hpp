// Saved results: the JSON files that `stat --save` and `merge --save` write.
#pragma once

#include <map>

#include "launch/environment/parallel_job.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

constexpr std::uint64_t saved_format = 1;
/// The most bytes that the name of an event or a unit may have in a file of counts.
constexpr std::size_t longest_name = 4096;

/// Which part of a run a row covers. All members are empty in a row for the whole run.
struct SavedPosition {
  std::optional<std::string> cgroup;
  std::optional<std::uint64_t> tid;
  std::optional<std::uint64_t> interval_end_ns;
  std::optional<std::uint64_t> cpu;
  std::optional<std::string> core;
  std::optional<std::string> socket;

  friend bool operator==(const SavedPosition&, const SavedPosition&) = default;
};

/// One count in a file.
struct SavedRow {
  Count count;
  std::vector<std::string> engines;      ///< By name, since a later version may have more engines.
  std::vector<std::string> other_flags;  ///< The flags that this version does not know.
  SavedPosition position;
  OptionalValues runs;        ///< With -r: the value in each run.
  bool counting_off = false;  ///< There is no value because counting was off; no work was missed.

  // The rest is set only in a merged result.
  std::vector<std::size_t> sources;  ///< The runs that have this row's cgroup or region.
  OptionalValues values;             ///< The value that each of `sources` gave.
  std::string partial_reason;        ///< Why some sources, or parts of them, gave no value.
  bool lacks_only_ranks = false;     ///< The row is partial only because some ranks have no file.
};

struct SavedRegion {
  std::string name;
  std::uint64_t calls = 0;
  std::vector<SavedRow> counts;
  std::vector<SavedRow> exclusive;
};

/// The run of `stat` that a file's counts come from. A merged result has several.
struct SourceRun {
  std::string file;
  ResultOrigin origin;
  std::vector<std::string> command;
  MachineSummary machine;
  os::CpuList cpus;  ///< The CPUs that it counted, in the system-wide modes.
  int exit_status = 0;
  std::uint64_t elapsed_ns = 0;

  /// Empty for a job with a single rank, such as a task of a Slurm array: those all have rank 0.
  [[nodiscard]] std::optional<std::uint64_t> job_rank() const {
    return origin.ranks == 1U ? std::nullopt : origin.rank;
  }
};

/// A note in a merged result, with the indices of the source runs that had it.
struct SourceNote {
  Note note;
  std::vector<std::size_t> sources;
};

/// The controls that are saved as strings, by their JSON keys. See Controls::words().
using SavedControls = std::map<std::string, std::string>;

/// The value of a control, or an empty string if there is none with that key.
inline std::string control_of(const SavedControls& controls, const std::string& key) {
  const auto found = controls.find(key);
  return found != controls.end() ? found->second : "";
}

struct SavedResult {
  SourceRun source;
  bool translated = false;  ///< The soft engine ran the command.
  bool attached = false;    ///< It counted running processes or threads, with -p or -t.
  SavedControls controls;
  std::optional<std::vector<std::string>> passed_variables;  ///< With --repeatable.
  std::vector<SavedRow> total;                               ///< The whole run.
  std::vector<SavedRow> parts;  ///< By cgroup, thread, interval or place, if the run was split.
  std::vector<SavedRegion> regions;
  std::vector<FunctionCounts> functions;
  std::vector<OnlyInRun> only_in_runs;
  std::vector<Note> notes;

  // Only `merge` writes these.
  std::vector<SourceRun> merged;
  std::vector<SourceNote> source_notes;
};

/// The text of the file for `result`. `origin` says which rank of a parallel job it is from.
std::string saved_result(const RunResult& result, const ResultOrigin& origin = {});

/// Reads any result of format 1. An error names the file and the JSON key that is wrong.
Result<SavedResult> read_saved_result(const std::string& path);
/// Like read_saved_result(), for a file whose text is already in memory.
Result<SavedResult> parse_saved_result(const std::string& path, std::string text);

/// The error for a file that a later run failed to replace. See os::is_outdated().
Error outdated_result(const std::string& name);

}  // namespace perftally::tool
