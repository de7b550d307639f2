// Locks and updates the emulated PMU's table (see abi/pmu_table.hpp). It follows the kernel's rules
// for enabling, grouping and inheriting events.
#pragma once

#include <algorithm>
#include <functional>

#include "translator/abi/pmu_table.hpp"
#include "translator/core/thread.hpp"
#include "translator/tools/tool_data.hpp"

namespace perftally::translator::pmu {

[[gnu::visibility("hidden")]] extern Table* table;

/// Whether any process has an event open. Takes no lock.
inline bool in_use() { return __atomic_load_n(&table->events.used, __ATOMIC_RELAXED) != 0; }

/// Records one occurrence of `what`. `perftally run` reports the totals after the run.
inline void remark(Remark what) { ++table->remarks[static_cast<std::size_t>(what)]; }
inline void remark_once(Remark what, bool& done) {
  if (!done) remark(what);
  done = true;
}

/// The current time of `clock`, in nanoseconds.
Word time_on(int clock);

/// All that a thread of this process has counted since it started, across execs.
EventCounts lifetime_tally(const Locked& lock, Thread& thread);
/// The thread of this process with this serial (its number in the ledger), or null.
Thread* thread_with(const Locked& lock, Word serial);
/// The serial of the thread with this id, in any process of the command. 0 if it is not translated.
Word serial_of(Thread& caller, int tid);
/// Whether the thread with this serial has exec'd a program that runs natively.
bool runs_native_program(Word serial);

/// Holds the process's lock and the table's lock. Another process may be killed while it holds the
/// table's lock, so a waiter takes it over if the holder has died or been idle for two seconds.
class LockedTable {
 public:
  explicit LockedTable(Thread& caller);
  LockedTable(const LockedTable&) = delete;
  LockedTable& operator=(const LockedTable&) = delete;
  ~LockedTable();

  [[nodiscard]] const Locked& lock() const { return lock_; }
  [[nodiscard]] Thread& caller() const { return caller_; }

  /// Brings the chosen counters up to date. Call it before starting or stopping them. Only
  /// `perftally run` can read other processes' counters. If `run` has ended, those counters keep
  /// their old values and this returns false.
  template <class Choice>
  bool update(Choice chosen) {
    for (Counter& counter : table->counters)
      counter.asked = counter.serial != 0 && !counter.ended && chosen(counter);
    return update_asked();
  }

 private:
  bool update_asked();

  Locked lock_;
  Thread& caller_;
};

inline OpenEvent& event_of(const Counter& counter) { return table->events[counter.event]; }
inline bool is_counter_of(const Counter& counter, const OpenEvent& event) {
  return counter.serial != 0 && &event_of(counter) == &event;
}
bool is_counting(const Counter& counter);

/// The event with this id, or null. Without the lock, another thread may free it at any time.
OpenEvent* find_event(Word id);
inline OpenEvent* event_with(const LockedTable& /*locked*/, Word id) { return find_event(id); }
/// The event's count, children included, as of the last update.
Word value_of(const LockedTable& locked, const OpenEvent& event);
/// The event's counter on the thread that it was opened for.
Counter* first_counter(const LockedTable& locked, const OpenEvent& event);
/// Whether `test`, a member of OpenEvent, holds for any event that `leader` leads.
template <class Test>
bool group_has(const OpenEvent* leader, Test test) {
  return std::ranges::any_of(table->events, [=](const OpenEvent& event) {
    return event.id != 0 && &table->events[event.leader] == leader && std::invoke(test, event);
  });
}
bool update_group(LockedTable& locked, const OpenEvent& member);
/// Whether the count is too low because some code ran natively while the event was enabled.
bool has_missed_work(const LockedTable& locked, const OpenEvent& event);
/// Whether we must rewrite what the kernel returns for a read(2) of this event.
bool needs_correction(const OpenEvent& event);

/// `leader` may be null. Returns null if the table is full.
OpenEvent* add_event(LockedTable& locked, const OpenEvent& event, const OpenEvent* leader,
                     Word serial, bool enabled);
void remove_event(LockedTable& locked, OpenEvent& event);

// These two also apply to the counters that children have inherited. Call update_group() first.
void set_enabled(const LockedTable& locked, const OpenEvent& event, bool enabled);
void reset(const LockedTable& locked, const OpenEvent& event);
/// Implements PERF_EVENT_IOC_PERIOD, which also restarts the current period.
void set_rate(const LockedTable& locked, OpenEvent& event, Word rate);

/// Gives a child its copies of the caller's counters. False if there is no room for them.
bool inherit_counters(LockedTable& locked, Word child, bool is_thread);
/// Stops a counter whose thread has ended. Update the counter first.
void end_counter(const LockedTable& locked, Counter& counter);
/// Implements perf_event_attr::remove_on_exec: takes the counter out of its group, and ends it.
void remove_at_exec(const LockedTable& locked, Counter& counter);

/// The first slot whose member `key` equals `value`, or null.
template <class T, std::uint32_t Capacity>
T* find_slot(Pool<T, Capacity>& pool, std::uint64_t T::*key, std::uint64_t value) {
  T* slot = std::ranges::find(pool, value, key);
  return slot != pool.end() ? slot : nullptr;
}

/// Returns a free slot (one whose `key` is 0), or null if the pool is full.
template <class T, std::uint32_t Capacity>
T* take_slot(Pool<T, Capacity>& pool, std::uint64_t T::*key) {
  if (T* slot = find_slot(pool, key, 0)) return slot;
  return pool.used < Capacity ? &pool.slots[pool.used++] : nullptr;
}

template <class T, std::uint32_t Capacity>
void free_slot(Pool<T, Capacity>& pool, std::uint64_t T::*key, T& slot) {
  slot.*key = 0;
  while (pool.used != 0 && pool[pool.used - 1].*key == 0) --pool.used;
}

}  // namespace perftally::translator::pmu
