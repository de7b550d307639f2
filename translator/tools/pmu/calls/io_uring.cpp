#include "translator/tools/pmu/calls/io_uring.hpp"

#include <linux/io_uring.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/core/code_files.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/support/memory.hpp"
#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/calls/sqpoll.hpp"
#include "translator/tools/pmu/descriptors.hpp"

namespace perftally::translator::pmu {
namespace {

/// The program's mapping of a ring's submission entries.
struct SymbolQueries {
  Address start;  ///< 0 marks a free slot.
  Word size;
};
Pool<SymbolQueries, 4096> mappings;

// Newer than our headers.
constexpr unsigned setup_no_mmap = 1U << 14;
constexpr std::uint8_t op_read_multishot = 49;
constexpr std::uint8_t op_readv_fixed = 60;

bool lists_event(const LockedTable& books, Address list, Word count) {
  if (!readable(list, count * sizeof(int))) return false;
  for (Word index = 0; index < count; ++index) {
    if (is_misread_natively(books, pointer<int>(list)[index])) return true;
  }
  return false;
}

bool on_setup(const SystemCall& call, long& result) {
  if (!readable(call.arguments[1], sizeof(io_uring_params))) return false;
  // We find a ring's entries by its mmap. Linux before 6.5 gives this answer too.
  result = -EINVAL;
  if ((pointer<io_uring_params>(call.arguments[1])->flags & setup_no_mmap) != 0) return true;
  if (!set_up_without_sqpoll(call, result)) return false;
  note_io_uring();
  return true;
}

bool on_mmap(const SystemCall& call, long& result) {
  if (call.arguments[5] != IORING_OFF_SQES || (call.integer(3) & MAP_ANONYMOUS) != 0) return false;
  // Any file may be mapped at this offset, but only a ring knows of this call.
  if (sys(SYS_io_uring_enter, call.arguments[4], 0, 0, 0, 0, 0) == -EOPNOTSUPP) return false;
  result = -ENOMEM;
  if (mappings.used == mappings.capacity) return true;
  if (!make_memory_call(call, result)) result = call.make();
  const Locked lock;
  SymbolQueries* slot = failed(result) ? nullptr : take_slot(mappings, &SymbolQueries::start);
  if (slot != nullptr) *slot = {static_cast<Address>(result), call.arguments[1]};
  return true;
}

void on_munmap(Address start, Word size) {
  const Locked lock;
  for (SymbolQueries& entries : mappings) {
    if (entries.start != 0 && entries.start - start < size)
      free_slot(mappings, &SymbolQueries::start, entries);
  }
}

/// Makes an entry fail if it would read an emulated event or pass it on, and says whether it did.
/// `known_other` is a descriptor that has been found to be no such event.
bool spoil(const LockedTable& books, io_uring_sqe& entry, int& known_other) {
  switch (entry.opcode) {
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case op_read_multishot:
    case op_readv_fixed:
      if ((entry.flags & IOSQE_FIXED_FILE) != 0 || entry.fd == known_other) return false;
      if (is_misread_natively(books, entry.fd)) break;
      known_other = entry.fd;
      return false;
    case IORING_OP_SENDMSG:
      if (entry.fd >= 0 && passes_emulated_event(books, entry.addr)) break;
      return false;
    case IORING_OP_FILES_UPDATE:
      if (!lists_event(books, entry.addr, entry.len)) return false;
      entry.addr = 0;
      break;
    default:
      return false;
  }
  entry.fd = -1;
  return true;
}

void spoil_entries(const LockedTable& books, const SymbolQueries& entries) {
  if (entries.start == 0 || !readable(entries.start, entries.size)) return;
  int known_other = -1;
  for (Word index = 0; index < entries.size / sizeof(io_uring_sqe); ++index) {
    if (spoil(books, pointer<io_uring_sqe>(entries.start)[index], known_other))
      remark(Remark::withdrawn);
  }
}

bool registers_event(const LockedTable& books, const SystemCall& call) {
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
  if (!lists_event(books, list, count)) return false;
  remark(Remark::withdrawn);
  return true;
}

}  // namespace

bool make_call_on_io_uring(Thread& thread, const SystemCall& call, long& result) {
  if (call.number == SYS_io_uring_setup) return on_setup(call, result);
  if (call.number == SYS_mmap) return on_mmap(call, result);
  if (call.number == SYS_munmap && mappings.used != 0)
    on_munmap(call.arguments[0], call.arguments[1]);
  if (call.number == SYS_io_uring_enter && in_use()) {
    const LockedTable books{thread};
    for (const SymbolQueries& entries : mappings) spoil_entries(books, entries);
  }
  if (call.number == SYS_io_uring_enter) return submit_on_wakeup(call, result);
  if (call.number != SYS_io_uring_register || !in_use()) return false;
  result = -EBADF;
  return registers_event(LockedTable{thread}, call);
}

}  // namespace perftally::translator::pmu
