// A process that shares our memory, as the child of a vfork does, can be killed on its own. It may
// then hold the lock, or be in the code cache, and nobody must wait for it.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// Whether `thread` belongs to another process than the caller, and is gone.
bool has_died(const Thread& thread);
/// Likewise for the thread whose translator stack holds `address`.
bool owner_of_stack_has_died(Address address);

/// Throws away all that the lock's last holder may have left half changed.
void repair_after_death(const Locked& lock);

}  // namespace perftally::translator
