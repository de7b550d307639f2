#include "events/names/topdown_events.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "events/machine/cpu_tables.hpp"
#include "events/perf_metrics.hpp"
#include "events/planning/core_encoding.hpp"

namespace perftally::events {
namespace {

struct TopdownEvent {
  std::string_view cores;
  std::string_view name;
  std::uint64_t config = 0;
};

constexpr TopdownEvent table[] = {
#include "data/topdown_events.inc"
};

/// Slots and the shares, whose names sysfs has only where they can be counted.
std::optional<TopdownEvent> find_kernels_event(std::string_view name) {
  if (equal_ignoring_case(name, "slots")) return {{cores_with_perf_metrics, "slots", slots_config}};
  for (std::uint64_t byte = 0; byte < perf_metrics_events.size(); ++byte) {
    if (equal_ignoring_case(name, perf_metrics_events[byte]))
      return {{cores_with_perf_metrics, perf_metrics_events[byte], perf_metrics_config(byte)}};
  }
  return std::nullopt;
}

}  // namespace

std::optional<Event> find_topdown_event(const Machine& machine, std::string_view name) {
  const auto kernels = find_kernels_event(name);
  const auto rows = kernels ? std::span{&*kernels, 1} : std::span<const TopdownEvent>{table};
  Event event;
  for (const CorePmu& pmu : machine.core_pmus) {
    for (const TopdownEvent& row : rows) {
      if (!equal_ignoring_case(row.name, name) || !lists_word(row.cores, pmu.microarchitecture))
        continue;
      event.canonical = row.name;
      event.encodings.push_back(raw_encoding(machine, pmu, row.config));
    }
  }
  return event.encodings.empty() ? std::nullopt : std::optional{std::move(event)};
}

std::vector<Listing> list_topdown_events(const Machine& machine) {
  std::vector<Listing> all;
  for (const TopdownEvent& row : table) {
    const auto has_it = [&](const CorePmu& pmu) {
      return lists_word(row.cores, pmu.microarchitecture);
    };
    if (std::ranges::any_of(machine.core_pmus, has_it))
      all.push_back({std::string{row.name}, "topdown"});
  }
  return all;
}

}  // namespace perftally::events
