// `perftally run`: runs a command so that its own hardware events open.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/result.hpp"

namespace perftally::tool {

struct PmuOutcome {
  int exit_status = 0;
  std::optional<Error> error;
  std::vector<std::string> notes;
  std::vector<std::string> warnings;
  bool stopped_from_keyboard = false;
};

/// Emulates a PMU if no hardware event opens here. Fails only if the command was not started.
Result<PmuOutcome> run_with_pmu(const std::vector<std::string>& command);

}  // namespace perftally::tool
