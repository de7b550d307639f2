// Works out the conditions of a run, such as its environment, and which ones --repeatable fixes.
#pragma once

#include "events/machine/machine.hpp"
#include "measure/options.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

/// The conditions that the command will run under. Without --repeatable, it inherits ours.
Controls controls_for(const MeasureOptions& options, Engine engine, const events::Machine& machine);

/// Says what --repeatable did, and what it could not do.
std::vector<Note> notes_on(const Controls& controls);

}  // namespace perftally::tool
