// Pairs calls with returns, so that the CPU predicts returns although the stack holds the program's
// own addresses.
//
// A call is translated to a real `call`, so the CPU expects a return to the code after it, the
// *return pad*. The pad's address is then moved from the stack to the thread's return cache, which
// is indexed by the low byte of the program's return address. A return takes a pad from that cache,
// and reaches it with a real `ret`. The pad checks the return address, and falls back to the
// BranchTable if the pad belongs to a different call.
//
// This is more work than a jump through the table. It pays only in a program so large that the CPU
// cannot predict those jumps, so a process switches to it once it has translated many blocks.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Emits the first fragment of an empty cache: the return pad for unused entries of a return cache.
/// It always falls back to the branch table.
void write_default_return_pad(CodeCache& cache);

/// Emits a call, up to the push of its return address. The caller must emit the jump to the callee
/// within 64 bytes, and then pass the result to write_return_point().
Address write_call(FragmentWriter& code, const Instruction& call);
void write_return_point(FragmentWriter& code, const Instruction& call, Address pad);

/// Emits a return to the address in r11. rcx and r11 must be spilled.
void write_return(FragmentWriter& code);

void push_return_address(FragmentWriter& code, const Instruction& call);

/// Points every entry of the thread's return cache at the default pad.
void clear_return_cache(const CodeCache& cache, Thread& thread);

}  // namespace perftally::translator
