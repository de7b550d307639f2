// Marks a saved result that a run is about to replace, in case that run never gets so far.
//
// The file stays, since it may be someone's baseline. The mark is its modification time, which
// every file system has, and which any later write clears.
#pragma once

#include <string>

namespace perftally::os {

/// False if the file is there and cannot be marked, as when it is another user's.
bool mark_outdated(const std::string& path);
bool is_outdated(const std::string& path);

}  // namespace perftally::os
