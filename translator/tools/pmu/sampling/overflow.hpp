// What the kernel does when a sampling event overflows: the sample, the signal and REFRESH's limit.
#pragma once

#include "translator/tools/pmu/books.hpp"

namespace perftally::translator::pmu {

/// After a call that may have changed who gets its signals.
void note_signalling(Opened& event, int descriptor);

/// For a settled counter of the calling thread. Starts its next period.
void overflow(Books& books, Counter& counter);

}  // namespace perftally::translator::pmu
