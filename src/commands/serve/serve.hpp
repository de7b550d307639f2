// `perftally serve`: counts all the time, and gives the totals to whoever asks over HTTP.
#pragma once

#include <functional>

#include "commands/serve/address.hpp"
#include "commands/serve/audience.hpp"
#include "commands/serve/totals.hpp"

namespace perftally::tool {

struct ServeOptions {
  std::string events;
  std::string event_dir;
  Engine engine = Engine::automatic;
  os::CpuList cpus;
  std::string cgroups;  ///< The list of --for-each-cgroup.
  Address address;
  Audience audience;
  TotalsOptions totals;
  /// Between scrapes the meter is read this often, which is when it takes up new cgroups.
  std::chrono::milliseconds refresh{5000};
};

struct ServeOutput {
  std::function<Result<void>(const Address&)> on_ready;
  std::function<void(const std::string&)> on_note;
  /// The text of /metrics.
  std::function<std::string(const Totals&)> render;
};

/// Returns when a signal asks it to stop.
Result<void> serve(const ServeOptions& options, const ServeOutput& output);

}  // namespace perftally::tool
