// Records what `stat --by function` needs to name generated code: which process generated it, where
// that process lists its functions, and when the code was translated.
#pragma once

#include "translator/core/process.hpp"
#include "translator/support/range_set.hpp"

namespace perftally::translator {

/// The index of this process's JitProcess, which is added at the first call.
std::uint32_t own_jit_process(const Locked& lock);
/// Records `path` if it is a jitdump. A runtime maps its jitdump so that profilers can find it.
void note_if_jitdump(const Locked& lock, const char* path);
/// Whether the process has a jitdump or a perf map by now, or an ancestor had one at the fork.
bool names_its_code(const Locked& lock);

/// The position of a generated instruction. It encodes the address and the time of translation.
Word generated_position(const Locked& lock, Address pc);

/// The still-mapped code that this process inherited from an ancestor with a perf map or jitdump.
RangeSet& inherited_code(const Locked& lock);
/// Call it in the child of a fork, which needs a JitProcess of its own.
void start_jit_process(const Locked& lock);

}  // namespace perftally::translator
