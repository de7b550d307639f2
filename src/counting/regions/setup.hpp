// What the named regions of all of a process's threads share: the events, and the table.
#pragma once

#include <memory>
#include <perftally/counters.hpp>

#include "counting/regions/per_process.hpp"
#include "counting/regions/table.hpp"
#include "events/planning/plan.hpp"
#include "metrics/metric.hpp"

namespace perftally::counting {

/// Where one process's totals go.
struct ProcessTotals {
  std::shared_ptr<RegionTable> table;
  RegionTable::Owner owner;
};

class RegionSetup {
 public:
  /// The setup of this process, made on first use. Null when there is no memory for it.
  static RegionSetup* get();
  /// Null when no region has been entered and nothing was configured.
  static RegionSetup* peek();
  static Result<void> configure(std::string_view events, const Options& options);

  /// A forked child gets its own.
  ProcessTotals& totals();

  events::Machine machine;
  events::Plan plan;
  metrics::MetricSet metrics;
  Options options;
  std::shared_ptr<RegionTable> first_table;
  /// The process whose own table that is, or 0 if it is the tool's.
  pid_t private_to = 0;
  PerProcess<ProcessTotals> per_process;

 private:
  static Result<std::unique_ptr<RegionSetup>> create(std::optional<std::string_view> events,
                                                     Options options);
};

}  // namespace perftally::counting
