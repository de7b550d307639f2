// From a list of event names to a plan, and the choice of engine.
#pragma once

#include <perftally/counters.hpp>
#include <string_view>
#include <vector>

#include "engines/assign/survey.hpp"
#include "engines/perf_event/layout.hpp"
#include "events/planning/plan.hpp"
#include "metrics/metric.hpp"
#include "os/kernel.hpp"

namespace perftally::counting {

using events::emulated_pmu_mark;

/// Groups the events so that the inputs of each ratio count together.
events::Plan plan_resolved(std::vector<events::Event> events, const events::Machine& machine,
                           const metrics::Selection& selection = {});
Result<events::Plan> plan_events(std::string_view list, const events::Machine& machine,
                                 const std::string& event_dir = {});

/// The metrics of the events as they were opened, which may be in user mode only.
metrics::MetricSet metrics_of(const perf_event::Layout& layout,
                              const metrics::Selection& selection = {});

/// Whether the plan has an event that soft can count, on a machine with no usable PMU.
bool needs_soft(const events::Plan& plan, const events::Machine& machine, os::Kernel& kernel);

/// The engine that will count a launched command or the calling thread, never Engine::automatic.
/// That becomes soft where it is needed and can run. Asking for soft where it cannot run fails.
Result<Engine> choose_engine(Engine wanted, const events::Plan& plan,
                             const events::Machine& machine, os::Kernel& kernel);

}  // namespace perftally::counting
