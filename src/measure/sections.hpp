// Makes the sections of a report from a session's snapshots.
#pragma once

#include "engines/perf/task/thread_splitter.hpp"
#include "measure/options.hpp"
#include "measure/second_engine.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

class Sectioner {
 public:
  /// `splitter` is null unless a launched command is counted by thread, and `second` if perf
  /// is the only engine.
  Sectioner(const perf::Session& session, perf::ThreadSplitter* splitter, SecondEngine* second,
            const MeasureOptions& options);

  /// One section, or one for each thread.
  std::vector<ResultSection> interval(const perf::Snapshot& begin, const perf::Snapshot& end,
                                      std::uint64_t end_ns);
  /// The kernel's counts by thread. Fills in those of the report's total that only threads have.
  std::vector<perf::ThreadCounts> split_total(RunResult& result, const perf::Snapshot& end);
  /// Adds the second engine's counts and the metrics, and fills in the report's threads.
  void complete(RunResult& result, std::vector<perf::ThreadCounts> threads) const;

  [[nodiscard]] const metrics::MetricSet& metrics() const { return metrics_; }

 private:
  [[nodiscard]] ResultSection section(std::vector<Count> counts, std::uint64_t elapsed_ns) const;
  [[nodiscard]] std::vector<ResultSection> by_thread(std::vector<perf::ThreadCounts> threads,
                                                     std::uint64_t elapsed_ns) const;
  std::vector<perf::ThreadCounts> attached(const perf::Snapshot& begin, const perf::Snapshot& end);
  void refresh_names();

  const perf::Session& session_;
  perf::ThreadSplitter* splitter_;
  SecondEngine* second_;
  metrics::MetricSet metrics_;
  std::vector<ThreadName> attached_;  ///< The threads of -p or -t, under --per-thread.
};

}  // namespace perftally::tool
