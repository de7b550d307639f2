// Searches PATH for the file that a command's first word names.
#pragma once

#include <string>
#include <vector>

namespace perftally::tool {

/// This process's PATH, or execvp's default if PATH is unset.
std::string search_path();

/// The files that execvp would try, in its order.
std::vector<std::string> candidates_for(const std::string& program, const std::string& path);

/// The first candidate that is executable, or else `program` itself.
std::string locate(const std::string& program, const std::string& path = search_path());

/// Whether executing `program` may change a process's credentials, as setuid does. The kernel then
/// detaches the process's perf events.
bool may_be_privileged(const std::string& program);

}  // namespace perftally::tool
