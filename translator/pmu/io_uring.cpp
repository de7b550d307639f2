#include "translator/pmu/io_uring.hpp"

#include <linux/io_uring.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/memory.hpp"
#include "translator/memory_calls.hpp"
#include "translator/pmu/descriptors.hpp"

namespace perftally::translator::pmu {
namespace {

/// The program's mapping of a ring's submission entries.
struct Entries {
  Address start;  ///< 0 marks a free slot.
  Word size;
};
Pool<Entries, 256> mappings;

bool is_unreadable_natively(const Books& books, int descriptor) {
  const Opened* event = event_with(books, id_of(descriptor));
  if (event == nullptr || !needs_correction(*event)) return false;
  remark(Remark::withdrawn);
  return true;
}

bool on_mmap(const SystemCall& call, long& result) {
  if (call.arguments[5] != IORING_OFF_SQES || (call.integer(3) & MAP_ANONYMOUS) != 0) return false;
  // Any file may be mapped at this offset, but only a ring knows of this call.
  if (sys(SYS_io_uring_enter, call.arguments[4], 0, 0, 0, 0, 0) == -EOPNOTSUPP) return false;
  if (!make_memory_call(call, result)) result = call.make();
  const Locked lock;
  Entries* slot = failed(result) ? nullptr : take_slot(mappings, &Entries::start);
  if (slot != nullptr) *slot = {static_cast<Address>(result), call.arguments[1]};
  return true;
}

void on_munmap(Address start, Word size) {
  const Locked lock;
  for (Entries& entries : mappings) {
    if (entries.start != 0 && entries.start - start < size)
      free_slot(mappings, &Entries::start, entries);
  }
}

/// Such a read then completes with EBADF.
void spoil_reads(const Books& books, const Entries& entries) {
  if (entries.start == 0 || !readable(entries.start, entries.size)) return;
  int known_other = -1;
  for (Word index = 0; index < entries.size / sizeof(io_uring_sqe); ++index) {
    io_uring_sqe& entry = pointer<io_uring_sqe>(entries.start)[index];
    const bool reads = entry.opcode == IORING_OP_READ || entry.opcode == IORING_OP_READV ||
                       entry.opcode == IORING_OP_READ_FIXED;
    if (!reads || (entry.flags & IOSQE_FIXED_FILE) != 0 || entry.fd == known_other) continue;
    if (is_unreadable_natively(books, entry.fd)) {
      entry.fd = -1;
    } else {
      known_other = entry.fd;
    }
  }
}

bool registers_event(const Books& books, const SystemCall& call) {
  Address list = call.arguments[2];
  Word count = static_cast<unsigned>(call.arguments[3]);
  const int request = call.integer(1);
  if (request == IORING_REGISTER_FILES_UPDATE && readable(list, sizeof(io_uring_rsrc_update))) {
    list = pointer<io_uring_rsrc_update>(list)->data;
  } else if (request == IORING_REGISTER_FILES_UPDATE2 &&
             readable(list, sizeof(io_uring_rsrc_update2))) {
    count = pointer<io_uring_rsrc_update2>(list)->nr;
    list = pointer<io_uring_rsrc_update2>(list)->data;
  } else if (request == IORING_REGISTER_FILES2 && readable(list, sizeof(io_uring_rsrc_register))) {
    count = pointer<io_uring_rsrc_register>(list)->nr;
    list = pointer<io_uring_rsrc_register>(list)->data;
  } else if (request != IORING_REGISTER_FILES) {
    return false;
  }
  if (!readable(list, count * sizeof(int))) return false;
  for (Word index = 0; index < count; ++index) {
    if (is_unreadable_natively(books, pointer<int>(list)[index])) return true;
  }
  return false;
}

}  // namespace

bool make_call_on_io_uring(Thread& thread, const SystemCall& call, long& result) {
  if (call.number == SYS_mmap) return on_mmap(call, result);
  if (call.number == SYS_munmap && mappings.used != 0)
    on_munmap(call.arguments[0], call.arguments[1]);
  if (call.number == SYS_io_uring_enter && in_use()) {
    const Books books{thread};
    for (const Entries& entries : mappings) spoil_reads(books, entries);
  }
  if (call.number != SYS_io_uring_register || !in_use()) return false;
  result = -EBADF;
  return registers_event(Books{thread}, call);
}

}  // namespace perftally::translator::pmu
