// Puts the translator into a process that was started without it.
#pragma once

#include "base/result.hpp"
#include "translator/abi/request.hpp"

namespace perftally::soft {

using Attach = void (*)(translator::ClientRequest*);

/// Maps image() on the first call, for good: threads may be running in it until the process ends.
Result<Attach> load_translator();

}  // namespace perftally::soft
