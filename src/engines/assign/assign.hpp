// Decides which engine counts each event. Nothing else chooses an engine.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/count.hpp"
#include "base/result.hpp"
#include "events/event.hpp"

namespace perftally {

/// Whose work is to be counted.
enum class Subject {
  command,        ///< One that we launch.
  running_tasks,  ///< -p and -t.
  cpus,           ///< Whole CPUs or cgroups.
  region,         ///< Code of the calling program.
  core,           ///< One CPU, for the library's per-core tracking.
};

/// What the user asked for, besides the events.
struct EngineDemand {
  Subject subject = Subject::command;
  Engine engine = Engine::automatic;
  bool needs_translator = false;  ///< For a flag that only the soft engine has.
};

/// What stands in the way of each engine. `survey` finds these out.
struct EngineLimits {
  std::string no_pmu;                   ///< Why the PMU cannot be used. Empty if it can.
  std::optional<Error> no_translator;   ///< Why the soft engine cannot run on this machine.
  std::optional<Error> untranslatable;  ///< Why it cannot run this subject.
  bool pmu_opens = false;  ///< With `no_pmu`: counters open, but they cannot be trusted.
};

/// The events that one engine gets.
struct EngineShare {
  Engine engine = Engine::perf;
  std::vector<events::Event> events;
  std::vector<std::size_t> positions;  ///< Of each event, in the list that was asked for.
};

struct Assignment {
  /// One or two. Soft and direct count only the CPU's events, so a share for perf may follow
  /// theirs, with the kernel's events and those that nothing can count. Only the first may be
  /// empty.
  std::vector<EngineShare> shares;
  std::string note;  ///< Why `auto` took the soft engine, or wanted to and could not.

  /// The engine of the CPU's events. Never Engine::automatic.
  [[nodiscard]] Engine engine() const { return shares.front().engine; }
};

/// Pure. Fails if the engine that was asked for by name cannot count the subject.
Result<Assignment> assign(std::vector<events::Event> events, const EngineDemand& demand,
                          const EngineLimits& limits = {});

/// The engine that a launched program should take for its named regions. It is told of `auto`'s
/// choice, because making that choice again would add to the program's own count.
Engine engine_for_regions(const EngineDemand& demand, const EngineLimits& limits);

/// The value of --engine.
Result<Engine> parse_engine(std::string_view name);

}  // namespace perftally
