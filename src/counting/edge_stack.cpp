#include "counting/edge_stack.hpp"

#include <atomic>

// The same function, as the type that stubs have.
extern "C" void perftally_idle_stub() asm("perftally_do_nothing");

namespace perftally::counting {

constinit StackedEdge idle_edge{
    {.stop_stub = perftally_idle_stub, .start_stub = perftally_idle_stub}};

__thread std::uint64_t thread_serial = 0;

std::uint64_t assign_thread_serial() {
  static std::atomic<std::uint64_t> last{0};
  if (thread_serial == 0) thread_serial = ++last;
  return thread_serial;
}

}  // namespace perftally::counting

__thread const perftally_edge* perftally_open_edge = &perftally::counting::idle_edge;
