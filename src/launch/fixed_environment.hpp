// An environment that does not depend on the calling shell. Padding ours would not do: the dynamic
// loader and most run-times walk through every variable, so their number and text count too.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perftally::tool {

struct FixedEnvironment {
  std::vector<std::string> variables;  ///< NAME=VALUE, sorted.
  // Only names from here on, since the values may be secrets.
  std::vector<std::string> set;      ///< Given a value of our choice.
  std::vector<std::string> passed;   ///< Given the caller's value.
  std::vector<std::string> dropped;  ///< The caller has them, and the command gets another or none.
  bool fixes_hash_seeds = true;      ///< False when the caller passed on a seed.
};

/// Each of `requests` is NAME=VALUE, or the NAME of one of our own variables.
FixedEnvironment fix_environment(const std::string& program, std::span<const std::string> requests);

}  // namespace perftally::tool
