// io_uring can read a descriptor, or pass it on, without a system call that we could answer. For an
// emulated event it would read the dummy's 0, so such requests are made to fail.

#include <linux/io_uring.h>
#include <sys/mman.h>

#include <cerrno>
#include <climits>

#include "translator/core/code_files.hpp"
#include "translator/linux/memory_calls.hpp"
#include "translator/support/memory.hpp"
#include "translator/tools/pmu/calls/calls.hpp"
#include "translator/tools/pmu/calls/passing.hpp"
#include "translator/tools/pmu/descriptors.hpp"

namespace perftally::translator::pmu {
namespace {

/// The program's mapping of a ring's submission entries.
struct SubmissionArray {
  Address start;  ///< 0 marks a free slot.
  Word size;
};
LazyStatic<Pool<SubmissionArray, 4096>> mappings;

// Newer than our headers.
constexpr unsigned setup_no_mmap = 1U << 14;
constexpr std::uint8_t op_read_multishot = 49;
constexpr std::uint8_t op_readv_fixed = 60;

bool lists_event(const LockedTable& locked, Address list, Word count) {
  if (!readable(list, count * sizeof(int))) return false;
  for (Word index = 0; index < count; ++index) {
    if (is_misread_natively(locked, pointer<int>(list)[index])) return true;
  }
  return false;
}

/// Where the kernel keeps the head, tail and flags of a submission queue: the same for all rings.
io_sqring_offsets offsets;

/// Sets IORING_SQ_NEED_WAKEUP, which stays set as there is no polling thread to clear it. Returns
/// the number of entries that wait in the queue, or an errno negated.
long ask_for_wakeups(int ring) {
  if (offsets.flags == 0) return -EINVAL;  // This program has set up no such ring.
  const long start =
      sys(SYS_mmap, 0, page_size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  if (failed(start)) return start;
  const auto field = [start](Word offset) {
    return pointer<std::atomic<unsigned>>(static_cast<Address>(start) + offset);
  };
  *field(offsets.flags) |= IORING_SQ_NEED_WAKEUP;
  const unsigned queued = *field(offsets.tail) - *field(offsets.head);
  sys(SYS_munmap, start, page_size);
  return queued;
}

/// With IORING_SETUP_SQPOLL a kernel thread takes the entries, and we would never see them. So the
/// program gets an ordinary ring that always reports that thread as asleep. The program then calls
/// io_uring_enter to wake it, and submit_on_wakeup() submits the entries.
CallResult set_up_without_sqpoll(const SystemCall& call) {
  auto& programs = *pointer<io_uring_params>(call.arguments[1]);
  const io_uring_params asked = programs;
  // A ring with IOPOLL needs the thread for its completions, and cannot read an event.
  if ((asked.flags & (IORING_SETUP_SQPOLL | IORING_SETUP_IOPOLL)) != IORING_SETUP_SQPOLL) return {};
  constexpr unsigned about_the_thread =
      IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF | IORING_SETUP_SINGLE_ISSUER;
  io_uring_params layout{};
  long result = 0;
  // The polling thread would continue after a bad entry. SUBMIT_ALL (Linux 5.18) does the same.
  for (const unsigned extra : {IORING_SETUP_SUBMIT_ALL, 0U}) {
    layout = asked;
    layout.flags = (asked.flags & ~about_the_thread) | extra;
    result = sys(SYS_io_uring_setup, call.arguments[0], &layout);
    if (result != -EINVAL) break;
  }
  if (failed(result)) return result;
  File ring{result};
  offsets = layout.sq_off;
  result = writable(call.arguments[1], sizeof layout) ? ask_for_wakeups(ring.get()) : -EFAULT;
  if (failed(result)) return result;
  layout.flags = asked.flags;
  programs = layout;
  return ring.release();
}

CallResult submit_on_wakeup(const SystemCall& call) {
  const auto count = static_cast<unsigned>(call.arguments[1]);
  const auto flags = static_cast<unsigned>(call.arguments[3]);
  if ((flags & IORING_ENTER_SQ_WAKEUP) == 0) return {};
  if ((flags & IORING_ENTER_GETEVENTS) != 0) {
    // A call that waits must go to the kernel, which submits only `count` entries.
    const long surplus = ask_for_wakeups(call.integer(0)) - count;
    if (surplus > 0) sys(SYS_io_uring_enter, call.arguments[0], surplus, 0, 0, 0, 0);
    return {};
  }
  const long result =
      sys(SYS_io_uring_enter, call.arguments[0], INT_MAX, 0, flags & ~IORING_ENTER_EXT_ARG, 0, 0);
  return failed(result) ? result : count;
}

CallResult on_setup(const SystemCall& call) {
  if (!readable(call.arguments[1], sizeof(io_uring_params))) return {};
  // We find a ring's entries through its mmap. Linux before 6.5 refuses this flag too.
  if ((pointer<io_uring_params>(call.arguments[1])->flags & setup_no_mmap) != 0) return -EINVAL;
  const CallResult result = set_up_without_sqpoll(call);
  if (result) note_io_uring();
  return result;
}

CallResult on_mmap(const SystemCall& call) {
  if (call.arguments[5] != IORING_OFF_SQES || (call.integer(3) & MAP_ANONYMOUS) != 0) return {};
  // Any file may be mapped at this offset, but only a ring accepts io_uring_enter.
  if (sys(SYS_io_uring_enter, call.arguments[4], 0, 0, 0, 0, 0) == -EOPNOTSUPP) return {};
  if (mappings->used == mappings->capacity) return -ENOMEM;
  const CallResult made = make_memory_call(call);
  const long result = made ? *made : call.make();
  const Locked lock;
  SubmissionArray* slot = failed(result) ? nullptr : take_slot(*mappings, &SubmissionArray::start);
  if (slot != nullptr) *slot = {static_cast<Address>(result), call.arguments[1]};
  return result;
}

void on_munmap(Address start, Word size) {
  const Locked lock;
  for (SubmissionArray& entries : *mappings) {
    if (entries.start != 0 && entries.start - start < size)
      free_slot(*mappings, &SubmissionArray::start, entries);
  }
}

/// Makes an entry fail if it would read an emulated event or pass it on, and says whether it did.
/// `known_other` caches the last descriptor that was found not to be such an event.
bool invalidate(const LockedTable& locked, io_uring_sqe& entry, int& known_other) {
  switch (entry.opcode) {
    case IORING_OP_READ:
    case IORING_OP_READV:
    case IORING_OP_READ_FIXED:
    case op_read_multishot:
    case op_readv_fixed:
      if ((entry.flags & IOSQE_FIXED_FILE) != 0 || entry.fd == known_other) return false;
      if (is_misread_natively(locked, entry.fd)) break;
      known_other = entry.fd;
      return false;
    case IORING_OP_SENDMSG:
      if (entry.fd >= 0 && passes_emulated_event(locked, entry.addr)) break;
      return false;
    case IORING_OP_FILES_UPDATE:
      if (!lists_event(locked, entry.addr, entry.len)) return false;
      entry.addr = 0;
      break;
    default:
      return false;
  }
  entry.fd = -1;
  return true;
}

void invalidate_entries(const LockedTable& locked, const SubmissionArray& entries) {
  if (entries.start == 0 || !readable(entries.start, entries.size)) return;
  int known_other = -1;
  for (Word index = 0; index < entries.size / sizeof(io_uring_sqe); ++index) {
    if (invalidate(locked, pointer<io_uring_sqe>(entries.start)[index], known_other))
      remark(Remark::withdrawn);
  }
}

bool registers_event(const LockedTable& locked, const SystemCall& call) {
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
  if (!lists_event(locked, list, count)) return false;
  remark(Remark::withdrawn);
  return true;
}

}  // namespace

CallResult make_call_on_io_uring(Thread& thread, const SystemCall& call) {
  if (call.number == SYS_io_uring_setup) return on_setup(call);
  if (call.number == SYS_mmap) return on_mmap(call);
  if (call.number == SYS_munmap && mappings->used != 0)
    on_munmap(call.arguments[0], call.arguments[1]);
  if (call.number == SYS_io_uring_enter && in_use()) {
    const LockedTable locked{thread};
    for (const SubmissionArray& entries : *mappings) invalidate_entries(locked, entries);
  }
  if (call.number == SYS_io_uring_enter) return submit_on_wakeup(call);
  if (call.number != SYS_io_uring_register) return {};
  // ask_for_wakeups() needs the ring's descriptor. Linux before 5.18 refuses this request too.
  if (call.integer(1) == IORING_REGISTER_RING_FDS && offsets.flags != 0) return -EINVAL;
  return in_use() && registers_event(LockedTable{thread}, call) ? CallResult{-EBADF} : std::nullopt;
}

}  // namespace perftally::translator::pmu
