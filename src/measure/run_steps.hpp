// The steps that a run takes whichever way it is counted.
#pragma once

#include "engines/counted_event.hpp"
#include "launch/watch.hpp"
#include "measure/one_run.hpp"

namespace perftally::tool {

/// Empty if there is no command.
Result<std::optional<Child>> fork_command(const RunContext& context, const Program& program);

/// It obeys the commands of --control that are already waiting.
Watched what_to_watch(const RunContext& context, std::optional<Child>& child);

/// `advice` is a cause and a fix, or empty.
Error nothing_to_count(const std::string& reason, const std::string& advice);

/// Shows an interval, and keeps it if it is to be saved. False if no one wants more.
bool hand_on(std::span<const ResultSection> interval, const RunContext& context, RunResult& result);

/// Enters how the command ended. False if it could not be launched.
bool record_ending(Run& run, const WatchResult& watching, const Watched& watched);
/// Enters what follows from the finished total.
void record_findings(RunResult& result, const std::vector<CountedEvent>& events);

}  // namespace perftally::tool
