// The entry points for named regions in C. Such a region is "unowned": no Region object ties its
// end to its beginning.
#pragma once

#include <perftally/edge.h>

namespace perftally::counting {

// `stack` is the stack pointer of the function that marks the region. Both return the start edge to
// run next.

const perftally_edge* enter_unowned_region(const char* name, const void* stack);
const perftally_edge* leave_unowned_region(const void* stack);

}  // namespace perftally::counting
