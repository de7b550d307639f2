// Moves a signal frame from an alternate stack of ours to the program's stack.
#pragma once

#include <ucontext.h>

#include <csignal>

#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// The memory that the frame would fill if the thread had no alternate stack.
Range place_of_frame_on_program_stack(ucontext_t& context);
/// Copies the frame to that place, and points `info` and `context` at the copy.
void move_frame(Range place, siginfo_t*& info, ucontext_t*& context);

}  // namespace perftally::translator
