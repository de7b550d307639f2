#include "translator/tools/counting/counting.hpp"

#include "translator/abi/request.hpp"
#include "translator/core/dead_threads.hpp"
#include "translator/core/pause.hpp"
#include "translator/tools/counting/ledger_writer.hpp"
#include "translator/tools/counting/reads.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"

namespace perftally::translator {
namespace {

BlockEvents* block_events;
bool process_is_read;
EventCounts of_ended_threads;

/// The counts of all threads, including those that have ended.
EventCounts counts_of_process(const Locked& lock, unsigned events) {
  process_is_read = true;
  EventCounts counts = of_ended_threads;
  for_each_thread(lock, [&](Thread& thread) {
    if (!thread.closed && !thread.shares_only_memory) counts.add(counts_of(lock, thread, events));
  });
  return counts;
}

void renew_counter_page(const Locked& lock, Thread& thread) {
  if (thread.in_use != 0 && has_died(thread)) {
    end_counter_page(counter_page_of(thread));
    thread.in_use = 0;
  }
  const bool is_stand_in = thread.in_use != 0 && thread.stands_in_for != nullptr;
  const bool counting = thread.in_use != 0 && !thread.closed;
  if (counting || is_stand_in) keep_flushed_counts(lock, thread);
  if (is_stand_in) return count_privately(thread);
  // In the library there is no ledger, and an unused Thread keeps its counters until it is reused.
  if (!counting && process.launched()) return;
  const CounterPage old = counter_page_of(thread);
  open_counter_page(lock, thread);
  end_counter_page(old);
}

/// Starts a table with the first `count` blocks. No other thread may be in the code cache.
void switch_table(const Locked& lock, BlockIndex count) {
  start_table(lock, block_events, count);
  // `stat` frees a table that only dead threads use, so renew the caller's counter page first.
  Thread* caller = thread_with_stack(address_of(__builtin_frame_address(0)));
  if (caller != nullptr) {
    caller = &counted_thread(*caller);
    renew_counter_page(lock, *caller);
  }
  for (Thread* thread = first_thread(); thread != nullptr; thread = thread->next) {
    if (thread != caller) renew_counter_page(lock, *thread);
  }
}

/// A forked child needs its own table once it translates, or has a second thread that could.
void stop_borrowing_table(const Locked& lock) {
  if (has_borrowed_table()) switch_table(lock, code_cache(lock).block_count());
}

}  // namespace

const BlockEvents& events_of(BlockIndex block) { return block_events[block]; }

std::int64_t uncounted(const Progress& progress, Event event) {
  std::int64_t count = progress.completed[event] +
                       std::int64_t{progress.owed} * block_events[progress.owed_block].of[event];
  for (BlockIndex block = progress.first_block; block < progress.next_block; ++block)
    count -= block_events[block].of[event];
  return count;
}

void count_event(Thread& thread, Event event, std::int64_t change) {
  // A signal may come at any moment, and another thread may swap the counter page.
  if (!process.settings.by_function) add_uninterrupted(thread.counters()[event], change);
  add_uninterrupted(data_of(thread).corrections.of[event], change);
  // Every system call and signal comes by here.
  thread.prepared_read.inverted_header = 0;
  thread.ready_stand_in = nullptr;
}

void CountingTool::on_cache_created(const Locked& lock) {
  block_events = pointer<BlockEvents>(reserve(slot_count * sizeof(BlockEvents)));
  start_table(lock, block_events, event_count);
}

void CountingTool::on_flush(const Locked& lock) { switch_table(lock, event_count); }

void CountingTool::on_block(BlockWriter& block) {
  const BlockEvents events = block.events();
  on_blocks_restored(block.lock, block.index, {&events, 1});
  block.needs_increment = true;
}

void CountingTool::on_blocks_restored(const Locked& lock, BlockIndex first,
                                      std::span<const BlockEvents> events) {
  stop_borrowing_table(lock);
  for (BlockIndex block = first; const BlockEvents& each : events) {
    block_events[block] = each;
    publish_events(lock, block++, each);
  }
}

void CountingTool::on_read_request(const Locked& lock, Thread& thread, ClientRequest& request) {
  const bool of_thread = request.kind == ClientRequest::read_thread;
  const unsigned events = request.exact_events & ~modelled_events;
  if (wants_running_totals()) start_running_totals(lock);
  request.set_counts(of_thread ? counts_of(lock, thread, events) : counts_of_process(lock, events));
}

void CountingTool::count_system_call(Thread& thread, std::int64_t change) {
  count_event(thread, instructions, change);
}

void CountingTool::uncount_faulting_branch(Thread& thread) {
  count_event(thread, instructions, -1);
  count_event(thread, branches, -1);
}

void CountingTool::uncount_patched_jump(Thread& thread, bool replaces_load) {
  count_event(thread, branches, -1);
  if (replaces_load) count_event(thread, loads, 1);
}

void CountingTool::count_partial_block(Thread& thread, const Progress& progress) {
  thread.running_totals.valid_events = 0;
  for (std::uint8_t event = 0; event < exact_count; ++event)
    count_event(thread, Event{event}, uncounted(progress, Event{event}));
}

void CountingTool::on_first_thread(const Locked& lock, Thread& thread, const ExecData& inherited) {
  // Other processes find a thread by its counter page, so open the new one before ending the old.
  open_counter_page(lock, thread);
  end_counter_page(data_in(inherited).counter_page);
  sign_counter_page(thread);
}

void CountingTool::on_start_failed(Word /*ledger_serial*/, const ExecData& inherited) {
  end_counter_page(data_in(inherited).counter_page);
}

void CountingTool::before_exec(Thread& thread, ExecData& inherited) {
  data_in(inherited).counter_page = counter_page_of(thread);
}

void CountingTool::on_stand_in(const Locked& /*lock*/, Thread& stand_in) {
  // A reused Thread may still map a chunk of the ledger that now belongs to another thread.
  if (process.launched()) count_privately(stand_in);
}

void CountingTool::on_child_prepared(const Locked& lock, Thread& /*parent*/, Thread& child) {
  if (!process.launched()) return;
  stop_borrowing_table(lock);
  threads_are_read() ? open_counter_page(lock, child) : reuse_or_open_counter_page(lock, child);
  restart_running_totals(child);
}

void CountingTool::after_fork_in_child(const Locked& lock, Thread& thread) {
  if (!process.launched()) return;
  of_ended_threads = data_of(thread).corrections = data_of(thread).flushed = {};
  restart_running_totals(thread);
  thread.ledger_serial = thread.clone_call.ledger_serial;
  if (!threads_are_read() && borrow_table(lock, thread)) return;
  start_table(lock, block_events, code_cache(lock).block_count());
  open_counter_page(lock, thread);
}

void CountingTool::on_thread_start(Thread& thread) {
  if (!process.launched()) return;
  const Locked lock;
  sign_counter_page(thread);
}

void CountingTool::before_exit(Thread& thread, bool whole_process) {
  if (whole_process) name_other_threads(thread);
}

void CountingTool::on_thread_end(const Locked& lock, Thread& thread) {
  if (process_is_read && !thread.shares_only_memory) of_ended_threads.add(counts_of(lock, thread));
  sign_counter_page(thread);
  on_thread_lost(lock, thread, /*is_alive=*/false);
}

void CountingTool::on_thread_lost(const Locked& /*lock*/, Thread& thread, bool is_alive) {
  if (is_alive && counter_page_of(thread).open) count_privately(thread);
  end_counter_page(counter_page_of(thread));
  counter_page_of(thread) = {};
}

}  // namespace perftally::translator
