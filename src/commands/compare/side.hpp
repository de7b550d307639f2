// One of the things that are compared, and all that was counted of it.
#pragma once

#include <map>
#include <set>
#include <unordered_map>

#include "commands/compare/function_totals.hpp"
#include "commands/compare/options.hpp"
#include "results/saved_result.hpp"

namespace perftally::tool {

/// One quantity's value in each run.
struct RunSeries {
  Quantity quantity;
  EventLabel label;
  std::string engine;
  Status status = Status::exact;  ///< The weakest of the runs.
  Flags flags;
  std::vector<std::uint64_t> values;  ///< Empty if any run had none.
  std::string reason;                 ///< Why it is empty.
  bool hides_noise = false;           ///< Its one value is a mean of runs that differed.
  bool native = false;                ///< It is from the native runs that follow the counted ones.

  /// Whether a single value may be taken at its word.
  [[nodiscard]] bool is_deterministic() const {
    return (status == Status::exact || status == Status::modelled) && !hides_noise;
  }
};

struct Side {
  std::string operand;
  bool saved = false;
  bool outdated = false;  ///< A later run failed to replace its file.
  std::vector<std::string> command;
  std::string directory;  ///< Empty: our own.
  std::string prepare;
  std::string cleanup;

  MachineSummary machine;
  SavedControls controls;
  std::optional<std::vector<std::string>> passed_variables;
  bool repeatable = true;
  bool translated = false;
  bool whole_cpus = false;
  bool attached = false;           ///< It counted processes that already ran.
  std::size_t merged = 1;          ///< How many results it is the sum of.
  std::uint64_t region_calls = 0;  ///< Of all named regions, in one run.
  std::uint64_t native_region_calls = 0;
  std::size_t runs = 0;
  std::size_t native_runs = 0;
  std::size_t timed_runs = 0;  ///< The native ones, under --time.
  /// The kernel's events. Beside the translator they would count its work too.
  std::set<std::string> native_events;
  /// Each quantity's value in the very first run, be that a warm-up.
  std::unordered_map<Quantity, std::uint64_t, QuantityHash> first_run;
  std::vector<RunSeries> series;
  std::unordered_map<Quantity, std::size_t, QuantityHash> index;  ///< Into `series`.
  /// By event, summed over `profiled_runs`.
  std::map<std::string, FunctionTotals> functions;
  std::size_t profiled_runs = 0;
  std::vector<OnlyInRun> only_in_runs;
  std::vector<std::string> notes;

  static Result<Side> load(const std::string& path);
  /// Finds the `native_events`, which add_run() then leaves to add_native_run().
  void set_native_events(const RunResult& result);
  void set_first_run(const RunResult& result, bool native);
  void add_run(const RunResult& result);
  void add_native_run(const RunResult& result, bool timed);

  [[nodiscard]] const RunSeries* find(const Quantity& quantity) const;
  /// Saved by a version that did not record where the output went. Its docs advised /dev/null.
  [[nodiscard]] bool predates_output_control() const {
    return saved && !controls.contains("output");
  }
  /// How many calls of named regions add the library's work to this total.
  [[nodiscard]] std::uint64_t region_calls_in(const RunSeries& total) const;
  [[nodiscard]] OutputStreams streams() const;
  /// Whether a value or two say too little: it is a counter's, or the warm-up gave another.
  [[nodiscard]] bool may_vary(const RunSeries& own) const;
  /// "./app", or "./app in old".
  [[nodiscard]] std::string name() const;
};

}  // namespace perftally::tool
