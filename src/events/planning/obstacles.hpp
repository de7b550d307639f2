// Finds the encodings that the kernel would accept, and that would then count 0 or something else.
#pragma once

#include <string>
#include <string_view>

#include "events/event.hpp"

namespace perftally::events {

/// Why nothing but architectural events can be counted where `CorePmu::only_architectural`.
std::string why_only_architectural(const Machine& machine);

/// Removes the core encodings that this machine cannot count rightly. If none is left, the event's
/// `unavailable` says why. An event for both threads of a core may become a proxy instead.
void drop_uncountable(Event& event, const Machine& machine);

/// Whether sysfs lists a named event with this code.
bool is_listed_in_sysfs(const Machine& machine, const Encoding& encoding);

}  // namespace perftally::events
