// The events of a request as groups, with a stand-in for what the machine cannot sample.
#pragma once

#include <string>
#include <vector>

#include "events/event.hpp"
#include "profile/sampling/request.hpp"

namespace perftally::sampling {

/// One event outside braces, or those of one pair.
struct ChosenGroup {
  std::vector<events::Event> members;
  bool reads = false;  ///< `:S`: one member samples, and each sample has the counts of all.
};

struct ChosenEvents {
  std::vector<ChosenGroup> groups;
  std::vector<std::string> notes;
};

bool is_clock(const events::Encoding& encoding);

/// `no_pmu` is why hardware events cannot be sampled; empty if they can.
Result<ChosenEvents> choose_events(const SamplingRequest& request, const events::Machine& machine,
                                   std::string_view no_pmu);

}  // namespace perftally::sampling
