// The edges of a named region that no object stands for, as in C.
#pragma once

#include <perftally/edge.h>

namespace perftally::counting {

// `stack` is the stack pointer of the program's function that marks the region.

const perftally_edge* enter_unowned_region(const char* name, const void* stack);
const perftally_edge* leave_unowned_region(const void* stack);

}  // namespace perftally::counting
