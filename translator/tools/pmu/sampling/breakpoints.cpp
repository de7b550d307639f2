#include "translator/tools/pmu/sampling/breakpoints.hpp"

#include "translator/tools/pmu/event_table.hpp"
#include "translator/tools/pmu/sampling/overflow.hpp"

namespace perftally::translator::pmu {
namespace {

/// They stay until the room is needed: one that no event has only costs time.
Pool<Address, decltype(Table::events)::capacity> addresses;

bool is_wanted(Address pc) {
  for (const OpenEvent& event : table->events) {
    if (event.id != 0 && event.source == OpenEvent::executions && event.breakpoint == pc)
      return true;
  }
  return false;
}

}  // namespace

bool has_breakpoint(Address pc) {
  for (const Address address : addresses) {
    if (address == pc) return true;
  }
  return false;
}

void on_breakpoint(Thread& thread) {
  task_of(thread).passes_breakpoint = 1;
  LockedTable books{thread};
  for (Counter& counter : table->counters) {
    const OpenEvent& event = event_of(counter);
    if (counter.serial != thread.ledger_serial || event.source != OpenEvent::executions ||
        event.breakpoint != thread.context.pc || !is_counting(counter))
      continue;
    ++counter.count;
    if (event.samples && --counter.until_overflow <= 0) overflow(books, counter);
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
