#include "events/catalog.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/text.hpp"
#include "events/names/names.hpp"
#include "events/names/syntax.hpp"
#include "events/names/tracepoints.hpp"
#include "events/planning/uncountable.hpp"
#include "events/tables/tables.hpp"

namespace perftally::events {
namespace {

/// Fills in the fields that do not depend on where the name was found.
void finish(Event& event, const EventSpec& spec, const Machine& machine) {
  if (event.name.empty()) event.name = spec.text;
  event.spelling = spec.text;
  event.group = spec.group;
  add_modifiers(event.modifiers, spec.modifiers);

  drop_uncountable(event, machine);
  if (event.encodings.empty()) {
    if (!event.unavailable.empty()) return;
    event.unavailable = machine.no_pmu_reason();
    event.missing_pmu = MissingPmu::core;
    return;
  }
  event.unavailable.clear();
  event.missing_pmu = MissingPmu::none;
  event.partial =
      event.encodings.front().is_core() && event.encodings.size() < machine.core_pmus.size();
}

}  // namespace

Result<Catalog> Catalog::open(const Machine& machine, const CatalogOptions& options) {
  Catalog catalog{machine};
  if (!options.event_dir.empty()) {
    auto tables = EventTables::load(machine, options.event_dir);
    PERFTALLY_TRY(tables);
    catalog.tables_ = std::make_shared<const EventTables>(std::move(*tables));
  }
  return catalog;
}

std::optional<Event> Catalog::find(std::string_view name) const {
  auto events = resolve(name, false);
  if (!events || events->size() != 1) return std::nullopt;
  return std::move(events->front());
}

Result<std::vector<Event>> Catalog::resolve(std::string_view list, bool suggests) const {
  const auto specs = parse_event_list(list);
  PERFTALLY_TRY(specs);
  const NameSources sources{*machine_, tables_.get(), suggests};
  std::vector<Event> events;
  for (const EventSpec& spec : *specs) {
    auto found = spec.terms ? resolve_slashed(sources, spec) : resolve_name(sources, spec.head);
    PERFTALLY_TRY(found);
    for (Event& event : *found) {
      finish(event, spec, *machine_);
      events.push_back(std::move(event));
    }
    if (events.size() > max_events) {
      return malformed(fmt::format("more than {} events", max_events), "use narrower globs");
    }
  }
  return events;
}

std::vector<Listing> Catalog::list(std::string_view pattern) const {
  const std::string part = lowercase(pattern);
  std::set<std::string> seen;
  std::vector<Listing> all = list_names({*machine_, tables_.get()});
  std::erase_if(all, [&](const Listing& listing) {
    std::string name = lowercase(listing.name);
    if (name.find(part) == std::string::npos && !matches_glob(part, name)) return true;
    // A name may be listed with ':' and with '.'. Keep only the first spelling.
    std::ranges::replace(name, ':', '.');
    return !seen.insert(std::move(name)).second;
  });
  return all;
}

}  // namespace perftally::events
