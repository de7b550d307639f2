// Which engine counts a run of `stat`, and what the user is told about that.
#pragma once

#include <optional>

#include "engines/soft/ledger/file.hpp"
#include "events/planning/plan.hpp"
#include "measure/options.hpp"

namespace perftally::tool {

struct EngineChoice {
  std::optional<soft::LedgerFile> ledger;  ///< There if the engine is soft.
  std::string note;                        ///< Why `auto` took soft, or could not.
  std::optional<int> direct_cpu;  ///< There if the engine is direct: where the command runs.

  [[nodiscard]] Engine engine() const {
    if (direct_cpu) return Engine::direct;
    return ledger ? Engine::soft : Engine::perf;
  }
};

/// Made for each run, since --prepare may change the command's file.
Result<EngineChoice> choose_for_run(const MeasureOptions& options, const events::Plan& plan,
                                    const events::Machine& machine);

}  // namespace perftally::tool
