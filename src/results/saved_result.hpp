// Reads the files that `--save` writes.
#pragma once

#include <map>

#include "launch/environment/parallel_job.hpp"
#include "os/cpu_list.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

constexpr std::uint64_t saved_format = 1;
/// Of an event or a unit in a file of counts.
constexpr std::size_t longest_name = 4096;

using Values = std::vector<std::optional<std::uint64_t>>;

/// The part of a run that a row is for. All is empty in a row of the whole.
struct SavedPosition {
  std::optional<std::string> cgroup;
  std::optional<std::uint64_t> tid;
  std::optional<std::uint64_t> interval_end_ns;
  std::optional<std::uint64_t> cpu;
  std::optional<std::string> core;
  std::optional<std::string> socket;

  friend bool operator==(const SavedPosition&, const SavedPosition&) = default;
};

struct SavedRow {
  Count count;
  std::vector<std::string> engines;      ///< By name, since a later version may have more.
  std::vector<std::string> other_flags;  ///< Those that this version does not know.
  SavedPosition position;
  Values runs;  ///< Under -r.

  // In a merged result: the sources that have this row's cgroup or region, and each one's value.
  std::vector<std::size_t> sources;
  Values values;
  std::string partial_reason;     ///< Why some of them, or of their parts, had none.
  bool lacks_only_ranks = false;  ///< It is partial, but only because ranks have no file.
};

struct SavedRegion {
  std::string name;
  std::uint64_t calls = 0;
  std::vector<SavedRow> counts;
  std::vector<SavedRow> exclusive;
};

/// One run of `stat`.
struct Source {
  std::string file;
  ResultOrigin origin;
  std::vector<std::string> command;
  MachineSummary machine;
  os::CpuList cpus;  ///< Those that it counted whole.
  int exit_status = 0;
  std::uint64_t elapsed_ns = 0;

  /// Empty for a job of one, such as a task of a Slurm array: all of those have rank 0.
  [[nodiscard]] std::optional<std::uint64_t> job_rank() const {
    return origin.ranks == 1U ? std::nullopt : origin.rank;
  }
};

struct SourceNote {
  std::string text;
  std::vector<std::size_t> sources;
};

/// Those of a result's controls whose value is a word.
using SavedControls = std::map<std::string, std::string>;

/// Empty if there is none of that name.
inline std::string control_of(const SavedControls& controls, const std::string& key) {
  const auto found = controls.find(key);
  return found != controls.end() ? found->second : "";
}

struct SavedResult {
  Source source;
  bool translated = false;
  bool attached = false;  ///< It is of -p or -t.
  SavedControls controls;
  std::optional<std::vector<std::string>> passed_variables;  ///< Under --repeatable.
  std::vector<SavedRow> total;                               ///< The whole run.
  std::vector<SavedRow> parts;  ///< By cgroup, thread, interval or place, if it was split.
  std::vector<SavedRegion> regions;
  std::vector<FunctionCounts> functions;
  std::vector<OnlyInRun> only_in_runs;
  std::vector<std::string> notes;

  // Only `merge` writes these.
  std::vector<Source> merged;
  std::vector<SourceNote> source_notes;
};

/// Any result of format 1. The error names the file, and the place in it.
Result<SavedResult> read_saved_result(const std::string& path);
/// The same, of a file that has been read.
Result<SavedResult> parse_saved_result(const std::string& path, std::string text);

/// For a file of which os::is_outdated holds.
Error outdated_result(const std::string& name);

}  // namespace perftally::tool
