// Whether saved results belong together.
#pragma once

#include "commands/merge/merge.hpp"

namespace perftally::tool {

/// Under any of its names.
Result<void> check_each_file_once(std::span<const std::string> paths);

/// No rank twice, and one size of job. Fills in `ranks` and `missing_ranks`, with a note.
Result<void> check_ranks(Merged& merged);

/// On sources that failed, or that differ where they should not.
std::vector<std::string> notes_on_sources(const Merged& merged);

/// If two sources may have counted the same work.
std::optional<std::string> note_on_double_counting(std::span<const Source> sources,
                                                   const Summer& total);

}  // namespace perftally::tool
