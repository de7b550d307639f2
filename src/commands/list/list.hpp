// `perftally list`: the events of a machine, with the reason why any cannot be counted.
#pragma once

#include "base/count.hpp"
#include "cli/metric_listing.hpp"
#include "events/catalog.hpp"

namespace perftally::tool {

struct ListedEvent {
  events::Listing listing;
  std::string unavailable;      ///< Why it cannot be counted here. Empty if no reason is known.
  std::vector<Engine> engines;  ///< The engines that can count it here.
};

/// On the host, finds out what is available by opening the events. If a source has thousands of
/// events, as the tracepoints do, only its first event is opened.
Result<std::vector<ListedEvent>> list_events(const events::Machine& machine,
                                             const std::string& event_dir,
                                             std::string_view pattern);

std::string listing_text(std::span<const ListedEvent> events, const ListedMetrics& metrics);
std::string listing_json(std::span<const ListedEvent> events, const ListedMetrics& metrics);

}  // namespace perftally::tool
