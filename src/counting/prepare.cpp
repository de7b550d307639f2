#include "counting/prepare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "engines/perf_event/self_check.hpp"
#include "engines/soft/binaries.hpp"
#include "engines/soft/events.hpp"
#include "events/catalog.hpp"
#include "events/names/portable.hpp"
#include "os/descriptor.hpp"

namespace perftally::counting {
events::Plan plan_resolved(std::vector<events::Event> events, const events::Machine& machine,
                           const metrics::Selection& selection) {
  const metrics::MetricSet set{events, {.compiled = selection.compiled}};
  return events::plan_groups(std::move(events), machine, set.ratio_hints(), set.cpu_metric_hints());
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

bool needs_soft(const events::Plan& plan, const events::Machine& machine, os::Kernel& kernel) {
  return machine.origin == events::Origin::host && soft::counts_any(plan.events) &&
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
