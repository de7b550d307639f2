// Resolves a request's events into groups, and substitutes cpu-clock if there is no usable PMU.
#pragma once

#include <string>
#include <vector>

#include "events/event.hpp"
#include "profile/sampling/request.hpp"

namespace perftally::sampling {

/// The events inside one pair of braces, or a single event outside braces.
struct ChosenGroup {
  std::vector<events::Event> members;
  bool reads = false;  ///< `:S`: one member samples, and each sample has the counts of all.
};

struct ChosenEvents {
  std::vector<ChosenGroup> groups;
  std::vector<std::string> notes;
};

bool is_clock(const events::Encoding& encoding);

/// `no_pmu` is the reason why hardware events cannot be sampled, or empty if they can.
Result<ChosenEvents> choose_events(const SamplingRequest& request, const events::Machine& machine,
                                   std::string_view no_pmu);

}  // namespace perftally::sampling
