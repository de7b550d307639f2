// The flags that choose events, a machine and an engine, which several commands share.
#pragma once

#include "base/count.hpp"
#include "cli/flags.hpp"
#include "events/machine/machine.hpp"
#include "translator/abi/geometry.hpp"

namespace perftally::tool {

struct EventFlags {
  std::string events;
  std::string metrics;
  std::string event_dir;
  std::string cpuid;

  CliFlag events_flag();
  CliFlag metrics_flag();
  CliFlag event_dir_flag();
  CliFlag cpuid_flag();

  /// The events of -e; with neither that nor -M, the default ones, which begin with `clock`.
  [[nodiscard]] std::string asked_or_default(std::string_view clock = "task-clock") const;
  /// The same and those that -M needs, for counting whole CPUs.
  [[nodiscard]] Result<std::string> event_list(std::string_view clock = "task-clock") const;
  /// The machine of --cpuid, or else this one.
  [[nodiscard]] Result<events::Machine> machine() const;
};

/// It takes any engine's name; `help` says which of them the command can use.
CliFlag engine_flag(Engine& engine, const char* help = "how to count: auto, perf, soft or direct");
CliFlag geometry_flag(std::optional<translator::Geometry>& geometry);
CliFlag only_in_flag(std::string& function);
/// -C and --for-each-cgroup. run::meter_target checks them against the machine.
CliFlag cpus_flag(os::CpuList& cpus);
CliFlag cgroups_flag(std::string& list);
/// For -t and -p. As in perf, any thread of a process may name it.
CliFlag::Handler thread_list(std::vector<pid_t>& threads);
CliFlag::Handler process_list(std::vector<pid_t>& processes);
CliFlag json_flag(bool& json);

}  // namespace perftally::tool
