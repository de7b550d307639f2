// Checks that the saved results given to `merge` belong together.
#pragma once

#include "commands/merge/merge.hpp"

namespace perftally::tool {

/// Fails if a file is given twice, even under different names.
Result<void> check_each_file_once(std::span<const std::string> paths);

/// Fails if a rank occurs twice, or if the files come from jobs of different sizes. Otherwise sets
/// `ranks` and `missing_ranks`, and adds a note if ranks are missing.
Result<void> check_ranks(MergedResult& merged);

/// Notes on sources whose command failed, and on sources with different commands or CPU models.
std::vector<std::string> notes_on_sources(const MergedResult& merged);

/// A note if two sources may have counted the same work.
std::optional<std::string> note_on_double_counting(std::span<const SourceRun> sources,
                                                   const SectionSummer& total);

}  // namespace perftally::tool
