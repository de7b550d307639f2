#include "translator/tools/pmu/sampling/sampling.hpp"

namespace perftally::translator::pmu {
namespace {

/// An address stays listed until its slot is needed: a stale breakpoint only costs time.
Pool<Address, decltype(Table::events)::capacity> addresses;

bool is_wanted(Address pc) {
  return std::ranges::any_of(table->events, [pc](const OpenEvent& event) {
    return event.id != 0 && event.source == OpenEvent::executions && event.attributes.bp_addr == pc;
  });
}

}  // namespace

bool has_breakpoint(Address pc) { return std::ranges::count(addresses, pc) != 0; }

void on_breakpoint(Thread& thread) {
  task_of(thread).passes_breakpoint = 1;
  LockedTable locked{thread};
  for (Counter& counter : table->counters) {
    const OpenEvent& event = event_of(counter);
    if (counter.serial != thread.ledger_serial || event.source != OpenEvent::executions ||
        event.attributes.bp_addr != thread.context.pc || !is_counting(counter))
      continue;
    ++counter.count;
    if (event.samples() && --counter.until_overflow <= 0) overflow(locked, counter);
  }
}

bool add_breakpoint(const Locked& /*lock*/, Address pc) {
  if (has_breakpoint(pc)) return false;
  Address* slot =
      addresses.used < addresses.capacity ? &addresses[addresses.used++] : addresses.begin();
  while (*slot != 0 && is_wanted(*slot)) ++slot;
  *slot = pc;
  return true;
}

}  // namespace perftally::translator::pmu
