// Serves the commonest client requests inside the code cache, without a switch to the translator:
// a Snapshot, a pause, and the end of that pause. Only processes with running totals get this code.
#pragma once

#include "translator/x86_64/fragment_writer.hpp"

namespace perftally::translator {

/// Emits the translation of a client request.
void write_request(FragmentWriter& code, const Instruction& request);

}  // namespace perftally::translator
