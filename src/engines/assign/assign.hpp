// Decides which engine counts each event. Nothing else chooses an engine.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally {

/// Whose work is to be counted.
enum class TargetKind {
  command,        ///< A command that we launch.
  running_tasks,  ///< Existing processes or threads: -p and -t.
  cpus,           ///< Whole CPUs or cgroups.
  region,         ///< Code of the calling program.
  core,           ///< One CPU, for the library's per-core tracking.
};

/// What the user asked for, besides the events.
struct EngineDemand {
  TargetKind target = TargetKind::command;
  Engine engine = Engine::automatic;
  bool needs_translator = false;  ///< An option was given that only the soft engine has.
};

/// Why each engine might be unusable. survey() fills this in.
struct EngineLimits {
  std::string no_pmu;                   ///< Why the PMU cannot be used. Empty if it can.
  std::optional<Error> no_translator;   ///< Why the soft engine cannot run on this machine.
  std::optional<Error> untranslatable;  ///< Why it cannot run this particular target.
};

/// The events that one engine gets.
struct EngineShare {
  Engine engine = Engine::perf;
  std::vector<events::Event> events;
  std::vector<std::size_t> positions;  ///< Each event's index in the user's list.
};

struct Assignment {
  /// One or two shares. The soft and direct engines count only the CPU's events, so a second share
  /// may give perf the kernel's events and the uncountable ones. Only the first share may be empty.
  std::vector<EngineShare> shares;
  std::string note;     ///< Why `auto` chose the soft engine, or why it could not.
  bool by_cpu = false;  ///< The counters are those of whole CPUs, read by a CpuMeter.
  /// The engine for a launched program's named regions. The tool passes its choice on, because
  /// choosing again inside the program would add to the program's counts.
  Engine region_engine = Engine::automatic;

  /// The engine that counts the CPU's events. Never Engine::automatic.
  [[nodiscard]] Engine engine() const { return shares.front().engine; }
};

/// Has no side effects. Fails if the user named an engine that cannot count the target.
Result<Assignment> assign(std::vector<events::Event> events, const EngineDemand& demand,
                          const EngineLimits& limits = {});

/// Whether `auto` would try the soft engine if the PMU were unusable.
bool soft_may_stand_in(std::span<const events::Event> events, TargetKind target);

/// Parses the value of --engine.
Result<Engine> parse_engine(std::string_view name);

}  // namespace perftally
