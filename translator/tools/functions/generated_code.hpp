// What `stat --by function` needs to name generated code: which process made it, where that
// process lists its functions, and when the code ran. Call these only with an AddressMap.
#pragma once

#include "translator/core/process.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// This process's JitProcess, which is added at first use.
std::uint32_t own_generator(const Locked& lock);
/// A runtime maps its jitdump for profilers to find.
void note_if_jitdump(const Locked& lock, const char* path);
/// Whether it has a jitdump or a perf map by now, or an ancestor had one at the fork.
bool names_its_code(const Locked& lock);

/// The position of an instruction that is being translated. It tells the address and the moment.
Word generated_position(const Locked& lock, Address pc);

/// What was executable at the fork, if an ancestor names its code, less what was unmapped since.
RangeSet& inherited_code(const Locked& lock);
/// For the child of a fork.
void become_own_generator(const Locked& lock);

}  // namespace perftally::translator
