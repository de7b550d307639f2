// The system calls that the emulated PMU intercepts. Each group of calls has its own source file.
#pragma once

#include <linux/perf_event.h>

#include "translator/linux/system_calls.hpp"
#include "translator/support/memory.hpp"
#include "translator/tools/pmu/event_table.hpp"

namespace perftally::translator::pmu {

/// A copy of the program's perf_event_attr, which may be newer and larger than ours.
union Attributes {
  perf_event_attr fields;
  char bytes[page_size];

  /// False if the kernel will refuse the attributes.
  bool read(Address from) {
    if (!readable(from, PERF_ATTR_SIZE_VER0)) return false;
    const std::uint32_t said = pointer<perf_event_attr>(from)->size;
    const std::uint32_t size = said == 0 ? PERF_ATTR_SIZE_VER0 : said;
    if (size < PERF_ATTR_SIZE_VER0 || size > sizeof bytes || !readable(from, size)) return false;
    __builtin_memset(bytes, 0, sizeof fields);
    __builtin_memcpy(bytes, pointer<void>(from), size);
    fields.size = size;
    return true;
  }
};

/// Updates this process's mmap pages, models and sampling after a change to the PMU's table.
void apply_table_changes(Thread& thread);

/// The translator's event that stands for a hardware event, if there is one.
std::optional<Event> source_of(const perf_event_attr& attributes);
/// Whether only a core PMU could count the event.
bool is_hardware(const perf_event_attr& attributes);
/// Whether it is a generic event with an out-of-range number, for which a driver gives EINVAL.
bool is_invalid(const perf_event_attr& attributes);
bool is_cycles(const perf_event_attr& attributes);

/// perf_event_open. Emulates a hardware event, and passes any other to the kernel.
long open_event(Thread& thread, const SystemCall& call);
/// Handles read(2) of an event, with our values in place of the dummy event's.
long read_event(LockedTable& locked, const OpenEvent& event, int descriptor, Address buffer,
                Word size);
/// Handles readv, which reads the event once for each buffer.
long read_event_into_each(LockedTable& locked, const OpenEvent& event, int descriptor,
                          Address buffers, Word count);
CallResult on_ioctl(Thread& thread, const SystemCall& call);
CallResult make_call_on_io_uring(Thread& thread, const SystemCall& call);
CallResult make_call_on_sysfs(const SystemCall& call);

}  // namespace perftally::translator::pmu
