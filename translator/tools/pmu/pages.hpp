// The mmap page of an emulated event, through which a program reads its count with rdpmc.
#pragma once

#include "translator/linux/system_calls.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// mmap of the emulated event with this id.
long map_event(Thread& thread, const SystemCall& call, Word id);
/// Before a munmap.
void forget_pages(Thread& thread, Address start, Word size);
/// For the child of a fork, which inherits no page.
void forget_all_pages();

bool is_mapped(const LockedTable& locked, const OpenEvent& event);
/// Turns rdpmc off in the pages of a process that is going native, where it would fault.
void withdraw_pages(LockedTable& locked);
/// Rewrites this process's pages.
void update_pages(LockedTable& locked);

}  // namespace perftally::translator::pmu
