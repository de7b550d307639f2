// The miss models. This tool makes translated code log its memory accesses and branches, and
// replays each thread's logs through that thread's own caches, TLB and branch predictor.
#pragma once

#include <algorithm>

#include "translator/core/hooks.hpp"
#include "translator/x86_64/instrumentation/cpu_features.hpp"

namespace perftally::translator {

/// A bit for each modelled Event that is on.
inline unsigned active_models;
inline constinit Geometry model_geometry = usual_geometry;
inline bool models_any(unsigned events) { return (active_models & events) != 0; }
/// Whether replays may use vector_kernels.hpp, which cannot tell where a miss arose. The answer
/// does not change once a model is on.
inline bool uses_vectors() { return cpu_features.wide_vectors && !process.settings.by_function; }

struct ModelsTool {
  static constexpr bool enabled() { return true; }  // The program may ask for a model at any time.

  static void on_process_start(int ledger_descriptor);
  static void on_block(BlockWriter& block);
  static void on_dispatch(Thread& thread, Exit::Reason reason);
  static void on_read_request(const Locked& lock, Thread& thread, ClientRequest& request);
  static void on_signal(Thread& thread, Address stack, Address pc, bool is_fatal);
  static bool on_thread_allocated(const Locked& lock, Thread& thread);
};

/// Permanently turns on the model of each Event in the mask `events`. The calling thread must not
/// be `in_cache`.
void start_models(const Locked& lock, unsigned events);

// The cache and TLB models, in memory_model.cpp.

/// Chooses the faster way to replay a thread's accesses. With hints a hit is cheap and a miss is
/// dear. With vectors all accesses cost the same.
struct ReplayChoice {
  /// Call it after each replay. True if `by_vectors` has changed.
  bool changes_after(Word accesses, Word misses) {
    const auto saving = static_cast<std::int64_t>(misses * break_even - accesses);
    regret = std::max<std::int64_t>(regret + (by_vectors ? -saving : saving), 0);
    if (regret < cost_of_change) return false;
    regret = 0;
    by_vectors = !by_vectors;
    return true;
  }

  /// Both ways are equally fast if one access in this many misses.
  static constexpr Word break_even = 24;
  static constexpr std::int64_t cost_of_change = 20'000;

  bool by_vectors;
  /// The time that the other way would have saved of late, in units of the difference for a hit.
  std::int64_t regret;
};

/// The bytes that the two caches and the TLB need.
std::size_t memory_for_caches(const Geometry& geometry);
/// Turns memory_for_caches() zeroed bytes into empty caches.
void prepare_caches(const Geometry& geometry, Address caches);
/// Must be called before the TLB is first used.
void start_tlb(const Geometry& geometry, Address caches);

/// Replays the calling thread's log. Overwrites the word at `end`.
void replay_accesses(Thread& thread, Address caches, ReplayChoice& choice, const Word* first,
                     Word* end);

}  // namespace perftally::translator
