// The records of an emulated event, in the kernel's layout.
#pragma once

#include <linux/perf_event.h>

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// Whether we can write the samples that these attributes ask for.
bool can_sample(const perf_event_attr& attributes);
Sampling sampling_of(const perf_event_attr& attributes);

/// Puts a sample of the calling thread into the event's ring, if it has one. `descriptor` is the
/// event's, or negative.
void record_sample(LockedTable& books, const Counter& counter, int descriptor);

}  // namespace perftally::translator::pmu
