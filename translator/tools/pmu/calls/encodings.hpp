// Which of the kernel's hardware events the translator can count.
#pragma once

#include <linux/perf_event.h>

#include <optional>

#include "translator/abi/tally.hpp"

namespace perftally::translator::pmu {

/// Whether only a core PMU could count it.
bool is_hardware(const perf_event_attr& attributes);
/// Whether it is a generic event that no CPU has, for which a PMU's driver says EINVAL.
bool is_invalid(const perf_event_attr& attributes);
bool is_cycles(const perf_event_attr& attributes);
std::optional<Event> source_of(const perf_event_attr& attributes);

}  // namespace perftally::translator::pmu
