// Each thread's stack of open regions. The stop edge finds the top of it in perftally_open_edge.
#pragma once

#include <perftally/edge.h>

#include <atomic>
#include <cstdint>

#include "engines/region_record.hpp"

extern "C" {
void perftally_do_nothing(void* ignored);
void perftally_call_between_edges(const perftally_edge* edge, void (*body)(void*), void* argument);
}

namespace perftally::counting {

struct StackedEdge : perftally_edge {
  StackedEdge* below = nullptr;
  RecordWriter* writer = nullptr;  ///< Null if the edge does nothing.
};

/// The bottom of every thread's stack. Both of its edges do nothing.
extern StackedEdge idle_edge;

/// A number that identifies the thread. Unlike a pthread_t or a thread ID, it is never reused. It
/// is unique only after assign_thread_serial(), and is never 0.
extern __thread std::uint64_t thread_serial __attribute__((tls_model("initial-exec")));
std::uint64_t assign_thread_serial();

/// Equal to thread_serial for as long as the thread may take RegionMeter's quick paths.
extern __thread std::uint64_t quick_serial __attribute__((tls_model("initial-exec")));
/// Call this on a thread that may run translated from now on. Only the slow paths check for that.
void close_quick_paths();

/// How often this thread has called perturb_open_regions().
extern __thread std::uint64_t perturbations __attribute__((tls_model("initial-exec")));
/// The total of `perturbations` over all threads. Updated only while process_scope_meters is not 0.
extern std::atomic<std::uint64_t> process_perturbations;
extern std::atomic<int> process_scope_meters;
/// Flags this thread's open regions as `perturbed`, because they are about to count work of the
/// library, such as entering a named region.
void perturb_open_regions();

/// Runs the start edge of `edge`, then at once the stop edge of the region on top of the stack.
void run_bare_edges(const perftally_edge* edge);

inline StackedEdge* top_edge() {
  return static_cast<StackedEdge*>(const_cast<perftally_edge*>(perftally_open_edge));
}

inline void push_edge(StackedEdge& edge) {
  edge.below = top_edge();
  perftally_open_edge = &edge;
}

/// Removes an edge from the calling thread's stack, even if it is not the top.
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
