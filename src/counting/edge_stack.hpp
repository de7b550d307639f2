// Each thread's stack of open regions, whose top the stop edge finds in perftally_open_edge.
#pragma once

#include <perftally/edge.h>

#include <atomic>
#include <cstdint>

#include "engines/perf/region/reader.hpp"

extern "C" {
void perftally_do_nothing(void* ignored);
void perftally_call_between_edges(const perftally_edge* edge, void (*body)(void*), void* argument);
}

namespace perftally::counting {

struct StackedEdge : perftally_edge {
  StackedEdge* below = nullptr;
  perf::RegionReader* reader = nullptr;  ///< Null when the edge does nothing.
};

/// The bottom of every thread's stack. Both of its edges do nothing.
extern StackedEdge idle_edge;

/// Unlike a pthread_t or a thread ID, this is never given to another thread once it has been
/// assigned. It is never 0.
extern __thread std::uint64_t thread_serial __attribute__((tls_model("initial-exec")));
std::uint64_t assign_thread_serial();

/// The thread's serial, for as long as it may take a Recorder's quick paths.
extern __thread std::uint64_t quick_serial __attribute__((tls_model("initial-exec")));
/// For a thread that may run translated from now on, which only the slow paths look for.
void close_quick_paths();

/// How often note_intrusion() has been called on this thread.
extern __thread std::uint64_t intrusions __attribute__((tls_model("initial-exec")));
/// The same for all threads, but counted only while there are counters of the whole process.
extern std::atomic<std::uint64_t> process_intrusions;
extern std::atomic<int> process_watchers;
/// Says that all that is open on the stack is about to count work of ours: a named region is being
/// entered or left, or a region of the soft engine begins.
void note_intrusion();

/// Starts `edge`, and at once stops the top of the stack.
void run_bare_edges(const perftally_edge* edge);

inline StackedEdge* top_edge() {
  return static_cast<StackedEdge*>(const_cast<perftally_edge*>(perftally_open_edge));
}

inline void push_edge(StackedEdge& edge) {
  edge.below = top_edge();
  perftally_open_edge = &edge;
}

/// Takes an edge out of the calling thread's stack, wherever in it that is.
inline void remove_edge(StackedEdge& edge) {
  StackedEdge* above = top_edge();
  if (above == &edge) {
    perftally_open_edge = edge.below;
  } else {
    while (above->below != &edge) above = above->below;
    above->below = edge.below;
  }
  edge.below = nullptr;
}

}  // namespace perftally::counting
