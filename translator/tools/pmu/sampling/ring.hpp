// The ring buffer of an emulated event. Only the kernel can write to its own, so the program maps
// one of ours. The kernel's is behind it, for the records of mappings and tasks, and to wake
// poll().
#pragma once

#include <linux/perf_event.h>

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

struct Record {
  Address start;
  std::size_t size;
};

/// All uses are under the process's lock.
struct Ring {
  Word id;          ///< Of the event that was mapped. 0 marks a free slot.
  Address ours;     ///< A writable view of the program's mapping, control page first.
  Address kernels;  ///< Likewise, of the kernel's.
  Word data_size;
  Word watermark;
  bool overwrites;     ///< The program cannot write data_tail, so the ring is never full.
  bool frees_kernels;  ///< We can write data_tail in `kernels`.
  bool paused;
  bool owes_wakeup;
  std::uint32_t samples_since_wakeup;
  Word head_at_wakeup;
  Word copied;  ///< Our position in the kernel's ring.

  /// False if it is lost.
  bool put(Record record);
  /// After a sample of `event`. `descriptor` is that event's, or negative.
  void wake_if_due(const OpenEvent& event, int descriptor);
};

/// Whether the kernel's records of the event would be false, and if so tells the user. It may be
/// null.
bool is_denied_a_ring(const OpenEvent* event);
/// The event whose ring gets the records of this one. Null if that has been closed.
OpenEvent* ring_owner(const LockedTable& books, OpenEvent& event);
/// Null unless this process has mapped the event with data pages.
Ring* ring_of(const LockedTable& books, const OpenEvent* event);
/// The two mappings must last until remove_ring(). False if there is no room.
bool add_ring(const LockedTable& books, OpenEvent& event, Address ours, Address kernels, Word size,
              bool overwrites);
void remove_ring(const LockedTable& books, Word id);
/// In the child of a fork, which inherits none.
void forget_all_rings();

/// Whether the kernel may write to a ring of this process. Takes no lock.
bool expects_kernels_records();
void expect_kernels_records();
void copy_kernels_records(const LockedTable& books);

/// The time on the kernel's perf clock, which no system call gives.
Word perf_time();

}  // namespace perftally::translator::pmu
