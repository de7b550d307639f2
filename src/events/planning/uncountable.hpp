// Finds the encodings that the kernel would accept although they would count 0, or count a
// different event, on this machine.
#pragma once

#include <string>
#include <string_view>

#include "events/event.hpp"

namespace perftally::events {

bool means_the_same_on_all_models(const Machine& machine, const CorePmu& pmu,
                                  const Encoding& encoding);

/// The explanation for the user when CorePmu::only_architectural() is true.
std::string why_only_architectural(const Machine& machine);

/// Removes uncountable encodings from `event`. If none is left, `event.unavailable` gives the
/// reason. In a VM, an AnyThread event is kept as a proxy that counts one thread.
void drop_uncountable(Event& event, const Machine& machine);

/// Whether sysfs lists a named event with this code.
bool is_listed_in_sysfs(const Machine& machine, const Encoding& encoding);

}  // namespace perftally::events
