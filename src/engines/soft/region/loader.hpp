// Loads the translator into a process that was started without it.
#pragma once

#include "base/result.hpp"
#include "translator/abi/request.hpp"

namespace perftally::soft {

/// The translator's entry point, which returns with the calling thread translated.
using Attach = void (*)(translator::ClientRequest*);

/// Maps the translator at the first call. It is never unmapped, since threads may be running in it.
Result<Attach> load_translator();

/// The log in which the translator tells samplers about its code: see translator/abi/code_log.hpp.
/// It is mapped at the first call. Null if there is no memory.
translator::CodeLog* code_log();

/// Makes glibc install its cancellation handler now, and not at the first pthread_cancel. A handler
/// that a native thread installs during a region bypasses the translator, so it could not unwind
/// out of translated code and would skip destructors. Does nothing in a single-threaded process.
void install_cancellation_handler();

}  // namespace perftally::soft
