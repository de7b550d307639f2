// Decides which code may run without checks when the library started the translator.
//
// *Loaded code* is the read-only text of the program, its libraries and the vDSO. It gets no
// checks: it is the CodeMap's "watched" code. Native code can still unmap or patch it. We learn of
// that from the hooks in libc (linux/native_calls.hpp) and from audits (audit.hpp).
#pragma once

#include <sys/stat.h>

#include "translator/core/process.hpp"
#include "translator/linux/native_calls.hpp"

namespace perftally::translator {

/// Reads the process's mappings, and drops the translations of what is no longer loaded code. The
/// CodeMap forgets all other code.
void survey_loaded_code(const Locked& lock);

/// Looks for system calls that go around libc, in the code that surveys have found since last time.
OwnCalls search_new_code(const Locked& lock);

/// Says that mappings may have changed. Takes no lock.
void request_survey();
/// Call it before translating at `pc`. Makes a requested survey, unless `pc` is in loaded code.
void survey_before_translating(const Locked& lock, Address pc);

/// True if the range overlaps loaded code, and sometimes if it once did. Takes no lock.
bool may_overlap_loaded_code(Range range);
/// Drops the translations of a range that a native thread unmaps or changes.
void forget_loaded_code(const Locked& lock, Range range);

/// Gives all code checks from now on.
void distrust_loaded_code(const Locked& lock);
bool is_loaded_code_trusted();
/// Whether writes to this file could change loaded code. Takes no lock.
bool may_hold_loaded_code(const struct stat& file);
/// Distrusts loaded code if the process has such a file open for writing. Returns how many
/// descriptors it looked at.
Word look_for_writable_files(const Locked& lock);

}  // namespace perftally::translator
