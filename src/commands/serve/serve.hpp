// `perftally serve`: counts continuously, and exports the totals over HTTP for Prometheus.
#pragma once

#include "cli/event_flags.hpp"
#include "commands/serve/address.hpp"
#include "commands/serve/audience.hpp"
#include "commands/serve/totals.hpp"

namespace perftally::tool {

struct ServeOptions {
  EventFlags events;
  Engine engine = Engine::automatic;
  os::CpuList cpus;
  std::string cgroups;  ///< The list of --for-each-cgroup.
  Address address;
  Audience audience;
  TotalsOptions totals;
  /// The counters are read this often between scrapes. Each read also finds new cgroups.
  std::chrono::milliseconds refresh{5000};
};

/// Serves until a signal asks the tool to stop.
Result<void> serve(const ServeOptions& options);

}  // namespace perftally::tool
