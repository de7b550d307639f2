// Turns the context in a signal frame into the one that the program would have had natively.
#pragma once

#include <ucontext.h>

#include "translator/core/thread.hpp"

namespace perftally::translator {

Word& register_in(ucontext_t& context, Register name);
inline Word& pc_in(ucontext_t& context) {
  return reinterpret_cast<Word&>(context.uc_mcontext.gregs[REG_RIP]);
}
inline Word& flags_in(ucontext_t& context) {
  return reinterpret_cast<Word&>(context.uc_mcontext.gregs[REG_EFL]);
}
inline SignalSet& mask_in(ucontext_t& context) { return context.uc_sigmask.__val[0]; }

/// Rewrites `context`, and corrects the thread's counts to the instructions that have completed.
/// Returns false, and changes nothing, if the signal interrupted the translator itself.
bool recover(Thread& thread, ucontext_t& context);

/// For an exit in the middle of a block, with no register spilled: sets the thread's pc, and
/// corrects its counts. `site` lies in the exit's jump.
void leave_block(Thread& thread, Address site);

/// Handles a fault that a guard has raised ahead of the program, by making the guard fail. False
/// for any other fault.
bool fail_early_test(ucontext_t& context);

}  // namespace perftally::translator
