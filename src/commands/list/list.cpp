#include "commands/list/list.hpp"

#include <map>

#include "engines/assign/survey.hpp"
#include "engines/perf/session.hpp"

namespace perftally::tool {
namespace {

struct Obstacle {
  std::string reason;
  bool denied = false;
};

Obstacle obstacle_to(const std::string& name, const events::Catalog& catalog,
                     const events::Machine& machine) {
  auto resolved = catalog.resolve(name);
  if (!resolved) return {resolved.error().cause};
  if (machine.origin != events::Origin::host) return {resolved->front().unavailable};
  const auto session = perf::Session::open(events::plan_groups(std::move(*resolved), machine),
                                           {.threads = {0}, .start = perf_event::Start::on_request},
                                           os::Kernel::host(), machine);
  if (!session) return {session.error().cause};
  const perf_event::OpenEvent& open = session->layout()->events.front();
  return {split_reason(open.traits.unavailable).first, open.denied};
}

/// These sources have thousands of events, and closing a tracepoint takes tens of milliseconds.
bool comes_in_bulk(const events::Listing& listing) {
  return listing.source == "tracepoint" || listing.source == "table" || listing.source == "libpfm";
}

/// Whether `--engine soft` would give this event to the soft engine.
bool soft_counts(const events::Listing& listing, const events::Machine& machine) {
  const bool is_builtin = listing.source == "portable" || listing.source == "cache";
  if (machine.origin != events::Origin::host || !is_builtin) return false;
  const std::vector<events::Event> event{{.canonical = listing.name}};
  constexpr EngineDemand demand{.engine = Engine::soft};
  const auto assigned = assign(event, demand, survey(event, demand, machine, os::Kernel::host()));
  return assigned && !assigned->shares.front().events.empty();
}

void name_engines(ListedEvent& event, const events::Machine& machine) {
  if (event.unavailable.empty() && event.listing.source != "tool")
    event.engines.push_back(Engine::perf);
  if (!soft_counts(event.listing, machine)) return;
  event.engines.push_back(Engine::soft);
  event.unavailable.clear();
}

}  // namespace

Result<std::vector<ListedEvent>> list_events(const events::Machine& machine,
                                             const std::string& event_dir,
                                             std::string_view pattern) {
  const auto catalog = events::Catalog::open(machine, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);
  std::map<std::string, std::string> reason_by_source{{"tool", ""}};
  std::vector<ListedEvent> listed;
  for (events::Listing& listing : catalog->list(pattern)) {
    const auto known = reason_by_source.find(listing.source);
    if (known != reason_by_source.end()) {
      listed.push_back({std::move(listing), known->second});
      continue;
    }
    const Obstacle obstacle = obstacle_to(listing.name, *catalog, machine);
    if (comes_in_bulk(listing)) {
      const bool general =
          obstacle.denied || (listing.source != "tracepoint" && machine.core_pmus.empty());
      reason_by_source[listing.source] = general ? obstacle.reason : "";
    }
    listed.push_back({std::move(listing), obstacle.reason});
  }
  for (ListedEvent& event : listed) name_engines(event, machine);
  return listed;
}

}  // namespace perftally::tool
