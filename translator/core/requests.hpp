// Serves the library.
#pragma once

#include "translator/core/thread.hpp"

namespace perftally::translator {

/// The one in rdi. Says where the thread goes on.
void serve_request(Thread& caller);

}  // namespace perftally::translator
