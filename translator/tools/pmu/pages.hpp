// The mmap page of an emulated event, through which a program reads its count with rdpmc.
#pragma once

#include "translator/linux/system_calls.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// Handles an mmap of the emulated event with this id.
long map_event(Thread& thread, const SystemCall& call, Word id);
/// Call it before a munmap, to release the event pages in that range.
void forget_pages(Thread& thread, Address start, Word size);
/// Call it in the child of a fork, which inherits no event's page.
void forget_all_pages();

bool is_mapped(const LockedTable& locked, const OpenEvent& event);
/// Marks rdpmc as unusable in the pages of a process that is going native, where it would fault.
void withdraw_pages(LockedTable& locked);
/// Updates this process's event pages from the table.
void update_pages(LockedTable& locked);

}  // namespace perftally::translator::pmu
