#include "translator/tools/counting/reads.hpp"

#include <algorithm>

#include "translator/core/pause.hpp"
#include "translator/tools/counting/counting.hpp"
#include "translator/tools/counting/ledger_writer.hpp"

namespace perftally::translator {
namespace {

// Adding up counters takes time and touches their pages, so flushes do it only after a first read.
bool has_read;
/// Events that are read often, and have no running totals yet.
std::atomic<unsigned> wanted_events;

/// Notes that a read has added up the counters. Running totals are wanted once some 16 reads in a
/// row have taken more than a 32nd of the time. They make translated code a little slower.
void note_slow_read(const Locked& lock, unsigned events) {
  constexpr Word ticks_per_block = 2;
  static Word last_read;
  static Word debt;
  static unsigned read_events;
  const Word cost = ticks_per_block * std::max(code_cache(lock).block_count(), BlockIndex{1024});
  const Word now = read_ticks();
  debt -= std::min(debt, (now - std::exchange(last_read, now)) / 32);
  read_events = events | (debt != 0 ? read_events : 0);
  debt += cost;
  if (debt > 16 * cost) wanted_events = read_events & ~process.running_events;
}

EventCounts counts_of_blocks(const Locked& lock, Thread& thread) {
  EventCounts counts{};
  const BlockIndex end = code_cache(lock).block_count();
  const auto add = [&](const Word* counters) {
    for (BlockIndex block = event_count; block < end; ++block) {
      if (counters[block] != 0) counts.add(counters[block], events_of(block));
    }
  };
  add(thread.counters());
  if (process.settings.only_in) add(pointer<Word>(address_of(thread.counters()) + to_outside));
  return counts;
}

/// The thread must not be in the code cache.
void set_running_totals(Thread& thread, const EventCounts& counts) {
  RunningTotals& running = thread.running_totals;
  for (std::uint8_t event = 0; event < exact_count; ++event)
    running.of[event][0] += counts.of[event] - running.sum(Event{event});
  running.valid_events = process.running_events;
  thread.prepared_read.inverted_header = 0;
}

/// All that block counters have counted: everything but the corrections.
EventCounts add_up_counters(const Locked& lock, Thread& thread) {
  has_read = true;
  EventCounts counts = counts_of_blocks(lock, thread);
  counts.add(data_of(thread).flushed);
  // A thread enters the code cache without the lock, so only the caller is sure to stay out.
  if (process.running_events != 0) {
    Thread* caller = thread_with_stack(address_of(__builtin_frame_address(0)));
    if (caller != nullptr && (caller == &thread || &counted_thread(*caller) == &thread))
      set_running_totals(thread, counts);
  }
  return counts;
}

}  // namespace

EventCounts counts_of(const Locked& lock, Thread& thread, unsigned events) {
  EventCounts counts = data_of(thread).corrections;
  if (!thread.running_totals.can_give(events)) {
    if (events != 0) note_slow_read(lock, events);
    counts.add(add_up_counters(lock, thread));
    return counts;
  }
  for (; events != 0; events &= events - 1) {
    const auto event = static_cast<Event>(__builtin_ctz(events));
    counts.of[event] += thread.running_totals.sum(event);
  }
  return counts;
}

Word count_of(const Locked& lock, Thread& thread, Event event) {
  if (event >= exact_count) return data_of(thread).corrections.of[event];
  return counts_of(lock, thread, 1U << event).of[event];
}

bool threads_are_read() { return has_read; }

bool wants_running_totals() { return wanted_events.load(std::memory_order_relaxed) != 0; }

void start_running_totals(const Locked& lock) {
  code_cache(lock).evacuate(lock);
  process.running_events |= wanted_events.exchange(0);
  flush_code_cache(lock);
}

void keep_flushed_counts(const Locked& lock, Thread& thread) {
  if (!has_read) return;
  data_of(thread).flushed.add(counts_of_blocks(lock, thread));
  set_running_totals(thread, data_of(thread).flushed);
}

void restart_running_totals(Thread& thread) {
  if (process.running_events != 0) set_running_totals(thread, {});
}

}  // namespace perftally::translator
