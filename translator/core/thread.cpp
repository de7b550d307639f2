#include "translator/core/thread.hpp"

#include <sys/mman.h>

#include "translator/core/hooks.hpp"
#include "translator/core/pause.hpp"
#include "translator/linux/signals/rseq.hpp"
#include "translator/x86_64/instrumentation/logs.hpp"
#include "translator/x86_64/segments.hpp"

namespace perftally::translator {
namespace {

constexpr std::size_t stack_size = Thread::stack_size;

std::atomic<Thread*> newest;
Word last_serial;

Thread* make_thread(const Locked& lock) {
  const Address start =
      try_reserve_apart(lock, stack_size + Log::end + process.needs.thread_memory);
  if (start == 0) return nullptr;
  sys(SYS_mprotect, start, page_size, PROT_NONE);
  auto* thread = pointer<Thread>(start + stack_size);
  thread->next = newest;
  newest = thread;
  return thread;
}

}  // namespace

Thread* allocate_thread(const Locked& lock) {
  Thread* thread = newest;
  while (thread != nullptr && thread->in_use != 0) thread = thread->next;
  if (thread == nullptr) thread = make_thread(lock);
  if (thread == nullptr) return nullptr;
  if (thread->scratch.start != 0) sys(SYS_munmap, thread->scratch.start, thread->scratch.size);
  __builtin_memset(static_cast<void*>(thread), 0, offsetof(Thread, next));
  thread->self = thread;
  thread->cursors = Cursors::empty;
  thread->serial = ++last_serial;
  if (hooks::on_thread_allocated(lock, *thread)) return nullptr;
  thread->in_use = 1;
  return thread;
}

void make_current(Thread& thread) {
  set_thread_register(thread);
  thread.tid = static_cast<int>(sys(SYS_gettid));
}

void copy_program_state(const Thread& from, Thread& to) {
  to.context.copy_from(from.context);
  to.cpu = from.cpu;
  to.signal_stack = from.signal_stack;
  to.signal_stack_size = from.signal_stack_size;
  to.sandbox_files = from.sandbox_files;
}

void close_thread(const Locked& lock, Thread& thread) {
  hooks::on_thread_end(lock, thread);
  unregister_own_rseq_area(thread);
  thread.closed = true;
  free_stand_in(lock, thread);
}

Thread* calling_thread() {
  const bool is_translated = !process.has_native_threads;
  Thread* base = read_thread_register(is_translated);
  if (is_translated || base == nullptr) return base;
  Thread* thread = newest;
  while (thread != nullptr && thread != base) thread = thread->next;
  return thread;
}

Thread* thread_with_stack(Address address) {
  Thread* thread = newest;
  while (thread != nullptr && address_of(thread) - address > stack_size) thread = thread->next;
  return thread;
}

Thread* first_thread() { return newest; }

}  // namespace perftally::translator
