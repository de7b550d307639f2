// `mov gs`, `pop gs` and `lgs`. They would replace gs's base, which is ours. So the translator
// loads the selector, keeps the base that comes with it as the program's, and puts its own back.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Enters the translator, which calls load_gs() and comes back to just after the exit.
void write_gs_exit(FragmentWriter& code, const Instruction& instruction);
/// Does what else the instruction does, and completes it.
void write_rest_of_gs_load(FragmentWriter& code, Instruction instruction);

/// `after_exit` is in the code cache. False if the instruction has to run natively.
bool load_gs(Thread& thread, Address after_exit);

/// As arch_prctl(ARCH_SET_GS) does, which also clears the selector.
void set_program_gs(Thread& thread, Address base);

}  // namespace perftally::translator
