// Chooses hot traces. A hot trace follows the likely way of each branch, into calls and out of
// them. Its blocks run on past the branches that seldom leave, so that one counter serves all the
// code between two points where paths part or meet.
#pragma once

#include "translator/core/hot/profile.hpp"
#include "translator/core/trace.hpp"

namespace perftally::translator {

/// The hot trace that starts at `head`, valid until the next trace is chosen. May be empty. Books
/// the passes that the trace will take from each cold block in the profile.
const Trace& hot_trace_from(const Locked& lock, Profile& profile, BlockIndex head);

}  // namespace perftally::translator
