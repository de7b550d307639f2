#include "translator/tools/pmu/sampling/sampling.hpp"

#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

/// Nothing tells a thread that it has moved to another CPU, or that another process has enabled its
/// event. So it checks after at most this many events.
constexpr std::int64_t longest_countdown = 1 << 18;

void follow_cpu(Word serial, unsigned cpu) {
  for (Counter& counter : table->counters) {
    if (counter.serial != serial || event_of(counter).cpu < 0) continue;
    const bool elsewhere = static_cast<unsigned>(event_of(counter).cpu) != cpu;
    if (counter.on_other_cpu != elsewhere) ++table->changes;
    counter.on_other_cpu = elsewhere;
  }
}

/// Returns the number of events until the thread must check again.
std::int64_t take_due_samples(LockedTable& locked) {
  const Word serial = locked.caller().ledger_serial;
  const auto is_watched = [serial](const Counter& counter) {
    return counter.serial == serial && !counter.ended && event_of(counter).needs_countdown();
  };
  // A leader that is bound to a CPU stops its whole group, so update all the thread's counters.
  locked.update([serial](const Counter& counter) { return counter.serial == serial; });
  unsigned cpu = 0;
  sys(SYS_getcpu, &cpu, 0, 0);
  follow_cpu(serial, cpu);

  std::int64_t next = INT64_MAX;
  for (Counter& counter : table->counters) {
    if (!is_watched(counter)) continue;
    if (next > longest_countdown) next = longest_countdown;
    if (!event_of(counter).samples() || event_of(counter).source == OpenEvent::executions) continue;
    while (counter.until_overflow <= 0) overflow(locked, counter);
    if (is_counting(counter) && counter.until_overflow < next) next = counter.until_overflow;
  }
  return next;
}

}  // namespace

void write_countdown(BlockWriter& block) {
  const BlockEvents weight = block.events();
  // One countdown serves all sampled events, so it may run out before any sample is due.
  Word most = 0;
  for (std::size_t event = 0; event < exact_count; ++event) {
    if ((sampled_events >> event & 1) != 0 && weight.of[event] > most) most = weight.of[event];
  }
  block.count_down(task_offset + offsetof(Task, countdown), task_offset + offsetof(Task, recheck),
                   most, countdown_exit);
  if (has_breakpoint(block.pc()))
    block.exit_unless_permitted(task_offset + offsetof(Task, passes_breakpoint), breakpoint_exit);
}

void on_countdown(Thread& thread) {
  // The emitted code takes any bit in the top byte to mean that the countdown has run out.
  constexpr std::int64_t largest = (std::int64_t{1} << 56) - 1;
  apply_table_changes(thread);
  {
    LockedTable locked{thread};
    task_of(thread).recheck = 0;
    copy_kernel_records(locked);
    const std::int64_t next = take_due_samples(locked);
    task_of(thread).countdown = next > largest ? largest : next - 1;
  }
  apply_table_changes(thread);
}

}  // namespace perftally::translator::pmu
