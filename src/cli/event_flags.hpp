// Flags that several commands share: which events to count, on which machine and with which engine.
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

  /// The events of -e. If neither -e nor -M was given, the default events, starting with `clock`.
  [[nodiscard]] std::string asked_or_default(std::string_view clock = "task-clock") const;
  /// asked_or_default() plus the events that the metrics of -M need when counting whole CPUs.
  [[nodiscard]] Result<std::string> event_list(std::string_view clock = "task-clock") const;
  /// The machine that --cpuid describes, or else the host.
  [[nodiscard]] Result<events::Machine> machine() const;
};

/// Accepts any engine's name; `help` says which engines the command can use.
CliFlag engine_flag(Engine& engine, const char* help = "how to count: auto, perf, soft or direct");
CliFlag geometry_flag(std::optional<translator::Geometry>& geometry);
CliFlag only_in_flag(std::string& function);
/// -C and --for-each-cgroup. Their values are checked against the machine later.
CliFlag cpus_flag(os::CpuList& cpus);
CliFlag cgroups_flag(std::string& list);
/// For -t and -p. As in perf, -p accepts the id of any thread of the process.
CliFlag::Handler thread_list(std::vector<pid_t>& threads);
CliFlag::Handler process_list(std::vector<pid_t>& processes);
CliFlag json_flag(bool& json);

}  // namespace perftally::tool
