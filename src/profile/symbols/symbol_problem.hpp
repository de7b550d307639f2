// The reasons why a module's addresses may have no names, or doubtful names, and their warnings.
#pragma once

#include <span>
#include <string>

#include "base/result.hpp"

namespace perftally::profile {

enum class SymbolProblem {
  none,
  missing,
  changed,
  deleted,
  unreadable,
  other_host,
  newer,
  stripped,
  no_debug_file,
  no_elfutils,
  no_jit_map,
  other_kernel,
  hidden_kernel,
  huge_kallsyms,
  unplaced_kernel,
};

/// One warning for all the modules that have `problem`. `paths` lists the most sampled first.
Error warning_for(SymbolProblem problem, std::span<const std::string> paths);

}  // namespace perftally::profile
