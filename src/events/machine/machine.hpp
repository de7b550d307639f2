// A description of a machine: enough to name, encode and plan events for it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "os/cpu_list.hpp"
#include "os/files/file_tree.hpp"

namespace perftally::events {

/// Hardware counters by number: bit i is general counter i, bit 32+i is fixed counter i.
using CounterSet = std::uint64_t;

constexpr CounterSet general_counters = 0xffff'ffff;
constexpr CounterSet fixed_counter(unsigned number) { return CounterSet{1} << (32 + number); }

enum class Vendor { other, intel, amd, arm };

/// What CPUID says that an x86 CPU is.
struct X86Id {
  std::string vendor;  ///< Such as "GenuineIntel".
  unsigned family = 0;
  unsigned model = 0;
  unsigned stepping = 0;
};

/// Where a description came from.
enum class Origin {
  host,
  snapshot,  ///< A copy of /sys and /proc. Its events resolve as they would on that machine.
  dump,      ///< CPUID alone. With no kernel to map them, portable names are raw encodings.
};

/// The PMU of one type of core. A hybrid CPU has several.
struct CorePmu {
  std::string name;  ///< As in sysfs: "cpu", "cpu_atom", "armv8_pmuv3".
  std::uint32_t type = 0;
  os::CpuList cpus;               ///< Empty: every CPU.
  std::string microarchitecture;  ///< Empty when the tables in data/ do not know it.
  CounterSet counters = 0;
  /// The config1 bits that ask for reads from user space. Only Arm needs asking.
  std::uint64_t user_read_request = 0;
  bool atom = false;       ///< An Intel E-core.
  std::uint64_t midr = 0;  ///< On Arm, the cores' MIDR_EL1.
  std::string libpfm_pmu;  ///< libpfm4's name for it. Empty when we know of none.
  /// Intel's architectural events by their bits in CPUID: those that it confirms, and those that it
  /// marks as absent.
  std::uint32_t present_events = 0;
  std::uint32_t absent_events = 0;
  /// The CPU is a hybrid, but the kernel shows this one PMU for all its cores.
  bool mixes_core_types = false;
  /// A guest's CPUID names a model that need not be the host's, so that model's codes are no use.
  bool model_masked = false;

  [[nodiscard]] bool only_architectural() const { return mixes_core_types || model_masked; }
};

struct Machine {
  std::string arch;  ///< "x86_64" or "aarch64".
  std::string cpu;   ///< The name that people know it by.
  bool under_hypervisor = false;
  bool emulated_pmu = false;       ///< Its PMU is that of `perftally run`.
  bool nmi_watchdog = false;       ///< The watchdog is on, so it holds a counter.
  std::vector<CorePmu> core_pmus;  ///< Empty on a machine with no PMU.
  os::FileTree files;              ///< Its /sys and /proc.
  Origin origin = Origin::snapshot;
  Vendor vendor = Vendor::other;
  X86Id x86;

  [[nodiscard]] bool hybrid() const { return core_pmus.size() > 1; }
  [[nodiscard]] const CorePmu* core_pmu(std::string_view name) const;
  /// Why a machine with no core PMU cannot count hardware events, in a few words.
  [[nodiscard]] std::string_view no_pmu_reason() const;

  /// The machine that we run on. Cheap: every run of the tool pays for it.
  static Machine host();
  /// To be filled in by one who knows only the CPU.
  static Machine without_kernel();
  /// The x86 machine of a dump in the layout of `cpuid -r`.
  static Result<Machine> from_cpuid_dump(const std::string& path);
  /// The same, with the PMUs of the copy of /sys and /proc under `root`.
  static Result<Machine> from_cpuid_dump(const std::string& path, const std::string& root);
  /// The arm64 machine whose /sys and /proc were copied to `root`.
  static Machine from_arm_tree(const std::string& root);
};

/// Where sysfs keeps a directory for each PMU.
constexpr std::string_view pmu_directory = "/sys/bus/event_source/devices";
/// A file that this directory has only under `perftally run`.
inline constexpr const char* emulated_pmu_mark = "cpu/perftally_emulated";

}  // namespace perftally::events
