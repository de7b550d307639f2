// Words for what the translator could not translate.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "translator/abi/launch.hpp"

namespace perftally::soft {

/// Why a command is refused, given an `untranslatable` verdict.
Error refusal(const translator::ExecCheck& verdict, bool under_run = false);

/// One note for each way in which code has run natively, may have been stale, or was killed by us.
/// Empty if all of it was counted.
std::vector<std::string> uncounted_code_notes(const translator::Ledger& ledger);

/// Fails if the ledger was found `damaged`.
Result<void> check_ledger(bool damaged);

}  // namespace perftally::soft
