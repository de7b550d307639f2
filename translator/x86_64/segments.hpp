// Manages gs. The translator points it at the Thread, and emulates the program's own use of it.
//
// `mov gs`, `pop gs` and `lgs` would replace the base. So the translator loads the selector itself,
// saves the resulting base as the program's, and restores its own.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Emits an exit that calls load_thread_register(), after which the thread resumes in the fragment.
void write_gs_exit(FragmentWriter& code, const Instruction& instruction);
/// Emits the instruction's effects other than the load of gs, and marks it as completed.
void write_rest_of_gs_load(FragmentWriter& code, Instruction instruction);

/// Emulates the load. `after_exit` is in the code cache. False if it has to run natively.
bool load_thread_register(Thread& thread, Address after_exit);

/// Points the *thread register*, gs, at `thread`. Translated code finds its data through it.
void set_thread_register(Thread& thread);
/// The calling thread's gs. Unless `is_translated`, it may be anything that the program has set.
Thread* read_thread_register(bool is_translated);
/// Saves the program's gs in `thread`, before the translator takes the register over.
void save_thread_register(Thread& thread);

/// The base of a segment, as the program sees it. `thread` must be the calling thread.
Address segment_base(const Thread& thread, Segment segment);
/// The address of the calling thread's thread-local storage.
inline Address thread_pointer(const Thread& thread) { return segment_base(thread, Segment::fs); }

/// Emulates arch_prctl(ARCH_SET_GS), which also clears the selector.
void set_program_gs(Thread& thread, Address base);

}  // namespace perftally::translator
