// Watches the system calls that map, unmap or change code, and drops outdated translations.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Returns nothing for other calls, and for those that touch no memory that we track.
CallResult make_memory_call(const SystemCall& call);

/// Whether the program uses userfaultfd. Reading a page of code may then wait for another thread,
/// which may need the lock. So such a page has to be touched before the lock is taken.
bool fills_pages_itself();

}  // namespace perftally::translator
