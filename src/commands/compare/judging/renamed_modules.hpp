// Recognises a module that has a different name on each side, such as ./old and ./new, or
// libz.so.1.2 and libz.so.1.3.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace perftally::tool {

using FunctionsByModule = std::map<std::string_view, std::vector<std::string_view>>;

/// Maps old names to new names. `gone` has the modules that only the baseline has, and `came` those
/// that only the candidate has. Two modules match if they share most of their functions.
std::unordered_map<std::string_view, std::string_view> renamed_modules(FunctionsByModule gone,
                                                                       FunctionsByModule came);

}  // namespace perftally::tool
