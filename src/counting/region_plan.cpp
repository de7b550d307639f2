#include "counting/region_plan.hpp"

#include "base/text.hpp"
#include "engines/assign/survey.hpp"
#include "events/names/syntax.hpp"

namespace perftally::counting {
namespace {

struct SplitList {
  std::vector<std::string> events;  ///< Each is a run of adjacent events, as it was written.
  std::vector<std::string> metrics;
  std::optional<events::Modifiers> modes;
};

void add_run_of_events(SplitList& parts, std::string_view run) {
  run = trim(run);
  if (run.starts_with(',')) run.remove_prefix(1);
  if (run.ends_with(',')) run.remove_suffix(1);
  if (!trim(run).empty()) parts.events.emplace_back(trim(run));
}

Result<void> add_metric(SplitList& parts, std::string_view item) {
  const std::size_t colon = item.find(':');
  parts.metrics.emplace_back(item.substr(0, colon));
  if (colon == std::string_view::npos) return {};
  events::Modifiers modes;
  PERFTALLY_TRY(events::add_modifiers(modes, item.substr(colon + 1), item));
  if (parts.modes.value_or(modes) != modes) {
    return events::malformed("the metrics of one list share their events, and so their modifiers",
                             "give all of them the same, or open a second set");
  }
  parts.modes = modes;
  return {};
}

bool is_event(const events::EventSpec& spec, const events::Catalog& catalog) {
  return spec.group || spec.terms || catalog.find(spec.text);
}

/// False if the list may name a metric. Resolving such a list as events would fail only after a
/// search for similar names, which takes 50 times as long as opening the counters.
bool names_only_events(std::string_view list, const events::Machine& machine) {
  const auto specs = events::parse_event_list(list);
  const auto catalog = events::Catalog::open(machine);
  return specs && catalog &&
         std::ranges::all_of(*specs, [&](const auto& spec) { return is_event(spec, *catalog); });
}

/// Separates events from metrics. An unknown name stays among the events, and is reported there.
Result<SplitList> split_list(std::string_view list, const metrics::MetricLibrary& library) {
  const auto specs = events::parse_event_list(list);
  PERFTALLY_TRY(specs);
  SplitList parts;
  std::size_t run_begins = 0;
  std::size_t item_ends = 0;
  for (const events::EventSpec& spec : *specs) {
    const std::size_t item_begins = list.find(spec.text, item_ends);
    item_ends = item_begins + spec.text.size();
    if (is_event(spec, library.catalog())) continue;
    const auto selected = metrics::select(spec.head.substr(0, spec.head.find(':')), library);
    if (!selected && selected.error().code == Errc::unknown_event) continue;
    PERFTALLY_TRY(add_metric(parts, spec.text));
    add_run_of_events(parts, list.substr(run_begins, item_begins - run_begins));
    run_begins = item_ends;
  }
  add_run_of_events(parts, list.substr(run_begins));
  return parts;
}

/// The events of `request`, followed by those that its metrics add, with `modes` on all but clocks.
Result<std::string> with_modes(const metrics::MeasurementRequest& request,
                               std::span<const events::Event> all, const events::Modifiers& modes) {
  std::vector<std::string> list;
  std::size_t asked = 0;
  if (!request.events.empty()) {
    const auto specs = events::parse_event_list(list.emplace_back(request.events));
    PERFTALLY_TRY(specs);
    asked = specs->size();
  }
  for (const events::Event& event : all.subspan(asked)) {
    const bool is_clock = event.canonical.ends_with("-clock");
    list.push_back(is_clock ? event.spelling : event.counted_as(modes));
  }
  return join(list, ",");
}

}  // namespace

Result<metrics::ResolvedEvents> resolve_list(std::string_view list, const events::Machine& machine,
                                             const std::string& event_dir) {
  metrics::MeasurementRequest request{.events = std::string{list}, .event_dir = event_dir};
  // With a vendor's tables the test would cost more than it saves.
  if (!event_dir.empty() || names_only_events(list, machine)) {
    if (auto resolved = metrics::resolve(request, machine)) return resolved;
  }

  const auto library = metrics::MetricLibrary::open(machine, event_dir);
  if (!library) return metrics::resolve(request, machine);
  const auto parts = split_list(list, *library);
  PERFTALLY_TRY(parts);
  if (parts->metrics.empty()) return metrics::resolve(request, machine);
  request.events = join(parts->events, ",");
  request.metrics = join(parts->metrics, ",");
  auto resolved = metrics::resolve(request, machine);
  if (!resolved || !parts->modes) return resolved;

  auto events = with_modes(request, resolved->events, *parts->modes);
  PERFTALLY_TRY(events);
  request.events = std::move(*events);
  return metrics::resolve(request, machine);
}

Result<RegionPlan> plan_region(const metrics::ResolvedEvents& resolved, Engine engine,
                               const events::Machine& machine, os::Kernel& kernel) {
  const EngineDemand demand{TargetKind::region, engine};
  auto assignment =
      assign(resolved.events, demand, survey(resolved.events, demand, machine, kernel));
  PERFTALLY_TRY(assignment);
  RegionPlan plan{.assignment = std::move(*assignment), .events = resolved.events};
  if (const EngineShare& last = plan.assignment.shares.back(); last.engine == Engine::perf) {
    plan.for_perf = metrics::plan_for_metrics(last.events, machine, resolved.selection);
    const auto added = std::span{plan.for_perf.events}.subspan(last.events.size());
    plan.events.insert(plan.events.end(), added.begin(), added.end());
  }
  return plan;
}

}  // namespace perftally::counting
