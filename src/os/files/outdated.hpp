// Marks a saved result as outdated when a run sets out to replace it, in case that run fails.
//
// The file stays, since it may be someone's baseline. The mark is a special modification time,
// because every file system stores such times and any later write clears the mark.
#pragma once

#include <string>

namespace perftally::os {

/// False if the file is there and cannot be marked, as when it is another user's.
bool mark_outdated(const std::string& path);
bool is_outdated(const std::string& path);

}  // namespace perftally::os
