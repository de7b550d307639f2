// Turns the execution counts of blocks into counts for each function, for `stat --by function`.
#pragma once

#include "engines/soft/functions/code_modules.hpp"
#include "engines/soft/ledger/address_map_reader.hpp"

namespace perftally::soft {

struct FunctionTally {
  std::string name;
  std::string module;
  translator::EventCounts tally{};  ///< May wrap below zero, as `passes` may.
};

struct NamedTallies {
  std::vector<FunctionTally> functions;  ///< One for each pair of name and module.
  std::vector<std::string> notes;        ///< Why over 1% of the instructions have no function name.
};

NamedTallies tally_functions(const Passes& passes, const BlockIndex& blocks, CodeModules& modules);

}  // namespace perftally::soft
