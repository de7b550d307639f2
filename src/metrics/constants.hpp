// The values of the #constants in metric formulas, such as #smt_on, which describe the machine and
// the measurement.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "events/machine/machine.hpp"

namespace perftally::metrics {

/// Keyed by their text in lower case: "#smt_on", "source_count(unc_cha_clockticks)".
using Constants = std::map<std::string, double>;

/// What the constants depend on, apart from the machine.
struct FormulaContext {
  Constants constants;  ///< Values that override the machine's.
  bool system_wide = false;
  os::CpuList cpus;  ///< The CPUs that are counted. Empty: all.
  /// The counts come from a file, so it does not matter what the machine can count.
  bool offline = false;
};

/// The value of the constant #`name`. Empty if the name is unknown, or the machine lacks the value.
std::optional<double> literal(const std::string& name, const events::Machine& machine,
                              const events::CorePmu& core, const FormulaContext& formula_context);

/// The constants that a dump of `cpuid -r` determines. Empty if the file cannot be read.
Constants constants_of_dump(const std::string& path);

}  // namespace perftally::metrics
