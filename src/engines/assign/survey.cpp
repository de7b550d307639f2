#include "engines/assign/survey.hpp"

#include <cerrno>

#include "engines/perf_event/attributes.hpp"
#include "engines/perf_event/self_check.hpp"
#include "engines/soft/binaries.hpp"
#include "events/names/portable.hpp"
#include "os/descriptor.hpp"

namespace perftally {
namespace {

bool instructions_open(os::Kernel& kernel) {
  perf_event_attr attributes = perf_event::attributes_for(
      {.type = PERF_TYPE_HARDWARE, .config = PERF_COUNT_HW_INSTRUCTIONS}, {.user = true}, {}, true);
  const int fd = perf_event::open_event(kernel, attributes, 0, -1, -1);
  return os::Descriptor{fd} || fd == -EMFILE || fd == -ENFILE || fd == -EBUSY;
}

std::string why_instructions_miscount(const events::Machine& machine, os::Kernel& kernel) {
  const auto event = events::find_portable(machine, "instructions");
  if (!event || event->encodings.empty()) return {};
  return perf_event::why_miscounted(event->encodings.front(), kernel, machine);
}

}  // namespace

bool hardware_opens(os::Kernel& kernel) {
  return instructions_open(kernel) &&
         why_instructions_miscount(events::Machine::host(), kernel).empty();
}

std::string why_no_usable_pmu(const events::Machine& machine, os::Kernel& kernel) {
  if (machine.core_pmus.empty()) return std::string{machine.no_pmu_reason()};
  // The emulated PMU has only some of the soft engine's events, and hides their status.
  if (machine.emulated_pmu) return "the PMU here is that of `perftally run`";
  if (!instructions_open(kernel)) return "no hardware event opens here";
  const std::string failure = why_instructions_miscount(machine, kernel);
  return failure.empty() ? "" : "hardware counting " + failure;
}

EngineLimits survey(std::span<const events::Event> events, const EngineDemand& demand,
                    const events::Machine& machine, os::Kernel& kernel) {
  EngineLimits limits;
  const bool wants_soft = demand.needs_translator || demand.engine == Engine::soft;
  if (!wants_soft && demand.engine == Engine::automatic && !soft::image().empty() &&
      machine.origin == events::Origin::host && soft_may_stand_in(events, demand.target))
    limits.no_pmu = why_no_usable_pmu(machine, kernel);
  if (!wants_soft && limits.no_pmu.empty()) return limits;
  if (const auto decoder = soft::decoder_path(); !decoder) limits.no_translator = decoder.error();
  return limits;
}

}  // namespace perftally
