// Converts between Machines and the CPU ids of perf's tables: "GenuineIntel-6-8F-8" on x86, or a
// MIDR such as "0x410fd493" on Arm.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "events/machine/machine.hpp"

namespace perftally::events {

/// The machine's CPU id. Empty for an Arm machine with no PMU.
std::string id_of(const Machine& machine);

/// A Machine for resolving event names only. Its counters are a guess, so do not plan groups on it.
std::optional<Machine> machine_of_id(std::string_view id);

/// One id for each CPU model in data/.
std::vector<std::string> known_ids();

/// Whether the CPU matches `pattern`, as in perf's strcmp_cpuid_str(). On x86 the pattern is a
/// regular expression. On Arm it is a MIDR, and also matches later revisions of that part.
bool has_id(const Machine& machine, const CorePmu& pmu, const std::string& pattern);

/// The machine's core PMUs. If it exposes none, a placeholder that names the microarchitecture.
std::vector<CorePmu> core_types(const Machine& machine);

}  // namespace perftally::events
