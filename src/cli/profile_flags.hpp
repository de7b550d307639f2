// The flags that `report` and `script` share: the input file, and where to find symbols.
#pragma once

#include <functional>

#include "cli/flags.hpp"
#include "perfdata/reading/reader.hpp"
#include "profile/symbols/symbolizer.hpp"

namespace perftally::tool {

struct ProfileFlags {
  std::string input;
  profile::SymbolOptions symbols;

  /// All of a command's flags: -i, then the command's `own`, then the flags for symbols.
  std::vector<CliFlag> around(const std::vector<CliFlag>& own);

  /// The file of -i; else "-" if standard input is a pipe; else perf.data.
  [[nodiscard]] std::string path() const;
  /// Checks the flags, and opens path().
  [[nodiscard]] Result<perfdata::Reader> open() const;
};

/// Runs a command that reads a recording, and gives its exit status.
int status_of(const std::function<Result<void>()>& command);

}  // namespace perftally::tool
