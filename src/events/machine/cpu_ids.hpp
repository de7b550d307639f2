// CPUs by the ids that perf's tables give them: "GenuineIntel-6-8F-8", or a MIDR as "0x410fd493".
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/machine/machine.hpp"

namespace perftally::events {

/// Empty for an Arm machine with no PMU.
std::string id_of(const Machine& machine);

/// Good for naming events. Its counters are a guess, so it is no basis for a plan.
std::optional<Machine> machine_of_id(std::string_view id);

/// One id for each kind of CPU in data/.
std::vector<std::string> known_ids();

/// As perf's strcmp_cpuid_str: on x86 a regular expression; on Arm this part, from this revision
/// on.
bool has_id(const Machine& machine, const CorePmu& pmu, const std::string& pattern);

/// The core PMUs. A machine that exposes none has a stand-in, which says what its cores are.
std::vector<CorePmu> core_types(const Machine& machine);

}  // namespace perftally::events
