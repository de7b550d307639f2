#include "translator/tools/pmu/descriptors.hpp"

#include <linux/perf_event.h>

#include <cerrno>

#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/pages.hpp"

namespace perftally::translator::pmu {
namespace {

std::int32_t own_pid() {
  return process.in_foreign_namespace ? 0 : static_cast<std::int32_t>(sys(SYS_getpid));
}

void store_reference(const EventReference& wanted) {
  EventReference* slot = take_slot(table->references, &EventReference::files);
  if (slot != nullptr) *slot = wanted;
  if (slot == nullptr) table->events[wanted.event].pinned = true;
}

void release(LockedTable& locked, EventReference& reference) {
  const std::uint32_t index = reference.event;
  free_slot(table->references, &EventReference::files, reference);
  for (const EventReference& other : table->references) {
    if (other.files != 0 && other.event == index) return;
  }
  if (!table->events[index].pinned) remove_event(locked, table->events[index]);
}

}  // namespace

Word event_id_of(int descriptor) {
  struct stat status {};
  if (sys(SYS_fstat, descriptor, &status) != 0) return 0;
  if (is_envelope(status)) {
    open_envelope(descriptor);
    sys(SYS_fstat, descriptor, &status);
  }
  // Check the device first: another driver might misunderstand the ioctl.
  if (status.st_dev != table->device) return 0;
  Word id = 0;
  return sys(SYS_ioctl, descriptor, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

int descriptor_of(const LockedTable& /*locked*/, OpenEvent& event) {
  if (event_id_of(event.descriptor) == event.id) return event.descriptor;
  int found = -1;
  for_each_descriptor([&](int descriptor) {
    if (event_id_of(descriptor) == event.id) found = event.descriptor = descriptor;
  });
  return found;
}

void add_reference(const LockedTable& locked, OpenEvent& event) {
  const Word files = task_of(locked.caller()).files;
  const std::uint32_t index = table->events.index_of(event);
  for (const EventReference& other : table->references) {
    if (other.files == files && other.event == index) return;
  }
  store_reference({.files = files, .event = index, .pid = own_pid()});
}

OpenEvent* use_event(const LockedTable& locked, Word id) {
  OpenEvent* event = event_with(locked, id);
  if (event != nullptr) add_reference(locked, *event);
  return event;
}

bool is_misread_natively(const LockedTable& locked, int descriptor) {
  const OpenEvent* event = event_with(locked, event_id_of(descriptor));
  return event != nullptr && needs_correction(*event);
}

void release_closed(LockedTable& locked) {
  const Word files = task_of(locked.caller()).files;
  if (find_slot(table->references, &EventReference::files, files) == nullptr) return;
  bool open[decltype(table->events)::capacity] = {};
  const bool listed = for_each_descriptor([&](int descriptor) {
    if (const OpenEvent* event = event_with(locked, event_id_of(descriptor)))
      open[table->events.index_of(*event)] = true;
  });
  if (!listed) return;
  for (EventReference& reference : table->references) {
    const OpenEvent& event = table->events[reference.event];
    const bool is_open = open[table->events.index_of(event)];
    if (reference.files == files && !is_open && !is_mapped(locked, event))
      release(locked, reference);
  }
  release_abandoned(locked);
}

void release_if_last(LockedTable& locked, Word id) {
  const OpenEvent* event = event_with(locked, id);
  if (event == nullptr || event->pinned || is_mapped(locked, *event)) return;
  if (event->copied) return release_closed(locked);
  const std::uint32_t index = table->events.index_of(*event);
  for (EventReference& reference : table->references) {
    if (reference.files == task_of(locked.caller()).files && reference.event == index)
      release(locked, reference);
  }
  release_abandoned(locked);
}

void release_all(LockedTable& locked, Word files) {
  for (EventReference& reference : table->references) {
    if (reference.files == files) release(locked, reference);
  }
}

void close_all(LockedTable& locked) {
  const Word files = task_of(locked.caller()).files;
  if (find_slot(table->references, &EventReference::files, files) == nullptr) return;
  for_each_descriptor([&](int descriptor) {
    if (is_misread_natively(locked, descriptor)) sys(SYS_close, descriptor);
  });
  release_all(locked, files);
}

void release_abandoned(LockedTable& locked) {
  std::int32_t alive = own_pid();
  if (alive == 0) return;
  for (EventReference& reference : table->references) {
    if (reference.files == 0 || reference.pid <= 0 || reference.pid == alive) continue;
    if (sys(SYS_kill, reference.pid, 0) == -ESRCH) {
      release(locked, reference);
    } else {
      alive = reference.pid;
    }
  }
}

void share_events(const LockedTable& locked, Word files) {
  for (const EventReference& reference : table->references) {
    if (reference.files != task_of(locked.caller()).files) continue;
    table->events[reference.event].shared = true;
    if (files != 0) store_reference({.files = files, .event = reference.event});
  }
}

void set_pid_of_references(const LockedTable& /*locked*/, Word files, int pid) {
  for (EventReference& reference : table->references) {
    if (reference.files == files) reference.pid = pid;
  }
}

}  // namespace perftally::translator::pmu
