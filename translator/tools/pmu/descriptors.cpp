#include "translator/tools/pmu/descriptors.hpp"

#include <linux/perf_event.h>
#include <sys/stat.h>

#include <cerrno>

#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/pages.hpp"

namespace perftally::translator::pmu {
namespace {

std::int32_t own_pid() {
  return process.in_foreign_namespace ? 0 : static_cast<std::int32_t>(sys(SYS_getpid));
}

void add_hold(const Hold& wanted) {
  Hold* slot = take_slot(table->holds, &Hold::files);
  if (slot != nullptr) *slot = wanted;
  if (slot == nullptr) table->events[wanted.event].kept = true;
}

void release(LockedTable& books, Hold& hold) {
  const std::uint32_t index = hold.event;
  free_slot(table->holds, &Hold::files, hold);
  for (const Hold& other : table->holds) {
    if (other.files != 0 && other.event == index) return;
  }
  if (!table->events[index].kept) remove_event(books, table->events[index]);
}

bool holds_any(Word files) {
  for (const Hold& hold : table->holds) {
    if (hold.files == files) return true;
  }
  return false;
}

}  // namespace

Word id_of(int descriptor) {
  struct stat status {};
  if (sys(SYS_fstat, descriptor, &status) != 0) return 0;
  if (is_envelope(status)) {
    open_envelope(descriptor);
    sys(SYS_fstat, descriptor, &status);
  }
  // No driver's file should get an ioctl that is not its own.
  if (status.st_dev != table->device) return 0;
  Word id = 0;
  return sys(SYS_ioctl, descriptor, PERF_EVENT_IOC_ID, &id) == 0 ? id : 0;
}

int descriptor_of(const LockedTable& /*books*/, OpenEvent& event) {
  if (id_of(event.descriptor) == event.id) return event.descriptor;
  int found = -1;
  for_each_descriptor([&](int descriptor) {
    if (id_of(descriptor) == event.id) found = event.descriptor = descriptor;
  });
  return found;
}

void hold(const LockedTable& books, OpenEvent& event) {
  const Word files = task_of(books.caller()).files;
  const std::uint32_t index = table->events.index_of(event);
  for (const Hold& other : table->holds) {
    if (other.files == files && other.event == index) return;
  }
  add_hold({.files = files, .event = index, .pid = own_pid()});
}

OpenEvent* use_event(const LockedTable& books, Word id) {
  OpenEvent* event = event_with(books, id);
  if (event != nullptr) hold(books, *event);
  return event;
}

bool is_misread_natively(const LockedTable& books, int descriptor) {
  const OpenEvent* event = event_with(books, id_of(descriptor));
  return event != nullptr && needs_correction(*event);
}

void release_closed(LockedTable& books) {
  const Word files = task_of(books.caller()).files;
  if (!holds_any(files)) return;
  bool open[decltype(table->events)::capacity] = {};
  const bool listed = for_each_descriptor([&](int descriptor) {
    const Word id = id_of(descriptor);
    if (const OpenEvent* event = id != 0 ? event_with(books, id) : nullptr)
      open[table->events.index_of(*event)] = true;
  });
  if (!listed) return;
  for (Hold& hold : table->holds) {
    const OpenEvent& event = table->events[hold.event];
    if (hold.files == files && !open[table->events.index_of(event)] && !is_mapped(books, event))
      release(books, hold);
  }
  release_abandoned(books);
}

void release_if_last(LockedTable& books, Word id) {
  const OpenEvent* event = event_with(books, id);
  if (event == nullptr || event->kept || is_mapped(books, *event)) return;
  if (event->copied) return release_closed(books);
  const std::uint32_t index = table->events.index_of(*event);
  for (Hold& hold : table->holds) {
    if (hold.files == task_of(books.caller()).files && hold.event == index) release(books, hold);
  }
  release_abandoned(books);
}

void release_all(LockedTable& books, Word files) {
  for (Hold& hold : table->holds) {
    if (hold.files == files) release(books, hold);
  }
}

void release_abandoned(LockedTable& books) {
  std::int32_t alive = own_pid();
  if (alive == 0) return;
  for (Hold& hold : table->holds) {
    if (hold.files == 0 || hold.pid <= 0 || hold.pid == alive) continue;
    if (sys(SYS_kill, hold.pid, 0) == -ESRCH) {
      release(books, hold);
    } else {
      alive = hold.pid;
    }
  }
}

void copy_holds(const LockedTable& books, Word files) {
  for (const Hold& hold : table->holds) {
    if (hold.files == task_of(books.caller()).files)
      add_hold({.files = files, .event = hold.event});
  }
}

void sign_holds(const LockedTable& /*books*/, Word files, int pid) {
  for (Hold& hold : table->holds) {
    if (hold.files == files) hold.pid = pid;
  }
}

}  // namespace perftally::translator::pmu
