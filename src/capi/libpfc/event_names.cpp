#include "capi/libpfc/event_names.hpp"

#include <map>

#include "base/text.hpp"
#include "events/tables/libpfm_library.hpp"
#include "os/process_wide.hpp"

namespace perftally::libpfc {
namespace {

/// The user, kernel, pin control, interrupt and enable bits.
constexpr std::uint64_t control_bits = 0x5b'0000;

std::vector<NamedEvent> load(const std::string& pmu) {
  std::vector<NamedEvent> all;
  const auto& library = events::Libpfm::for_any_cpu();
  if (!library) return all;
  for (events::Listing& listing : library->events_of(pmu)) {
    const auto encoded = library->encode(pmu + "::" + listing.name);
    if (!encoded || encoded->config1 != 0) continue;
    const auto parts = split(listing.name, ':');
    all.push_back({.event = lowercase(parts[0]),
                   .umask = parts.size() > 1 ? lowercase(parts[1]) : "",
                   .config = encoded->config & ~control_bits,
                   .description = std::move(listing.description)});
  }
  return all;
}

}  // namespace

const std::vector<NamedEvent>& events_of(const std::string& libpfm_pmu) {
  const os::ProcessWide<std::map<std::string, std::vector<NamedEvent>>> by_pmu;
  const auto [place, is_new] = by_pmu->try_emplace(libpfm_pmu);
  if (is_new) place->second = load(libpfm_pmu);
  return place->second;
}

}  // namespace perftally::libpfc
