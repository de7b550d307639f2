// Turns the execution counts of blocks into counts for each function, for `stat --by function`.
#pragma once

#include "engines/soft/functions/code_modules.hpp"
#include "engines/soft/ledger/address_map_reader.hpp"

namespace perftally::soft {

struct FunctionTally {
  std::string name;
  std::string module;
  translator::EventCounts tally{};  ///< Unsigned, so a negative total wraps around.
};

struct NamedTallies {
  std::vector<FunctionTally> functions;  ///< One for each pair of name and module.
  std::vector<std::string> notes;        ///< Why a module's unnamed code exceeds 1% of the run.
};

NamedTallies tally_functions(const BlockRunCounts& passes, const BlockIndex& blocks,
                             CodeModules& modules);

}  // namespace perftally::soft
