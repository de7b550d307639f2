// Which descriptors are events, and when the last one of an event is closed.
#pragma once

#include <dirent.h>
#include <fcntl.h>

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// The id of the event, or 0 if it is no event. Asks the kernel, so any copy of it is known.
/// An envelope (see passing.hpp) becomes its event here.
Word id_of(int descriptor);

/// One of the caller's descriptors for the event, or -1.
int descriptor_of(const LockedTable& books, OpenEvent& event);

/// False if they cannot be listed.
template <class Visitor>
bool for_each_descriptor(Visitor visit) {
  const File directory{sys(SYS_open, "/proc/thread-self/fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
  alignas(dirent64) char entries[2048];
  long size = 0;
  while ((size = sys(SYS_getdents64, directory.get(), entries, sizeof entries)) > 0) {
    for (long at = 0; at < size;) {
      const auto& entry = *pointer<dirent64>(address_of(entries + at));
      const char* name = entry.d_name;
      if (*name != '.') visit(static_cast<int>(take_number(name, 10)));
      at += entry.d_reclen;
    }
  }
  return size == 0;
}

/// Notes that the caller has the event open.
void hold(const LockedTable& books, OpenEvent& event);
/// The event with this id, or null. The caller may have been sent it, and holds it from now on.
OpenEvent* use_event(const LockedTable& books, Word id);

/// Whether it is an event for which the kernel's own answer to a read would be wrong.
bool is_misread_natively(const LockedTable& books, int descriptor);

/// Lets go of the events of which the caller has neither a descriptor nor a page left.
void release_closed(LockedTable& books);
/// The same after one descriptor was closed, but quick unless the event had several.
void release_if_last(LockedTable& books, Word id);
void release_all(LockedTable& books, Word files);
/// Lets go for processes that were killed.
void release_abandoned(LockedTable& books);

/// For a child that gets a copy of the caller's descriptors.
void copy_holds(const LockedTable& books, Word files);
/// For that child, once it has a pid.
void sign_holds(const LockedTable& books, Word files, int pid);

}  // namespace perftally::translator::pmu
