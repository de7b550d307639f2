// Works out what a command runs under, such as its environment, and what --repeatable fixes of it.
#pragma once

#include "events/machine/machine.hpp"
#include "measure/options.hpp"
#include "results/run_result.hpp"

namespace perftally::tool {

/// What the command will run under. Without --repeatable, that is what we run under ourselves.
Controls controls_for(const MeasureOptions& options, Engine engine, const events::Machine& machine);

/// Says what --repeatable did, and what it could not do.
std::vector<Note> notes_on(const Controls& controls);

}  // namespace perftally::tool
