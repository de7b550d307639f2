// What the kernel does when a sampling event overflows: the sample, the signal and REFRESH's limit.
#pragma once

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// After a call that may have changed who gets its signals.
void note_signalling(OpenEvent& event, int descriptor);

/// For a settled counter of the calling thread. Starts its next period.
void overflow(LockedTable& books, Counter& counter);

}  // namespace perftally::translator::pmu
