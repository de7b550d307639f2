#include "counting/region_metrics.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "events/names/syntax.hpp"

namespace perftally::counting {
namespace {

/// The bias is a median, and the edges overlap the region in the pipeline. What is left of them
/// must be small beside the region.
constexpr std::uint64_t least_multiple_of_bias = 10;

struct SortedList {
  std::vector<std::string> events;  ///< Runs of them, as they were written.
  std::vector<std::string> metrics;
  std::optional<events::Modifiers> modes;
};

void add_run_of_events(SortedList& sorted, std::string_view run) {
  run = trim(run);
  if (run.starts_with(',')) run.remove_prefix(1);
  if (run.ends_with(',')) run.remove_suffix(1);
  if (!trim(run).empty()) sorted.events.emplace_back(trim(run));
}

Result<void> add_metric(SortedList& sorted, std::string_view item) {
  const std::size_t colon = item.find(':');
  sorted.metrics.emplace_back(item.substr(0, colon));
  if (colon == std::string_view::npos) return {};
  events::Modifiers modes;
  PERFTALLY_TRY(events::add_modifiers(modes, item.substr(colon + 1), item));
  if (sorted.modes.value_or(modes) != modes) {
    return events::malformed("the metrics of one list share their events, and so their modifiers",
                             "give all of them the same, or open a second set");
  }
  sorted.modes = modes;
  return {};
}

/// An item that is neither an event nor a metric stays among the events, and fails there.
Result<SortedList> sort_out(std::string_view list, const metrics::MetricLibrary& library) {
  const auto specs = events::parse_event_list(list);
  PERFTALLY_TRY(specs);
  SortedList sorted;
  std::size_t run_begins = 0;
  std::size_t item_ends = 0;
  for (const events::EventSpec& spec : *specs) {
    const std::size_t item_begins = list.find(spec.text, item_ends);
    item_ends = item_begins + spec.text.size();
    if (spec.group || spec.terms || library.catalog().find(spec.text)) continue;
    const auto selected = metrics::select(spec.head.substr(0, spec.head.find(':')), library);
    if (!selected && selected.error().code == Errc::unknown_event) continue;
    PERFTALLY_TRY(add_metric(sorted, spec.text));
    add_run_of_events(sorted, list.substr(run_begins, item_begins - run_begins));
    run_begins = item_ends;
  }
  add_run_of_events(sorted, list.substr(run_begins));
  return sorted;
}

/// The list of `request`, and after it the core events that its metrics add, in `modes`.
Result<std::string> with_modes(const metrics::MeasurementRequest& request, const events::Plan& plan,
                               const events::Modifiers& modes) {
  std::vector<std::string> list;
  std::size_t asked = 0;
  if (!request.events.empty()) {
    const auto specs = events::parse_event_list(list.emplace_back(request.events));
    PERFTALLY_TRY(specs);
    asked = specs->size();
  }
  for (const events::Event& event : std::span{plan.events}.subspan(asked)) {
    const bool is_clock = event.canonical.ends_with("-clock");
    if (!event.implicit) list.push_back(is_clock ? event.spelling : event.counted_as(modes));
  }
  return join(list, ",");
}

/// The largest count of anything but time is slots, or the nearest that this CPU has.
bool is_too_short(std::span<const Count> counts) {
  std::uint64_t counted = 0;
  std::uint64_t bias = 0;
  for (const Count& count : counts) {
    const auto raw = count.raw();
    if (!raw || !count.unit().empty() || count.engine() == Engine::soft) continue;
    counted = std::max(counted, *raw - std::min(*raw, count.bias()));
    bias = std::max(bias, count.bias());
  }
  return counted / least_multiple_of_bias < bias;
}

}  // namespace

Result<metrics::MeasurementPlan> plan_list(std::string_view list, const events::Machine& machine,
                                           const std::string& event_dir) {
  metrics::MeasurementRequest request{.events = std::string{list}, .event_dir = event_dir};
  auto planned = metrics::plan_measurement(request, machine);
  if (planned) return planned;

  const auto library = metrics::MetricLibrary::open(machine, event_dir);
  if (!library) return planned;
  const auto sorted = sort_out(list, *library);
  PERFTALLY_TRY(sorted);
  if (sorted->metrics.empty()) return planned;
  request.events = join(sorted->events, ",");
  request.metrics = join(sorted->metrics, ",");
  planned = metrics::plan_measurement(request, machine);
  if (!planned || !sorted->modes) return planned;

  auto events = with_modes(request, planned->plan, *sorted->modes);
  PERFTALLY_TRY(events);
  request.events = std::move(*events);
  return metrics::plan_measurement(request, machine);
}

std::vector<metrics::Metric> evaluate(const metrics::MetricSet& set, std::span<const Count> counts,
                                      std::optional<std::uint64_t> elapsed_ns) {
  std::vector<metrics::Metric> all = set.evaluate(counts, elapsed_ns);
  if (!is_too_short(counts)) return all;
  for (metrics::Metric& metric : all) {
    if (metric.definition->level == 0) continue;
    metric = {.name = metric.name,
              .definition = metric.definition,
              .beside = metric.beside,
              .reason = fmt::format("too short for top-down: less than {} times what its edges "
                                    "cost; fix: put a loop inside the region",
                                    least_multiple_of_bias),
              .requested = metric.requested};
  }
  return all;
}

}  // namespace perftally::counting
