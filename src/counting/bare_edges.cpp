// An empty region, for calibration. This file is optimised in every build. Otherwise the compiler
// would put a store between the edges, and the bias would be one instruction too large.

#include "counting/edge_stack.hpp"

namespace perftally::counting {

void run_bare_edges(const perftally_edge* edge) {
  PERFTALLY_START_EDGE(edge);
  PERFTALLY_STOP_EDGE();
}

}  // namespace perftally::counting
