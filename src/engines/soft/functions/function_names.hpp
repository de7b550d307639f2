// Shares the passes through blocks out among the functions that their instructions lie in.
#pragma once

#include "engines/soft/functions/code_modules.hpp"
#include "engines/soft/ledger/address_map_reader.hpp"

namespace perftally::tool {

struct FunctionTally {
  std::string name;
  std::string module;
  translator::EventCounts tally{};  ///< May wrap below zero, as `passes` may.
};

struct NamedTallies {
  std::vector<FunctionTally> functions;  ///< One for each pair of name and module.
  std::vector<std::string> notes;        ///< Why a good part of the work has no names.
};

NamedTallies tally_functions(const soft::Passes& passes, const soft::BlockIndex& blocks,
                             CodeModules& modules);

}  // namespace perftally::tool
