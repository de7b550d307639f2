#include "counting/tracking/core_tracker.hpp"

#include <fmt/core.h>

#include <utility>

#include "engines/assign/assign.hpp"

namespace perftally::counting {
namespace {

std::size_t index_of(CoreEvent event) { return static_cast<std::size_t>(event); }

Error about(CoreEvent event, int cpu, Error error) {
  error.cause =
      fmt::format("{} on CPU {}: {}", pmu_tracked_names[index_of(event)], cpu, error.cause);
  return error;
}

}  // namespace

Result<void> CoreTracker::init(Engine engine) {
  const auto assignment = assign({}, {TargetKind::core, engine});
  PERFTALLY_TRY(assignment);
  Core& core = callers_core();
  const std::scoped_lock guard{core.lock};
  if (core.inits == 0) {
    core.engine = assignment->engine();
    auto source = core.engine == Engine::perf ? open_perf_core(core.cpu, *kernel_, machine_)
                                              : open_direct_core(core.cpu, *processors_, *kernel_);
    PERFTALLY_TRY(source);
    core.source = std::move(*source);
  } else if (engine != Engine::automatic && engine != core.engine) {
    return Error{
        Errc::invalid_argument,
        fmt::format("CPU {} is already tracked by the {} engine", core.cpu, to_string(core.engine)),
        "ask for that engine or for auto, or deinit the core first"};
  }
  ++core.inits;
  return {};
}

Result<void> CoreTracker::deinit() {
  Core& core = callers_core();
  const std::scoped_lock guard{core.lock};
  PERFTALLY_TRY(core.check_initialised());
  return --core.inits == 0 ? core.close() : Result<void>{};
}

Result<void> CoreTracker::start(CoreEvent event) {
  Core& core = callers_core();
  const std::scoped_lock guard{core.lock};
  PERFTALLY_TRY(core.check_initialised());
  Tracked& tracked = core.events[index_of(event)];
  if (tracked.starts == 0) {
    auto counter = core.source->start(pmu_tracked_names[index_of(event)]);
    if (!counter) return about(event, core.cpu, counter.error());
    tracked.counter = std::move(*counter);
  }
  ++tracked.starts;
  return {};
}

Result<void> CoreTracker::stop(CoreEvent event) {
  Core& core = callers_core();
  const std::scoped_lock guard{core.lock};
  const auto tracked = core.tracked(event);
  PERFTALLY_TRY(tracked);
  if (--(*tracked)->starts > 0) return {};
  const auto stopped = std::exchange((*tracked)->counter, nullptr)->stop();
  return stopped ? stopped : about(event, core.cpu, stopped.error());
}

Result<CoreValue> CoreTracker::value(CoreEvent event) {
  Core& core = callers_core();
  const std::scoped_lock guard{core.lock};
  const auto tracked = core.tracked(event);
  PERFTALLY_TRY(tracked);
  const auto value = (*tracked)->counter->read();
  return value ? value : about(event, core.cpu, value.error());
}

CoreTracker::Core& CoreTracker::callers_core() {
  const int cpu = processors_->current();
  const std::scoped_lock guard{cores_lock_};
  const auto [place, is_new] = cores_.try_emplace(cpu);
  if (is_new) place->second.cpu = cpu;
  return place->second;
}

Result<void> CoreTracker::Core::check_initialised() const {
  if (inits > 0) return {};
  return Error{Errc::invalid_argument,
               fmt::format("this process has not initialised tracking on CPU {}", cpu),
               "pin the thread to one CPU, and call perftally_core_init there"};
}

Result<CoreTracker::Tracked*> CoreTracker::Core::tracked(CoreEvent event) {
  PERFTALLY_TRY(check_initialised());
  if (Tracked& one = events[index_of(event)]; one.starts > 0) return &one;
  return about(event, cpu,
               {Errc::not_found, "not tracked", "call perftally_core_start_tracking on that CPU"});
}

Result<void> CoreTracker::Core::close() {
  Result<void> result;
  for (Tracked& one : events) {
    if (one.counter == nullptr) continue;
    if (auto stopped = one.counter->stop(); !stopped) result = std::move(stopped);
    one = {};
  }
  source.reset();
  return result;
}

}  // namespace perftally::counting
