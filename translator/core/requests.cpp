// Serves the library's client requests, and attaches its threads. See abi/request.hpp.

#include <fcntl.h>

#include <algorithm>
#include <cerrno>

#include "translator/abi/request.hpp"
#include "translator/core/code_map.hpp"
#include "translator/core/dispatch.hpp"
#include "translator/core/hooks.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/exec/sandbox_files.hpp"
#include "translator/linux/lifecycle.hpp"
#include "translator/linux/signals/signal_actions.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

Word late_handlers;

void look_for_handlers(const Locked& lock) {
  if (wrap_signal_actions(lock)) ++late_handlers;
}

void read(Thread& thread, ClientRequest& request) {
  const Locked lock;
  if (!process.launched() && *request.single_threaded == 0) look_for_handlers(lock);
  if (request.kind == ClientRequest::read_thread) {
    request.threads_born = thread.threads_started;
    request.processes_born = thread.processes_started;
    request.count_gaps = thread.serial;
    request.work_elsewhere = late_handlers + thread.processes_started;
  } else {
    request.threads_born = child_counts(lock).threads;
    request.processes_born = child_counts(lock).processes;
    request.count_gaps = native_fallback_count();
  }
  hooks::on_read_request(lock, thread, request);
}

/// Returns an errno, or 0.
int start_in_process(const Locked& lock, const char* decoder) {
  static bool started = false;
  if (!started) {
    const File zydis{sys(SYS_openat, AT_FDCWD, decoder, O_RDONLY | O_CLOEXEC)};
    if (!zydis) return -zydis.get();
    process.has_native_threads = true;
    process.handles_faults = true;
    if (!start_translator(lock, zydis.get())) return ELIBBAD;
    started = true;
  }
  if (lock.first_in_process()) {
    // This may be the child of a native fork, made while another thread was changing the cache.
    for_each_thread(lock, [](Thread& thread) { thread.in_use = 0; });
    flush_code_cache(lock);
  }
  return 0;
}

Thread* prepare_thread(ClientRequest& request) {
  // Do this before the lock is first taken, since another thread may fork at any moment.
  static std::atomic<bool> lock_survives_forks;
  if (!lock_survives_forks) Locked::clear_on_fork();
  lock_survives_forks = true;
  const Locked lock;
  request.error = start_in_process(lock, request.decoder);
  const bool first = all_threads_closed(lock);
  Thread* thread = request.error == 0 ? allocate_thread(lock) : nullptr;
  if (thread == nullptr) {
    if (request.error == 0) request.error = ENOMEM;
    return nullptr;
  }
  save_thread_register(*thread);
  make_current(*thread);  // Under the lock, so that tools always find its `tid` set.
  code_map(lock).forget_all();
  process.code_log = request.code_log;
  process.libc_sigaction = address_of(request.libc_sigaction);
  if (*request.single_threaded == 0) keep_handlers_wrapped(lock);
  // With no other thread in a region, no handler can have run uncounted.
  first ? static_cast<void>(wrap_signal_actions(lock)) : look_for_handlers(lock);
  return thread;
}

}  // namespace

void serve_request(Thread& caller) {
  auto* const given = pointer<ClientRequest>(caller.context.first_argument());
  const std::size_t size = std::clamp<std::size_t>(
      given->size, offsetof(ClientRequest, served_size), sizeof(ClientRequest));
  ClientRequest request{};
  __builtin_memcpy(&request, given, size);
  Thread& counted = counted_thread(caller);
  request.served = 1;
  request.served_size = sizeof request;
  request.launched = process.launched() ? 1 : 0;
  request.was_paused = &counted != &caller ? 1 : 0;
  if (request.kind == ClientRequest::hold) {
    ++counted.holds;
  } else if (request.kind == ClientRequest::release) {
    --counted.holds;
  } else if (request.kind == ClientRequest::open_regions) {
    request.descriptor = static_cast<std::int32_t>(open_region_table(counted));
  } else if (request.kind != ClientRequest::nothing) {
    read(counted, request);
  }
  __builtin_memcpy(given, &request, size);
  if (!process.launched() && counted.holds == 0) continue_natively(caller);
  if (request.pausing == ClientRequest::unchanged) return continue_translated(caller);
  continue_translated(request.pausing == ClientRequest::pause ? begin_pause(caller)
                                                              : end_pause(caller));
}

void attach_thread(StackedState* state) {
  const Context context = state->context();
  auto& request = *pointer<ClientRequest>(context.first_argument());
  const SignalSet mask = block_all_signals();
  Thread* thread = prepare_thread(request);
  if (thread == nullptr) {
    sys(SYS_rt_sigprocmask, SIG_SETMASK, &mask, 0, sizeof mask);
    return;
  }
  request.served = 1;
  thread->context = context;
  thread->deferred = ~mask;
  thread->holds = 1;
  thread->rseq.area = static_cast<RseqArea*>(request.rseq_area);
  stack_t signal_stack{};
  sys(SYS_sigaltstack, 0, &signal_stack);
  thread->signal_stack = address_of(signal_stack.ss_sp);
  thread->signal_stack_size = signal_stack.ss_size;
  continue_translated(*thread);
  resume();
}

}  // namespace perftally::translator
