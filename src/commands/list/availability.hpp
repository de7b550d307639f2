// The events of a machine, with what stands in the way of counting them.
#pragma once

#include <string>
#include <vector>

#include "base/count.hpp"
#include "events/catalog.hpp"

namespace perftally::tool {

struct ListedEvent {
  events::Listing listing;
  /// Why it cannot be counted here; empty if nothing is known against it.
  std::string unavailable;
  std::vector<Engine> engines;  ///< Those that can count it here.
};

/// On this machine, availability is decided by really opening events: each common one, and the
/// first of every long list of their kind.
Result<std::vector<ListedEvent>> list_events(const events::Machine& machine,
                                             const std::string& event_dir,
                                             std::string_view pattern);

}  // namespace perftally::tool
