#include "translator/tools/pmu/calls/calls.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <cerrno>

#include "translator/tools/counting/counting.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/tools/pmu/calls/io_uring.hpp"
#include "translator/tools/pmu/calls/ioctls.hpp"
#include "translator/tools/pmu/calls/opening.hpp"
#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/calls/reading.hpp"
#include "translator/tools/pmu/calls/sysfs.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/native.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/sampling/breakpoints.hpp"
#include "translator/tools/pmu/sampling/countdown.hpp"
#include "translator/tools/pmu/sampling/overflow.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"

namespace perftally::translator::pmu {
namespace {

std::atomic<std::uint32_t> changes_seen;

bool on_read(Thread& thread, const SystemCall& call, long& result) {
  const Word id = id_of(call.integer(0));
  if (id == 0) return false;
  LockedTable books{thread};
  const OpenEvent* event = use_event(books, id);
  if (event == nullptr) return false;
  const auto read = call.number == SYS_read ? read_event : read_event_into_each;
  result = read(books, *event, call.integer(0), call.arguments[1], call.arguments[2]);
  return true;
}

bool on_prctl(Thread& thread, const SystemCall& call, long& result) {
  const bool enables = call.integer(0) == PR_TASK_PERF_EVENTS_ENABLE;
  if (!enables && call.integer(0) != PR_TASK_PERF_EVENTS_DISABLE) return false;
  LockedTable books{thread};
  books.settle([](const Counter& counter) { return event_of(counter).emulated(); });
  result = call.make();
  for (const OpenEvent& event : table->events) {
    if (result == 0 && event.id != 0 && event.owner == thread.ledger_serial)
      set_enabled(books, event, enables);
  }
  return true;
}

bool on_mmap(Thread& thread, const SystemCall& call, long& result) {
  const Word id = (call.integer(3) & MAP_ANONYMOUS) != 0 ? 0 : id_of(call.integer(4));
  if (id == 0) return false;
  {
    const LockedTable books{thread};
    const OpenEvent* event = use_event(books, id);
    result = -EOPNOTSUPP;
    if (call.arguments[1] > page_size && is_denied_a_ring(event)) return true;
    if (event == nullptr || !event->emulated()) return false;
  }
  result = map_event(thread, call, id);
  return true;
}

bool make_and_release(Thread& thread, const SystemCall& call, long& result) {
  result = call.make();
  LockedTable books{thread};
  release_closed(books);
  return true;
}

void note_copy(Thread& thread, int descriptor) {
  const Word id = id_of(descriptor);
  if (id == 0) return;
  const LockedTable books{thread};
  if (OpenEvent* event = event_with(books, id)) event->copied = true;
}

bool make_and_note_signalling(Thread& thread, const SystemCall& call, long& result) {
  const Word id = id_of(call.integer(0));
  if (id == 0) return false;
  result = call.make();
  const LockedTable books{thread};
  if (OpenEvent* event = use_event(books, id)) note_signalling(*event, call.integer(0));
  return true;
}

bool on_fcntl(Thread& thread, const SystemCall& call, long& result) {
  const int command = call.integer(1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) note_copy(thread, call.integer(0));
  return (command == F_SETFL || command == F_SETSIG || command == F_SETOWN ||
          command == F_SETOWN_EX) &&
         make_and_note_signalling(thread, call, result);
}

bool on_close(Thread& thread, const SystemCall& call, long& result) {
  const Word id = id_of(call.integer(0));
  if (id == 0) return false;
  result = call.make();
  LockedTable books{thread};
  release_if_last(books, id);
  return true;
}

bool make_and_hold(Thread& thread, const SystemCall& call, long& result) {
  result = call.make();
  if (failed(result)) return true;
  const LockedTable books{thread};
  if (OpenEvent* event = use_event(books, id_of(static_cast<int>(result)))) event->copied = true;
  return true;
}

bool make_call_on_events(Thread& thread, const SystemCall& call, long& result) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
      return on_read(thread, call, result);
    case SYS_preadv2:  // At any other offset, the kernel refuses.
      return call.arguments[3] == ~Word{0} && (call.integer(5) & ~RWF_HIPRI) == 0 &&
             on_read(thread, call, result);
    case SYS_ioctl:
      return call.integer(1) == FIOASYNC ? make_and_note_signalling(thread, call, result)
                                         : on_ioctl(thread, call, result);
    case SYS_prctl:
      return on_prctl(thread, call, result);
    case SYS_mmap:
      return on_mmap(thread, call, result);
    case SYS_munmap:
      forget_pages(thread, call.arguments[0], call.arguments[1]);
      return false;
    case SYS_fcntl:
      return on_fcntl(thread, call, result);
    case SYS_sendmsg:
    case SYS_sendmmsg:
      return on_send(thread, call, result);
    case SYS_epoll_ctl:
      id_of(call.integer(2));  // It must watch the event, and not an envelope.
      return false;
    case SYS_pidfd_getfd:
      return make_and_hold(thread, call, result);
    case SYS_close:
      return on_close(thread, call, result);
    case SYS_dup:
      note_copy(thread, call.integer(0));
      return false;
    case SYS_dup2:
    case SYS_dup3:
      note_copy(thread, call.integer(0));
      return id_of(call.integer(1)) != 0 && make_and_release(thread, call, result);
    case SYS_close_range:
      return make_and_release(thread, call, result);
    default:
      return false;
  }
}

}  // namespace

bool make_call(Thread& thread, const SystemCall& call, long& result) {
  // A signal may have come before the exec was made.
  if (task_of(thread).execs_natively) cancel_native_exec(thread);
  if (sampled_events != 0) {
    // No block has counted the call itself.
    if (--task_of(thread).countdown < 0 || task_of(thread).recheck != 0) on_countdown(thread);
    // The call may make the kernel write a record, or move the thread to another CPU.
    if (expects_kernels_records() || call.number == SYS_sched_setaffinity)
      task_of(thread).recheck = 1;
  }
  bool made = false;
  if (call.number == SYS_perf_event_open) {
    result = open_event(thread, call);
    made = true;
  } else {
    made = make_call_on_sysfs(call, result) || make_call_on_io_uring(thread, call, result) ||
           (in_use() && make_call_on_events(thread, call, result));
  }
  catch_up(thread);
  return made;
}

void catch_up(Thread& thread) {
  if (changes_seen == table->changes) return;
  unsigned models = 0;
  unsigned sampled = 0;
  bool new_breakpoint = false;
  {
    LockedTable books{thread};
    changes_seen = table->changes.load();
    update_pages(books);
    for (const Counter& counter : table->counters) {
      const OpenEvent& event = event_of(counter);
      if (counter.serial == 0 || (!event.modelled() && !event.needs_countdown())) continue;
      Thread* counted = thread_with(books.lock(), counter.serial);
      if (counted == nullptr) continue;
      if (event.modelled()) models |= 1U << event.source;
      if (!event.needs_countdown()) continue;
      const bool at_breakpoint = event.source == OpenEvent::executions;
      if (at_breakpoint && add_breakpoint(books.lock(), event.breakpoint)) new_breakpoint = true;
      sampled |=
          1U << (event.samples && !at_breakpoint ? event.source : std::uint8_t{instructions});
      task_of(*counted).recheck = 1;
    }
  }
  const Locked lock;
  start_models(lock, models);
  if (!new_breakpoint && (sampled & ~sampled_events) == 0) return;
  sampled_events |= sampled;
  flush_code_cache(lock);
}

}  // namespace perftally::translator::pmu
