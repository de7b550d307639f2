// Look-ups in the constant tables of data/: CPU models, their counters, and their event codes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "events/event.hpp"

namespace perftally::events {

// In the structs below, `cores` is a space-separated list of microarchitectures, or a vendor's name
// for all of its cores. `models` is a space-separated list of hexadecimal numbers and ranges.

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
  unsigned slots = 0;  ///< Pipeline slots per cycle, as in PMMIR_EL1.
};

/// Who publishes an event: intel/perfmon, Linux's pmu-events or libpfm4.
enum class EventPublisher { perfmon, pmu_events, libpfm };

/// The event that a portable name, such as "loads", stands for on some cores.
struct PortableMapping {
  std::string_view name;
  std::string_view cores;
  std::string_view vendor_name;  ///< The publisher's event name. " + " joins unit masks.
  std::uint64_t config = 0;
  EventPublisher source = EventPublisher::perfmon;
  bool generic = false;    ///< The kernel's generic event of this name has the same meaning.
  bool proxy = false;      ///< The event only approximates the portable name's meaning.
  std::string_view needs;  ///< Arm: use the row only if sysfs lists this event.
};

std::span<const X86Cpu> x86_cpus();
std::span<const ArmCpu> arm_cpus();
const X86Cpu* find_x86_cpu(Vendor vendor, const X86Id& id);
const ArmCpu* find_arm_cpu(std::uint64_t midr);
std::optional<CounterSet> hybrid_counters(std::string_view microarchitecture);
/// The rows that apply to a portable name on this core, best first.
std::vector<const PortableMapping*> find_mappings(std::string_view name, Vendor vendor,
                                                  std::string_view microarchitecture);

/// The CPUID bits of the first seven of Intel's architectural events, which all models have had.
constexpr std::uint32_t original_architectural_events = 0x7f;

/// Returns the CPUID bit that says whether the CPU has this event. Empty unless the event is one of
/// Intel's architectural events, whose codes are the same on every model.
std::optional<unsigned> architectural_bit(const CorePmu& pmu, const Encoding& encoding);

/// Whether `word` is one of the space-separated `words`.
bool lists_word(std::string_view words, std::string_view word);
/// Whether a list such as "03 10-1f" includes `number`.
bool lists_number(std::string_view numbers, unsigned number);

}  // namespace perftally::events
