// The ring buffer of an emulated event. Only the kernel can write to a real ring, so the program
// maps a ring that we provide. We also map the dummy event's real ring, to copy the kernel's
// records of mappings and tasks from it, and to make the kernel wake poll().
#pragma once

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

struct Record {
  Address start;
  std::size_t size;
};

/// Access a Ring only under the process's lock.
struct Ring {
  Word id;              ///< The id of the mapped event. 0 marks a free slot.
  Address own_view;     ///< A writable view of the program's mapping, control page first.
  Address kernel_view;  ///< The dummy event's real ring.
  Word data_size;
  Word watermark;
  bool overwrites;  ///< The program cannot write data_tail, so the ring is never full.
  bool can_write_kernel_view;
  bool paused;
  bool owes_wakeup;
  std::uint32_t samples_since_wakeup;
  Word head_at_wakeup;
  Word copied;  ///< Our position in the kernel's ring.

  /// False if the record is lost, because the ring is full or paused.
  bool put(Record record);
  /// Wakes poll() if `event` has reached its wakeup threshold. `descriptor` is negative if unknown.
  void wake_if_due(const OpenEvent& event, int descriptor);
};

/// True if the kernel's records of `event` would be wrong; the user is then told. False for null.
bool is_denied_a_ring(const OpenEvent* event);
/// The event whose ring gets the records of `event`. Null if that owner has been closed.
OpenEvent* ring_owner(const LockedTable& locked, OpenEvent& event);
/// Null unless this process has mapped the event with data pages.
Ring* ring_of(const LockedTable& locked, const OpenEvent* event);
/// The two mappings must last until remove_ring(). False if there is no room.
bool add_ring(const LockedTable& locked, OpenEvent& event, Address own_view, Address kernel_view,
              Word size, bool overwrites);
void remove_ring(const LockedTable& locked, Word id);
/// Call it in the child of a fork, which inherits no ring.
void forget_all_rings();

/// Whether the kernel may write to a ring of this process. Takes no lock.
bool expects_kernel_records();
void expect_kernel_records();
void copy_kernel_records(const LockedTable& locked);

/// The time on the kernel's perf clock, which no system call gives.
Word perf_time();

}  // namespace perftally::translator::pmu
