// What one function counted by itself, without its callees.
#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace perftally::tool {

/// A result has one for each pair of name and module.
struct FunctionCounts {
  std::string name;
  std::string module;                           ///< The file's name, without its directory.
  std::map<std::string, std::uint64_t> counts;  ///< By event, as it was asked for.
};

}  // namespace perftally::tool
