#include "translator/core/library/attach.hpp"

#include <fcntl.h>
#include <sys/mman.h>

#include <cerrno>

#include "translator/abi/request.hpp"
#include "translator/core/code_cache.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/library/audit.hpp"
#include "translator/core/library/loaded_code.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/files.hpp"
#include "translator/linux/native_calls.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/linux/kernel_abi.hpp"
#include "translator/x86_64/segments.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {
namespace {

/// Counts the processes in our line of forks that have attached a thread, this one included.
Word fork_depth;

/// Returns an errno, or 0.
int start_in_process(const Locked& lock, const ClientRequest& request) {
  static bool started = false;
  if (!started) {
    const File zydis{sys(SYS_openat, AT_FDCWD, request.decoder, O_RDONLY | O_CLOEXEC)};
    if (!zydis) return -zydis.get();
    note_cpu_features(request.cpu_features);
    process.has_native_threads = true;
    process.libc_code = address_of(request.libc_sigaction);
    process.loader_code = request.loader_code;
    if (!start_translator(lock, zydis.get())) return ELIBBAD;
    code_map(lock).check_more(CodeMap::Checked::all_but_watched);
    started = true;
  }
  if (lock.first_in_process()) {
    // This may be the child of a native fork, made while another thread was changing the cache.
    ++fork_depth;
    for_each_thread(lock, [](Thread& thread) { thread.in_use = 0; });
    code_map(lock).forget_all();
    flush_code_cache(lock);
    look_for_writable_files(lock);
  }
  return 0;
}

/// A thread that ends while it is parked does not tell us.
void free_abandoned_threads(const Locked& lock) {
  const long pid = sys(SYS_getpid);
  for_each_thread(lock, [&](Thread& thread) {
    if (thread.parking == nullptr || thread.closed) return;
    if (sys(SYS_tgkill, pid, thread.tid, 0) != -ESRCH) return;
    free_stand_in(lock, thread);
    thread.in_use = 0;
  });
}

/// Each Thread takes megabytes of address space, which the program may need.
bool has_room_to_park(const Locked& lock) {
  constexpr unsigned most_parked = 128;
  unsigned parked = 0;
  for_each_thread(lock, [&parked](const Thread& thread) { parked += thread.parking ? 1 : 0; });
  return parked < most_parked && memory_limit() == RLIM_INFINITY;
}

/// A signal handler that attaches meanwhile must not get the same Thread, hence the exchange.
Thread* take_parked_thread(const ClientRequest& request) {
  Parking& parking = *request.parking;
  auto* thread =
      static_cast<Thread*>(__atomic_exchange_n(&parking.thread, nullptr, __ATOMIC_RELAXED));
  const bool is_ours = Locked::was_taken_in_process() && parking.fork_depth == fork_depth;
  return is_ours ? thread : nullptr;
}

void note_signal_stack(Thread& thread) {
  stack_t stack{};
  sys(SYS_sigaltstack, 0, &stack);
  thread.signal_stack = address_of(stack.ss_sp);
  thread.signal_stack_size = stack.ss_size;
}

/// Call it with all signals blocked. `thread` is the caller's parked Thread, or null.
Thread* prepare_thread(ClientRequest& request, Thread* thread) {
  // Do this before the lock is first taken, since another thread may fork at any moment.
  static std::atomic<bool> lock_survives_forks;
  if (!lock_survives_forks) Locked::clear_on_fork();
  lock_survives_forks = true;
  const Locked lock;
  request.error = start_in_process(lock, request);
  if (request.error != 0) return nullptr;
  if (request.parking->fork_depth != fork_depth) free_abandoned_threads(lock);
  const bool can_park = thread != nullptr || has_room_to_park(lock);
  if (thread == nullptr) thread = allocate_thread(lock);
  if (thread == nullptr) return request.error = ENOMEM, nullptr;
  save_thread_register(*thread);
  make_current(*thread);  // Under the lock, so that tools always find its `tid` set.
  thread->parking = can_park ? request.parking : nullptr;
  request.parking->fork_depth = fork_depth;
  process.code_log = request.code_log;
  if (*request.single_threaded == 0) expect_native_threads(lock);
  audit_at_attach(lock);
  return thread;
}

}  // namespace

void attach_thread(StackedState* state) {
  auto& request = *pointer<ClientRequest>(state->first_argument());
  request.other_attach = attach_of_other_hooks(address_of(request.libc_sigaction));
  if (request.other_attach != 0) return;
  Thread* thread = take_parked_thread(request);
  const Word signals = process.native_signals_with_stack;
  const bool may_be_on_new_stack = std::exchange(request.parking->signals_seen, signals) != signals;
  if (thread != nullptr) thread->overtaken.si_signo = 0;  // It was delivered natively.
  if (thread != nullptr && !attach_needs_audit()) {
    save_thread_register(*thread);
    set_thread_register(*thread);  // From here on signals are deferred.
    if (may_be_on_new_stack) note_signal_stack(*thread);
  } else {
    const SignalSet mask = block_all_signals();
    thread = prepare_thread(request, thread);
    if (thread == nullptr) {
      sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
      return;
    }
    thread->deferred = ~mask;
    note_signal_stack(*thread);
  }
  request_survey();
  request.served = 1;
  state->copy_to(thread->context);
  thread->holds = 1;
  thread->rseq.area = static_cast<RseqArea*>(request.rseq_area);
  continue_translated(*thread);
  resume();
}

void detach_thread(Thread& caller) {
  // A signal handler with a region of its own may have parked another Thread meanwhile.
  const Parking* parking = counted_thread(caller).parking;
  const bool can_park = native_calls_are_hooked() && process.has_fsgsbase && parking != nullptr &&
                        parking->thread == nullptr;
  if (!can_park) continue_natively(caller);
  Thread& thread = end_pause(caller);
  unregister_own_rseq_area(thread);
  leave_parked(StackedState::push(thread), &thread, &thread.parking->thread);
}

}  // namespace perftally::translator
