#include "translator/linux/freezing/kernel_writes.hpp"

#include <linux/futex.h>
#include <linux/sched.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <array>

#include "translator/core/code_map.hpp"
#include "translator/linux/freezing/call_outputs.hpp"
#include "translator/linux/freezing/frozen_code.hpp"
#include "translator/linux/freezing/write_faults.hpp"
#include "translator/linux/memory_limits.hpp"
#include "translator/linux/signals/signal_actions.hpp"

namespace perftally::translator {
namespace {

using Place = FreezeState::Place;

/// The program's object at `address`, or zeros if the kernel cannot read it either.
template <class T>
T read_or_zero(Address address) {
  return readable(address, sizeof(T)) ? *pointer<T>(address) : T{};
}

/// A signal may interrupt any call, and sigreturn rewrites the frame above the stack pointer.
Range room_for_signal_frame(const Thread& thread) {
  const Address stack = thread.context.stack_pointer();
  return {stack - 4 * page_size, stack + page_size};
}

void thaw_if_frozen(Range range) {
  if (range.overlaps(frozen_bounds())) thaw(Locked{}, range);
}

void thaw_vectors(Address vectors, Word count) {
  if (count > UIO_MAXIOV || !readable(vectors, count * sizeof(iovec))) return;
  for (const iovec& part : std::span{pointer<iovec>(vectors), count})
    thaw_if_frozen(bytes_at(address_of(part.iov_base), part.iov_len));
}

void thaw_message(Address address) {
  const auto message = read_or_zero<msghdr>(address);
  thaw_if_frozen(bytes_at(address_of(message.msg_name), message.msg_namelen));
  thaw_if_frozen(bytes_at(address_of(message.msg_control), message.msg_controllen));
  thaw_vectors(address_of(message.msg_iov), message.msg_iovlen);
}

void thaw_for_clone(Word flags, std::initializer_list<Address> ids) {
  for (const Address id : ids) thaw_if_frozen(bytes_at(id, sizeof(int)));
  // In a forked child the parts of a split mapping would never merge, and mremap would fail.
  if ((flags & CLONE_VM) == 0) thaw_all(Locked{});
}

/// After a thread's last instruction, the kernel clears its id and marks the robust mutexes that it
/// still holds. By then the thread can no longer keep their pages from being frozen.
void prepare_for_exit() {
  Address id = 0;
  Address head = 0;
  Word size = 0;
  const bool is_known = sys(SYS_prctl, PR_GET_TID_ADDRESS, &id) == 0 &&
                        sys(SYS_get_robust_list, 0, &head, &size) == 0;
  const auto list = read_or_zero<robust_list_head>(head);
  const bool holds_mutex =
      list.list_op_pending != nullptr || (head != 0 && address_of(list.list.next) != head);
  const Locked lock;
  if (!is_known || holds_mutex || code_map(lock).has_code(bytes_at(id, sizeof(int))))
    stop_freezing(lock);
}

/// A program that looks up its own protections may go on to set them again.
void thaw_if_listing_mappings(Address path_address) {
  const char* path = readable_path(path_address);
  if (path != nullptr && (same(base_name(path), "maps") || same(base_name(path), "smaps")))
    thaw_all(Locked{});
}

/// Thaws what the call reaches through pointers in memory, or depends on in some other way.
void thaw_indirect_outputs(const SystemCall& call) {
  const Word* arguments = call.arguments;
  switch (call.number) {
    case SYS_readv:
    case SYS_preadv:
    case SYS_preadv2:
      return thaw_vectors(arguments[1], arguments[2]);
    case SYS_recvmsg:
      return thaw_message(arguments[1]);
    case SYS_getsockopt:  // SO_GET_FILTER gives the length in instructions of 8 bytes.
      return thaw_if_frozen(
          bytes_at(arguments[3], Word{8} * read_or_zero<socklen_t>(arguments[4])));
    case SYS_ioctl: {
      if (call.integer(1) != SIOCGIFCONF) return;
      const auto list = read_or_zero<ifconf>(arguments[2]);
      return thaw_if_frozen(bytes_at(address_of(list.ifc_buf), static_cast<Word>(list.ifc_len)));
    }
    case old_call::fork:
      return thaw_for_clone(0, {});
    case SYS_clone:
      return thaw_for_clone(arguments[0], {arguments[2], arguments[3]});
    case SYS_clone3: {
      const auto given = read_or_zero<std::array<Word, 4>>(arguments[0]);  // Of clone_args.
      return thaw_for_clone(given[0], {given[1], given[2], given[3]});
    }
    case SYS_exit:
      return prepare_for_exit();
    case old_call::open:
      return thaw_if_listing_mappings(arguments[0]);
    case SYS_openat:
    case SYS_openat2:
      return thaw_if_listing_mappings(arguments[1]);
    default:
      return;
  }
}

bool installs_filter(const SystemCall& call) {
  return call.number == SYS_seccomp ||
         (call.number == SYS_prctl && call.integer(0) == PR_SET_SECCOMP);
}

/// Whether the call could keep us from catching a write fault, or from thawing a page.
bool obstructs_thawing(const SystemCall& call) {
  constexpr int forbid_writable_code = 65;  // PR_SET_MDWE
  switch (call.number) {
    case SYS_sigaltstack:
      return call.arguments[0] != 0;
    case SYS_rt_sigaction:
      return call.integer(0) == SIGSEGV && call.arguments[1] != 0 &&
             read_or_zero<SignalAction>(call.arguments[1]).handler == address_of(SIG_IGN);
    case SYS_setrlimit:
    case SYS_prlimit64:
      return sets_memory_limit(call);
    default:
      return installs_filter(call) ||
             (call.number == SYS_prctl && call.integer(0) == forbid_writable_code);
  }
}

/// Gives the kernel the mask and the alternate stack that the program believes it to have.
void restore_signal_state(Thread& thread, const SystemCall& call) {
  switch (call.number) {
    case SYS_rt_sigprocmask:
    case SYS_rt_sigreturn:
      return forget_signal_mask(thread);
    case SYS_sigaltstack:
    case SYS_clone:  // A vfork child would inherit the stack, on which its parent is waiting.
    case SYS_clone3:
    case old_call::vfork:
      return remove_fault_stack(thread);
    default:
      return restore_signal_mask(thread);
  }
}

}  // namespace

void thaw_for_system_call(Thread& thread, const SystemCall& call) {
  if (!process.launched()) return;
  if (has_started_freezing()) restore_signal_state(thread, call);
  if (installs_filter(call)) process.history.has_filter = true;
  // If a vfork child has stopped freezing, it could not take SA_ONSTACK from its parent's action.
  if (has_stopped_freezing() && call.number != SYS_sigaltstack) return;
  thread.freezing.place = Place::in_system_call;
  const CallOutputs outputs = outputs_of(call);
  if (outputs.kind == CallOutputs::unknown || obstructs_thawing(call))
    return stop_freezing(Locked{});
  if (frozen_bounds().end == 0) return;
  outputs.for_each_range(call, thaw_if_frozen);
  thaw_if_frozen(room_for_signal_frame(thread));
  thaw_indirect_outputs(call);
}

void begin_own_write(Thread& thread, Range range) {
  thread.freezing.place = Place::unknown;
  thaw_if_frozen(range);
}

void end_own_write(Thread& thread) {
  thread.freezing.place.store(Place::in_program, std::memory_order_release);
}

bool kernel_may_be_writing(const Locked& lock, Range range) {
  bool may_write = false;
  for_each_thread(lock, [&](const Thread& thread) {
    const Place place = thread.freezing.place;
    if (place == Place::in_program) return;
    // If the call has just ended, the registers are arbitrary, which does no harm.
    const SystemCall call{thread};
    const CallOutputs outputs = outputs_of(call);
    may_write |= place == Place::unknown || outputs.kind != CallOutputs::direct ||
                 range.overlaps(room_for_signal_frame(thread));
    outputs.for_each_range(call, [&](Range output) { may_write |= output.overlaps(range); });
  });
  return may_write;
}

}  // namespace perftally::translator
