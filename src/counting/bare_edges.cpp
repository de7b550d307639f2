// Compiled with optimisation in every build: without it the compiler puts a store between the
// edges, and the bias would take an instruction from every region.

#include "counting/edge_stack.hpp"

namespace perftally::counting {

void run_bare_edges(const perftally_edge* edge) {
  PERFTALLY_START_EDGE(edge);
  PERFTALLY_STOP_EDGE();
}

}  // namespace perftally::counting
