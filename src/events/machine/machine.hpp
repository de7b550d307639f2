// Machine: what we need to know about a CPU and its kernel to name, encode and plan events. It
// describes the host, or another machine from a dump of its CPUID or a copy of its /sys.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "os/cpu_list.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::events {

/// A set of hardware counters. Bit i is general counter i, and bit 32+i is fixed counter i.
using CounterSet = std::uint64_t;

constexpr CounterSet general_counters = 0xffff'ffff;
constexpr CounterSet fixed_counter(unsigned number) { return CounterSet{1} << (32 + number); }

enum class Vendor { other, intel, amd, arm };

/// The identity of an x86 CPU, from CPUID.
struct X86Id {
  std::string vendor;  ///< Such as "GenuineIntel".
  unsigned family = 0;
  unsigned model = 0;
  unsigned stepping = 0;
};

/// Where a Machine's description came from.
enum class Origin {
  host,
  snapshot,  ///< A copy of /sys and /proc. Events resolve as they would on that machine.
  dump,      ///< CPUID only. There is no kernel, so portable names resolve to raw encodings.
};

/// The PMU of one type of core. A hybrid CPU has several.
struct CorePmu {
  std::string name;  ///< As in sysfs: "cpu", "cpu_atom", "armv8_pmuv3".
  std::uint32_t type = 0;
  os::CpuList cpus;               ///< Empty: every CPU.
  std::string microarchitecture;  ///< Empty when the tables in data/ do not know it.
  CounterSet counters = 0;
  /// The config1 bits that request user-space reads of a counter. Only Arm has them.
  std::uint64_t user_read_request = 0;
  bool atom = false;       ///< An Intel E-core.
  std::uint64_t midr = 0;  ///< On Arm, the cores' MIDR_EL1.
  std::string libpfm_pmu;  ///< libpfm4's name for this PMU, or empty.
  /// Intel's architectural events that CPUID reports as present and as absent, by their CPUID bits.
  std::uint32_t present_events = 0;
  std::uint32_t absent_events = 0;
  /// The CPU has several types of core, but the kernel shows one PMU for all of them.
  bool mixes_core_types = false;
  /// The hypervisor may be reporting a different CPU model from the host's, so model-specific event
  /// codes cannot be trusted.
  bool model_masked = false;

  /// Whether only the events that have the same code on every model are safe to count.
  [[nodiscard]] bool only_architectural() const { return mixes_core_types || model_masked; }
};

struct Machine {
  std::string arch;  ///< "x86_64" or "aarch64".
  std::string cpu;   ///< The CPU's marketing name.
  bool under_hypervisor = false;
  bool emulated_pmu = false;       ///< The PMU is emulated by `perftally run`.
  bool nmi_watchdog = false;       ///< The NMI watchdog is on, and occupies a counter.
  std::vector<CorePmu> core_pmus;  ///< Empty on a machine with no PMU.
  os::FileTree files;              ///< The machine's /sys and /proc.
  Origin origin = Origin::snapshot;
  Vendor vendor = Vendor::other;
  X86Id x86;

  [[nodiscard]] bool hybrid() const { return core_pmus.size() > 1; }
  [[nodiscard]] const CorePmu* core_pmu(std::string_view name) const;
  /// The text of a file in a PMU's sysfs directory, such as "cpumask".
  [[nodiscard]] std::optional<std::string> read_pmu_file(std::string_view pmu,
                                                         std::string_view file) const;
  /// Why a machine with no core PMU cannot count hardware events, in a few words.
  [[nodiscard]] std::string_view no_pmu_reason() const;

  /// The machine that we run on. Must stay cheap: every start of the tool calls it.
  static Machine host();
  /// An empty description with no /sys or /proc. The caller fills in the CPU.
  static Machine without_kernel();
  /// An x86 machine, from a file with the output of `cpuid -r`.
  static Result<Machine> from_cpuid_dump(const std::string& path);
};

/// Where sysfs keeps a directory for each PMU.
constexpr std::string_view pmu_directory = "/sys/bus/event_source/devices";
/// A file below `pmu_directory` that exists only under `perftally run`.
inline constexpr const char* emulated_pmu_mark = "cpu/perftally_emulated";

}  // namespace perftally::events
