// ./old and ./new, or libz.so.1.2 and libz.so.1.3, are one module under two names.
#pragma once

#include <map>
#include <string_view>
#include <unordered_map>
#include <vector>

namespace perftally::tool {

using FunctionsByModule = std::map<std::string_view, std::vector<std::string_view>>;

/// The new name of each module that has `gone`, and shares most functions with one that `came`.
std::unordered_map<std::string_view, std::string_view> renamed_modules(FunctionsByModule gone,
                                                                       FunctionsByModule came);

}  // namespace perftally::tool
