// Derives event names from attributes, for files that store no names (if perf was killed, say).
#pragma once

#include <linux/perf_event.h>

#include <string>

namespace perftally::perfdata {

/// The name as perf would print it, such as "cycles:ppH".
std::string name_from_attributes(const perf_event_attr& attributes);
/// Whether the event has a well-known name such as "cycles", and not just a type and a number.
bool has_generic_name(const perf_event_attr& attributes);

}  // namespace perftally::perfdata
