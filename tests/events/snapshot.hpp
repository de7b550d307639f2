// Describes a machine from a copy of its /sys and /proc.
#pragma once

#include "events/machine/describe.hpp"

namespace perftally::events::fixtures {

/// `dump` is the path of an x86 CPU's CPUID dump. Without it, the machine is an arm64.
inline Machine snapshot(const std::string& root, const std::string& dump = "") {
  Machine machine{.files = os::FileTree{root}, .origin = Origin::snapshot};
  if (dump.empty()) {
    describe_arm(machine);
  } else {
    describe_x86(machine, os::read_cpuid_dump(dump).value());
  }
  read_watchdog(machine);
  return machine;
}

}  // namespace perftally::events::fixtures
