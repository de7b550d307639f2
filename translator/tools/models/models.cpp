#include "translator/tools/models/models.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <new>
#include <utility>

#include "translator/abi/request.hpp"
#include "translator/linux/signals/signals.hpp"
#include "translator/tools/counting/counting.hpp"
#include "translator/tools/models/predictor.hpp"
#include "translator/x86_64/instrumentation/block_writer.hpp"
#include "translator/x86_64/instrumentation/vector_kernels.hpp"
#include "translator/x86_64/switch.hpp"

namespace perftally::translator {

/// One thread's modelled caches and predictor. Their tables start on the next page.
struct ModelledCore {
  Predictor predictor;
  ModelledCore* next;
  const Thread* user;
  Word user_serial;
  int tid;
  bool has_tlb;
  ReplayChoice choice;

  [[nodiscard]] Address caches() const { return address_of(this) + page_size; }
};

namespace {

ModelledCore* newest_core;

std::size_t size_of_tables(const Geometry& geometry) {
  return memory_for_caches(geometry) + Predictor::memory_for(geometry.branch);
}

ModelledCore* build_core(Address place, const Geometry& geometry, ModelledCore* next) {
  prepare_caches(geometry, place + page_size);
  const Address tables = place + page_size + memory_for_caches(geometry);
  return new (pointer<void>(place))
      ModelledCore{.predictor = {geometry.branch, tables}, .next = next};
}

/// Whether the core's thread has ended. In the library, a thread keeps its core between regions.
bool is_abandoned(const ModelledCore& core) {
  if (process.launched()) return core.user->in_use == 0 || core.user->serial != core.user_serial;
  return sys(SYS_tgkill, sys(SYS_getpid), core.tid, 0) == -ESRCH;
}

ModelledCore* find_core(const Locked& lock, int tid) {
  const Geometry& geometry = model_geometry;
  const std::size_t size = size_of_tables(geometry);
  for (ModelledCore* core = newest_core; core != nullptr && !process.launched();
       core = core->next) {
    if (core->tid == tid) return core;
  }
  for (ModelledCore* core = newest_core; core != nullptr; core = core->next) {
    if (!is_abandoned(*core)) continue;
    // madvise fails if the program has called mlockall.
    if (sys(SYS_madvise, core->caches(), size, MADV_DONTNEED) != 0)
      __builtin_memset(pointer<void>(core->caches()), 0, size);
    return build_core(address_of(core), geometry, core->next);
  }
  const Address memory = try_reserve_apart(lock, page_size + size);
  return memory == 0 ? nullptr : newest_core = build_core(memory, geometry, newest_core);
}

/// Every Thread needs a core while models are on. False if there is no memory.
bool give_core(const Locked& lock, Thread& thread, int tid) {
  ModelledCore* const core = find_core(lock, tid);
  if (core == nullptr) return false;
  core->user = &thread;
  core->user_serial = thread.serial;
  core->tid = tid;
  data_of(thread).core = core;
  *pointer<Word>(address_of(&thread) + Log::full_mask) = Cursors::full;
  return true;
}

void replay_logs(Thread& thread, Word cursors) {
  const Address base = address_of(&thread);
  ModelledCore& core = *data_of(thread).core;
  if (Cursors::accesses(cursors) != Log::accesses) {
    if (models_any(tlb_events) && !std::exchange(core.has_tlb, true))
      start_tlb(model_geometry, core.caches());
    replay_accesses(thread, core.caches(), core.choice, pointer<Word>(base + Log::accesses),
                    pointer<Word>(base + Cursors::accesses(cursors)));
  }
  if (Cursors::branches(cursors) != Log::branches) {
    core.predictor.replay(thread, {pointer<BranchRecord>(base + Cursors::branches(cursors)),
                                   pointer<BranchRecord>(base + Log::branches)});
  }
}

/// Replays and empties the calling thread's logs. Takes no lock.
void run_models(Thread& thread) {
  const Word cursors = std::exchange(thread.cursors, Cursors::empty);
  if (cursors == Cursors::empty || thread.stands_in_for != nullptr) return;
  if (!uses_vectors()) return replay_logs(thread, cursors);
  const SavedVectors saved;
  replay_logs(thread, cursors);
}

void choose_instructions() {
  if (!process.settings.portable_models) detect_cpu_features();
}

}  // namespace

void start_models(const Locked& lock, unsigned events) {
  const unsigned missing = events & modelled_events & ~active_models;
  if (missing == 0) return;
  // No thread may be in the code cache while registers are reassigned to the logs.
  code_cache(lock).evacuate(lock);
  for_each_thread(lock, [&lock](Thread& thread) {
    if (data_of(thread).core == nullptr && !give_core(lock, thread, thread.tid))
      give_up_for_memory();
  });
  if (active_models == 0) choose_instructions();
  active_models |= missing;
  process.fills_logs = true;
  flush_code_cache(lock);
}

void ModelsTool::on_process_start(int /*ledger_descriptor*/) {
  active_models = process.settings.models;
  model_geometry = process.settings.geometry;
  process.fills_logs = active_models != 0;
  if (active_models != 0) choose_instructions();
}

void ModelsTool::on_block(BlockWriter& block) {
  if (active_models == 0) return;
  block.logs.accesses = models_any(1 << l1d_misses | 1 << llc_misses | tlb_events);
  block.logs.marks_stores = models_any(tlb_events);
  block.logs.branches = models_any(1 << branch_misses);
  block.logs.line_size = 1U << model_geometry.l1d.line_bits;
  block.logs.branch_sites = model_geometry.branch.entries;
}

void ModelsTool::on_dispatch(Thread& thread, Exit::Reason /*reason*/) { run_models(thread); }

void ModelsTool::on_read_request(const Locked& lock, Thread& /*thread*/, ClientRequest& request) {
  start_models(lock, request.models);
}

void ModelsTool::on_signal(Thread& thread, Address /*stack*/, Address /*pc*/, bool is_fatal) {
  if (!is_fatal || thread.cursors == Cursors::empty) return;
  block_all_signals();
  // The handler's stack may be too small for the models.
  call_on_own_stack(&thread, [](Thread* self) { run_models(*self); });
}

bool ModelsTool::on_thread_allocated(const Locked& lock, Thread& thread) {
  return active_models != 0 && !give_core(lock, thread, static_cast<int>(sys(SYS_gettid)));
}

}  // namespace perftally::translator
