// The result of measuring a command, processes or CPUs. Every output format starts from it.
#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/note.hpp"
#include "launch/environment/fixed_environment.hpp"
#include "launch/environment/streams.hpp"
#include "metrics/metric.hpp"
#include "results/places.hpp"

namespace perftally::tool {

/// One event's value in each run or file. An element is empty where the event was not counted.
using OptionalValues = std::vector<std::optional<std::uint64_t>>;

struct ThreadName {
  pid_t id = 0;
  std::string name;
};

/// One count for each event, and the metrics derived from them. A section covers the whole run, or
/// one thread, interval, cgroup, region or group of CPUs.
struct ResultSection {
  std::optional<ThreadName> thread;
  std::optional<std::uint64_t> interval_end_ns;
  std::vector<Count> counts;
  std::vector<metrics::Metric> metrics;
  std::vector<OptionalValues> runs;  ///< With -r: for each count, its value in each run.

  CpuPlace place;
  std::string cgroup;  ///< Empty unless the section covers one cgroup. Need not be UTF-8.
  /// For each count, how many CPUs it adds up. Only in a section for a CPU, core, socket or cgroup.
  std::vector<std::size_t> cpu_counts;
  bool includes_idle_time = false;  ///< Clock counts, such as cpu-clock, include idle time.
  bool counting_off = false;        ///< Counts are missing only because counting was turned off.

  void derive_metrics(const metrics::MetricSet& set, std::optional<std::uint64_t> elapsed_ns);
  /// Adds `flag` to each count that has a value (only those of `engine`, if given). If there is any
  /// such count, also adds it to each metric that has a value.
  void add_flag(Flag flag, std::optional<Engine> engine = {});

  // Below, `count` is an index into `counts`.

  /// False if the event is counted only on other CPUs, like an uncore event. Views then omit it.
  [[nodiscard]] bool has(std::size_t count) const {
    return cpu_counts.empty() || cpu_counts[count] > 0;
  }
  /// How many CPUs the count adds up. Empty unless the section covers a core or a socket.
  [[nodiscard]] std::optional<std::size_t> aggregated_cpus(std::size_t count) const;
  /// With -r: the standard error of the count's mean, in percent.
  [[nodiscard]] std::optional<double> spread(std::size_t count) const;
  /// The first metric that has a value and is shown on the count's line, or null.
  [[nodiscard]] const metrics::Metric* metric_beside(std::size_t count) const;
};

/// The counts of a region that the program marked and named.
struct RegionResult {
  std::string name;
  std::uint64_t calls = 0;
  ResultSection inclusive;
  ResultSection exclusive;  ///< Without the regions nested in this one.
};

/// One function's own counts, without its callees. There is one per (name, module) pair.
struct FunctionCounts {
  std::string name;
  std::string module;                           ///< The file's name, without its directory.
  std::map<std::string, std::uint64_t> counts;  ///< By the event's name as the user wrote it.

  /// 0 if the function has no count of the event.
  [[nodiscard]] std::uint64_t count_of(const std::string& event) const;
};

/// How one run's work was divided between the function of --only-in and the rest of the program.
/// With it, `compare` can tell a function that does less from one whose work has moved elsewhere.
struct OnlyInRun {
  std::uint64_t calls = 0;    ///< Without recursive calls.
  std::uint64_t inside = 0;   ///< Instructions in the function and its callees.
  std::uint64_t outside = 0;  ///< All other instructions.
  bool other_tasks = false;   ///< A thread or process was started outside the function.
  bool debug_info = false;    ///< The function has debug info, which reveals inlined copies.
};

struct MachineSummary {
  std::string arch;
  std::string cpu;
  std::string kernel;
  std::string id;  ///< The CPU's model identifier, from events::id_of().

  static MachineSummary of_host(const events::Machine& machine);
};

/// The conditions of the run that affect its counts, and which of them perftally held fixed.
struct Controls {
  /// A source of noise that --repeatable could not remove.
  struct Failure {
    std::string control;
    std::string reason;
  };
  bool aslr = true;
  std::optional<int> pinned_cpu;  ///< Set by the direct engine.
  // Results that differ in any of the next four cannot be compared.
  std::string only_in;
  std::string geometry;    ///< The sizes of the cache and predictor models that were used.
  std::string limited_by;  ///< The options, such as -D, that left a part of the run uncounted.
  std::optional<bool> had_input;        ///< Whether the command was given any standard input.
  std::optional<OutputStreams> output;  ///< Set only if a command was counted.
  std::string cut_short;                ///< What ended the command early, if anything did.
  // The rest is set by --repeatable.
  std::optional<FixedEnvironment> environment;
  bool random_bytes_fixed = false;
  std::vector<Failure> failures;

  /// The controls that are saved as strings: their JSON keys and values, in the saved order.
  [[nodiscard]] std::vector<std::pair<std::string, std::string>> words() const;
};

struct RunResult {
  std::vector<std::string> command;
  std::vector<pid_t> processes;   ///< From -p.
  std::vector<pid_t> thread_ids;  ///< From -t.
  os::CpuList cpus;               ///< The CPUs that were counted, in the system-wide modes.
  int exit_status = 0;
  std::uint64_t elapsed_ns = 0;  ///< The time for which counting was on.
  std::size_t runs = 1;
  std::optional<double> per;  ///< From --per: the number of elements to divide each count by.
  MachineSummary machine;
  Controls controls;
  bool user_space_only = false;
  bool translated = false;  ///< The soft engine was used, so `elapsed_ns` includes translation.

  ResultSection total;
  std::vector<ResultSection> threads;
  std::vector<ResultSection> places;     ///< By cgroup, CPU, core or socket.
  std::vector<ResultSection> intervals;  ///< Kept only when they are to be saved.
  std::vector<RegionResult> regions;
  std::vector<FunctionCounts> functions;  ///< With --by function. The costliest comes first.
  std::vector<OnlyInRun> only_in_runs;
  std::vector<Note> notes;

  /// Adds the note, unless the result already has it.
  void note(Note added);
  /// The whole run split by thread or by place. Empty if it was not split.
  [[nodiscard]] const std::vector<ResultSection>& parts() const {
    return threads.empty() ? places : threads;
  }
};

}  // namespace perftally::tool
