// Which file a command's first word names.
#pragma once

#include <string>
#include <vector>

namespace perftally::tool {

/// Our own PATH, or what execvp takes when there is none.
std::string search_path();

/// The files that execvp would try, in its order.
std::vector<std::string> candidates_for(const std::string& program, const std::string& path);

/// The first of them that may be executed, else `program` itself.
std::string locate(const std::string& program, const std::string& path = search_path());

/// Whether its exec may give a process other rights. The kernel then takes its perf events away.
bool may_be_privileged(const std::string& program);

}  // namespace perftally::tool
