// The state that named regions share across a process's threads: the events and the table.
#pragma once

#include "counting/region_plan.hpp"
#include "counting/regions/per_process.hpp"
#include "counting/regions/table.hpp"

namespace perftally::counting {

/// Where one process's totals go.
struct ProcessTotals {
  std::shared_ptr<RegionTable> table;
  RegionTable::Owner owner;
};

class RegionSetup {
 public:
  /// The setup of this process, which is created at first use. Null if there is no memory for it.
  static RegionSetup* get();
  /// Like get(), but returns null if no region has been entered and nothing was configured.
  static RegionSetup* peek();
  static Result<void> configure(std::string_view events, const Options& options);

  /// A forked child gets new totals of its own.
  ProcessTotals& totals();

  events::Machine machine;
  /// An error if the engine that `stat` asked for cannot work. Each count then reports the error.
  Result<RegionPlan> plan;
  std::vector<events::Event> events;
  metrics::MetricSet metrics;
  Options options;
  std::shared_ptr<RegionTable> first_table;
  /// The process that created `first_table` for its own use, or 0 if the table is the tool's.
  pid_t private_to = 0;
  PerProcess<ProcessTotals> per_process;

 private:
  static Result<std::unique_ptr<RegionSetup>> create(std::optional<std::string_view> events,
                                                     Options options);
};

}  // namespace perftally::counting
