// The rules by which events count: the kernel's, for groups, inheritance and descriptors.
#pragma once

#include "translator/abi/pmu_table.hpp"
#include "translator/core/thread.hpp"
#include "translator/tools/tool_data.hpp"

namespace perftally::translator::pmu {

[[gnu::visibility("hidden")]] extern Table* table;

/// Whether any process has an event open. Takes no lock.
inline bool in_use() { return __atomic_load_n(&table->events.used, __ATOMIC_RELAXED) != 0; }

inline void remark(Remark what) { ++table->remarks[static_cast<std::size_t>(what)]; }
inline void remark_once(Remark what, bool& done) {
  if (!done) remark(what);
  done = true;
}

/// In nanoseconds.
Word time_on(int clock);

/// All that a thread of this process has done since its birth.
EventCounts lifetime_tally(const Locked& lock, Thread& thread);
/// The thread of this process that has this serial, if there is one.
Thread* thread_with(const Locked& lock, Word serial);

/// Holds the process's lock and the table's. The holder of that may be killed, so it is taken from
/// one that is gone, or has not moved for two seconds.
class LockedTable {
 public:
  explicit LockedTable(Thread& caller);
  LockedTable(const LockedTable&) = delete;
  LockedTable& operator=(const LockedTable&) = delete;
  ~LockedTable();

  [[nodiscard]] const Locked& lock() const { return lock_; }
  [[nodiscard]] Thread& caller() const { return caller_; }

  /// Brings the chosen counters up to date. It must come before any change to whether they count.
  /// False if some are of other processes and the tool has ended, so that they stay as they were.
  template <class Choice>
  bool settle(Choice chosen) {
    for (Counter& counter : table->counters)
      counter.asked = counter.serial != 0 && !counter.ended && chosen(counter);
    return settle_asked();
  }

 private:
  bool settle_asked();

  Locked lock_;
  Thread& caller_;
};

inline OpenEvent& event_of(const Counter& counter) { return table->events[counter.event]; }
inline bool is_counter_of(const Counter& counter, const OpenEvent& event) {
  return counter.serial != 0 && &event_of(counter) == &event;
}
bool is_counting(const Counter& counter);

/// Null if it is not in the table.
OpenEvent* event_with(const LockedTable& books, Word id);
/// As of the last settling.
Word value_of(const LockedTable& books, const OpenEvent& event);
/// Its counter on the thread that it was opened for.
Counter* first_counter(const LockedTable& books, const OpenEvent& event);
bool settle_group(LockedTable& books, const OpenEvent& member);
/// Whether its value lacks work that ran natively.
bool has_missed_work(const LockedTable& books, const OpenEvent& event);
/// Whether the kernel's own answer to a read would be wrong.
bool needs_correction(const OpenEvent& event);

/// `leader` may be null. Returns null if the table is full.
OpenEvent* add_event(LockedTable& books, const OpenEvent& event, const OpenEvent* leader,
                     Word serial, bool enabled);
void remove_event(LockedTable& books, OpenEvent& event);

// These apply to the children's copies too. The group must have been settled.
void set_enabled(const LockedTable& books, const OpenEvent& event, bool enabled);
void reset(const LockedTable& books, const OpenEvent& event);
/// For PERF_EVENT_IOC_PERIOD, which also starts the period afresh.
void set_rate(const LockedTable& books, OpenEvent& event, Word rate);

/// Gives a child its copies of the caller's counters. False if there is no room for them.
bool inherit_counters(LockedTable& books, Word child, bool is_thread);
/// For a settled counter whose thread has ended.
void end_counter(const LockedTable& books, Counter& counter);
/// For remove_on_exec, which also breaks its group up.
void remove_at_exec(const LockedTable& books, Counter& counter);

template <class T, std::uint32_t Capacity>
T* take_slot(Pool<T, Capacity>& pool, std::uint64_t T::*key) {
  for (T& slot : pool) {
    if (slot.*key == 0) return &slot;
  }
  return pool.used < Capacity ? &pool.slots[pool.used++] : nullptr;
}

template <class T, std::uint32_t Capacity>
void free_slot(Pool<T, Capacity>& pool, std::uint64_t T::*key, T& slot) {
  slot.*key = 0;
  while (pool.used != 0 && pool[pool.used - 1].*key == 0) --pool.used;
}

}  // namespace perftally::translator::pmu
