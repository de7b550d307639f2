// The result of `perftally stat`, which every renderer starts from.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

#include "launch/environment/fixed_environment.hpp"
#include "launch/environment/streams.hpp"
#include "metrics/metric.hpp"
#include "results/function_counts.hpp"
#include "results/only_in_run.hpp"
#include "results/places.hpp"

namespace perftally::tool {

/// What follows a process's name in the note about it.
constexpr std::string_view left_running_note =
    "still ran when the command ended, and the rest of its work is not counted";
constexpr const char* timeout_note = "--timeout ended the command";

struct ThreadName {
  pid_t id = 0;
  std::string name;
};

/// One count for each event, of the whole target or of a part of it.
struct ResultSection {
  std::optional<ThreadName> thread;
  std::optional<std::uint64_t> interval_end_ns;
  std::vector<Count> counts;
  std::vector<metrics::Metric> metrics;
  /// Under -r: for each count, its value in each run.
  std::vector<std::vector<std::optional<std::uint64_t>>> runs;

  CpuPlace place;
  std::string cgroup;  ///< Empty unless it is one cgroup's. In any bytes.
  /// In a row by place or cgroup: for each count, on how many of the row's CPUs it is taken.
  std::vector<std::size_t> cpu_counts;
  bool includes_idle_time = false;  ///< Its clocks run whether or not the CPUs have work.

  void derive_metrics(const metrics::MetricSet& set, std::optional<std::uint64_t> elapsed_ns);
  /// To the counts that have a value, or to those of one engine; and then to the metrics.
  void add_flag(Flag flag, std::optional<Engine> engine = {});
  /// False for a count that belongs to other CPUs, as an uncore PMU's does. It is not shown.
  [[nodiscard]] bool has(std::size_t count) const {
    return cpu_counts.empty() || cpu_counts[count] > 0;
  }

  /// The standard error of a count's mean in percent, if it was repeated.
  [[nodiscard]] std::optional<double> spread(std::size_t count) const;
  /// The first metric with a value that belongs beside a count, or null.
  [[nodiscard]] const metrics::Metric* metric_beside(std::size_t count) const;
};

struct RegionResult {
  std::string name;
  std::uint64_t calls = 0;
  ResultSection inclusive;
  ResultSection exclusive;
};

struct MachineSummary {
  std::string arch;
  std::string cpu;
  std::string kernel;
  std::string id;  ///< As events::id_of gives it.

  static MachineSummary of_host(const events::Machine& machine);
};

/// The sources of noise that the command ran under.
struct Controls {
  struct Failure {
    std::string control;
    std::string reason;
  };
  bool aslr = true;
  std::optional<int> pinned_cpu;  ///< Under the direct engine.
  // Results that differ in these four do not mean the same.
  std::string only_in;
  std::string geometry;    ///< Of the miss models that were on.
  std::string limited_by;  ///< The flags that left a part of the run out.
  std::optional<bool> had_input;
  std::optional<OutputStreams> output;  ///< Only if a command was counted.
  std::string cut_short;                ///< What told the command to end early, if anything did.
  // The rest is for --repeatable.
  std::optional<FixedEnvironment> environment;
  bool random_bytes_fixed = false;
  std::vector<Failure> failures;

  /// Those that are words, by their keys in a saved result and in its order.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> words() const;
};

struct RunResult {
  std::vector<std::string> command;
  std::vector<pid_t> processes;   ///< Those of -p.
  std::vector<pid_t> thread_ids;  ///< Those of -t.
  os::CpuList cpus;               ///< Those that were counted, in the system-wide modes.
  int exit_status = 0;
  std::uint64_t elapsed_ns = 0;  ///< The time for which counting was on.
  std::size_t runs = 1;
  std::optional<double> per;
  MachineSummary machine;
  Controls controls;
  bool user_space_only = false;
  bool translated = false;  ///< So `elapsed_ns` includes the translator's work.

  ResultSection total;
  std::vector<ResultSection> threads;
  std::vector<ResultSection> places;     ///< By cgroup, CPU, core or socket.
  std::vector<ResultSection> intervals;  ///< Kept only when they are to be saved.
  std::vector<RegionResult> regions;
  std::vector<FunctionCounts> functions;  ///< Under --by function, the costliest first.
  std::vector<OnlyInRun> only_in_runs;
  std::vector<std::string> notes;

  void note(std::string text);
  /// The whole run by thread or by place. Empty if it was not split.
  [[nodiscard]] const std::vector<ResultSection>& parts() const {
    return threads.empty() ? places : threads;
  }
};

}  // namespace perftally::tool
