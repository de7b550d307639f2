// Recovers from the death of a process that shares our memory, such as a vfork child. That process
// can be killed while it holds the lock or is in the code cache, and nobody must then wait for it.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Whether `thread` belongs to a different process than the caller, and has died.
bool has_died(const Thread& thread);
/// has_died() for the thread whose translator stack contains `address`.
bool owner_of_stack_has_died(Address address);

/// Discards everything that the lock's dead holder may have left half changed.
void repair_after_death(const Locked& lock);

}  // namespace perftally::translator
