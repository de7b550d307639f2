// Watches the system calls that map, unmap or change code, and drops outdated translations.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Makes a call that affects memory that we track. Returns nothing for any other call.
CallResult make_memory_call(const SystemCall& call);

/// Whether the program uses userfaultfd. Reading a page of code may then wait for another thread,
/// which may need the translator's lock. So such a page must be touched before taking that lock.
bool fills_pages_itself();

/// Call it in a forked child, which MADV_DONTFORK or MADV_WIPEONFORK may have left without some
/// code.
void forget_code_lost_in_fork(const Locked& lock);

}  // namespace perftally::translator
