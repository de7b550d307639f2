// The mmap page of an emulated event, and rdpmc.
#pragma once

#include "translator/linux/system_calls.hpp"

namespace perftally::translator {

/// Whether the rdpmc at Thread::pc is ours to answer. Takes no lock.
bool is_emulated_counter(const Thread& thread);
/// Counts and answers it, and says where the thread goes on.
void read_counter(Thread& thread);

namespace pmu {

class LockedTable;
struct OpenEvent;

/// mmap of the emulated event with this id.
long map_event(Thread& thread, const SystemCall& call, Word id);
/// Before a munmap.
void forget_pages(Thread& thread, Address start, Word size);
/// In the child of a fork, which inherits none.
void forget_all_pages();

bool is_mapped(const LockedTable& books, const OpenEvent& event);
/// For a process that runs native code from now on, in which rdpmc would fault.
void withdraw_pages(LockedTable& books);
/// Rewrites this process's pages.
void update_pages(LockedTable& books);

}  // namespace pmu
}  // namespace perftally::translator
