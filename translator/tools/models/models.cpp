#include "translator/tools/models/models.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <new>
#include <utility>

#include "translator/linux/signals/signals.hpp"
#include "translator/tools/counting/accounts.hpp"
#include "translator/tools/models/memory_model.hpp"
#include "translator/tools/models/predictor.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {

/// What one thread would have to itself. Its tables start on the next page.
struct Core {
  Predictor predictor;
  Core* next;
  const Thread* user;
  Word user_serial;
  int tid;
  bool has_tlb;

  [[nodiscard]] Address caches() const { return address_of(this) + page_size; }
};

namespace {

Core* newest_core;

std::size_t size_of_tables(const Geometry& geometry) {
  return memory_for_caches(geometry) + Predictor::memory_for(geometry.branch);
}

Core* build_core(Address place, const Geometry& geometry, Core* next) {
  prepare_caches(geometry, place + page_size);
  const Address tables = place + page_size + memory_for_caches(geometry);
  return new (pointer<void>(place)) Core{.predictor = {geometry.branch, tables}, .next = next};
}

/// In a library, a thread is translated only in its regions, and keeps its Core between them.
bool is_abandoned(const Core& core) {
  if (process.launched()) return core.user->in_use == 0 || core.user->serial != core.user_serial;
  return sys(SYS_tgkill, sys(SYS_getpid), core.tid, 0) == -ESRCH;
}

Core* find_core(const Locked& lock, int tid) {
  const Geometry& geometry = process.geometry;
  const std::size_t size = size_of_tables(geometry);
  for (Core* core = newest_core; core != nullptr && !process.launched(); core = core->next) {
    if (core->tid == tid) return core;
  }
  for (Core* core = newest_core; core != nullptr; core = core->next) {
    if (!is_abandoned(*core)) continue;
    // mlockall makes this fail.
    if (sys(SYS_madvise, core->caches(), size, MADV_DONTNEED) != 0)
      __builtin_memset(pointer<void>(core->caches()), 0, size);
    return build_core(address_of(core), geometry, core->next);
  }
  const Address memory = try_reserve_apart(lock, page_size + size);
  return memory == 0 ? nullptr : newest_core = build_core(memory, geometry, newest_core);
}

}  // namespace

void start_models(const Locked& lock, unsigned tally_bits) {
  const unsigned missing = tally_bits & modelled_events & ~process.models;
  if (missing == 0) return;
  // No thread may be in the cache while its registers change their meaning.
  code_cache(lock).evacuate(lock);
  for_each_thread(lock, [&lock](Thread& thread) {
    if (thread.core == nullptr && !give_core(lock, thread, thread.tid)) give_up_for_memory();
  });
  process.models |= missing;
  flush_code_cache(lock);
}

bool give_core(const Locked& lock, Thread& thread, int tid) {
  Core* const found = find_core(lock, tid);
  if (found == nullptr) return false;
  Core& core = *found;
  core.user = &thread;
  core.user_serial = thread.serial;
  core.tid = tid;
  thread.core = &core;
  return true;
}

void run_models_before_death(Thread& thread) {
  if (thread.cursors == Cursors::empty) return;
  block_all_signals();
  call_on_own_stack(&thread, [](Thread* self) { run_models(*self); });
}

void end_runs(Thread& thread, unsigned runs, Address source, Address destination) {
  for (; runs > 0; --runs, thread.cursors += Preface::run_size) {
    Word* const run = pointer<Word>(address_of(&thread) + Cursors::accesses(thread.cursors));
    run[2] = Preface::in(*run).by_rdi ? destination : source;
  }
}

void run_models(Thread& thread) {
  const Word cursors = thread.cursors;
  if (cursors == Cursors::empty) return;
  thread.cursors = Cursors::empty;
  if (thread.stands_in_for != nullptr) return;
  const Address gs = address_of(&thread);
  if (Cursors::accesses(cursors) != Log::accesses) {
    if (process.models_any(tlb_events) && !std::exchange(thread.core->has_tlb, true))
      start_tlb(process.geometry, thread.core->caches());
    play_accesses(thread, thread.core->caches(), pointer<Word>(gs + Log::accesses),
                  pointer<Word>(gs + Cursors::accesses(cursors)));
  }
  if (Cursors::branches(cursors) != Log::branches) {
    thread.core->predictor.play(thread, pointer<BranchRecord>(gs + Log::branches),
                                pointer<BranchRecord>(gs + Cursors::branches(cursors)));
  }
}

}  // namespace perftally::translator
