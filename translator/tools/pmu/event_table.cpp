#include "translator/tools/pmu/event_table.hpp"

#include <linux/futex.h>

#include <cerrno>
#include <ctime>

#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/counting/reads.hpp"

namespace perftally::translator::pmu {
namespace {

// The lock's value is its holder's thread id, with these flags.
constexpr std::uint32_t has_waiters = 1U << 31;
constexpr std::uint32_t foreign_holder = 1U << 30;

constexpr timespec nap{.tv_nsec = 10'000'000};
constexpr int naps_until_takeover = 200;

bool is_gone(std::uint32_t id) {
  return !process.in_foreign_namespace && (id & foreign_holder) == 0 &&
         sys(SYS_kill, id & ~has_waiters, 0) == -ESRCH;
}

void lock_table(const Thread& caller) {
  const std::uint32_t own =
      static_cast<std::uint32_t>(caller.tid) | (process.in_foreign_namespace ? foreign_holder : 0);
  std::uint32_t holder = 0;
  if (table->lock.compare_exchange_strong(holder, own)) return;
  for (int naps = 0;; holder = table->lock) {
    if (holder == 0 || naps >= naps_until_takeover || (naps != 0 && is_gone(holder))) {
      if (table->lock.compare_exchange_strong(holder, own | has_waiters)) return;
    } else if (table->lock.compare_exchange_strong(holder, holder | has_waiters)) {
      const std::uint32_t heartbeat = table->heartbeat;
      if (sys(SYS_futex, &table->lock, FUTEX_WAIT, holder | has_waiters, &nap) == -ETIMEDOUT)
        ++naps;
      if (table->heartbeat != heartbeat) naps = 0;
    }
  }
}

/// Has `perftally run` read the counters that are marked `asked`. False if `run` has ended.
bool ask_tool() {
  const std::uint32_t question = ++table->question;
  wake_reader();
  for (std::uint32_t seen = 0; (seen = table->answered) != question; ++table->heartbeat) {
    if (process.ledger->closed || is_gone(static_cast<std::uint32_t>(table->tool))) return false;
    sys(SYS_futex, &table->answered, FUTEX_WAIT, seen, &nap);
  }
  return true;
}

/// The same as lifetime_tally() for a single event, but much faster.
Word lifetime_count(const Locked& lock, Thread& thread, std::size_t source) {
  return task_of(thread).before_exec.of[source] +
         count_of(lock, thread, static_cast<Event>(source));
}

void advance(Counter& counter, Word total) {
  // A running thread's total may include the rest of its block, and a count must never decrease.
  if (static_cast<std::int64_t>(total - counter.last_total) < 0) return;
  if (is_counting(counter)) {
    counter.count += total - counter.last_total;
    counter.until_overflow -= static_cast<std::int64_t>(total - counter.last_total);
  }
  counter.last_total = total;
}

void start_period(Counter& counter) {
  const perf_event_attr& asked = event_of(counter).attributes;
  // The first guess for a frequency is one event in each nanosecond.
  const bool guesses = asked.freq != 0 && asked.sample_freq != 0;
  counter.period = guesses ? 1'000'000'000 / asked.sample_freq + 1 : asked.sample_period;
  counter.until_overflow = static_cast<std::int64_t>(counter.period);
}

bool misses_work(const Counter& counter) {
  // We cannot follow a native exec, so an event with enable_on_exec counts as enabled.
  const auto is_on = [](const Counter& one) { return one.enabled || one.enable_on_exec; };
  return counter.native && !counter.ended && is_on(counter) &&
         is_on(table->counters[counter.leader]);
}

/// Call before stopping counters: misses_work() is false for a stopped one.
void remember_missed_work() {
  for (const Counter& counter : table->counters) {
    if (counter.serial != 0 && misses_work(counter)) event_of(counter).missed_work = true;
  }
}

/// Takes an event or a counter out of its group. If it was the leader, the others become leaders.
template <class T, std::uint32_t Capacity>
void detach(Pool<T, Capacity>& pool, T& member) {
  const std::uint32_t index = member.leader = pool.index_of(member);
  for (T& other : pool) {
    if (other.leader == index) other.leader = pool.index_of(other);
  }
}

void remove_counter(Counter& counter) {
  detach(table->counters, counter);
  free_slot(table->counters, &Counter::serial, counter);
}

bool is_inherited(const Counter& counter, bool by_thread) {
  const Counter& leader = table->counters[counter.leader];
  return !counter.ended && !leader.ended && event_of(leader).attributes.inherit != 0 &&
         (by_thread || event_of(leader).attributes.inherit_thread == 0);
}

/// Returns null if there is no room.
Counter* copy_counter(const Counter& original, Word child, const Counter* leader) {
  Counter* copy = take_slot(table->counters, &Counter::serial);
  if (copy == nullptr) return nullptr;
  *copy = {.serial = child,
           .event = original.event,
           .leader = table->counters.index_of(leader != nullptr ? *leader : *copy),
           .inherited = true,
           .enabled = original.enabled,
           .enable_on_exec = event_of(original).attributes.enable_on_exec != 0,
           .on_other_cpu = event_of(original).cpu >= 0};
  start_period(*copy);
  return copy;
}

bool copy_group(const Counter& leader, Word child) {
  const Counter* new_leader = copy_counter(leader, child, nullptr);
  if (new_leader == nullptr) return false;
  for (const Counter& member : table->counters) {
    if (member.serial != leader.serial || member.ended || &member == &leader ||
        &table->counters[member.leader] != &leader)
      continue;
    if (copy_counter(member, child, new_leader) == nullptr) return false;
  }
  return true;
}

/// Frees the counters of threads that were killed, if the room is needed.
void make_room(LockedTable& locked) {
  if (table->counters.used + table->events.used < table->counters.capacity) return;
  locked.update([](const Counter& counter) { return counter.inherited; });
}

}  // namespace

Table* table;

Word time_on(int clock) {
  timespec now{};
  sys(SYS_clock_gettime, clock, &now);
  return static_cast<Word>(now.tv_sec * 1'000'000'000 + now.tv_nsec);
}

EventCounts lifetime_tally(const Locked& lock, Thread& thread) {
  EventCounts tally = counts_of(lock, thread);
  tally.add(task_of(thread).before_exec);
  return tally;
}

Thread* thread_with(const Locked& lock, Word serial) {
  Thread* found = nullptr;
  for_each_thread(lock, [&](Thread& thread) {
    if (thread.ledger_serial == serial && !thread.closed) found = &thread;
  });
  return found;
}

LockedTable::LockedTable(Thread& caller) : caller_{caller} {
  lock_table(caller);
  ++table->heartbeat;
}

LockedTable::~LockedTable() {
  if ((table->lock.exchange(0) & has_waiters) != 0) sys(SYS_futex, &table->lock, FUTEX_WAKE, 1);
}

bool LockedTable::update_asked() {
  Word known = 0;
  unsigned known_sources = 0;
  EventCounts tally{};
  bool needs_tool = false;
  for (Counter& counter : table->counters) {
    if (!counter.asked) continue;
    Thread* thread = thread_with(lock_, counter.serial);
    // A vfork child may have exec'd another program, so only `run` knows its count.
    if (thread == nullptr || (thread->shares_only_memory && thread != &caller_)) {
      needs_tool = true;
      continue;
    }
    counter.asked = false;
    const std::size_t source = event_of(counter).source;
    if (source >= event_count) continue;
    if (known != counter.serial) known_sources = 0;
    if ((known_sources >> source & 1) == 0)
      tally.of[source] = lifetime_count(lock_, *thread, source);
    known = counter.serial;
    known_sources |= 1U << source;
    advance(counter, tally.of[source]);
  }
  if (!needs_tool) return true;
  if (!ask_tool()) return false;
  for (Counter& counter : table->counters) {
    if (counter.asked) advance(counter, counter.answer);
  }
  for (Counter& counter : table->counters) {
    if (counter.asked && counter.gone) end_counter(*this, counter);
  }
  return true;
}

bool is_counting(const Counter& counter) {
  return counter.enabled && !counter.on_other_cpu && table->counters[counter.leader].enabled;
}

OpenEvent* find_event(Word id) {
  return id != 0 ? find_slot(table->events, &OpenEvent::id, id) : nullptr;
}

Word value_of(const LockedTable& /*locked*/, const OpenEvent& event) {
  Word value = event.count_of_ended_children;
  for (const Counter& counter : table->counters) {
    if (is_counter_of(counter, event)) value += counter.count;
  }
  return value;
}

Counter* first_counter(const LockedTable& /*locked*/, const OpenEvent& event) {
  for (Counter& counter : table->counters) {
    if (is_counter_of(counter, event) && !counter.inherited) return &counter;
  }
  return nullptr;
}

bool has_missed_work(const LockedTable& /*locked*/, const OpenEvent& event) {
  return event.missed_work || std::ranges::any_of(table->counters, [&](const Counter& counter) {
           return is_counter_of(counter, event) && misses_work(counter);
         });
}

bool needs_correction(const OpenEvent& event) {
  if (event.emulated()) return true;
  if (!event.reads_group()) return false;
  // We always ask the kernel for ids, and must remove them unless the program asked too.
  return (event.attributes.read_format & PERF_FORMAT_ID) == 0 ||
         group_has(&table->events[event.leader], &OpenEvent::emulated);
}

bool update_group(LockedTable& locked, const OpenEvent& member) {
  return locked.update([&](const Counter& counter) {
    return event_of(counter).leader == member.leader && event_of(counter).emulated();
  });
}

OpenEvent* add_event(LockedTable& locked, const OpenEvent& event, const OpenEvent* leader,
                     Word serial, bool enabled) {
  make_room(locked);
  const Counter* leading = leader != nullptr ? first_counter(locked, *leader) : nullptr;
  Counter* counter = take_slot(table->counters, &Counter::serial);
  OpenEvent* added = counter != nullptr ? take_slot(table->events, &OpenEvent::id) : nullptr;
  if (added == nullptr) return nullptr;
  *added = event;
  added->leader = table->events.index_of(leader != nullptr ? *leader : *added);
  *counter = {.serial = serial,
              .event = table->events.index_of(*added),
              .leader = table->counters.index_of(leading != nullptr ? *leading : *counter),
              .enable_on_exec = event.attributes.enable_on_exec != 0,
              .on_other_cpu = event.cpu >= 0};
  start_period(*counter);
  if (event.emulated()) locked.update([&](const Counter& other) { return &other == counter; });
  counter->enabled = enabled && !counter->ended;
  ++table->changes;
  return added;
}

void remove_event(LockedTable& locked, OpenEvent& event) {
  const std::uint32_t index = table->events.index_of(event);
  locked.update([&](const Counter& counter) {
    return event_of(counter).leader == index && counter.event != index;
  });
  for (Counter& counter : table->counters) {
    if (is_counter_of(counter, event)) remove_counter(counter);
  }
  detach(table->events, event);
  free_slot(table->events, &OpenEvent::id, event);
  ++table->changes;
}

void set_enabled(const LockedTable& /*locked*/, const OpenEvent& event, bool enabled) {
  if (!enabled) remember_missed_work();
  for (Counter& counter : table->counters) {
    if (is_counter_of(counter, event) && !counter.ended) counter.enabled = enabled;
  }
  ++table->changes;
}

// As in the kernel, a reset keeps the counts of children that have ended.
void reset(const LockedTable& /*locked*/, const OpenEvent& event) {
  for (Counter& counter : table->counters) {
    if (is_counter_of(counter, event)) counter.count = 0;
  }
  ++table->changes;
}

void set_rate(const LockedTable& locked, OpenEvent& event, Word rate) {
  event.attributes.sample_period = rate;
  if (Counter* counter = first_counter(locked, event)) start_period(*counter);
  ++table->changes;
}

bool inherit_counters(LockedTable& locked, Word child, bool is_thread) {
  make_room(locked);
  for (const Counter& counter : table->counters) {
    const bool leads = &table->counters[counter.leader] == &counter;
    if (counter.serial != locked.caller().ledger_serial || !leads) continue;
    if (is_inherited(counter, is_thread) && !copy_group(counter, child)) return false;
  }
  return true;
}

void remove_at_exec(const LockedTable& locked, Counter& counter) {
  detach(table->counters, counter);
  if (!counter.inherited) detach(table->events, event_of(counter));
  end_counter(locked, counter);
}

void end_counter(const LockedTable& /*locked*/, Counter& counter) {
  if (counter.native) remember_missed_work();
  counter.ended = true;
  counter.enabled = false;
  if (counter.inherited) {
    event_of(counter).count_of_ended_children += counter.count;
    remove_counter(counter);
  } else {
    ++table->changes;
  }
}

}  // namespace perftally::translator::pmu
