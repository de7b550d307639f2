// read(2) of an event.
#pragma once

#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

long read_event(LockedTable& books, const OpenEvent& event, int descriptor, Address buffer,
                Word size);
/// readv, which reads the event once for each buffer.
long read_event_into_each(LockedTable& books, const OpenEvent& event, int descriptor,
                          Address buffers, Word count);

}  // namespace perftally::translator::pmu
