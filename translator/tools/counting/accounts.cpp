#include "translator/tools/counting/accounts.hpp"

#include "translator/core/dead_threads.hpp"
#include "translator/core/pause.hpp"
#include "translator/core/stale_code.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/tools/counting/hand_offs.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/functions/description_writer.hpp"

namespace perftally::translator {
namespace {

BlockEvents* weights;
// Adding counters up takes time and touches their pages, so under `stat` it waits for a reader.
bool threads_are_read;
bool process_is_read;
EventCounts of_ended_threads;

EventCounts tally_of_blocks(const Locked& lock, Thread& thread) {
  EventCounts tally{};
  const BlockIndex end = code_cache(lock).block_count();
  const auto add = [&](const Word* counters) {
    for (BlockIndex block = event_count; block < end; ++block) {
      if (counters[block] != 0) tally.add(counters[block], weights[block]);
    }
  };
  add(thread.counters());
  if (process.only_in) add(pointer<Word>(address_of(thread.counters()) + Thread::to_outside));
  return tally;
}

/// When counting by function, the ledger gets it through the AddressMap, with its place.
void count(Thread& thread, Event event, std::int64_t change) {
  // One instruction each: a signal may come between two, or another thread swap the counter page.
  if (process.address_map == nullptr)
    asm volatile("addq %1, %0" : "+m"(thread.counters()[event]) : "r"(change));
  asm volatile("addq %1, %0" : "+m"(thread.singles.of[event]) : "r"(change));
}

/// Describes the first `blocks` blocks in a new chunk of the ledger.
void start_blocks(const Locked& lock, BlockIndex blocks) {
  start_table(lock, weights, blocks);
  if (process.address_map != nullptr) restart_block_descriptions(lock, blocks);
}

void renew_counter_page(const Locked& lock, Thread& thread) {
  if (thread.in_use != 0 && has_died(thread)) {
    end_counter_page(thread.counter_page);
    thread.in_use = 0;
  }
  const bool counting = thread.in_use != 0 && !thread.closed;
  // With no ledger, a Thread keeps its counters when it is used again.
  if (!counting && process.launched()) return;
  if (counting && threads_are_read) thread.settled.add(tally_of_blocks(lock, thread));
  const CounterPage old = thread.counter_page;
  open_counter_page(lock, thread);
  end_counter_page(old);
}

}  // namespace

void start_accounts(const Locked& lock) {
  weights = pointer<BlockEvents>(reserve(slot_count * sizeof(BlockEvents)));
  start_blocks(lock, event_count);
}

void set_weight(const Locked& lock, BlockIndex block, BlockEvents weight) {
  weights[block] = weight;
  publish_weight(lock, block, weight);
}

const BlockEvents& weight_of(BlockIndex block) { return weights[block]; }

void count_system_call(Thread& thread, std::int64_t change) {
  count(thread, instructions, change);
  if (process.address_map != nullptr)
    count_single(thread, thread.system_call_place, bit(instructions), change);
}

void take_back_branch(Thread& thread) {
  count(thread, instructions, -1);
  count(thread, branches, -1);
  if (process.address_map == nullptr) return;
  count_single(thread, place_of_last_instruction(thread.last_block),
               bit(instructions) | bit(branches), -1);
}

void count_part_of_block(Thread& thread, BlockIndex next,
                         const std::int64_t (&uncounted)[exact_count]) {
  for (unsigned event = 0; event < exact_count; ++event)
    count(thread, static_cast<Event>(event), uncounted[event]);
  const std::int64_t part = uncounted[instructions];
  if (process.address_map != nullptr && part != 0)
    count_singly(thread, part > 0 ? next : next - 1, part);
}

void count_event(Thread& thread, Event event, std::int64_t change) { count(thread, event, change); }

EventCounts tally_of(const Locked& lock, Thread& thread) {
  threads_are_read = true;
  EventCounts tally = tally_of_blocks(lock, thread);
  tally.add(thread.singles);
  tally.add(thread.settled);
  return tally;
}

Word count_of(const Locked& lock, Thread& thread, Event event) {
  if (process.only_in) return tally_of(lock, thread).of[event];
  threads_are_read = true;
  Word sum = thread.settled.of[event] + thread.singles.of[event];
  const Word* passes = thread.counters();
  const BlockIndex end = event < exact_count ? code_cache(lock).block_count() : 0;
  for (BlockIndex block = event_count; block < end; ++block)
    sum += passes[block] * weights[block].of[event];
  return sum;
}

EventCounts tally_of_process(const Locked& lock) {
  process_is_read = true;
  EventCounts tally = of_ended_threads;
  for_each_thread(lock, [&](Thread& thread) {
    if (!thread.closed && !thread.shares_only_memory) tally.add(tally_of(lock, thread));
  });
  return tally;
}

void close_account(const Locked& lock, Thread& thread) {
  if (process_is_read && !thread.shares_only_memory) of_ended_threads.add(tally_of(lock, thread));
  collect_hand_off(thread);
  unregister_own_rseq_area(thread);
  thread.closed = true;
  free_stand_in(lock, thread);
  sign_counter_page(thread);
  end_counter_page(thread.counter_page);
  thread.counter_page = {};
}

void fork_accounts(const Locked& lock, Thread& thread) {
  of_ended_threads = thread.singles = thread.settled = {};
  thread.ledger_serial = thread.birth.ledger_serial;
  start_blocks(lock, code_cache(lock).block_count());
  open_counter_page(lock, thread);
}

void flush_code_cache(const Locked& lock) {
  look_for_stale_code(lock);
  code_cache(lock).evacuate(lock);
  start_blocks(lock, event_count);
  // `stat` frees a table whose only counter pages are of dead threads, so the caller's comes first.
  Thread* caller = thread_with_stack(address_of(__builtin_frame_address(0)));
  if (caller != nullptr) {
    caller = &counted_thread(*caller);
    renew_counter_page(lock, *caller);
  }
  for (Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (thread != caller) renew_counter_page(lock, *thread);
  }
  code_cache(lock).clear(lock);
}

}  // namespace perftally::translator
