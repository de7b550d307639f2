// A description of a machine: enough to name, encode and plan events for it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.hpp"
#include "os/cpu_list.hpp"
#include "os/file_tree.hpp"

namespace perftally::events {

/// Hardware counters by number: bit i is general counter i, bit 32+i is fixed counter i.
using CounterSet = std::uint64_t;

/// The PMU of one type of core. A hybrid CPU has several.
struct CorePmu {
  std::string name;  ///< As in sysfs: "cpu", "cpu_atom", "armv8_pmuv3".
  std::uint32_t type = 0;
  os::CpuList cpus;               ///< Empty: every CPU.
  std::string microarchitecture;  ///< Empty when the tables in data/ do not know it.
  CounterSet counters = 0;
  /// The config1 bits that ask for reads from user space. Only Arm needs asking.
  std::uint64_t user_read_request = 0;
};

struct Machine {
  std::string arch;  ///< "x86_64" or "aarch64".
  std::string cpu;   ///< The name that people know it by.
  bool under_hypervisor = false;
  bool nmi_watchdog = false;       ///< The watchdog is on, so it holds a counter.
  std::vector<CorePmu> core_pmus;  ///< Empty on a machine with no PMU.
  os::FileTree files;              ///< Its /sys and /proc.

  [[nodiscard]] bool hybrid() const { return core_pmus.size() > 1; }
  [[nodiscard]] const CorePmu* core_pmu(std::string_view name) const;

  /// The machine that we run on. Cheap: every run of the tool pays for it.
  static Machine host();
  /// The x86 machine of a dump in the layout of `cpuid -r`.
  static Result<Machine> from_cpuid_dump(const std::string& path);
};

}  // namespace perftally::events
