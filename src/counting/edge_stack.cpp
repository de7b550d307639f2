#include "counting/edge_stack.hpp"

#include <atomic>

// The same function, as the type that stubs have.
extern "C" void perftally_idle_stub() asm("perftally_do_nothing");

namespace perftally::counting {

constinit StackedEdge idle_edge{
    {.stop_stub = perftally_idle_stub, .start_stub = perftally_idle_stub}};

constexpr std::uint64_t unassigned = 1;
__thread std::uint64_t thread_serial = unassigned;
__thread std::uint64_t quick_serial = unassigned;

__thread std::uint64_t intrusions = 0;
std::atomic<std::uint64_t> process_intrusions{0};
std::atomic<int> process_watchers{0};

void note_intrusion() {
  ++intrusions;
  if (process_watchers.load(std::memory_order_relaxed) != 0) ++process_intrusions;
  for (StackedEdge* edge = top_edge(); edge != nullptr; edge = edge->below) {
    if (edge->reader != nullptr) edge->reader->mark_perturbed();
  }
}

std::uint64_t assign_thread_serial() {
  static std::atomic<std::uint64_t> last{unassigned};
  if (thread_serial == unassigned) quick_serial = thread_serial = ++last;
  return thread_serial;
}

void close_quick_paths() {
  assign_thread_serial();
  quick_serial = unassigned;
}

}  // namespace perftally::counting

__thread const perftally_edge* perftally_open_edge = &perftally::counting::idle_edge;
