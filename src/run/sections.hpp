// Makes the sections of a report from a session's snapshots.
#pragma once

#include "engines/perf/thread_splitter.hpp"
#include "run/report.hpp"
#include "run/stat_options.hpp"

namespace perftally::run {

class Sectioner {
 public:
  /// `splitter` is null unless a launched command is counted by thread.
  Sectioner(const perf::Session& session, perf::ThreadSplitter* splitter,
            const StatOptions& options);

  [[nodiscard]] Section section(std::vector<Count> counts, std::uint64_t elapsed_ns) const;
  /// One section, or one for each thread.
  std::vector<Section> interval(const perf::Snapshot& begin, const perf::Snapshot& end,
                                std::uint64_t end_ns);
  /// Fills in the report's threads, and those of its total's counts that only they have.
  void add_threads(Report& report, const perf::Snapshot& end);

  [[nodiscard]] const metrics::MetricSet& metrics() const { return metrics_; }

 private:
  [[nodiscard]] std::vector<Section> by_thread(std::vector<perf::ThreadCounts> threads,
                                               std::uint64_t elapsed_ns) const;
  std::vector<perf::ThreadCounts> attached(const perf::Snapshot& begin, const perf::Snapshot& end);
  void refresh_names();

  const perf::Session& session_;
  perf::ThreadSplitter* splitter_;
  metrics::MetricSet metrics_;
  std::vector<ThreadName> attached_;  ///< The threads of -p or -t, under --per-thread.
};

}  // namespace perftally::run
