// `stat --only-in`: a thread's work goes into the ledger only from where it enters a named function
// until its stack is above where it was then. That also ends a call that longjmp or an exception
// cuts short, and lets a tail call belong to it. A thread or program that is started inside is
// inside for good. Call these only if Process::only_in.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Whether the function starts there. Asks `stat` about each file that no process has asked about.
bool is_entry(const Locked& lock, Address pc);

// Both need rcx and r11 spilled, and change rcx.

/// At the top of the function: leaves for enter_function() if the thread is outside.
void write_entry_check(FragmentWriter& code, Address pc);
/// After a branch to r11: takes it through the translator if the stack is above the call's.
void write_exit_check(FragmentWriter& code);

// For the calling thread. What is still in its logs counts as of the new side.

void enter_function(Thread& thread);
/// After a branch to `pc`. False if the thread stays where it is, outside or in.
bool leave_function(Thread& thread, Address stack, Address pc);
/// As the thread ends. It may have left a call behind, on a stack above its own.
void note_thread_exit(const Thread& thread);

/// For a child that shares its parent's memory, before it runs.
void inherit_side(Thread& parent, Thread& child);
/// For the first thread of a program that was exec'd from inside.
void stay_inside(Thread& thread);
/// Whether the thread with that id was started inside. It may have ended.
bool was_started_inside(int tid);

// These mark the count as partial if work may have crossed between inside and outside.

/// The thread has shown a sign of handing work to another. See hand_offs.hpp.
void note_hand_off(const Thread& thread);
/// It has written to a pipe or the like.
void note_message_to_process(const Thread& thread);
/// It has started a process.
void note_child_process(const Thread& parent);

}  // namespace perftally::translator
