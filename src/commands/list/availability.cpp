#include "commands/list/availability.hpp"

#include <map>

#include "engines/perf/session.hpp"
#include "engines/soft/binaries.hpp"
#include "engines/soft/events.hpp"
#include "results/finding.hpp"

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

/// There are thousands of these, and closing a tracepoint takes tens of milliseconds.
bool comes_in_bulk(const events::Listing& listing) {
  return listing.source == "tracepoint" || listing.source == "table" || listing.source == "libpfm";
}

void name_engines(ListedEvent& event, const events::Machine& machine) {
  if (event.unavailable.empty() && event.listing.source != "tool")
    event.engines.push_back(Engine::perf);
  const bool is_builtin = event.listing.source == "portable" || event.listing.source == "cache";
  if (machine.origin != events::Origin::host || !is_builtin ||
      !soft::tally_index({.canonical = event.listing.name}) || !soft::decoder_path())
    return;
  event.engines.push_back(Engine::soft);
  event.unavailable.clear();
}

}  // namespace

Result<std::vector<ListedEvent>> list_events(const events::Machine& machine,
                                             const std::string& event_dir,
                                             std::string_view pattern) {
  const auto catalog = events::Catalog::open(machine, {.event_dir = event_dir});
  PERFTALLY_TRY(catalog);
  std::map<std::string, std::string> of_whole_source{{"tool", ""}};
  std::vector<ListedEvent> listed;
  for (events::Listing& listing : catalog->list(pattern)) {
    const auto known = of_whole_source.find(listing.source);
    if (known != of_whole_source.end()) {
      listed.push_back({std::move(listing), known->second});
      continue;
    }
    const Obstacle obstacle = obstacle_to(listing.name, *catalog, machine);
    if (comes_in_bulk(listing)) {
      const bool general =
          obstacle.denied || (listing.source != "tracepoint" && machine.core_pmus.empty());
      of_whole_source[listing.source] = general ? obstacle.reason : "";
    }
    listed.push_back({std::move(listing), obstacle.reason});
  }
  for (ListedEvent& event : listed) name_engines(event, machine);
  return listed;
}

}  // namespace perftally::tool
