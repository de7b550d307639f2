// A side of a comparison is the baseline or a candidate: either a command or a saved result.
//
// A command runs in up to two phases. The main runs use the chosen engine. Native runs follow for
// --time and for kernel events, which would otherwise include the translator's work.
#pragma once

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "commands/compare/options.hpp"
#include "results/saved_result.hpp"

namespace perftally::tool {

/// One quantity's value in each run of a side.
struct RunSeries {
  Quantity quantity;
  EventLabel label;
  std::string engine;
  Status status = Status::exact;  ///< The weakest status of any run.
  Flags flags;
  std::vector<std::uint64_t> values;  ///< Empty if any run had no value.
  std::string reason;                 ///< Why `values` is empty.
  bool only_mean_saved = false;       ///< The single value is the mean of runs that differed.
  bool native = false;                ///< The values come from the native runs.

  /// Whether another run should give the same value, so that a single value is enough.
  [[nodiscard]] bool is_deterministic() const {
    return (status == Status::exact || status == Status::modelled) && !only_mean_saved;
  }
};

/// One event's count in one function, summed over the runs of a side.
struct FunctionTotal {
  FunctionTotal(std::string its_name, std::string its_module, double its_sum)
      : name{std::move(its_name)},
        module{std::move(its_module)},
        sum{its_sum},
        hash{31 * std::hash<std::string>{}(name) + std::hash<std::string>{}(module)} {}

  /// The sort key. The hash comes first, so that sorting seldom has to compare the strings.
  [[nodiscard]] auto key() const { return std::tie(hash, name, module); }

  std::string name;
  std::string module;
  double sum;
  std::size_t hash;
};

/// A sorted vector: a hash table of a large program's functions would miss the cache at each step.
using FunctionTotals = std::vector<FunctionTotal>;

/// Sorts by key, and adds up the entries that belong to the same function.
inline void add_up(FunctionTotals& totals) {
  std::ranges::sort(totals, {}, &FunctionTotal::key);
  auto end = totals.begin();
  for (FunctionTotal& total : totals) {
    if (end != totals.begin() && end[-1].key() == total.key()) {
      end[-1].sum += total.sum;
    } else {
      std::swap(*end++, total);
    }
  }
  totals.erase(end, totals.end());
}

struct Side {
  std::string operand;  ///< As given on the command line.
  bool saved = false;
  bool outdated = false;  ///< A later run failed to replace the saved file.
  std::vector<std::string> command;
  std::string directory;  ///< From --cwd. Empty for the current directory.
  std::string prepare;
  std::string cleanup;

  MachineSummary machine;
  SavedControls controls;
  std::optional<std::vector<std::string>> passed_variables;
  bool repeatable = true;
  bool translated = false;         ///< The soft engine ran the main runs.
  bool whole_cpus = false;         ///< Whole CPUs were counted.
  bool attached = false;           ///< Processes that were already running were counted.
  std::size_t merged = 1;          ///< The number of results that `merge` added up for this side.
  std::uint64_t region_calls = 0;  ///< Calls of all named regions in one main run.
  std::uint64_t native_region_calls = 0;
  std::size_t runs = 0;
  std::size_t native_runs = 0;
  std::size_t timed_runs = 0;           ///< Equal to `native_runs` with --time, and else 0.
  std::set<std::string> native_events;  ///< The events that are taken from the native runs.
  /// Each quantity's value in the very first run, even if that was a warm-up.
  std::unordered_map<Quantity, std::uint64_t, QuantityHash> first_run;
  std::vector<RunSeries> series;
  std::unordered_map<Quantity, std::size_t, QuantityHash> index;  ///< Into `series`.
  std::map<std::string, FunctionTotals> functions;  ///< By event, summed over `profiled_runs`.
  std::size_t profiled_runs = 0;                    ///< The runs that had counts by function.
  std::vector<OnlyInRun> only_in_runs;
  std::vector<Note> notes;

  static Result<Side> load(const std::string& path);
  /// Sets `native_events` from a main run. add_run() then skips those events.
  void set_native_events(const RunResult& result);
  void set_first_run(const RunResult& result, bool native);
  void add_run(const RunResult& result);
  void add_native_run(const RunResult& result, bool timed);

  [[nodiscard]] const RunSeries* find(const Quantity& quantity) const;
  /// The first note of that kind, or null.
  [[nodiscard]] const Note* find_note(NoteKind kind) const;
  /// Whether the side was saved by a version that did not yet record where the command's output
  /// went. That version's docs advised sending it to /dev/null.
  [[nodiscard]] bool is_old_file() const { return saved && !controls.contains("output"); }
  /// How many calls of named regions added the library's own work to `total`.
  [[nodiscard]] std::uint64_t region_calls_in(const RunSeries& total) const;
  /// Where the command's standard output and standard error went.
  [[nodiscard]] OutputStreams streams() const;
  /// Whether more runs might change `own`: it is not deterministic, or its warm-up differed.
  [[nodiscard]] bool may_vary(const RunSeries& own) const;
  /// "./app", or "./app in old".
  [[nodiscard]] std::string name() const;
};

}  // namespace perftally::tool
