// How saved results name the kinds of notes, and how older files without kinds are upgraded.
#pragma once

#include "results/saved_result.hpp"

namespace perftally::tool {

std::string_view name_of(NoteKind kind);
/// `general` for an unknown name, since a later version may have more kinds.
NoteKind note_kind_named(std::string_view name);

/// Files without `note_kinds` have some facts only in the wording of their notes and reasons. This
/// derives the kinds, flags and controls that newer files carry. No other code reads that wording.
void upgrade_untyped_notes(SavedResult& result);

}  // namespace perftally::tool
