// The program that a forked child executes, natively or under the translator.
#pragma once

#include <sys/resource.h>

#include <string>
#include <vector>

#include "translator/abi/launch.hpp"

namespace perftally::tool {

struct Program {
  std::vector<std::string> words;
  const std::vector<std::string>* environment = nullptr;  ///< Null: our own.
  bool fixed_addresses = false;
  translator::Ledger* ledger = nullptr;  ///< If not null, it runs translated and counts into this.

  /// Like execvp, but never passes a binary file to the shell. It returns only on failure, with the
  /// cause. It allocates, so the child must have been forked while no other thread ran.
  /// `before_exec` receives the child's resource usage up to the exec.
  [[nodiscard]] translator::ExecCheck exec(rusage& before_exec) const;
};

/// Takes effect at the next exec. Sets errno if it fails.
bool stop_randomising_addresses();

/// Whether exec() would refuse a file for which translator::inspect() gave this verdict.
bool is_refused(const translator::ExecCheck& verdict);

}  // namespace perftally::tool
