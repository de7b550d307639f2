// What formulas ask about the machine and about the measurement, such as #smt_on.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "events/machine/machine.hpp"

namespace perftally::metrics {

/// By their text in lower case: "#smt_on", "source_count(unc_cha_clockticks)".
using Constants = std::map<std::string, double>;

struct FormulaContext {
  Constants constants;  ///< These are not looked up.
  bool system_wide = false;
  os::CpuList cpus;  ///< Those that are counted, if it is not all.
  /// The counts exist already, so it does not matter what the machine could count.
  bool offline = false;
};

/// `name` is without its #. Empty if it is unknown, or if the machine does not say.
std::optional<double> literal(const std::string& name, const events::Machine& machine,
                              const events::CorePmu& core, const FormulaContext& formula_context);

/// What the output of `cpuid -r` says. Nothing, if it cannot be read.
Constants constants_of_dump(const std::string& path);

}  // namespace perftally::metrics
