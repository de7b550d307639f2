// The x86 CPUID instruction, and dumps of it taken on other machines.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.hpp"

namespace perftally::os {

struct CpuidLeaf {
  std::uint32_t eax = 0;
  std::uint32_t ebx = 0;
  std::uint32_t ecx = 0;
  std::uint32_t edx = 0;
};

/// Executes CPUID. Gives zeros on other architectures. Slow in a VM, where every call traps.
CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0);

/// The CPUID leaves of one logical CPU, by leaf and subleaf.
struct DumpedCpu {
  int number = 0;
  std::map<std::pair<std::uint32_t, std::uint32_t>, CpuidLeaf> leaves;

  /// All zero for a leaf that the dump lacks.
  [[nodiscard]] CpuidLeaf cpuid(std::uint32_t leaf, std::uint32_t subleaf = 0) const;
};

/// Parses the output of `cpuid -r`. The dump must list one or more CPUs in ascending order, each
/// with leaves 0 and 1. `origin` names the text in errors.
Result<std::vector<DumpedCpu>> parse_cpuid_dump(std::string_view text, std::string_view origin);
Result<std::vector<DumpedCpu>> read_cpuid_dump(const std::string& path);

}  // namespace perftally::os
