#include "counting/prepare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "engines/perf_event/self_check.hpp"
#include "engines/soft/events.hpp"
#include "engines/soft/support.hpp"
#include "events/catalog.hpp"
#include "events/names/portable.hpp"
#include "os/descriptor.hpp"

namespace perftally::counting {
namespace {

Error no_such_engine(std::string_view name) {
  return {.code = Errc::invalid_argument,
          .cause = fmt::format("this build has no engine '{}' to choose", name),
          .fix = "choose auto, perf, soft, direct or bpf"};
}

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
  // It has only some of the soft engine's events, and hides their status.
  if (machine.emulated_pmu) return "the PMU here is that of `perftally run`";
  if (!instructions_open(kernel)) return "no hardware event opens here";
  const std::string failure = why_instructions_miscount(machine, kernel);
  return failure.empty() ? "" : "hardware counting " + failure;
}

events::Plan plan_resolved(std::vector<events::Event> events, const events::Machine& machine,
                           const metrics::Selection& selection) {
  const metrics::MetricSet set{events, {.program = selection.program}};
  return events::plan_groups(std::move(events), machine, set.affinities(), set.wishes());
}

Result<events::Plan> plan_events(std::string_view list, const events::Machine& machine,
                                 const std::string& event_dir) {
  const auto catalog = events::Catalog::open(machine, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);
  auto resolved = catalog->resolve(list);
  PERFTALLY_TRY(resolved);
  return plan_resolved(std::move(*resolved), machine);
}

metrics::MetricSet metrics_of(const perf_event::Layout& layout,
                              const metrics::Selection& selection) {
  std::vector<events::Event> opened;
  opened.reserve(layout.events.size());
  for (const perf_event::OpenEvent& open : layout.events) opened.push_back(open.event);
  return metrics::MetricSet{opened, selection};
}

Result<Engine> parse_engine(std::string_view name) {
  for (const Engine engine :
       {Engine::automatic, Engine::perf, Engine::soft, Engine::direct, Engine::bpf}) {
    if (equal_ignoring_case(name, to_string(engine))) return engine;
  }
  return no_such_engine(name);
}

bool needs_soft(const events::Plan& plan, const events::Machine& machine, os::Kernel& kernel) {
  return machine.origin == events::Origin::host && soft::counts_any(plan) &&
         !why_no_usable_pmu(machine, kernel).empty();
}

Result<Engine> choose_engine(Engine wanted, const events::Plan& plan,
                             const events::Machine& machine, os::Kernel& kernel) {
  if (wanted == Engine::soft) {
    PERFTALLY_TRY(soft::decoder_path());
    return Engine::soft;
  }
  if (wanted == Engine::automatic && needs_soft(plan, machine, kernel) && soft::decoder_path())
    return Engine::soft;
  if (wanted == Engine::automatic || wanted == Engine::perf) return Engine::perf;
  if (wanted == Engine::direct) return wanted;
  return Error{Errc::invalid_argument,
               fmt::format("the {} engine cannot count regions of code", to_string(wanted)),
               "choose auto, perf, soft or direct"};
}

}  // namespace perftally::counting
