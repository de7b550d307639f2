// Each thread's stack of open regions, whose top the stop edge finds in perftally_open_edge.
#pragma once

#include <perftally/edge.h>

#include <cstdint>

#include "engines/perf/region_reader.hpp"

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

/// How often this thread has entered or left a named region.
extern __thread std::uint64_t region_changes __attribute__((tls_model("initial-exec")));
/// Says that a named region is being entered or left, which all that is open on the stack counts.
void note_region_change();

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
