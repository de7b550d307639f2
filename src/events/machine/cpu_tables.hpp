// The tables in data/: what we know of each CPU. All of it is constant data.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "events/machine/machine.hpp"

namespace perftally::events {

// In a row, `cores` lists microarchitectures, or a vendor for all of its cores. `models` lists
// hexadecimal numbers and ranges. Spaces separate the items of each.

struct CoreNames {
  std::string_view microarchitecture;
  std::string_view libpfm_pmu;
};

struct X86Cpu {
  Vendor vendor = Vendor::other;
  unsigned family = 0;
  std::string_view models;
  unsigned first_stepping = 0;
  CoreNames core;  ///< The only type of core, or a hybrid's P-cores.
  CoreNames atom;
  CoreNames low_power;
};

struct ArmCpu {
  unsigned implementer = 0;
  unsigned part = 0;
  std::string_view name;
  CoreNames core;
  unsigned slots = 0;  ///< Operations a cycle, as PMMIR_EL1 gives them.
};

struct HybridCounters {
  std::string_view cores;
  CounterSet general = 0;
  CounterSet fixed = 0;
};

/// Who publishes an event: intel/perfmon, Linux's pmu-events or libpfm4.
enum class Source { perfmon, pmu_events, libpfm };

/// A portable name on some cores.
struct Mapping {
  std::string_view name;
  std::string_view cores;
  std::string_view vendor_name;  ///< In `source`. " + " joins unit masks of one event.
  std::uint64_t config = 0;
  Source source = Source::perfmon;
  bool generic = false;  ///< The kernel's generic event of this name has the same meaning.
  bool proxy = false;
  std::string_view needs;
};

std::span<const X86Cpu> x86_cpus();
std::span<const ArmCpu> arm_cpus();
const X86Cpu* find_x86_cpu(Vendor vendor, const X86Id& id);
const ArmCpu* find_arm_cpu(std::uint64_t midr);
std::optional<CounterSet> hybrid_counters(std::string_view microarchitecture);
/// The candidates for a portable name, best first.
std::vector<const Mapping*> find_mappings(std::string_view name, Vendor vendor,
                                          std::string_view microarchitecture);

/// Whether `word` is one of the space-separated `words`.
bool lists_word(std::string_view words, std::string_view word);
/// Whether a list such as "03 10-1f" has `number`.
bool lists_number(std::string_view numbers, unsigned number);

}  // namespace perftally::events
