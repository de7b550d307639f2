#include "translator/tools/pmu/calls/calls.hpp"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/uio.h>

#include <cerrno>

#include "translator/tools/counting/reads.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/descriptors.hpp"
#include "translator/tools/pmu/pages.hpp"
#include "translator/tools/pmu/pmu_tool.hpp"
#include "translator/tools/pmu/sampling/ring.hpp"
#include "translator/tools/pmu/sampling/sampling.hpp"

namespace perftally::translator::pmu {
namespace {

std::atomic<std::uint32_t> changes_seen;

CallResult on_read(Thread& thread, const SystemCall& call) {
  const Word id = event_id_of(call.integer(0));
  if (id == 0) return {};
  LockedTable locked{thread};
  const OpenEvent* event = use_event(locked, id);
  if (event == nullptr) return {};
  const auto read = call.number == SYS_read ? read_event : read_event_into_each;
  return read(locked, *event, call.integer(0), call.arguments[1], call.arguments[2]);
}

CallResult on_prctl(Thread& thread, const SystemCall& call) {
  const bool enables = call.integer(0) == PR_TASK_PERF_EVENTS_ENABLE;
  if (!enables && call.integer(0) != PR_TASK_PERF_EVENTS_DISABLE) return {};
  LockedTable locked{thread};
  locked.update([](const Counter& counter) { return event_of(counter).emulated(); });
  const long result = call.make();
  for (const OpenEvent& event : table->events) {
    if (result == 0 && event.id != 0 && event.owner == thread.ledger_serial)
      set_enabled(locked, event, enables);
  }
  return result;
}

CallResult on_mmap(Thread& thread, const SystemCall& call) {
  const Word id = (call.integer(3) & MAP_ANONYMOUS) != 0 ? 0 : event_id_of(call.integer(4));
  if (id == 0) return {};
  {
    const LockedTable locked{thread};
    const OpenEvent* event = use_event(locked, id);
    if (call.arguments[1] > page_size && is_denied_a_ring(event)) return -EOPNOTSUPP;
    if (event == nullptr || !event->emulated()) return {};
  }
  return map_event(thread, call, id);
}

CallResult make_and_release(Thread& thread, const SystemCall& call) {
  const long result = call.make();
  LockedTable locked{thread};
  release_closed(locked);
  return result;
}

void note_copy(Thread& thread, int descriptor) {
  const Word id = event_id_of(descriptor);
  if (id == 0) return;
  const LockedTable locked{thread};
  if (OpenEvent* event = event_with(locked, id)) event->copied = true;
}

CallResult make_and_note_signalling(Thread& thread, const SystemCall& call) {
  const Word id = event_id_of(call.integer(0));
  if (id == 0) return {};
  const long result = call.make();
  const LockedTable locked{thread};
  if (OpenEvent* event = use_event(locked, id)) note_signalling(*event, call.integer(0));
  return result;
}

CallResult on_fcntl(Thread& thread, const SystemCall& call) {
  const int command = call.integer(1);
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) note_copy(thread, call.integer(0));
  if (command != F_SETFL && command != F_SETSIG && command != F_SETOWN && command != F_SETOWN_EX)
    return {};
  return make_and_note_signalling(thread, call);
}

CallResult on_close(Thread& thread, const SystemCall& call) {
  const Word id = event_id_of(call.integer(0));
  if (id == 0) return {};
  const long result = call.make();
  LockedTable locked{thread};
  release_if_last(locked, id);
  return result;
}

CallResult on_pidfd_getfd(Thread& thread, const SystemCall& call) {
  const LockedTable locked{thread};  // Taken first, or the owner could free the event meanwhile.
  File taken{call.make()};
  OpenEvent* event = event_with(locked, event_id_of(taken.get()));
  if (event == nullptr) return taken.release();
  // The owner's page would not show that we have started or reset the event.
  if (group_has(&table->events[event->leader], &OpenEvent::page_is_stopped) &&
      !is_mapped(locked, *event))
    return -EPERM;
  add_reference(locked, *event);
  event->copied = event->shared = true;
  return taken.release();
}

CallResult make_call_on_events(Thread& thread, const SystemCall& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
      return on_read(thread, call);
    case SYS_preadv2:  // At any other offset, the kernel refuses.
      if (call.arguments[3] != ~Word{0} || (call.integer(5) & ~RWF_HIPRI) != 0) return {};
      return on_read(thread, call);
    case SYS_ioctl:
      return call.integer(1) == FIOASYNC ? make_and_note_signalling(thread, call)
                                         : on_ioctl(thread, call);
    case SYS_prctl:
      return on_prctl(thread, call);
    case SYS_mmap:
      return on_mmap(thread, call);
    case SYS_munmap:
      forget_pages(thread, call.arguments[0], call.arguments[1]);
      return {};
    case SYS_fcntl:
      return on_fcntl(thread, call);
    case SYS_sendmsg:
    case SYS_sendmmsg:
      return on_send(thread, call);
    case SYS_epoll_ctl:
      event_id_of(call.integer(2));  // Opens an envelope: epoll must watch the event itself.
      return {};
    case SYS_pidfd_getfd:
      return on_pidfd_getfd(thread, call);
    case SYS_close:
      return on_close(thread, call);
    case SYS_dup:
      note_copy(thread, call.integer(0));
      return {};
    case old_call::dup2:
    case SYS_dup3:
      note_copy(thread, call.integer(0));
      return event_id_of(call.integer(1)) != 0 ? make_and_release(thread, call) : std::nullopt;
    case SYS_close_range:
      return make_and_release(thread, call);
    default:
      return {};
  }
}

}  // namespace

bool PmuTool::before_system_call(Thread& thread, const SystemCall& call, long& result) {
  after_system_call(thread);  // Undoes before_native_exec() if a signal came before the exec.
  if (sampled_events != 0) {
    // The system call instruction belongs to no block, so it is counted down here.
    if (--task_of(thread).countdown < 0 || task_of(thread).recheck != 0) on_countdown(thread);
    // The call may make the kernel write a record, or move the thread to another CPU.
    if (expects_kernel_records() || call.number == SYS_sched_setaffinity)
      task_of(thread).recheck = 1;
  }
  CallResult made =
      call.number == SYS_perf_event_open ? open_event(thread, call) : make_call_on_sysfs(call);
  if (!made) made = make_call_on_io_uring(thread, call);
  if (!made && in_use()) made = make_call_on_events(thread, call);
  apply_table_changes(thread);
  if (made) result = *made;
  return made.has_value();
}

void apply_table_changes(Thread& thread) {
  if (wants_running_totals()) start_running_totals(Locked{});
  if (changes_seen == table->changes) return;
  unsigned models = 0;
  unsigned sampled = 0;
  bool new_breakpoint = false;
  {
    LockedTable locked{thread};
    changes_seen = table->changes.load();
    update_pages(locked);
    for (const Counter& counter : table->counters) {
      const OpenEvent& event = event_of(counter);
      if (counter.serial == 0 || (!event.modelled() && !event.needs_countdown())) continue;
      Thread* counted = thread_with(locked.lock(), counter.serial);
      if (counted == nullptr) continue;
      if (event.modelled()) models |= 1U << event.source;
      if (!event.needs_countdown()) continue;
      const bool at_breakpoint = event.source == OpenEvent::executions;
      if (at_breakpoint && add_breakpoint(locked.lock(), event.attributes.bp_addr))
        new_breakpoint = true;
      sampled |=
          1U << (event.samples() && !at_breakpoint ? event.source : std::uint8_t{instructions});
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
