#include "counting/edge_stack.hpp"

// perftally_do_nothing, declared with the type of a stub.
extern "C" void perftally_idle_stub() asm("perftally_do_nothing");

namespace perftally::counting {

constinit StackedEdge idle_edge{
    {.stop_stub = perftally_idle_stub, .start_stub = perftally_idle_stub}};

constexpr std::uint64_t unassigned = 1;
__thread std::uint64_t thread_serial = unassigned;
__thread std::uint64_t quick_serial = unassigned;

__thread std::uint64_t perturbations = 0;
std::atomic<std::uint64_t> process_perturbations{0};
std::atomic<int> process_scope_meters{0};

void perturb_open_regions() {
  ++perturbations;
  if (process_scope_meters.load(std::memory_order_relaxed) != 0) ++process_perturbations;
  for (StackedEdge* edge = top_edge(); edge != nullptr; edge = edge->below) {
    if (edge->writer != nullptr) edge->writer->mark_perturbed();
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
