// Expands {rank}, {host} and {pid} in the names of the files that `stat` writes.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/result.hpp"

namespace perftally::tool {

/// Other text in `name` stays as it is. `flag` names the option in an error message.
Result<std::string> expand_name(std::string_view flag, std::string_view name);

/// A warning, if the job's other ranks would write the file that `name` expands to.
std::optional<Error> shared_by_ranks(std::string_view flag, const std::string& name);

}  // namespace perftally::tool
