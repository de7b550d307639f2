#include "translator/tools/pmu/calls/sqpoll.hpp"

#include <linux/io_uring.h>
#include <sys/mman.h>

#include <cerrno>
#include <climits>

#include "translator/support/memory.hpp"

namespace perftally::translator::pmu {
namespace {

/// Returns 0, or an errno negated. Only the missing thread would clear the flag.
long ask_for_wakeups(int ring, const io_uring_params& layout) {
  const Word size = layout.sq_off.flags + sizeof(unsigned);
  const long start =
      sys(SYS_mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED, ring, IORING_OFF_SQ_RING);
  if (failed(start)) return start;
  *pointer<unsigned>(static_cast<Address>(start) + layout.sq_off.flags) |= IORING_SQ_NEED_WAKEUP;
  return sys(SYS_munmap, start, size);
}

}  // namespace

bool set_up_without_sqpoll(const SystemCall& call, long& result) {
  auto& programs = *pointer<io_uring_params>(call.arguments[1]);
  const io_uring_params asked = programs;
  // A ring with IOPOLL needs the thread for its completions, and cannot read an event.
  if ((asked.flags & (IORING_SETUP_SQPOLL | IORING_SETUP_IOPOLL)) != IORING_SETUP_SQPOLL)
    return false;
  constexpr unsigned about_the_thread =
      IORING_SETUP_SQPOLL | IORING_SETUP_SQ_AFF | IORING_SETUP_SINGLE_ISSUER;
  io_uring_params layout{};
  // The thread goes on after a bad entry. SUBMIT_ALL does that, from Linux 5.18 on.
  for (const unsigned extra : {IORING_SETUP_SUBMIT_ALL, 0U}) {
    layout = asked;
    layout.flags = (asked.flags & ~about_the_thread) | extra;
    result = sys(SYS_io_uring_setup, call.arguments[0], &layout);
    if (result != -EINVAL) break;
  }
  if (failed(result)) return true;
  File ring{result};
  result =
      writable(call.arguments[1], sizeof layout) ? ask_for_wakeups(ring.get(), layout) : -EFAULT;
  if (failed(result)) return true;
  layout.flags = asked.flags;
  programs = layout;
  result = ring.release();
  return true;
}

bool submit_on_wakeup(const SystemCall& call, long& result) {
  const auto count = static_cast<unsigned>(call.arguments[1]);
  const auto flags = static_cast<unsigned>(call.arguments[3]);
  const bool waits = (flags & IORING_ENTER_GETEVENTS) != 0;
  // A call that waits is the kernel's to make, and submits as many entries as it names.
  if ((flags & IORING_ENTER_SQ_WAKEUP) == 0 || (waits && count != 0)) return false;
  result = sys(SYS_io_uring_enter, call.arguments[0], INT_MAX, 0,
               flags & IORING_ENTER_REGISTERED_RING, 0, 0);
  if (!failed(result)) result = count;
  return !waits;
}

}  // namespace perftally::translator::pmu
