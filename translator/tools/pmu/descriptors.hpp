// Tracks which file descriptors are perf events, and frees an event once all of them are closed. A
// `files` value identifies a descriptor table: see Task::files.
#pragma once

#include <fcntl.h>

#include "translator/linux/files.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// The kernel's id of the event, or 0 if the descriptor is no event. Works for any duplicate. If
/// the descriptor is an envelope (see calls/passing.hpp), it is first replaced by the event inside.
Word event_id_of(int descriptor);

/// One of the caller's descriptors for the event, or -1.
int descriptor_of(const LockedTable& locked, OpenEvent& event);

/// Records that the caller's descriptor table has the event open.
void add_reference(const LockedTable& locked, OpenEvent& event);
/// The event with this id, or null. Adds a reference, since the event may have come over a socket.
OpenEvent* use_event(const LockedTable& locked, Word id);

/// Whether `descriptor` is an event for which the kernel's own answer to a read would be wrong.
bool is_misread_natively(const LockedTable& locked, int descriptor);

/// Drops the references to events that the caller no longer has open or mapped.
void release_closed(LockedTable& locked);
/// Like release_closed(), for one event. Fast unless its descriptor was ever duplicated.
void release_if_last(LockedTable& locked, Word id);
void release_all(LockedTable& locked, Word files);
/// For an exit. Closes the descriptors too, or pidfd_getfd could still take a freed event.
void close_all(LockedTable& locked);
/// Drops the references of processes that were killed.
void release_abandoned(LockedTable& locked);

/// Shares the caller's events with a child. `files` is its own descriptor table, or 0.
void share_events(const LockedTable& locked, Word files);
/// Records the child's pid in those copied references, once the pid is known.
void set_pid_of_references(const LockedTable& locked, Word files, int pid);

}  // namespace perftally::translator::pmu
