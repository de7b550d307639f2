#include "translator/core/pause.hpp"

#include <cerrno>

#include "translator/core/hooks.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

/// A fork frees the stand-in, and another thread may then take its memory.
bool has_stand_in(const Thread& thread) {
  const Thread* stand_in = thread.stand_in;
  return stand_in != nullptr && stand_in->in_use != 0 && stand_in->stands_in_for == &thread;
}

Thread* make_stand_in(Thread& thread) {
  const Locked lock;
  Thread* stand_in = allocate_thread(lock);
  if (stand_in == nullptr) return nullptr;
  hooks::on_stand_in(lock, *stand_in);
  stand_in->closed = true;
  stand_in->stands_in_for = &thread;
  return stand_in;
}

void switch_thread(const Thread& from, Thread& to) {
  copy_program_state(from, to);
  to.tid = from.tid;
  set_thread_register(to);
}

}  // namespace

Thread& begin_pause(Thread& thread) {
  if (thread.stands_in_for != nullptr || process.needs.forbids_pauses) return thread;
  if (!has_stand_in(thread)) thread.stand_in = make_stand_in(thread);
  if (thread.stand_in == nullptr) return thread;
  switch_thread(thread, *thread.stand_in);
  return *thread.stand_in;
}

Thread& end_pause(Thread& thread) {
  Thread& counted = counted_thread(thread);
  if (&counted == &thread) return thread;
  switch_thread(thread, counted);
  if (thread.deferred != 0) counted.deferred |= thread.deferred.exchange(0);
  return counted;
}

void change_mask_in_pause(Thread& stand_in, const SystemCall& call) {
  const int how = call.integer(0);
  const Address given = call.arguments[1];
  const Address old = call.arguments[2];
  constexpr Word size = sizeof(SignalSet);
  if (call.arguments[3] != size || how < SIG_BLOCK || how > SIG_SETMASK ||
      (given != 0 && !readable(given, size))) {
    return pass_to_kernel(stand_in);
  }
  hold_signals(stand_in);
  const SignalSet before = ~(stand_in.deferred | counted_thread(stand_in).deferred.exchange(0));
  SignalSet after = before;
  if (given != 0) {
    const SignalSet set = *pointer<SignalSet>(given);
    after = how == SIG_SETMASK ? set : how == SIG_BLOCK ? before | set : before & ~set;
  }
  stand_in.deferred = ~after;  // A pending signal that this unblocks will be deferred again.
  if (old != 0 && !writable(old, size)) return answer(stand_in, -EFAULT);
  if (old != 0) *pointer<SignalSet>(old) = before;
  answer(stand_in, 0);
}

void free_stand_in(const Locked& /*lock*/, Thread& thread) {
  if (has_stand_in(thread)) thread.stand_in->in_use = 0;
}

}  // namespace perftally::translator
