// What a forked child is to become, and how.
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
  translator::Ledger* ledger = nullptr;  ///< Not null: it runs translated, and counts there.

  /// As execvp, but gives no binary file to the shell. Returns only what stood in the way. It
  /// allocates, so the child must have been forked while no other thread ran. `before_exec` gets
  /// what the child has used by then.
  [[nodiscard]] translator::ExecCheck exec(rusage& before_exec) const;
};

/// Takes effect at the next exec. Sets errno if it fails.
bool stop_randomising_addresses();

/// Whether exec() would refuse to translate a file, of which this is inspect()'s verdict.
bool is_refused(const translator::ExecCheck& verdict);

}  // namespace perftally::tool
