// Threads that are being born. A child enters itself in the ledger when it first runs, but it may
// be stopped before that, and its parent may already open an event on it.
#pragma once

#include "translator/support/system.hpp"

namespace perftally::translator::pmu {

// None of these takes a lock.

/// Before the clone.
void announce_birth(Word serial);
/// For the parent, once the clone has given it the child's id.
void name_birth(Word serial, int tid);
/// For the child once it is in the ledger, or for the parent if there is none.
void forget_birth(Word serial);

/// The serial of that child, or 0.
Word serial_of_newborn(int tid);
/// Whether a clone is under way, so that an unknown id may yet prove to be its child's.
bool has_unnamed_birth();

}  // namespace perftally::translator::pmu
