// Builds an environment for the command that does not depend on the calling shell, so that counts
// are repeatable. Padding the caller's environment to a fixed size would not be enough: the dynamic
// loader and most runtimes scan every variable, so their number and text affect the counts too.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace perftally::tool {

struct FixedEnvironment {
  std::vector<std::string> variables;  ///< NAME=VALUE, sorted.
  // The lists below hold only names, since the values may be secrets.
  std::vector<std::string> set;      ///< Given a value of our choice.
  std::vector<std::string> passed;   ///< Given the caller's value.
  std::vector<std::string> dropped;  ///< The caller's value was removed or replaced.
  bool fixes_hash_seeds = true;      ///< False when the caller passed on a seed.
};

/// Each of `requests` is NAME=VALUE, or a NAME whose value is taken from our own environment.
FixedEnvironment fix_environment(const std::string& program, std::span<const std::string> requests);

}  // namespace perftally::tool
