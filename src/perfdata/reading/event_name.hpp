// Names for the events of a file that has none, as after its recorder was killed.
#pragma once

#include <linux/perf_event.h>

#include <string>

namespace perftally::perfdata {

/// As perf would print it, such as "cycles:ppH".
std::string name_from_attributes(const perf_event_attr& attributes);
/// Whether that name is more than a type and a number.
bool has_generic_name(const perf_event_attr& attributes);

}  // namespace perftally::perfdata
