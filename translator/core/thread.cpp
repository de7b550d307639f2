#include "translator/core/thread.hpp"

#include <asm/prctl.h>
#include <sys/mman.h>

#include "translator/support/memory.hpp"
#include "translator/tools/models/models.hpp"
#include "translator/x86_64/returns.hpp"

namespace perftally::translator {
namespace {

/// Room for a few nested signal frames, which are 11 KiB each with AMX.
constexpr std::size_t stack_size = 128 << 10;

std::atomic<Thread*> newest;
Word last_serial;

Thread* make_thread(const Locked& lock) {
  const Word above = Log::end + (process.only_in ? Ledger::chunk_size : 0);
  const Address start = try_reserve_apart(lock, stack_size + above);
  if (start == 0) return nullptr;
  sys(SYS_mprotect, start, page_size, PROT_NONE);
  auto* thread = pointer<Thread>(start + stack_size);
  thread->next = newest;
  newest = thread;
  return thread;
}

}  // namespace

Thread* take_thread(const Locked& lock) {
  Thread* thread = newest;
  while (thread != nullptr && thread->in_use != 0) thread = thread->next;
  if (thread == nullptr) thread = make_thread(lock);
  if (thread == nullptr) return nullptr;
  if (thread->scratch.start != 0) sys(SYS_munmap, thread->scratch.start, thread->scratch.size);
  __builtin_memset(static_cast<void*>(thread), 0, offsetof(Thread, next));
  thread->self = thread;
  clear_returns(code_cache(lock), *thread);
  thread->cursors = Cursors::empty;
  if (process.only_in) thread->go_outside();
  thread->serial = ++last_serial;
  if (process.models != 0 && !give_core(lock, *thread, static_cast<int>(sys(SYS_gettid))))
    return nullptr;
  thread->in_use = 1;
  return thread;
}

void become(Thread& thread) {
  set_gs(thread);
  thread.tid = static_cast<int>(sys(SYS_gettid));
}

void set_gs(Thread& thread) {
  if (process.has_fsgsbase) {
    asm volatile("wrgsbase %0" : : "r"(&thread) : "memory");
  } else {
    sys(SYS_arch_prctl, ARCH_SET_GS, &thread);
  }
}

Thread* calling_thread() {
  Thread* base = nullptr;
  if (!process.has_native_threads) {
    asm volatile("mov %%gs:%c1, %0" : "=r"(base) : "i"(THREAD_SELF));
    return base;
  }
  // A seccomp filter may be the very reason that the thread is native.
  if (process.has_fsgsbase) {
    asm volatile("rdgsbase %0" : "=r"(base));
  } else {
    sys(SYS_arch_prctl, ARCH_GET_GS, &base);
  }
  if (base == nullptr) return nullptr;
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
