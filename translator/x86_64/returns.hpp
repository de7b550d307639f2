// Lets the CPU predict returns, though the stack holds the program's own addresses.
//
// A call becomes a real `call`, so that the CPU notes the *landing* that follows it. That address
// is then moved from the stack to the thread's return cache, which is indexed by the low byte of
// the program's return address. A return takes its landing from there, and goes by a real `ret`.
// The landing checks that it was meant; if not, the return goes through the BranchTable.
//
// That is more work than a jump through the table, and pays only in a program so large that the
// CPU cannot learn those jumps. So a process changes over once it has shown itself to be one.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// The first fragment of an empty cache: the landing that is meant by nobody.
void write_default_landing(CodeCache& cache);

/// Writes a call up to where its return address has been pushed. The caller must then leave for
/// the callee within 64 bytes, and pass the result to write_return_point().
Address write_call(FragmentWriter& code, const Instruction& call);
void write_return_point(FragmentWriter& code, const Instruction& call, Address landing);

/// Returns to r11, with rcx and r11 spilled.
void write_return(FragmentWriter& code);

void push_return_address(FragmentWriter& code, const Instruction& call);

/// Makes the thread forget its landings.
void clear_returns(const CodeCache& cache, Thread& thread);

}  // namespace perftally::translator
