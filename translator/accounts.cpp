#include "translator/accounts.hpp"

#include "translator/ledger_writer.hpp"

namespace perftally::translator {
namespace {

Weight* weights;
// Adding counters up takes time and touches their pages, so under `stat` it waits for a reader.
bool threads_are_read;
bool process_is_read;
Tally of_ended_threads;

Tally tally_of_blocks(const Locked& lock, Thread& thread) {
  Tally tally{};
  const Word* counters = thread.counters();
  const BlockIndex end = code_cache(lock).block_count();
  for (BlockIndex block = event_count; block < end; ++block) {
    if (counters[block] != 0) tally.add(counters[block], weights[block]);
  }
  return tally;
}

}  // namespace

void start_accounts(const Locked& lock) {
  weights = pointer<Weight>(reserve(slot_count * sizeof(Weight)));
  for (std::size_t event = 0; event < event_count; ++event) weights[event].of[event] = 1;
  start_table(lock, weights, event_count);
}

void set_weight(const Locked& lock, BlockIndex block, Weight weight) {
  weights[block] = weight;
  publish_weight(lock, block, weight);
}

const Weight& weight_of(BlockIndex block) { return weights[block]; }

void count(Thread& thread, Event event, std::int64_t change) {
  // One instruction each: a signal may come between two, or another thread swap the sheet.
  asm volatile("addq %1, %0" : "+m"(thread.counters()[event]) : "r"(change));
  asm volatile("addq %1, %0" : "+m"(thread.singles.of[event]) : "r"(change));
}

Tally tally_of(const Locked& lock, Thread& thread) {
  threads_are_read = true;
  Tally tally = tally_of_blocks(lock, thread);
  tally.add(thread.singles);
  tally.add(thread.settled);
  return tally;
}

Tally tally_of_process(const Locked& lock) {
  process_is_read = true;
  Tally tally = of_ended_threads;
  for_each_thread(lock, [&](Thread& thread) {
    if (!thread.closed && !thread.shares_only_memory) tally.add(tally_of(lock, thread));
  });
  return tally;
}

void close_account(const Locked& lock, Thread& thread) {
  if (process_is_read && !thread.shares_only_memory) of_ended_threads.add(tally_of(lock, thread));
  thread.closed = true;
  sign_sheet(thread);
  end_sheet(thread.sheet);
  thread.sheet = {};
}

void fork_accounts(const Locked& lock, Thread& thread) {
  of_ended_threads = thread.singles = thread.settled = {};
  thread.ledger_serial = 0;
  start_table(lock, weights, code_cache(lock).block_count());
  open_sheet(lock, thread);
}

void flush_code_cache(const Locked& lock) {
  code_cache(lock).evacuate(lock);
  start_table(lock, weights, event_count);
  for (Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    const bool counting = thread->in_use != 0 && !thread->closed;
    // With no ledger, a Thread keeps its counters when it is used again.
    if (!counting && process.launched()) continue;
    if (counting && threads_are_read) thread->settled.add(tally_of_blocks(lock, *thread));
    const Sheet old = thread->sheet;
    open_sheet(lock, *thread);
    end_sheet(old);
  }
  code_cache(lock).clear(lock);
}

}  // namespace perftally::translator
