// `mov gs`, `pop gs` and `lgs`. They would replace gs's base, which is ours. So the translator
// loads the selector, keeps the base that comes with it as the program's, and puts its own back.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Enters the translator, which calls load_gs() and comes back to just after the exit.
void write_gs_exit(FragmentWriter& code, const Instruction& instruction);
/// Does what else the instruction does, and completes it.
void write_rest_of_gs_load(FragmentWriter& code, Instruction instruction);

/// Emulates the load. `after_exit` is in the code cache. False if it has to run natively.
bool load_thread_register(Thread& thread, Address after_exit);

/// Points the *thread register*, gs, at `thread`. Translated code finds its data through it.
void set_thread_register(Thread& thread);
/// The calling thread's gs. Unless `is_translated`, it may be anything that the program has set.
Thread* read_thread_register(bool is_translated);
/// Saves the program's gs in `thread`, before the translator takes the register over.
void save_thread_register(Thread& thread);

/// The base of a segment, as the program sees it. For the calling thread.
Address segment_base(const Thread& thread, Segment segment);
/// The address of the calling thread's thread-local storage.
inline Address thread_pointer(const Thread& thread) { return segment_base(thread, Segment::fs); }

/// As arch_prctl(ARCH_SET_GS) does, which also clears the selector.
void set_program_gs(Thread& thread, Address base);

}  // namespace perftally::translator
