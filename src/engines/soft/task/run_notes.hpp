// What the user is told after a translated run: which code was not counted, and why.
#pragma once

#include <string>
#include <vector>

#include "base/result.hpp"
#include "translator/abi/ledger.hpp"

namespace perftally::soft {

/// One note for each reason why code ran natively, may have been stale, or was killed by the
/// translator. Empty if all code was counted.
std::vector<std::string> uncounted_code_notes(const translator::Ledger& ledger);

/// The path of a program or library that was overwritten during the run, or "" if there is none.
std::string find_overwritten(const translator::MappedFiles& files);

/// Turns LedgerReader::damaged() into an error.
Result<void> check_ledger(bool damaged);

}  // namespace perftally::soft
